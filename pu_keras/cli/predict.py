"""`pu-keras predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pu_keras import progress
from pu_keras.cli import options as o
from pu_keras.cli.loading import load
from pu_keras.errors import PUError
from pu_keras.files import check_free


@o.including(o.spelling)
def predict(
    model: o.Model,
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A table, a .npy file or images.")
    ],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    prior: o.NewPrior = None,
    threshold: o.Threshold = None,
    target_precision: o.TargetPrecision = None,
    target_recall: o.TargetRecall = None,
    overwrite: o.Overwrite = False,
    **given: Any,
) -> None:
    """Write each row's probability and prediction."""
    options = o.reader_options(given)
    if out.exists() and source.exists() and out.samefile(source):
        raise PUError(f"--out must not be the input, which it would destroy. Received: {out}")
    check_free(out, overwrite)
    classifier = load(model, prior, threshold, target_precision, target_recall)
    classifier.write_scores(source, out, overwrite=overwrite, **options)
    progress.say(f"Wrote {out}.")
