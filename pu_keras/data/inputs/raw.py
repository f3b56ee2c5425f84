"""Raw rows, as a classifier's model takes them: one array, or a dict of arrays of equal length.

Strings are held in arrays of Python objects.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

INPUT = "input"
"""The name of the array, for the kinds of input that have only one."""

Raw = Any
"""An array, or a dict of arrays. Inside a graph, tensors stand in their place."""


def named(raw: Raw) -> dict[str, Any]:
    """The arrays by their names."""
    return raw if isinstance(raw, dict) else {INPUT: raw}


def each(function: Callable[[Any], Any], raw: Raw) -> Raw:
    """The result of `function` for each array, in the same structure."""
    if isinstance(raw, dict):
        return {name: function(array) for name, array in raw.items()}
    return function(raw)


def count(raw: Raw) -> int:
    """The number of rows."""
    return len(next(iter(named(raw).values())))


def pick(raw: Raw, which: np.ndarray | slice) -> Raw:
    """Some of the rows."""
    return each(lambda array: array[which], raw)


def join(parts: Sequence[Raw]) -> Raw:
    """Several sets of rows, end to end."""
    if isinstance(parts[0], dict):
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return np.concatenate(parts)


def are_images(shape: Any) -> bool:
    """Whether a row of this shape is one picture."""
    return isinstance(shape, tuple) and len(shape) == 3
