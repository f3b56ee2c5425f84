"""Why a row scores high, by sampled Shapley values (Štrumbelj and Kononenko 2014).

A walk starts at a reference row and takes over the row's own units one at a time. Each unit is
credited with the change in the score that it makes, and its Shapley value is its mean credit. Every
second walk takes the order of the one before it backwards (Mitchell et al. 2022).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pu_keras.data.inputs.units import Units

REASONS = ("reason_1", "reason_2", "reason_3")
CALLS_FOR_A_ROW = 128
FEWEST_WALKS, MOST_WALKS = 4, 16
MOST_UNITS, BLOCKS, KEPT_BLOCKS = 64, 32, 8
CELLS_AT_ONCE = 2**21
SMALLEST_SHARE = 0.05
"""A unit that adds less than this share of the largest value in its row is not named."""


def walk_count(units: int) -> int:
    """How many walks, and reference rows, a row with that many units gets. It is a power of two."""
    affordable = np.clip(CALLS_FOR_A_ROW / max(units, 1), FEWEST_WALKS, MOST_WALKS)
    return 2 ** round(np.log2(affordable))


def calls_for_a_row(units: int) -> int:
    """How often the model is called to explain one row, at most."""
    if units <= MOST_UNITS:
        return (units + 1) * walk_count(units)
    rounds = 1 + int(np.ceil(np.log(units / BLOCKS) / np.log(BLOCKS / KEPT_BLOCKS)))
    return rounds * (BLOCKS + 2) * walk_count(units)


def shapley_values(score: Callable[[Any], np.ndarray], units: Units, walks: int) -> np.ndarray:
    """How much each unit of each row raises `score`, as an array of shape (rows, units).

    A row's values don't depend on the rows that it is explained with. They add up to its score less
    the mean score of the references, unless it has more than `MOST_UNITS` units. Those are walked
    in blocks, of which the weightiest are cut into smaller ones until single units remain. The
    units of the other blocks get a value of 0.
    """
    rows, width = units.differing(0).shape
    if width <= MOST_UNITS:
        return _walked(score, units, np.tile(np.arange(width), (rows, 1)), width, walks)
    open_units = np.ones((rows, width), bool)
    while True:
        count = open_units.sum(axis=1, keepdims=True)
        place = np.cumsum(open_units, axis=1) - 1
        # The units that are no longer open move together, as one further block.
        block = np.where(open_units, place * np.minimum(count, BLOCKS) // count, BLOCKS)
        values = _walked(score, units, block, BLOCKS + 1, walks)
        done = count <= BLOCKS
        if done.all():
            return np.take_along_axis(values, block, axis=1) * open_units
        rank = np.argsort(np.argsort(-np.abs(values[:, :BLOCKS]), axis=1, stable=True), axis=1)
        kept = np.take_along_axis(rank, np.minimum(block, BLOCKS - 1), axis=1) < KEPT_BLOCKS
        open_units &= kept | done


def _walked(
    score: Callable[[Any], np.ndarray], units: Units, block: np.ndarray, blocks: int, walks: int
) -> np.ndarray:
    """The mean credit of each block. `block` holds the block of each unit of each row."""
    total = np.zeros((len(block), blocks))
    for walk in range(walks):
        order = np.argsort(np.random.default_rng(walk // 2).random(blocks))
        total += _credits(score, units, block, walk, order[::-1] if walk % 2 else order)
    return total / walks


def _credits(
    score: Callable[[Any], np.ndarray],
    units: Units,
    block: np.ndarray,
    reference: int,
    order: np.ndarray,
) -> np.ndarray:
    """One walk for every row. Only the steps that change the row are scored."""
    # Step 0 is the reference itself, and step s takes over the block order[s - 1].
    step_of_unit = (1 + np.argsort(order)).astype(np.int8)[block]
    changes = np.zeros((len(block), 1 + len(order)), bool)
    changes[:, 0] = True
    differing = units.differing(reference)
    changes[np.nonzero(differing)[0], step_of_unit[differing]] = True
    rows, steps = np.nonzero(changes)

    scores = np.empty(len(rows))
    at_once = max(1, CELLS_AT_ONCE // max(1, block.shape[1]))
    for start in range(0, len(rows), at_once):
        part = slice(start, start + at_once)
        present = step_of_unit[rows[part]] <= steps[part, None]
        scores[part] = score(units.mixed(rows[part], reference, present))
    credits = np.zeros((len(block), len(order)))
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
