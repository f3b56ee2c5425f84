"""Draws unlabeled rows for a review, each with a known chance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

ROWS_IN_A_STRATUM, MOST_STRATA = 25, 12
EVEN_SHARE = 0.35
"""The part of the draw that is spread evenly over all rows, since the model may be blind."""
HIGHEST_CHANCE = 0.7
"""The model's surest rows still need checking, so they are drawn as if it were no surer."""
TOP = -1
"""The stratum of a row that was taken for its rank, and is no part of the sample."""


@dataclass(frozen=True)
class Draw:
    """The rows to review, in random order, so that any first part of them is a sample too.

    Attributes:
        rows: Their places among the chances that they were drawn by.
        strata: Each one's stratum, or `TOP`.
        sizes: For each stratum, how many rows it holds.
        counts: For each stratum, how many of them were drawn.
        means: For each stratum, its rows' mean chance of being positive.
    """

    rows: np.ndarray
    strata: np.ndarray
    sizes: np.ndarray
    counts: np.ndarray
    means: np.ndarray

    def margins(self) -> tuple[float, float]:
        """By how many rows the count of hidden positives should be off, at 95% confidence.

        The first holds if the model's chances are right, and the second at the very worst.
        """
        spread = self.sizes * (self.sizes - self.counts) / self.counts
        rates = (self.means * self.counts + 0.25) / (self.counts + 0.5)  # no verdicts prove a zero
        return 1.96 * np.sqrt(spread @ (rates * (1 - rates))), 1.96 * np.sqrt(spread.sum() / 4)


@dataclass(frozen=True)
class Pool:
    """Open rows to choose from.

    Attributes:
        chances: Each one's chance of being positive.
        values: What each is worth if it is, where the user has said.
        batches: The batch that each came in, if they came in several.
        sampled: The batch of each row that was drawn before.
    """

    chances: np.ndarray
    values: np.ndarray | None = None
    batches: np.ndarray | None = None
    sampled: Sequence[int] | np.ndarray = ()

    @property
    def priorities(self) -> np.ndarray:
        return self.chances if self.values is None else self.chances * self.values

    def shares(self, count: int) -> np.ndarray:
        """Each row's share of a draw of `count`: more if it is doubtful, costly or new."""
        capped = np.clip(self.chances, 1e-9, HIGHEST_CHANCE)
        doubt = np.sqrt(capped * (1 - capped))
        shares = (1 - EVEN_SHARE) * doubt / doubt.sum() + EVEN_SHARE / len(doubt)
        if self.values is not None and self.values.any():
            shares *= 1 + self.values / (shares @ self.values)  # half goes by the value
        if self.batches is not None:
            sizes = np.bincount(self.batches)
            have = np.bincount(np.asarray(self.sampled, int), minlength=len(sizes))[: len(sizes)]
            fair = (have.sum() + count) * sizes / sizes.sum()
            wanted = np.maximum(fair - have, 0.1 * count * sizes / sizes.sum())
            shares *= (wanted / (np.bincount(self.batches, shares) + 1e-300))[self.batches]
        return shares / shares.sum()


def draw(pool: Pool, count: int, top: int, seed: int) -> Draw:
    """Takes the `top` rows with the highest priority, and draws `count` from the others.

    Those are sorted by their share, and cut into strata that each give about as many rows.
    """
    random, chances = np.random.default_rng(seed), pool.chances
    ranked = np.lexsort((random.random(len(chances)), -chances, -pool.priorities))
    if not count:
        none = np.empty(0, int)
        return Draw(random.permutation(ranked[:top]), np.full(top, TOP), none, none, none)
    shares = pool.shares(count)
    others = ranked[top:][np.argsort(-shares[ranked[top:]], kind="stable")]
    wanted = _capped_at_one(count * shares[others] / shares[others].sum(), count)

    number = int(np.clip(count // ROWS_IN_A_STRATUM, min(count // 4, 4) or 1, MOST_STRATA))
    counts = np.array([len(part) for part in np.array_split(np.arange(count), number)])
    ends = np.searchsorted(np.cumsum(wanted), np.cumsum(counts)[:-1] + 1e-6, "right")
    ends = np.clip(ends, np.cumsum(counts)[:-1], len(others) - count + np.cumsum(counts)[:-1])
    parts = np.split(others, ends)
    counts = np.minimum(counts, [len(part) for part in parts])
    drawn = [random.choice(p, n, replace=False) for p, n in zip(parts, counts, strict=True)]

    rows = np.concatenate([ranked[:top], *drawn])
    strata = np.repeat([TOP, *range(number)], [top, *counts])
    order = random.permutation(len(rows))
    sizes = np.array([len(part) for part in parts])
    means = np.array([chances[part].mean() for part in parts])
    return Draw(rows[order], strata[order], sizes, counts, means)


def _capped_at_one(wanted: np.ndarray, count: int) -> np.ndarray:
    """Chances of being drawn that still sum to `count`, with none above 1."""
    while wanted.max() > 1 + 1e-9:
        full = wanted >= 1
        wanted = np.where(full, 1, wanted * (count - full.sum()) / (wanted[~full].sum() or 1))
    return wanted
