"""Measures what each part of backends/kernels gains, by leaving it out of a training step.

python benchmarks/steps_kernels.py dgan-compact vpu-lenet
"""

import argparse
import math
from contextlib import nullcontext
from unittest import mock

import numpy as np
import tensorflow as tf
from keras import layers
from steps_clock import now
from steps_keras import make, random_batches

from pu_keras.backends import kernels
from pu_keras.backends.kernels import convolutions, winograd
from pu_keras.utils.internals import sublayers


def variants(model):
    """For each variant, the layers that may be swapped, and a patch that holds while tracing."""
    every = sublayers(model)
    found = {
        "All parts": (every, nullcontext()),
        "Without Winograd": (every, mock.patch.object(winograd, "cost", return_value=math.inf)),
        "Without patches": (every, mock.patch.object(convolutions, "SHORT_PATCH", 0)),
    }
    for part, kind in (("pooling", layers.MaxPooling2D), ("dropout's masks", layers.Dropout)):
        others = [layer for layer in every if not isinstance(layer, kind)]
        if len(others) < len(every):
            found[f"Without {part}"] = others, nullcontext()
    return found


def milliseconds(step, batch, steps=3):
    start = now()
    for _ in range(steps):
        float(step(batch)["loss"])
    return 1000 * (now() - start) / steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", help="as in speed.py, or nnpu-convnet")
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    models = {}
    for case in options.cases:
        model, shape, size = make(case)
        models[case] = model, next(iter(random_batches(shape, size, 1)))

    def report(case, steps):
        batch = models[case][1]
        turns = [[milliseconds(s, batch) for s in steps.values()] for _ in range(options.turns)]
        for name, median in zip(steps, np.median(turns, axis=0), strict=True):
            print(f"| {case} | {name} | {median:.1f} |", flush=True)

    for case, (model, batch) in models.items():
        steps = {
            name: tf.function(model.train_step, jit_compile=xla, autograph=False)
            for name, xla in (("No XLA", False), ("No part", True))
        }
        for step in steps.values():
            step(batch)
        for name, (swapped, patch) in variants(model).items():
            steps[name] = kernels.compiled(model.train_step, swapped)
            with patch:
                steps[name](batch)
        report(case, steps)


if __name__ == "__main__":
    main()
