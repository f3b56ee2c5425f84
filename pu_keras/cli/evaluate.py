"""`pu-keras evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import pu_keras
from pu_keras.cli import options as o
from pu_keras.cli.loading import check_adjustments, load
from pu_keras.cli.predict import Input, Strict
from pu_keras.utils import progress


@o.including(o.spelling)
def evaluate(
    model: o.Model,
    source: Input,
    truth: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="True labels, in a column or a .npy file. Empty means unknown."
        ),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The known positives alone, as in training."),
    ] = None,
    positive_value: Annotated[
        str | None, typer.Option(help="The label of positives, if it isn't 1, yes or true.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder for report.html and report.json.")
    ] = None,
    strict: Strict = False,
    prior: o.NewPrior = None,
    threshold: o.Threshold = None,
    overwrite: o.Overwrite = False,
    **given: Any,
) -> None:
    """Report on new data: its share of positives, and how good the classifier is there."""
    from pu_keras.classifier.manifest import read_spec
    from pu_keras.report.new_data import NewLabels, check_report_target, open_input

    check_adjustments(prior, threshold, None, None)
    check_report_target(out, overwrite)
    labels = NewLabels.of(truth, label, positive_value)
    rows = open_input(read_spec(model), source, labels, o.reader_options(given))
    classifier = load(model, prior, threshold, None, None)
    pu_keras.evaluate(
        classifier,
        rows,
        truth=truth,
        label=label,
        positive_value=positive_value,
        out=out,
        overwrite=overwrite,
        strict=strict,
    )
    if out is not None:
        progress.say(f"Wrote {out / 'report.html'}.")
