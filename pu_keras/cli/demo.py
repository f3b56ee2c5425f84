"""`pu-keras demo`: the whole way, on scikit-learn's digits (Alpaydin and Kaynak)."""

import tempfile
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from pu_keras.cli import options as o
from pu_keras.utils import progress
from pu_keras.utils.files import atomic

LABELED, REVIEWED = 200, 200
EXPORT, PAGE = "model.tflite", "review.html"


def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write. By default a new pu-keras-demo folder."),
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Find the even digits from 200 obvious ones, review 200 more, and export the model."""
    import numpy as np
    import polars as pl
    from ai_edge_litert.interpreter import Interpreter
    from sklearn.datasets import load_digits

    import pu_keras as pu

    out = _cleared(out, overwrite)
    digits = load_digits()
    images, even = (digits.images * 255 / 16).astype(np.uint8)[..., None], digits.target % 2 == 0
    test = np.random.default_rng(0).random(len(even)) < 0.25
    x, y = images[~test], even[~test]

    progress.say(f"1. Learning to find even digits from {LABELED} obvious ones, and no odd one.")
    data = pu.PUData.simulate(x, y, n_labeled=LABELED, bias="obvious", scenario="single-sample")
    before = pu.train(data, verbose=False)

    progress.say(f"2. Drawing {REVIEWED} rows. The hidden labels answer in place of a person.")
    with tempfile.TemporaryDirectory() as scratch:
        sheet = pl.read_csv(pu.review(before, Path(scratch) / "s.csv", count=REVIEWED))
        with progress.verbosity(False):
            page = pu.review(before, Path(scratch) / PAGE, count=REVIEWED).read_bytes()
    sheet = sheet.with_columns(verdict=y[sheet["row"].to_numpy()])

    progress.say("3. Training again, with the verdicts.")
    after = pu.train(data, verdicts=sheet, out=out, overwrite=overwrite)
    after.export(out / EXPORT)
    with atomic(out / PAGE) as draft:
        draft.write_bytes(page)

    runner = Interpreter(str(out / EXPORT)).get_signature_runner()
    (name,) = runner.get_input_details()
    on_device = runner(**{name: images[test]})["prediction"]
    print(f"The true share of positives is {y.mean():.1%}. On {test.sum()} test images:")
    for stage, classifier in (("before the review", before), ("after the review", after)):
        accuracy = np.mean(classifier.predict(images[test]) == even[test])
        says = classifier.evaluate()
        ranges = ["{1:.0%} to {2:.0%}".format(*says[name]) for name in ("accuracy", "prior")]
        print(
            f"  {stage:<19} accuracy {accuracy:.1%} "
            f"(reported: {ranges[0]}, with {ranges[1]} positives)"
        )
    print(f"  TFLite accuracy     {np.mean(on_device == even[test]):.1%}")
    print(f"Open {out / 'report.html'} for the report, and {out / PAGE} to try the review.")


def _cleared(out: Path | None, overwrite: bool) -> Path:
    """The folder to write, without the files that an earlier demo put beside its model."""
    from pu_keras.classifier.overwriting import LEDGER, check_target

    if out is None:
        names = (Path("pu-keras-demo" + (f"-{i}" if i > 1 else "")) for i in count(1))
        out = next(name for name in names if overwrite or not name.exists())
    extras = (EXPORT, f"{EXPORT}.json", PAGE)
    check_target(out, overwrite)
    if (out / PAGE).exists():  # an earlier demo, whose verdicts were no person's
        for name in (*extras, LEDGER):
            (out / name).unlink(missing_ok=True)
    return out
