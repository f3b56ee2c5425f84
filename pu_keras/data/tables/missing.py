"""Values that stand for no data: markers such as −9999, and those that the user names."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from pu_keras.data.tables import values
from pu_keras.data.tables.cells import Cells, as_text, normal_form

_NINES = [10.0**digits - 1 for digits in range(3, 10)]
MARKERS = np.array(
    [
        *(
            -99,
            -99.9,
            -99.99,
            -999.25,
            -999.9,
            -999.99,
            -9999.9,
            -9999.99,
            -32767,
            -32768,
            -(2**31),
        ),
        *(999.9, 999.99, 9999.9, 9999.99, 32767, 65535, 2**31 - 1, 9.96921e36),
        *(sign * size for sign in (-1, 1) for size in (*_NINES, 1e20, 1e30, 1e36)),
    ],
    np.float32,
)
"""The numbers that instruments, surveys and GIS software write for no data."""

HUGE = 3.39e38
"""From this size on, a number is the largest float32 in some rounding, and a marker too."""


def is_marker(numbers: np.ndarray) -> np.ndarray:
    """Which numbers are markers, if the rest of their column lies far from them."""
    size = np.abs(numbers)
    if (found := (size >= 99) & (size < inf)).any():
        found[found] = np.isin(numbers[found].astype(np.float32), MARKERS) | (size[found] >= HUGE)
    return found


def marker_limits(low: float, high: float, seen: Collection[float]) -> tuple[float, float]:
    """From where on, downward and upward, a marker plainly is none of a column's own values.

    Args:
        low, high: The range of the column without any marker.
        seen: The markers that it holds.
    """
    prices = [value for value in seen if 0 < value < 1e20]
    high = max(high, *prices) if len(prices) > 1 or (prices and low > high) else high
    markers = [*MARKERS.tolist(), -HUGE, HUGE]
    below = [m for m in markers if m < 0 and (low > m / 2 if m <= -999 else low >= 0)]
    return max(below, default=-inf), min((m for m in markers if m > max(0, 10 * high)), default=inf)


@dataclass(frozen=True)
class NoData:
    """What counts as missing in one column, beyond the usual spellings.

    Attributes:
        given: The values that the user named.
        below, above: The markers up to the one, and from the other on, are missing.
    """

    given: tuple[str, ...] = ()
    below: float = -inf
    above: float = inf

    @classmethod
    def of(cls, hints: Mapping[str, str]) -> "NoData":
        """From a column's hints, where `given` is a JSON list and the limits are two numbers."""
        given = json.loads(hints["missing"]) if "missing" in hints else ()
        return cls(tuple(given), *map(float, hints.get("markers", "").split()))

    @cached_property
    def words(self) -> set[str]:
        """The given values in normal form."""
        return set(map(normal_form, self.given))

    @cached_property
    def numbers(self) -> np.ndarray:
        """Those of them that are numbers."""
        readings = (values.number(text) for text in self.given)
        found = np.array([point if point == point else comma for point, comma in readings])
        return found[~np.isnan(found)].astype(np.float32)

    def marks(self, numbers: np.ndarray) -> np.ndarray:
        """Which of a column's `numbers` are missing."""
        single = numbers.astype(np.float32)
        if (found := (single <= np.float32(self.below)) | (single >= np.float32(self.above))).any():
            found[found] = is_marker(numbers[found])
        return found | np.isin(single, self.numbers) if self.given else found

    def has(self, number: float) -> bool:
        """The same for one number. Most are told at a glance."""
        ordinary = 0.99 * self.below < number < 0.99 * self.above
        return bool((self.given or not ordinary) and self.marks(np.array([float(number)]))[0])

    def emptied(self, cells: Cells) -> Cells:
        """The cells with nothing in place of each given value."""
        if not self.given:
            return cells
        words = self.words
        readings = values.numbers(cells)
        point, comma = readings[0], readings[1]
        found = np.isin(np.where(np.isnan(point), comma, point).astype(np.float32), self.numbers)
        if (rest := np.isnan(point) & np.isnan(comma)).any():
            found[rest] = cells.where(rest).each(lambda text: normal_form(text) in words, bool)
        series = cells.series if cells.series.dtype.is_numeric() else as_text(cells.series)
        return Cells(series.clone().scatter(np.flatnonzero(found), None), cells.lines)
