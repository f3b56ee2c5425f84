"""What a training step needs and `keras.ops` lacks, in one module for each of Keras's back ends.

Other code imports `backend`, and no back end by its name. The docstrings are in TensorFlow's.
"""

import importlib
import os
from typing import TYPE_CHECKING

import keras

from pu_keras.utils.errors import PUError, check_choice

# Else the first process would take all of a GPU's memory. Both are read when it is first used.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

NAME: str = keras.backend.backend()
ON_TENSORFLOW = NAME == "tensorflow"
check_choice("KERAS_BACKEND", NAME, ("tensorflow", "jax", "torch"))

if TYPE_CHECKING:
    from pu_keras.backends import tensorflow as backend
else:
    backend = importlib.import_module(f"pu_keras.backends.{NAME}")

__all__ = ["NAME", "ON_TENSORFLOW", "backend", "check_tensorflow"]


def check_tensorflow(what: str) -> None:
    """Refuses what only TensorFlow can do, on another back end."""
    if not ON_TENSORFLOW:
        raise PUError(
            f"{what} needs TensorFlow, but Keras runs on {NAME}. "
            "Set KERAS_BACKEND=tensorflow before the program starts."
        )
