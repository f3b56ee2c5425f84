"""What TFLite costs and gains for a convnet. `speed.py` reports these measures."""

import gzip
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


def read_mnist(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """The images, and whether each digit is even."""

    def read(name: str, header: int) -> np.ndarray:
        content = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 28, 28, 1), read("labels-idx1", 8) % 2 == 0


def read_digits(part: str) -> tuple[np.ndarray, np.ndarray]:
    """The same from scikit-learn's 1,797 digits, enlarged to 24×24."""
    x, y = load_digits(return_X_y=True)
    images = np.kron(x.reshape(-1, 8, 8) * 15, np.ones((3, 3))).astype(np.uint8)[..., None]
    chosen = (np.arange(len(y)) % 2 == 0) == (part == "train")
    return images[chosen], y[chosen] % 2 == 0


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


def measure(mnist: Path | None, seed: int = 0) -> dict[str, tuple[float | None, float, float]]:
    """For Keras and each TFLite file: kilobytes, accuracy in percent, and ms for one row."""
    read = read_digits if mnist is None else partial(read_mnist, mnist)
    classifier, (images, even) = train(*read("train"), seed), read("t10k")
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
