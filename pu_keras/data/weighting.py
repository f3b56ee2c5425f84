"""Row weights, which act by repeating rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from pu_keras.data.pudata import PUData
from pu_keras.utils.errors import PUError

MOST_COPIES = 5
"""How many times the rows may grow in all."""


def weighted(data: PUData, sample_weight: Any, seed: int) -> PUData:
    """The data with each row as often as its weight says, so that every step of training sees it.

    Copies share a group, so that no split parts them and no interval counts them as new rows.

    >>> data = PUData.from_labels([[0.1], [0.9], [0.8]], [0, 1, 0])
    >>> weighted(data, [2, 1, 0], seed=0).row_numbers.tolist()
    [0, 0, 1]
    """
    counts = _copies(_checked(sample_weight, data), np.random.default_rng(seed))
    if (counts == 1).all():
        return data
    positions = np.repeat(np.arange(len(data)), counts)
    taken, inputs = data.take(positions), data.inputs
    if not taken.n_positive or not taken.n_unlabeled:
        raise PUError("`sample_weight` must leave weight to both labeled and unlabeled rows.")
    parts: dict[str, Any] = {
        part: {name: values[taken.index] for name, values in getattr(inputs, part).items()}
        for part in ("arrays", "kept", "entities")
    }
    inputs = replace(inputs, numbers=taken.row_numbers, **parts)
    groups = positions if taken.groups is None else taken.groups
    return replace(taken, inputs=inputs, index=np.arange(len(positions)), groups=groups)


def _checked(sample_weight: Any, data: PUData) -> np.ndarray:
    weights = np.asarray(sample_weight)
    numbers = weights.dtype.kind in "biuf" and weights.shape in ((), (len(data),))
    if not numbers or not np.isfinite(weights).all() or (weights < 0).any() or not weights.any():
        raise PUError(
            f"`sample_weight` must hold a finite number of at least 0 for each of {len(data):,} "
            f"rows, and not only zeros. Received: {np.array2string(weights, threshold=6)}"
        )
    return np.broadcast_to(weights.astype(float), len(data))


def _copies(weights: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Whole numbers in proportion to `weights`, where the lightest row gets one if there is room.

    Fractions are rounded up or down at random, so that their sum over any rows is unbiased.
    """
    used = weights[weights > 0]
    wanted = weights / max(used.min(), used.mean() / MOST_COPIES)
    return np.floor(wanted + random.random(len(weights))).astype(int)
