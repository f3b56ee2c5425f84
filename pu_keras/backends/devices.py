"""Names the device that training runs on, and notices a GPU that goes unused."""

import os
from pathlib import Path

from pu_keras.backends import NAME, backend
from pu_keras.utils import progress

TITLE = {"tensorflow": "TensorFlow", "jax": "JAX", "torch": "PyTorch"}[NAME]
DRIVER = Path("/dev/nvidiactl")
_REMEDIES = {
    "tensorflow": 'run `pip install ".[gpu]"` in the checkout of pu-keras',
    "jax": 'run `pip install "jax[cuda12]"`',
    "torch": "install a build of PyTorch with CUDA",
}


def device() -> str:
    """The GPU's model, or "the CPU"."""
    return backend.accelerator() or "the CPU"


def speed() -> int:
    """How many times the work of two cores the default budgets plan for."""
    return 8 if backend.accelerator() else 1


def announce(precision: str) -> None:
    """Says where and in which precision training runs. On a GPU, makes a seed fix the run."""
    progress.say(f"Training on {device()} with {TITLE}, in {precision}.")
    if backend.accelerator():
        backend.repeatably()
    elif DRIVER.exists() and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        progress.say(
            f"Warning: this machine has a GPU that {TITLE} can't use. To use it, {_REMEDIES[NAME]}."
        )
