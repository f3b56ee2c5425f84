"""When a search may stop: the hypergeometric test of Callaghan and Müller-Hansen (2020).

If many positives were still hidden, the last rows that were read would have held more of them. That
assumes only that the search's choice of rows is no worse than a random one.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np

MOST_TAILS = 150


@dataclass(frozen=True, eq=False)
class Reading:
    """The rows that a search chose.

    Attributes:
        hits: For each, in their order, whether it was positive or is still undecided.
        unread: How many open rows it hasn't offered.
        undecided: How many of its rows were skipped or are pending. They may all be positive.
        live: Whether any were chosen one by one, and not for a sheet.
    """

    hits: np.ndarray
    unread: int
    undecided: int = 0
    live: bool = False

    def chance_with(self, hidden: int) -> float:
        """The least chance, over the tails of the reading, of so few hits if `hidden` are unread.

        >>> round(Reading(np.zeros(50, bool), unread=50).chance_with(2), 4)  # 50/100 · 49/99
        0.2475
        """
        from scipy.stats import hypergeom

        if hidden <= 0 or hidden > self.unread:
            return float(hidden <= 0)
        lengths, found = self._tails
        return float(hypergeom.cdf(found, self.unread + lengths, hidden + found, lengths).min())

    def most_hidden(self, confidence: float) -> int:
        """The highest number of positives among the open rows that the test doesn't rule out."""
        numbers = range(self.unread + 1)
        first = bisect_left(numbers, True, key=lambda n: self.chance_with(n) < 1 - confidence)
        return first - 1 + self.undecided

    @property
    def bounds(self) -> tuple[int, int]:
        """`most_hidden` at a confidence of 50% and of 95%."""
        return self.most_hidden(0.5), self.most_hidden(0.95)

    def may_stop(self, found: int, recall: float, confidence: float) -> bool:
        """Whether the `found` positives are at least the share `recall` of all."""
        too_many = math.floor(found / recall + 1e-9) + 1 - found
        return self.chance_with(too_many - self.undecided) < 1 - confidence

    def rows_until_stop(
        self, found: int, chances: np.ndarray, recall: float, confidence: float
    ) -> int:
        """About how many more rows that takes, if the next ones are positive with these `chances`.

        The undecided rows are decided first, and are taken to be negative.
        """
        hits = np.diff(np.round(np.cumsum(chances[: self.unread])), prepend=0) > 0

        def enough(count: int) -> bool:
            later = Reading(np.append(self.hits, hits[:count]), self.unread - count)
            return later.may_stop(found + int(hits[:count].sum()), recall, confidence)

        return self.undecided + bisect_left(range(len(hits)), True, key=enough)

    @cached_property
    def _tails(self) -> tuple[np.ndarray, np.ndarray]:
        """The lengths of the tails that start after a hit, or at the start, and their hits."""
        lengths = np.append(np.flatnonzero(self.hits[::-1]), len(self.hits))
        found = np.unique(np.geomspace(1, len(lengths), MOST_TAILS).round().astype(int)) - 1
        return np.maximum(lengths[found], 0), found
