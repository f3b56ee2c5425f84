"""Opens the checkpoints of `pu.callbacks.Checkpoint` that release 0.1.0 wrote."""

from typing import Any

import numpy as np


def with_averages(
    arrays: list[np.ndarray], weights: list[Any], optimized: list[tuple[Any, list[Any]]]
) -> list[np.ndarray]:
    """The stored arrays, with each weight as its own moving average if just those are missing.

    That release didn't average a generator by default.

    Args:
        weights: The model's weights, which are stored first.
        optimized: Each optimizer, whose variables follow, with the weights that it updates.
    """
    variables = list(weights)
    averaged: dict[int, int] = {}
    for optimizer, updated in optimized:
        variables += optimizer.variables
        averages = [v for v in optimizer.variables if v.name.endswith("_average")]
        averaged |= {id(a): id(weight) for a, weight in zip(averages, updated, strict=False)}
    stored = [id(variable) for variable in variables if id(variable) not in averaged]
    if len(stored) != len(arrays):
        return arrays
    values = dict(zip(stored, arrays, strict=True))
    return [values[averaged.get(id(variable), id(variable))] for variable in variables]
