"""What TFLite costs and gains for a convnet. `speed.py` reports these measures."""

import statistics
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import keras
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from sklearn.datasets import load_digits

import pu_keras as pu
from pu_keras.zoo import datasets


def digits(data: Path | None) -> tuple[np.ndarray, ...]:
    """Images and digits, to train and to test: MNIST, or scikit-learn's, enlarged to 24×24."""
    if data is not None:
        return datasets.load("mnist", data)[:4]
    x, y = load_digits(return_X_y=True)
    images = np.kron(x.reshape(-1, 8, 8) * 15, np.ones((3, 3))).astype(np.uint8)[..., None]
    return images[::2], y[::2], images[1::2], y[1::2]


def train(images: np.ndarray, even: np.ndarray, seed: int) -> pu.Classifier:
    keras.utils.set_random_seed(seed)
    data = pu.PUData.simulate(images, even, n_labeled=min(3000, even.sum() // 2), seed=seed)
    train, valid = data.split(0.1, seed=seed)
    model = pu.VPU(pu.networks.convnet(images.shape[1:]), seed=seed)
    model.compile("adam")
    model.fit(train.batches(128, steps=400, seed=seed), verbose=0)
    return model.to_classifier(valid)


def milliseconds(call: Callable[[], object]) -> float:
    return 1e3 * statistics.median(timeit.repeat(call, number=1, repeat=200))


def measure(data: Path | None, seed: int = 0) -> dict[str, tuple[float | None, float, float]]:
    """For Keras and each TFLite file: kilobytes, accuracy in percent, and ms for one row."""
    x, y, images, y_test = digits(data)
    classifier, even = train(x, y % 2 == 0, seed), y_test % 2 == 0
    accuracy = 100 * (classifier.predict(images) == even).mean()
    found = {"Keras": (None, accuracy, milliseconds(partial(classifier.model, images[:1])))}
    with tempfile.TemporaryDirectory() as folder:
        for quantize in (None, "float16", "int8"):
            result = classifier.export(Path(folder, f"{quantize}.tflite"), quantize=quantize)
            run = Interpreter(str(result.path)).get_signature_runner()
            called = [run(input=batch)["prediction"] for batch in np.array_split(images, 100)]
            found[f"TFLite {result.precision}"] = (
                result.size / 1e3,
                100 * (np.concatenate(called) == even).mean(),
                milliseconds(partial(run, input=images[:1])),
            )
    return found
