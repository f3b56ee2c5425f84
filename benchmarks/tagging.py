"""Ten labels at once on MNIST, where a tenth of each digit's training images carry its label.

python benchmarks/tagging.py DATA [--seeds 0 1 2]

One stock network with ten logits is trained under each loss. uPU and nnPU get the prior 0.1 for
every digit. The figures are means over the ten columns on the test set, and then over the seeds.
"""

import argparse
import time
from pathlib import Path

import keras
import numpy as np
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score

import pu_keras as pu
from pu_keras.zoo import datasets

LABELED_SHARE, BATCH, EPOCHS = 0.1, 512, 10
CROSS_ENTROPY = keras.losses.BinaryCrossentropy(from_logits=True)
LOSSES = {
    "cross-entropy": CROSS_ENTROPY,
    "uPU": pu.losses.UPU([0.1] * 10),
    "nnPU": pu.losses.NNPU([0.1] * 10),
    "nnPU, logistic": pu.losses.NNPU([0.1] * 10, surrogate="logistic"),
    "VPU": pu.losses.VPU(),
    "supervised": CROSS_ENTROPY,
}


def network():
    dense = keras.layers.Dense
    hidden = [dense(256, "relu"), keras.layers.Dropout(0.3)]
    return keras.Sequential([keras.Input((784,)), keras.layers.Dropout(0.2), *hidden, dense(10)])


def run(name, mnist, seed):
    """The F1 at a probability of 0.5, the AUC, and the accuracy of the highest logit."""
    x, x_test = (part.reshape(-1, 784) / np.float32(255) for part in (mnist.x, mnist.x_test))
    truth, test_truth = (np.eye(10, dtype="float32")[y] for y in (mnist.y, mnist.y_test))
    labels = truth * (np.random.default_rng(seed).random((len(x), 1)) < LABELED_SHARE)
    keras.utils.set_random_seed(seed)
    model = network()
    rate = keras.optimizers.schedules.CosineDecay(2e-3, EPOCHS * len(x) // BATCH)
    model.compile(keras.optimizers.Adam(rate), LOSSES[name], steps_per_execution=59)
    model.fit(x, truth if name == "supervised" else labels, BATCH, EPOCHS, verbose=0)
    probability = expit(keras.ops.convert_to_numpy(model(x_test)))
    if name == "VPU":
        probability /= expit(keras.ops.convert_to_numpy(model(x))).max(axis=0)
    return (
        f1_score(test_truth, probability >= 0.5, average="macro", zero_division=0),
        roc_auc_score(test_truth, probability),
        np.mean(probability.argmax(axis=1) == mnist.y_test),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    mnist = datasets.load("mnist", arguments.data)
    print("| Loss | F1 | AUC | Accuracy of the highest output |\n|---|---|---|---|")
    for name in LOSSES:
        runs = np.array([run(name, mnist, seed) for seed in arguments.seeds])
        errors = runs.std(axis=0) / np.sqrt(max(1, len(runs) - 1))
        cells = (f"{m:.3f} ± {e:.3f}" for m, e in zip(runs.mean(axis=0), errors, strict=True))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
