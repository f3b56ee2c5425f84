"""Why a row scores high, by sampled Shapley values (Štrumbelj and Kononenko 2014).

A walk starts at a reference row and takes over the row's own units one at a time. Each unit is
credited with the change in the score that it makes, and its Shapley value is its mean credit. Every
second walk takes the order of the one before it backwards (Mitchell et al. 2022).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pu_keras.inputs.units import Units

REASONS = ("reason_1", "reason_2", "reason_3")
CALLS_FOR_A_ROW = 128
FEWEST_WALKS, MOST_WALKS = 4, 16
CELLS_AT_ONCE = 2**21
SMALLEST_SHARE = 0.05
"""A unit that adds less than this share of the largest value in its row is not named."""


def walk_count(units: int) -> int:
    """How many walks, and reference rows, a row with that many units gets. It is a power of two."""
    affordable = np.clip(CALLS_FOR_A_ROW / max(units, 1), FEWEST_WALKS, MOST_WALKS)
    return 2 ** round(np.log2(affordable))


def shapley_values(score: Callable[[Any], np.ndarray], units: Units, walks: int) -> np.ndarray:
    """How much each unit of each row raises `score`, as an array of shape (rows, units).

    A row's values add up to its score less the mean score of the references. They don't depend on
    the rows that it is explained with.
    """
    total = np.zeros(units.differing(0).shape)
    for walk in range(walks):
        order = np.argsort(np.random.default_rng(walk // 2).random(total.shape[1]))
        total += _credits(score, units, walk, order[::-1] if walk % 2 else order)
    return total / walks


def _credits(
    score: Callable[[Any], np.ndarray], units: Units, reference: int, order: np.ndarray
) -> np.ndarray:
    """One walk for every row. Only the steps that change the row are scored."""
    differing = units.differing(reference)
    # Step 0 is the reference itself, and step s takes over the unit order[s - 1].
    rows, steps = np.nonzero(np.insert(differing[:, order], 0, True, axis=1))
    turn = np.argsort(order)
    scores = np.empty(len(rows))
    at_once = max(1, CELLS_AT_ONCE // max(1, len(order)))
    for start in range(0, len(rows), at_once):
        part = slice(start, start + at_once)
        scores[part] = score(units.mixed(rows[part], reference, turn < steps[part, None]))
    credits = np.zeros(differing.shape)
    moved = np.flatnonzero(steps)
    credits[rows[moved], order[steps[moved] - 1]] = scores[moved] - scores[moved - 1]
    return credits


def strongest(values: np.ndarray, units: Units) -> dict[str, np.ndarray]:
    """The columns `reason_1` to `reason_3`. A cell is empty if no further unit raises the score."""
    reasons = np.full((len(values), len(REASONS)), "", object)
    order = np.argsort(-values, axis=1, kind="stable")[:, : len(REASONS)]
    least = np.maximum(SMALLEST_SHARE * np.abs(values).max(axis=1, initial=0), 1e-4)
    named = np.take_along_axis(values, order, axis=1) >= least[:, None]
    for row, place in zip(*np.nonzero(named), strict=True):
        reasons[row, place] = units.reason(int(row), int(order[row, place]))
    return dict(zip(REASONS, reasons.T, strict=True))
