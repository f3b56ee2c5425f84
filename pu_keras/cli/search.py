"""`pu-keras update` and `pu-keras status`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import pu_keras
from pu_keras.cli import options as o
from pu_keras.utils import progress


def update(
    model: o.Model,
    verdicts: Annotated[
        list[Path] | None,
        typer.Option(metavar="SHEET", help="A filled sheet, or ids and verdicts. Can be repeated."),
    ] = None,
    data: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="INPUT", help="New rows, or newer forms of old ones. Can be repeated."
        ),
    ] = None,
) -> None:
    """Take in sheets and new rows, and train again as before, on all that is known."""
    pu_keras.Search(model).update(verdicts, data)
    progress.say(f"Updated {model}. Read {model / 'report.html'} first.")


def status(
    model: o.Model,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    recall: o.Recall = None,
    confidence: o.Confidence = None,
    found: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the found positives, as CSV or RIS.")
    ] = None,
    ledger: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every draw and verdict, as CSV.")
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Say how many positives are found and hidden, and whether you may stop."""
    from pu_keras.search.status import sentences

    if overwrite and not (found or ledger):
        raise pu_keras.PUError("--overwrite has no effect without --found or --ledger.")
    search = pu_keras.Search(model)
    figures = search.status(*o.stop_at(recall, confidence))
    for path, write in ((found, search.write_found), (ledger, search.write_ledger)):
        if path is not None:
            write(path, overwrite=overwrite)
            progress.say(f"Wrote {path}.")
    print(json.dumps(figures, indent=2) if as_json else "\n".join(sentences(figures)))
