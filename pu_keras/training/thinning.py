"""Leaves out most of a large table's clear negatives, and weighs the rest up to stand for them."""

import numpy as np

ROWS = (40_000, 400_000)
ROWS_PER_LABELED = 12
COLUMNS_SHARE = 0.6
"""Learners on columns are about as accurate on this share of those rows, and much quicker."""
MOST_VALUES = 150_000_000
"""How many numbers the encoded training rows may hold in memory."""
EVEN_SHARE = 0.25
"""This much of the drawing is even, since the guesses may be blind to some kinds of positives."""


def rows_to_keep(total: int, labeled: int, width: int, effort: float, columns: bool) -> int:
    """How many of `total` rows to train on.

    Args:
        width: The numbers that a row takes in all views together.
        effort: The time budget, as a multiple of the default.
        columns: Whether a row is only columns, without text or pictures.

    >>> [rows_to_keep(total, 5_000, 100, 1.0, columns=True) for total in (70_000, 1_000_000)]
    [70000, 36000]
    """
    wanted = int(np.clip(ROWS_PER_LABELED * labeled, *ROWS) * max(effort, 0.25))
    if total <= 1.25 * wanted:  # so few more aren't worth leaving out
        wanted = total
    elif columns:
        wanted = int(COLUMNS_SHARE * wanted)
    return min(wanted, max(2000, MOST_VALUES // width))


def thin(
    count: int, labeled: np.ndarray, certain: np.ndarray, guesses: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """About `count` positions, and for each the number of rows that it stands for.

    Args:
        labeled: Rows that are all kept, unless they would take more than half of the room.
        certain: Rows that are always kept.
        guesses: Each row's chance of a label of 1. Doubtful rows are kept more often.
    """
    chances, other = np.ones(len(labeled)), ~labeled & ~certain
    room = max(count / 2, count - other.sum())
    chances[labeled & ~certain] = min(1, room / max(1, labeled.sum()))
    if other.any():
        doubt = guesses[other] * (1 - guesses[other]) + 1e-12
        worth = EVEN_SHARE + (1 - EVEN_SHARE) * doubt / doubt.mean()
        chances[other] = _chances(worth, max(count / 2, count - chances[~other].sum()))
    kept = np.flatnonzero(np.random.default_rng([seed, 1]).random(len(chances)) < chances)
    return kept, 1 / chances[kept]


def _chances(worth: np.ndarray, total: float) -> np.ndarray:
    """Chances that are in proportion to `worth` as far as 1 allows, and add up to `total`."""
    falling = np.sort(worth)[::-1]
    # If the first i rows are sure to be kept, the others share what is left with this factor.
    factors = (total - np.arange(len(worth))) / np.cumsum(falling[::-1])[::-1]
    possible = factors * falling <= 1
    return np.minimum(1, worth * factors[possible.argmax()]) if possible.any() else worth**0
