"""`pu-keras compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import pu_keras
from pu_keras.cli import options as o
from pu_keras.cli.training_data import read_data, with_data
from pu_keras.methods.registry import pu_methods
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError, check_count, check_share

if TYPE_CHECKING:
    from pu_keras.data.pudata import PUData

METHOD_HELP = (
    f"One of auto, {', '.join(pu_methods())}, or a Python file with your own subclass of "
    "pu.Method (FILE.py, or FILE.py:CLASS). Can be repeated."
)


def _named(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="For every named method")


@with_data
def compare(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    method: Annotated[list[str], typer.Option(help=METHOD_HELP)],
    seeds: Annotated[int, typer.Option(help="How many seeds to run each method with.")] = 3,
    truth: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The true classes, which training never sees."),
    ] = None,
    prior: o.Prior = None,
    time_budget: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="For each run of auto, and for the shared prior."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Discard the runs that DIR holds.")
    ] = False,
    network: Annotated[str | None, _named("As for train.")] = None,
    epochs: Annotated[int | None, _named("Epochs of the last stage (20).")] = None,
    batch_size: Annotated[int | None, _named("Rows of P, and of U, in a batch (64).")] = None,
    learning_rate: Annotated[float | None, _named("The last stage's highest rate.")] = None,
    **given: Any,
) -> None:
    """Run several methods on the same splits of your data. Repeat the command to resume."""
    from pu_keras.training.comparing.contestants import check_methods
    from pu_keras.training.comparing.ledger import check_folder

    check_methods(method)
    check_count("--seeds", seeds)
    check_folder(out)
    if prior is not None:
        check_share("--prior", prior)
    data = read_data(given) if truth is None else _read_with_truth(truth, given)
    try:
        comparison = pu_keras.compare(
            data,
            method,
            seeds=seeds,
            truth=truth,
            prior=prior,
            out=out,
            overwrite=overwrite,
            time_budget=time_budget,
            network=network,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
        )
    except KeyboardInterrupt:
        progress.say("Interrupted. Repeat the command, without --overwrite, to do the other runs.")
        raise
    print(comparison.table(), end="")
    progress.say(f"Wrote runs.csv, table.md and plot.png to {out}.")


def _read_with_truth(truth: str, given: dict[str, Any]) -> "PUData":
    """The data, with the column `truth` kept as text and out of the features."""
    source = given["table"] or given["unlabeled"]
    if source is not None and (source.is_dir() or source.suffix.lower() == ".npy"):
        raise PUError(
            f"--truth names a table's column, but {source} is no table. In Python, pu.compare "
            "takes the truth as an array."
        )
    for role in ("label", "id", "group", "time"):
        if given[role] is not None and given[role].casefold() == truth.casefold():
            raise PUError(f"--truth and --{role} must be different columns. Received: {truth!r}")
    kinds = [*(given["kinds"] or []), f"{truth}=ignore"]
    try:
        return read_data(given | {"kinds": kinds, "keep": [*(given["keep"] or []), truth]})
    except PUError as error:  # the reader names the flag that we passed, and not the user's
        message = str(error).replace(
            f"{truth!r} (--keep, `keep` in Python)", f"{truth!r} (--truth)"
        )
        raise PUError(message) from error
