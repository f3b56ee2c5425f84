"""D-GAN's step on a GPU: ours on JAX in bfloat16, beside PyTorch with autocast.

    python benchmarks/gpu.py [--case dgan-paper] [--steps 500] [--turns 5] [--torch-compile]

Without a GPU it runs on the CPU, which only shows that it works.
"""

import argparse
import os
import time

import numpy as np


def ours(case, steps):
    """`fit` with its input, and up to 50 steps in a call."""
    os.environ["KERAS_BACKEND"] = "jax"
    import keras
    import steps_keras

    from pu_keras.backends.devices import device

    keras.config.set_dtype_policy("mixed_bfloat16")
    model, shape, size = steps_keras.make(case)
    model.steps_per_execution = np.gcd(steps, 50).item()
    batches = steps_keras.random_batches(shape, size, steps)
    return {f"JAX on {device()}": lambda: model.fit(batches, verbose=0)}


def pytorch(case, steps, compiled):
    import steps_pytorch
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"

    def turn_of(**options):
        with torch.device(device):
            step = steps_pytorch.make(case, shortcuts=True, **options)

        def turn():
            with torch.device(device), torch.autocast(device, torch.bfloat16, cache_enabled=False):
                for _ in range(steps):
                    step()
            if device == "cuda":
                torch.cuda.synchronize()

        return turn

    turns = {f"PyTorch on {device}": turn_of()}
    return turns | ({"torch.compile": turn_of(wrap=torch.compile)} if compiled else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", default="dgan-paper", choices=["dgan-paper", "dgan-compact"])
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--torch-compile", action="store_true")
    options = parser.parse_args()
    turns = ours(options.case, options.steps)
    turns |= pytorch(options.case, options.steps, options.torch_compile)
    times = {name: [] for name in turns}
    for _ in range(options.turns + 1):  # the first turn compiles
        for name, turn in turns.items():
            start = time.perf_counter()
            turn()
            times[name].append(1000 * (time.perf_counter() - start) / options.steps)
    medians = {name: np.median(found[1:]) for name, found in times.items()}
    first, *_ = medians.values()
    for name, median in medians.items():
        print(f"{name}: {median:.2f} ms a step, {median / first:.2f} times ours")


if __name__ == "__main__":
    main()
