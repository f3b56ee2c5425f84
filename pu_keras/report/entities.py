"""Finds a column whose values stand for entities, such as customers, with several rows each.

A model can learn such an entity by heart from its other rows, so held-out rows flatter it. That
shows as rows with one value sharing their label. An ordinary category does that too, so the column
must also look like an entity's: by its name, by other columns that are fixed for each value, or by
labels that never differ within a value.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from pu_keras.data.inputs.spec import Column
from pu_keras.data.inputs.table.names import is_entity_name

FEWEST_ENTITIES = 20
LEAST_REPEATED = 0.3
"""The share of rows that must have a value which another row has too."""
FEWEST_LABELED_PAIRS = 10
CHANCE = 1e-6
LEAST_LIFT = 1.3
"""Labels must agree this many times as often as those of unrelated or neighbouring values."""


@dataclass(frozen=True)
class Entity:
    """A `column` with `rows_each` rows for a value, and the `companions` that are fixed with it."""

    column: str
    rows_each: float
    companions: tuple[str, ...]
    named_as_id: bool


def find_entity(
    columns: Sequence[Column],
    values: np.ndarray,
    labeled: np.ndarray,
    together: np.ndarray,
    ceiling: float,
) -> Entity | None:
    """The likeliest column of entities, if any.

    Args:
        values: A category's codes must tell all its values apart.
        together: Rows with the same number here stayed in one fold, so they flatter nothing.
        ceiling: The labeled share among rows that are all positive.
    """
    found = [_entity(i, columns, values, labeled, together, ceiling) for i in range(len(columns))]
    entities = [entity for entity in found if entity]
    return max(entities, key=lambda e: (e.named_as_id, -e.rows_each), default=None)


def _entity(
    index: int,
    columns: Sequence[Column],
    values: np.ndarray,
    labeled: np.ndarray,
    together: np.ndarray,
    ceiling: float,
) -> Entity | None:
    column, cells = columns[index], values[:, index]
    # Sorted by value, and at random within a value, neighbours are either a pair or a near miss.
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(cells)))
    order = shuffled[np.argsort(cells[shuffled], kind="stable")]
    _, sizes = np.unique(cells[order], return_counts=True)
    small = (sizes > 1) & (sizes <= len(cells) / 10)
    if small.sum() < FEWEST_ENTITIES or sizes[small].sum() < LEAST_REPEATED * len(cells):
        return None
    first, second = order[:-1], order[1:]
    same = cells[first] == cells[second]
    paired = same & np.repeat(small, sizes)[1:] & (together[first] != together[second])
    pairs = first[paired], second[paired]
    named_as_id = is_entity_name(column.name)
    near_misses = first[~same], second[~same]
    ordered = column.kind != "category" and not named_as_id
    chance = max(labeled.mean(), _agreement(labeled, *near_misses) if ordered else 0)
    if _agreement(labeled, *pairs) < chance + 0.25 * (ceiling - chance):
        return None

    companions = [i for i in _fixed_columns(values, pairs, near_misses) if i != index]
    if not named_as_id:  # two people may share an income, but hardly an age as well
        alike = _equal(values[pairs[0]][:, companions], values[pairs[1]][:, companions]).all(axis=1)
        pairs = pairs[0][alike], pairs[1][alike]
    agreement = _agreement(labeled, *pairs)
    both = (labeled[pairs[0]] & labeled[pairs[1]]).sum()
    by_chance = binom.sf(both - 1, max(labeled[pairs[0]].sum(), both), chance)
    if both < FEWEST_LABELED_PAIRS or by_chance > CHANCE or agreement < LEAST_LIFT * chance:
        return None
    decides_class = agreement >= chance + 0.7 * (ceiling - chance)
    decides_label = agreement >= chance + 0.85 * (1 - chance)
    could_be_key = column.kind != "date" and (cells[order] % 1 == 0).all()
    if not (named_as_id or decides_label or (decides_class and companions and could_be_key)):
        return None
    names = tuple(columns[i].name for i in companions)
    return Entity(column.name, float(sizes[small].mean()), names, named_as_id)


def _agreement(labeled: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """How often a labeled row's partner is labeled too."""
    both = (labeled[first] & labeled[second]).sum()
    return float(2 * both / max(1, labeled[first].sum() + labeled[second].sum()))


def _fixed_columns(
    values: np.ndarray, pairs: tuple[np.ndarray, ...], near_misses: tuple[np.ndarray, ...]
) -> list[int]:
    """The columns that are equal far more often in pairs than in rows of different values."""
    within, between = (
        _equal(values[first[:5000]], values[second[:5000]]).mean(axis=0)
        for first, second in (pairs, near_misses)
    )
    return np.flatnonzero((between < 0.9) & (within - between >= 0.35 * (1 - between))).tolist()


def _equal(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left == right) | (np.isnan(left) & np.isnan(right))
