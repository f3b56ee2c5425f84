"""polars and TensorFlow, each imported when it is first used.

Methods on arrays run on JAX or PyTorch where neither is installed. A module that they import takes
these two from here, and has `from __future__ import annotations`.
"""

import importlib
from typing import TYPE_CHECKING, Any


class _Library:
    def __init__(self, name: str):
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # tools such as doctest probe every name of a module
            raise AttributeError(attribute)
        return getattr(importlib.import_module(self._name), attribute)


if TYPE_CHECKING:
    import polars as pl
    import tensorflow as tf
else:
    pl, tf = _Library("polars"), _Library("tensorflow")

__all__ = ["pl", "tf"]
