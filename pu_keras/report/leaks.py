"""Finds columns that give the label away.

If positives are labeled at random, no kind of row is labeled more often than the positives are. So
a simple rule whose rows are nearly all labeled, far more often than the best of the other rows,
marks the labeled rows and not the positives. A column that only separates the classes has no such
rule, because the hidden positives pass it too.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from pu_keras.data.inputs.spec import Column
from pu_keras.data.tables.cells import quote

FEWEST_ROWS = 10
LEAST_COVERAGE = 0.03
"""A rule must cover this share of the labeled rows."""
NEARLY_ALL = 0.88
NEARLY_ALL_OF_TWO_SAMPLES = 0.98
"""Positives that were collected apart outnumber the hidden ones whenever those are rare."""
NEARLY_ALL_OF_A_RANGE = 0.98
MOST_BESIDE_A_RANGE = 0.6
"""A leak's range ends at a cliff. Where a column separates the classes, the rate falls slowly."""
FAR_BEYOND = 4
"""The odds of being labeled under a leak, as a multiple of the best odds elsewhere."""
CHANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Leak:
    """The `rows` (a mask) where `column` meets a `condition`, such as "is filled"."""

    column: str
    condition: str
    rows: np.ndarray

    def warning(self, labeled: np.ndarray) -> str:
        return (
            f"The column {quote(self.column)} probably gives the label away: where it "
            f"{self.condition}, {labeled[self.rows].mean():.0%} of the rows are labeled, far more "
            f"than anywhere else, and those are {self.rows[labeled].mean():.0%} of all labeled "
            "rows. If it was filled in because a row was found or labeled, it hides the other "
            "positives and flatters every figure. In that case, train again with `--column "
            f"{shlex.quote(self.column + '=ignore')}` (kinds= in Python)."
        )


def find_leaks(
    columns: Sequence[Column],
    values: np.ndarray,
    labeled: np.ndarray,
    scores: np.ndarray,
    single_sample: bool,
    groups: np.ndarray | None = None,
) -> list[Leak]:
    """The likely leaks, widest first.

    Args:
        scores: They are out-of-fold, and tell which of the other rows are the best.
        groups: The rows of a group may share their label, so a rule must span many groups.
    """
    purity = NEARLY_ALL if single_sample else NEARLY_ALL_OF_TWO_SAMPLES
    fewest = max(FEWEST_ROWS, LEAST_COVERAGE * labeled.sum())
    by_value, by_range = [], []
    for column, cells in zip(columns, values.T, strict=True):
        rules = [
            Leak(column.name, condition, rows)
            for condition, rows in _value_rules(column, cells, labeled, fewest)
            if labeled[rows].sum() >= fewest and labeled[rows].mean() >= purity
        ]
        if rules:
            by_value.append(max(rules, key=lambda rule: labeled[rule.rows].sum()))
        elif single_sample and column.kind != "category":
            by_range += _range_rules(column, cells, labeled, fewest)
    # Where the ends of several columns hold only labeled rows, all positives were simply labeled.
    candidates = by_value + (by_range if len(by_range) == 1 else [])
    if not candidates:
        return []
    others = ~np.any([rule.rows for rule in candidates], axis=0)
    best = _best_rate(labeled[others], scores[others], labeled.mean())
    if best > MOST_BESIDE_A_RANGE:
        candidates = by_value
    leaks = [rule for rule in candidates if _far_beyond(labeled[rule.rows], best)]
    if groups is not None:
        needed = min(FEWEST_ROWS, len(np.unique(groups[labeled])) / 2)
        leaks = [rule for rule in leaks if len(np.unique(groups[rule.rows & labeled])) >= needed]
    return sorted(leaks, key=lambda rule: -labeled[rule.rows].sum())


def _value_rules(
    column: Column, cells: np.ndarray, labeled: np.ndarray, fewest: float
) -> Iterator[tuple[str, np.ndarray]]:
    """The rules "is filled", "is empty", "is a value" and "is not the usual value"."""
    empty = np.isnan(cells)
    if "" in column.vocabulary:
        empty = cells == 1 + column.vocabulary.index("")
    if empty.any():
        yield "is filled", ~empty
        yield "is empty", empty
    found, counts = np.unique(cells[labeled & ~empty], return_counts=True)
    for value in found[counts >= fewest]:
        yield f"is {_shown(column, value)}", cells == value
    found, counts = np.unique(cells[~labeled & ~empty], return_counts=True)
    if len(found) and counts.max() > counts.sum() / 2:
        usual = found[counts.argmax()]
        yield f"is not {_shown(column, usual)}", ~empty & (cells != usual)


def _range_rules(
    column: Column, cells: np.ndarray, labeled: np.ndarray, fewest: float
) -> list[Leak]:
    """The rule "is above" or "is below", if one end holds a good part of the labeled rows alone."""
    others = cells[~labeled & ~np.isnan(cells)]
    if not len(others):
        return []
    strays = int((1 - NEARLY_ALL_OF_A_RANGE) * labeled.sum() / 4)
    low, high = np.sort(others)[np.clip([strays, len(others) - 1 - strays], 0, len(others) - 1)]
    rules = [
        Leak(column.name, f"is below {_bound(column, low)}", cells < low),
        Leak(column.name, f"is above {_bound(column, high)}", cells > high),
    ]
    enough = max(fewest, labeled.sum() / 4)
    return [rule for rule in rules if labeled[rule.rows].sum() >= enough][:1]


def _best_rate(labeled: np.ndarray, scores: np.ndarray, otherwise: float) -> float:
    """The highest labeled share among the top 20, 40, 80... rows."""
    if not len(labeled):
        return otherwise
    found = np.cumsum(labeled[np.argsort(-scores, kind="stable")])
    sizes = np.minimum(20 * 2 ** np.arange(20), len(labeled))
    return float(((found[sizes - 1] + 0.5) / (sizes + 1)).max())


def _far_beyond(labeled: np.ndarray, best: float) -> bool:
    odds = (labeled.sum() + 0.5) / ((~labeled).sum() + 0.5)
    by_chance = binom.sf(labeled.sum() - 1, len(labeled), best)
    return bool(odds >= FAR_BEYOND * best / (1 - best) and by_chance < CHANCE)


def _shown(column: Column, value: float) -> str:
    return quote(column.text(value)) if column.kind == "category" else column.text(value)


def _bound(column: Column, value: float) -> str:
    """A bound is one row's value, which a private folder must not hold exactly."""
    return column.text(value) if column.kind == "date" else f"about {value:.2g}"
