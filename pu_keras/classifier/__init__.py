"""The trained product, its folder on disk, its reasons and its check of new input.

`Classifier` loads on first use, so that a folder and an input can be checked without TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier

__all__ = ["Classifier"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module("pu_keras.classifier.classifier").Classifier
