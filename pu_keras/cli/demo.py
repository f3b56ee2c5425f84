"""`pu-keras demo`: the whole way, on scikit-learn's digits (Alpaydin and Kaynak)."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from pu_keras import progress
from pu_keras.cli import options as o

LABELED = 200


def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write. By default a new pu-keras-demo folder."),
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Find the even digits from 200 examples, export the model and run the TFLite file."""
    import numpy as np
    from ai_edge_litert.interpreter import Interpreter
    from sklearn.datasets import load_digits

    from pu_keras import PUData, train
    from pu_keras.classifier.folder import check_target

    if out is None:
        names = (Path("pu-keras-demo" + (f"-{i}" if i > 1 else "")) for i in count(1))
        out = next(name for name in names if overwrite or not name.exists())
    exports = ("model.tflite", "model.tflite.json")
    check_target(out, overwrite, also=exports)
    for name in exports:
        (out / name).unlink(missing_ok=True)  # an earlier demo's
    digits = load_digits()
    images, even = (digits.images * 255 / 16).astype(np.uint8)[..., None], digits.target % 2 == 0
    test = np.random.default_rng(0).random(len(even)) < 0.25

    progress.say(f"Learning to find even digits from {LABELED} of them, and no odd one.")
    data = PUData.simulate(images[~test], even[~test], n_labeled=LABELED, scenario="single-sample")
    classifier = train(data, out=out, overwrite=overwrite)
    classifier.export(out / "model.tflite")

    runner = Interpreter(str(out / "model.tflite")).get_signature_runner()
    (name,) = runner.get_input_details()
    on_device = runner(**{name: images[test]})["prediction"]
    estimates = classifier.evaluate()
    print(f"Against the hidden labels, with {test.sum()} test images:")
    print(f"  share of positives  {even[~test].mean():.1%} (estimated {classifier.prior:.1%})")
    accuracy = np.mean(classifier.predict(images[test]) == even[test])
    print(f"  accuracy            {accuracy:.1%} (estimated {estimates['accuracy'].estimate:.1%})")
    print(f"  TFLite accuracy     {np.mean(on_device == even[test]):.1%}")
    print(f"Open {out / 'report.html'} for the report.")
