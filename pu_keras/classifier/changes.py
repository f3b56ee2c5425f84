"""Notices new input that plainly differs from the training data.

Every check compares a share of the new rows with the share that training leads us to expect. It
fires if the gap is large, and if chance can't explain it even with a good part of it forgiven. Gaps
are measured as Cohen's h, on which 0% to 5%, 5% to 19% and 50% to 72% are equally wide.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from pu_keras.classifier.profile import (
    FIRST_RANGE,
    LEVELS,
    MISSING,
    ROWS_BEYOND,
    ZERO,
    ColumnProfile,
    Profile,
    bin_counts,
)
from pu_keras.data.inputs.spec import Column
from pu_keras.data.tables.cells import listing, quote

LARGE_GAP, FORGIVEN_GAP = 0.45, 0.2
FALSE_ALARM = 1e-5
"""The chance of a false alarm that a column may have if there are few, and all of them together."""
FEWEST_ROWS = 3
ENOUGH_ROWS = 30
"""Fewer rows are often picked by hand, so only what training never saw counts as a change."""
MOST_ROWS, MOST_CELLS = 2**14, 2**22
YEAR = 365.25


class RowSample:
    """A random sample of bounded size from rows that arrive in chunks."""

    def __init__(self) -> None:
        self._chunks: list[np.ndarray] = []
        self._count, self._rate = 0, 1.0
        self._random = np.random.default_rng(0)

    def __len__(self) -> int:
        return self._count

    def choose(self, rows: int) -> np.ndarray:
        """Which of the next `rows` rows to `add`."""
        return np.flatnonzero(self._random.random(rows) < self._rate)

    def add(self, rows: np.ndarray) -> None:
        self._chunks.append(rows)
        self._count += len(rows)
        while self._count > np.clip(MOST_CELLS // rows.shape[1], 256, MOST_ROWS):
            kept = self.rows[self._random.random(self._count) < 0.5]
            self._chunks, self._count, self._rate = [kept], len(kept), self._rate / 2

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate(self._chunks)


@dataclass(frozen=True)
class Comparison:
    """Judges shares of new rows against shares of `trained` independent training rows."""

    trained: float
    checks: int = 1

    def gaps(self, found: np.ndarray | float, rows: float, expected: np.ndarray) -> np.ndarray:
        """How far each `found` share of `rows` lies outside its expected ones, or 0 if not plainly.

        The first axis of `expected` holds the shares that would all be as expected.
        """
        found, angles = np.clip(found, 0, 1), _angle(expected)
        low, high = angles.min(axis=0), angles.max(axis=0)
        gap = np.abs(_angle(found) - np.clip(_angle(found), low, high))
        forgiven = FORGIVEN_GAP + 2 / np.sqrt(max(self.trained, 1))
        nearest = np.sin(np.clip(_angle(found), low - forgiven, high + forgiven) / 2) ** 2
        # By Chernoff's bound, chance gives such a share with a probability below exp(-surprise).
        surprise = rows * (rel_entr(found, nearest) + rel_entr(1 - found, 1 - nearest))
        needed = np.log(max(1, self.checks / 20) / FALSE_ALARM)
        return np.where((gap >= LARGE_GAP) & (surprise >= needed), gap, 0.0)


def column_changes(
    columns: Sequence[Column],
    profile: Profile,
    values: np.ndarray,
    toward_positive: float = 0.0,
    new_levels: dict[str, list[str]] | None = None,
) -> dict[str, str]:
    """For each column that has plainly changed, a sentence that says how.

    Args:
        values: A sample of the new rows.
        toward_positive: For a population with the prior π′ in place of π, (π′ − π) / (1 − π).
        new_levels: For category columns, some values of the new rows that training didn't know.
    """
    changes = {}
    for column, new in zip(columns, values.T, strict=True):
        if (trained := profile.columns.get(column.name)) is None:
            continue
        population, positive = np.array(trained.population), np.array(trained.positive)
        shifted = np.maximum(population + toward_positive * (positive - population), 0)
        expected = np.stack([population, shifted / shifted.sum()])
        comparison = Comparison(profile.rows, len(columns))
        if column.kind == "category":
            examples = (new_levels or {}).get(column.name, [])
            found = _category_changes(column, trained, expected, new, comparison, examples)
        else:
            found = _number_changes(column, trained, expected, new, comparison)
        if change := next(found, None):
            changes[column.name] = change
    return changes


def _category_changes(
    column: Column,
    trained: ColumnProfile,
    expected: np.ndarray,
    new: np.ndarray,
    comparison: Comparison,
    examples: list[str],
) -> Iterator[str]:
    shares = bin_counts(column, (), new) / len(new)
    unseen = np.append(expected[:, 0], trained.unseen)
    if shares[0] > unseen.max() and comparison.gaps(shares[0], len(new), unseen):
        if examples == [""]:
            yield f"is empty in {shares[0]:.0%} of the rows, and hardly ever was in training"
        such_as = f", such as {listing(examples[:3])}" if examples else ""
        known = column.known_values[:3]
        yield (
            f"has values that the classifier doesn't know in {shares[0]:.0%} of the rows{such_as}. "
            f"In training that was {expected[0, 0]:.0%}"
            + (f", and the usual values were {listing(known)}" if known else "")
        )
    gaps = comparison.gaps(shares[1:], len(new), expected[:, 1:])
    if len(new) < ENOUGH_ROWS:
        gaps[[value != "" for value in column.vocabulary]] = 0
    if gaps.any():
        code = 1 + int(np.argmax(np.where(gaps > 0, shares[1:] - expected[0, 1:], -np.inf)))
        value = quote(column.text(code)) if column.text(code) else "empty"
        yield _share_change(f"is {value}", shares[code], expected[0, code])


def _number_changes(
    column: Column,
    trained: ColumnProfile,
    expected: np.ndarray,
    new: np.ndarray,
    comparison: Comparison,
) -> Iterator[str]:
    counts = bin_counts(column, trained.edges, new)
    missing = counts[MISSING] / len(new)
    could_be_picked = len(new) < ENOUGH_ROWS and missing < expected[0, MISSING]
    if comparison.gaps(missing, len(new), expected[:, MISSING]) and not could_be_picked:
        yield _share_change("is empty", missing, expected[0, MISSING])

    numbers = new[~np.isnan(new) & (new != 0)]
    ranges = expected[:, FIRST_RANGE:]
    if len(numbers) and trained.edges:
        among_numbers = Comparison(comparison.trained * ranges[0].sum(), comparison.checks)
        low, high = _far_limits(column, trained.edges)
        far = np.mean((numbers < low) | (numbers > high))
        beyond_edges = max(LEVELS[0], ROWS_BEYOND / max(among_numbers.trained, 1))
        moved = among_numbers.gaps(far, len(numbers), np.array([0, beyond_edges])).any()
        if len(numbers) >= ENOUGH_ROWS and column.kind != "date":  # new rows have later dates
            below = np.cumsum(counts[FIRST_RANGE:])[:-1] / len(numbers)
            usual = np.cumsum(ranges, axis=1)[:, :-1] / np.maximum(ranges.sum(1)[:, None], 1e-9)
            moved = moved or among_numbers.gaps(below, len(numbers), usual).any()
        if moved:
            yield _range_change(column, trained, numbers)

    filled = len(new) - counts[MISSING]
    usually_filled = np.maximum(1 - expected[:, MISSING], 1e-9)
    among_filled = Comparison(comparison.trained * usually_filled[0], comparison.checks)
    zeros, usual_zeros = counts[ZERO] / max(filled, 1), expected[:, ZERO] / usually_filled
    if filled >= ENOUGH_ROWS and among_filled.gaps(zeros, filled, usual_zeros):
        yield _share_change("is no" if column.kind == "boolean" else "is 0", zeros, usual_zeros[0])


def _far_limits(column: Column, edges: Sequence[float]) -> tuple[float, float]:
    """The values beyond which a number is of another scale, or a date of another time."""
    low, high = edges[0], edges[-1]
    span = high - low
    if column.kind == "date":
        return low - max(span / 2, YEAR), high + max(2 * span, 3 * YEAR)
    reach = 2 * span if len(edges) > 2 else 10 * max(abs(low), abs(high))
    return max(low - reach, low / 10) if low > 0 else low - reach, high + reach


def _range_change(column: Column, trained: ColumnProfile, numbers: np.ndarray) -> str:
    shares = np.array(trained.population[FIRST_RANGE:])
    below = np.cumsum(shares)[:-1] / shares.sum()
    first = max(0, int(np.searchsorted(below, 0.06, "right")) - 1)
    last = min(len(below) - 1, int(np.searchsorted(below, 0.94)))
    usual = trained.edges[first], trained.edges[last]
    now = np.quantile(numbers, [0.05, 0.95])
    spans = [" to ".join(dict.fromkeys(_shown(column, v) for v in ends)) for ends in (now, usual)]
    apart_from_zero = " (apart from zeros)" if trained.population[ZERO] > 0.05 else ""
    return (
        f"has other values: most{apart_from_zero} are {spans[0]}, "
        f"and in training most were {spans[1]}"
    )


def _share_change(state: str, found: float, expected: float) -> str:
    return f"{state} in {found:.0%} of the rows, against {expected:.0%} in training"


def _shown(column: Column, value: float) -> str:
    if column.kind == "date":
        return column.text(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _angle(share: np.ndarray | float) -> np.ndarray:
    return 2 * np.arcsin(np.sqrt(np.clip(share, 0, 1)))
