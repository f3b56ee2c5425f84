"""The options that several commands share, and what they stand for."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pu_keras.errors import PUError

if TYPE_CHECKING:
    from pu_keras.data.pudata import PUData


def _data(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Data", **more)


def _table(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Reading tables", **more)


Table = Annotated[Path | None, typer.Argument(help="One table with a label column.")]
Positive = Annotated[
    Path | None, _data("The labeled positives: a table, a .npy file or a folder of images.")
]
Unlabeled = Annotated[Path | None, _data("The unlabeled rows, in the same form.")]
Label = Annotated[
    str | None, _data("TABLE's column that marks the known positives.", metavar="COLUMN")
]
PositiveValue = Annotated[str | None, _data("The label of positives, if it isn't 1, yes or true.")]
Scenario = Annotated[
    str | None,
    _data(
        "case-control: the unlabeled rows are a sample of the population (the default for two "
        "inputs). single-sample: all rows together are (the default for --label)."
    ),
]
Group = Annotated[str | None, _data("Keep equal values together in splits.", metavar="COLUMN")]
Time = Annotated[str | None, _data("Split by these times.", metavar="COLUMN")]
ImageSize = Annotated[int | None, _data("The side to resize a folder's images to.")]

Kinds = Annotated[
    list[str] | None,
    _table(
        "Read a column as number, boolean, date or category, or ignore it.",
        "--column",
        metavar="NAME=KIND",
    ),
]
Keep = Annotated[
    list[str] | None, _table("Copy this column into the output. Can be repeated.", metavar="COLUMN")
]
Header = Annotated[
    bool | None, _table("Whether the first row holds names.", "--header/--no-header")
]
Separator = Annotated[str | None, _table("The character between cells.")]
Decimal = Annotated[str | None, _table("The decimal mark: . or ,")]
DateOrder = Annotated[str | None, _table("dmy or mdy.")]
Encoding = Annotated[str | None, _table("The text encoding.")]
Sheet = Annotated[str | None, _table("The sheet of an xlsx file.")]

Model = Annotated[Path, typer.Argument(metavar="DIR", help="A model folder.")]
OutFolder = Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")]
Prior = Annotated[
    float | None,
    typer.Option(help="The share of positives in the population. Estimated if not given."),
]
NewPrior = Annotated[
    float | None, typer.Option(help="Adjust to a population with this share of positives.")
]
Threshold = Annotated[
    float | None, typer.Option(help="Call rows positive from this probability on.")
]
TargetPrecision = Annotated[
    float | None, typer.Option(help="Choose the threshold for this estimated precision.")
]
TargetRecall = Annotated[
    float | None, typer.Option(help="Choose the threshold for this estimated recall.")
]
Seed = Annotated[int, typer.Option(help="Seeds splits, weights and batches.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
Private = Annotated[
    bool, typer.Option("--private", help="Leave out every file that holds training rows.")
]

_TABLE_OPTIONS = ("keep", "header", "separator", "decimal", "date_order", "encoding", "sheet")


def library() -> Any:
    """The package, with TensorFlow's own messages turned off."""
    for name in ("tensorflow", "absl", "huggingface_hub"):
        logging.getLogger(name).disabled = True
    import pu_keras

    return pu_keras


def pairs(flag: str, values: list[str] | None) -> dict[str, str]:
    """`NAME=VALUE` arguments."""
    for value in values or []:
        if "=" not in value:
            raise PUError(f"{flag} must have the form NAME=VALUE. Received: {value!r}")
    return {name: value for name, _, value in (text.rpartition("=") for text in values or [])}


def literal(text: str) -> Any:
    """A number, true, false or none, and otherwise the text."""
    try:
        return json.loads(text.lower().replace("none", "null"))
    except ValueError:
        return text


def table_options(given: dict[str, Any]) -> dict[str, Any]:
    """The reader's options among a command's arguments."""
    options = {name: given[name] for name in _TABLE_OPTIONS if given[name] not in (None, [], ())}
    return options | ({"kinds": pairs("--column", given["kinds"])} if given.get("kinds") else {})


def read_data(given: dict[str, Any]) -> "PUData":
    """The training data that a command's arguments name."""
    paths = [given[name] for name in ("table", "positive", "unlabeled")]
    form = [value is not None for value in (*paths, given["label"])]
    if form not in ([True, False, False, True], [False, True, True, False]):
        raise PUError("Give either TABLE with --label COLUMN, or --positive P with --unlabeled U.")
    paths = [Path(path) for path in paths if path is not None]
    for path in paths:
        if not path.exists():
            raise PUError(f"{path} does not exist.")
    kinds = [
        "a folder" if p.is_dir() else "a .npy file" if p.suffix.lower() == ".npy" else "a table"
        for p in paths
    ]
    if len(set(kinds)) > 1 or (len(paths) == 1 and kinds != ["a table"]):
        found = " and ".join(f"{path} is {kind}" for path, kind in zip(paths, kinds, strict=True))
        raise PUError(f"Give one table, or two tables, two .npy files or two folders, but {found}.")

    names = ("label", "positive_value", "group", "time")
    for_tables = {n: given[n] for n in names if given[n] is not None} | table_options(given)
    for_folders = {} if given["image_size"] is None else {"image_size": given["image_size"]}
    data = library().PUData
    read, own = {
        "a table": (data.from_table, for_tables),
        "a folder": (data.from_folders, for_folders),
        "a .npy file": (data.from_arrays, {}),
    }[kinds[0]]
    for name in (for_tables | for_folders).keys() - own.keys():
        flag = "column" if name == "kinds" else name.replace("_", "-")
        raise PUError(f"--{flag} has no effect on {kinds[0]}. Leave it out.")
    scenario = {} if given["scenario"] is None else {"scenario": given["scenario"]}
    return read(*paths, **scenario, **own)
