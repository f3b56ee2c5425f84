"""What TFLite costs and gains: size, accuracy and one row's latency, for a convnet on MNIST.

python benchmarks/edge.py FOLDER_OF_IDX_FILES
"""

import argparse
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

import pu_keras as pu


def read_mnist(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """The images, and whether each digit is even."""

    def read(name: str, header: int) -> np.ndarray:
        content = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 28, 28, 1), read("labels-idx1", 8) % 2 == 0


def train(folder: Path, seed: int) -> pu.Classifier:
    keras.utils.set_random_seed(seed)
    data = pu.PUData.simulate(*read_mnist(folder, "train"), n_labeled=3000, seed=seed)
    train, valid = data.split(0.1, seed=seed)
    model = pu.VPU(pu.networks.convnet((28, 28, 1)), seed=seed)
    model.compile("adam")
    model.fit(train.batches(128, seed=seed), verbose=0)
    return model.to_classifier(valid)


def milliseconds(call: Callable[[], object]) -> float:
    return 1e3 * statistics.median(timeit.repeat(call, number=1, repeat=200))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path, help="the folder of MNIST's four .gz files")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    classifier = train(options.mnist, options.seed)
    images, even = read_mnist(options.mnist, "t10k")
    accuracy = 100 * (classifier.predict(images) == even).mean()
    latency = milliseconds(partial(classifier.model, images[:1]))

    print("| Model | kB | Of float32 | Accuracy | Change | ms for one row | Speed-up |")
    print("|---|---|---|---|---|---|---|")
    print(f"| Keras | | | {accuracy:.2f} | | {latency:.3g} | |")
    with tempfile.TemporaryDirectory() as folder:
        results = [
            classifier.export(Path(folder, f"{quantize}.tflite"), quantize=quantize)
            for quantize in (None, "float16", "int8")
        ]
        for result in results:
            run = Interpreter(str(result.path)).get_signature_runner()
            found = [run(input=batch)["prediction"] for batch in np.array_split(images, 100)]
            own_accuracy = 100 * (np.concatenate(found) == even).mean()
            own_latency = milliseconds(partial(run, input=images[:1]))
            print(
                f"| TFLite {result.precision} | {result.size / 1e3:.0f} "
                f"| {result.size / results[0].size:.2f} | {own_accuracy:.2f} "
                f"| {own_accuracy - accuracy:+.2f} | {own_latency:.3g} "
                f"| {latency / own_latency:.0f}× |"
            )


if __name__ == "__main__":
    main()
