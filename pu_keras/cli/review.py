"""`pu-keras review`."""

from pathlib import Path
from typing import Annotated

import typer

import pu_keras
from pu_keras.cli import options as o


def review(
    model: o.Model,
    out: Annotated[
        Path, typer.Option(help="A .csv or .xlsx sheet, or an .html page with one row at a time.")
    ],
    count: Annotated[int, typer.Option(help="How many unlabeled rows to draw.")] = 200,
    top: Annotated[int, typer.Option(help="Add this many of the likeliest suspects.")] = 0,
    data: Annotated[
        list[Path] | None,
        typer.Option(
            help="The training input with the unlabeled rows, if it has moved or the folder is "
            "private. Repeat it for further training files."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the draw.")] = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Draw unlabeled rows for a person to judge. Their verdicts go to `train --verdicts`."""
    from pu_keras.reviewing.review import check_request

    check_request(out, count, top, seed, overwrite)
    classifier = pu_keras.Classifier.load(model)
    pu_keras.review(
        classifier, out, count=count, top=top, data=data, seed=seed, overwrite=overwrite
    )
