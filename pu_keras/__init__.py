"""Positive-unlabeled learning for TensorFlow and Keras.

Names load on first use, so that `pu-keras --help` doesn't wait for TensorFlow.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

import wrapt

__version__ = "0.1.0"

__all__ = [
    "DGAN",
    "NNPU",
    "PGAN",
    "PN",
    "PNGAN",
    "UPU",
    "VPU",
    "VPUR2",
    "VPUR3",
    "Classifier",
    "DistPU",
    "Estimate",
    "GenPU",
    "Method",
    "PUData",
    "PUDiscriminator",
    "PUError",
    "RankPruning",
    "TEDn",
    "VPUDual",
    "callbacks",
    "estimate_prior",
    "metrics",
    "networks",
    "sklearn",
    "train",
    "tune",
    "tuning",
    "zoo",
]
_MODULES = ("callbacks", "metrics", "networks", "sklearn", "tuning", "zoo")

if TYPE_CHECKING:
    from pu_keras import callbacks, metrics, networks, sklearn, tuning, zoo
    from pu_keras._api import *


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'pu_keras' has no attribute {name!r}")
    api = importlib.import_module("pu_keras._api")
    return importlib.import_module(f"pu_keras.{name}") if name in _MODULES else getattr(api, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


@wrapt.when_imported("keras")
def _register_with_keras(_: Any) -> None:
    """Lets `keras.saving.load_model` find our classes, whichever package was imported first."""
    if not any(name.startswith("pu_keras.") for name in sys.modules):  # else we import Keras
        importlib.import_module("pu_keras._api")
