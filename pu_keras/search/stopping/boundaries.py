"""An exact group-sequential test for an audit, which reads a pool of rows in a random order.

With k hits so far, the audit may stop once it has read n_k rows. Such a stop is wrong only if the
pool holds at least M_k positives: so many that the recall stays below the goal after finding k.

Given how many hits the first n rows hold, their places are uniform whatever the pool holds. So the
probability r_k that a path with k hits in n_k rows hasn't stopped before depends on no M, and a
pool with M positives stops with at most k hits with the probability

    sum over i ≤ k of r_i · hypergeometric(i hits in n_i rows | M).

n_k is the least number that keeps this sum, for M_k, below the share 1 − 0.1·0.5^k of the error
rate. Any true M makes a stop wrong only up to some k with M_k ≤ M, and more positives only stop
later. So the error rate holds for every M, however often the user looks.
"""

import math
from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

FIRST_HELD_BACK, DECAY = 0.1, 0.5
"""The share of the error rate that a stop without hits leaves for later ones, and how that shrinks
with each hit. Any values below 1 are valid. These favour an audit without a hit, as most are."""


class Design(NamedTuple):
    """What an audit must show.

    Attributes:
        rows: The size of its pool.
        found: The positives that are found outside the pool.
        doubtful: The other rows outside the pool that may be positive.
        error_rate: How often it may allow a wrong stop.
    """

    rows: int
    found: int
    doubtful: int
    recall: float
    error_rate: float

    def too_many(self, hits: int) -> int:
        """The fewest positives in the pool that miss the recall, when `hits` of them are found."""
        return math.floor((self.found + hits) / self.recall + 1e-9) + 1 - self.found - self.doubtful

    def rows_needed(self, hits: int, undecided: int = 0) -> int | None:
        """How many rows it must read with so many hits, or None if all of them aren't enough.

        `undecided` rows count as further hits that aren't found. The result holds whichever of
        them are positive.

        >>> Design(10_000, 76, 0, 0.95, 0.05).rows_needed(0)  # to rule out 5 takes 46% of the rows
        4621
        """
        last = hits + undecided
        if self.too_many(hits) <= last:
            return None
        needed = max(_boundary(self, found, last)[0][-1] for found in range(hits, last + 1))
        return needed if needed <= self.rows else None

    def left_after(self, read: int, hits: int, tail: float) -> tuple[int, int]:
        """The fewest and the most positives that may be unread, by two exact one-sided tests.

        >>> Design(10_000, 76, 0, 0.95, 0.05).left_after(4621, 0, 0.05)
        (0, 4)
        """

        def at_most(count: int, left: int) -> float:
            return _hypergeometric(np.arange(count + 1), self.rows, hits + left, read).sum()

        numbers = range(self.rows - read + 1)
        fewest = bisect_left(numbers, True, key=lambda n: 1 - at_most(hits - 1, n) > tail)
        return fewest, bisect_left(numbers, True, key=lambda n: at_most(hits, n) <= tail) - 1


def _boundary(design: Design, found: int, hits: int) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """n_k and r_k for each k up to `hits`, where at most `found` of the hits count as found."""
    for k in range(hits):  # in turn, so that the cache keeps the recursion shallow
        _last_step(design, min(found, k), k)
    return _last_step(design, min(found, hits), hits)


@lru_cache(20_000)
def _last_step(design: Design, found: int, k: int) -> tuple[tuple[int, ...], tuple[float, ...]]:
    sizes, shares = _last_step(design, min(found, k - 1), k - 1) if k else ((), ())
    rows, positives, earlier = design.rows, design.too_many(found), np.arange(k)
    start, before = max((k, *sizes)), np.array(sizes, int)
    if positives > rows or start > rows:
        return (*sizes, start), (*shares, _not_stopped(k, start, before, shares) * (start <= rows))
    allowed = design.error_rate * (1 - FIRST_HELD_BACK * DECAY**k)
    spent = np.array(shares) @ _hypergeometric(earlier, rows, positives, before)

    def is_enough(n: int) -> bool:
        """A path that hasn't stopped has had more than i hits in n_i rows, so it has k at least."""
        stops = _not_stopped(k, n, before, shares) * _hypergeometric(k, rows, positives, n)
        return bool(spent + stops <= allowed)

    n = start + bisect_left(range(start, rows + 1), True, key=is_enough)
    return (*sizes, n), (*shares, _not_stopped(k, n, before, shares) if n <= rows else 0.0)


def _not_stopped(hits: int, rows: int, sizes: np.ndarray, shares: tuple[float, ...]) -> float:
    """r: the probability that a path with these `hits` in these `rows` crossed no boundary."""
    return 1 - float(np.array(shares) @ _hypergeometric(np.arange(hits), rows, hits, sizes))


def _hypergeometric(hits: object, rows: int, positives: int, read: object) -> np.ndarray:
    """The probability of just so many `hits` in `read` of the `rows`. scipy's is much slower."""
    k, n = np.asarray(hits), np.asarray(read)
    possible = (k <= positives) & (n - k <= rows - positives) & (k <= n)
    with np.errstate(invalid="ignore"):
        log = (
            _log_choose(positives, k) + _log_choose(rows - positives, n - k) - _log_choose(rows, n)
        )
        return np.where(possible, np.exp(log), 0.0)


def _log_choose(n: int, k: np.ndarray) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
