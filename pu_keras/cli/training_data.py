"""The options that name training data, which `train`, `tune` and `compare` share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pu_keras.cli import options as o
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError, check_share

if TYPE_CHECKING:
    from pu_keras.data.pudata import PUData


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Data")


def files(
    table: Annotated[
        Path | None, typer.Argument(help="One table with all rows, or a folder of its parts.")
    ] = None,
    positive: Annotated[
        list[Path] | None,
        _option("The labeled positives: a table, a .npy file or a folder. Can be repeated."),
    ] = None,
    unlabeled: Annotated[
        list[Path] | None, _option("The unlabeled rows, in the same form. Can be repeated.")
    ] = None,
    negative: Annotated[
        list[Path] | None, _option("Rows that are known to be negative. Can be repeated.")
    ] = None,
    scenario: Annotated[
        str | None,
        _option(
            "case-control: the unlabeled rows are a sample of the population (the default for two "
            "inputs). single-sample: all rows together are (the default for one table)."
        ),
    ] = None,
) -> None:
    """Where the rows are."""


def meaning(
    label: Annotated[
        str | None, _option("TABLE's column that marks the known positives.", "COLUMN")
    ] = None,
    positive_value: Annotated[
        str | None, _option("The label of positives, if it isn't 1, yes or true.")
    ] = None,
    negative_value: Annotated[
        list[str] | None, _option("The label of rows that were cleared. Can be repeated.")
    ] = None,
    id: Annotated[str | None, _option("Names the rows in every output.", "COLUMN")] = None,
    positive_ids: Annotated[
        Path | None, _option("The ids of TABLE's known positives, in place of --label.", "FILE")
    ] = None,
    group: Annotated[str | None, _option("Keep equal values together in splits.", "COLUMN")] = None,
    time: Annotated[str | None, _option("Split by these times.", "COLUMN")] = None,
    value: Annotated[
        str | None, _option("What a case is worth. Suspects rank by chance × value.", "COLUMN")
    ] = None,
    image_size: Annotated[int | None, _option("The side to resize a folder's images to.")] = None,
    text: Annotated[
        bool, o.table_option("Learn from every column of free text too.", "--text")
    ] = False,
    markers: Annotated[
        bool | None,
        o.table_option(
            "Read a plain marker of no data, such as -9999, as missing. On by default.",
            "--markers/--no-markers",
        ),
    ] = None,
    kinds: Annotated[
        list[str] | None,
        o.table_option(
            "Read a column as number, boolean, date, category or text, or ignore it.",
            "--column",
            metavar="NAME=KIND",
        ),
    ] = None,
) -> None:
    """What the rows and their columns mean."""


with_data = o.including(files, meaning, o.spelling)
"""Gives a command all options that name training data."""


def read_data(given: dict[str, Any], **more: Any) -> "PUData":
    """The training data that a command's arguments name, read with `more` options if given."""
    labeled = given["label"] is not None or given["positive_ids"] is not None
    form = [*(bool(given[name]) for name in ("table", "positive", "unlabeled")), labeled]
    if form not in ([True, False, False, True], [False, True, True, False]):
        raise PUError(
            "Give either TABLE with --label COLUMN or --positive-ids FILE, or --positive P with "
            "--unlabeled U."
        )
    sources = {"rows": given["table"] and [given["table"]]}
    sources |= {role: given[role] or None for role in ("positive", "unlabeled", "negative")}
    for path in (path for paths in sources.values() for path in paths or ()):
        if not path.exists():
            raise PUError(f"{path} does not exist.")
    options = o.reader_options(given, meaning) | o.reader_options(given)
    options["kinds"] = o.pairs("--column", given["kinds"]) or None
    options["text"] = given["text"] or None

    from pu_keras.data.pudata import PUData

    return PUData.read(sources, given["scenario"], **options | more)


@contextmanager
def training(out: Path, overwrite: bool, private: bool, prior: float | None) -> Iterator[None]:
    """Checks what `train` and `tune` share before any file is read, and says how the run ended."""
    clustered = bool(os.environ.get("TF_CONFIG"))
    if not clustered:  # else the chief checks, and tells the others
        from pu_keras.classifier.overwriting import check_target

        check_target(out, overwrite)
    if prior is not None:
        check_share("--prior", prior)
    try:
        yield
    except KeyboardInterrupt:
        progress.say("Interrupted. Repeat the command to go on from the last checkpoint.")
        raise
    if clustered and not _is_chief():
        progress.say("Done. The chief writes the model folder.")
    else:
        report = out / ("report.json" if private else "report.html")
        progress.say(f"Wrote {out}. Read {report} first.")


def _is_chief() -> bool:
    from pu_keras.methods import replicas

    if replicas.tasks() <= 1:
        return True
    with replicas.cluster() as strategy:
        return replicas.is_chief(strategy)
