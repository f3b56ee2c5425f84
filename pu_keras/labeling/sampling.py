"""Draws unlabeled rows for a review, each with a known chance."""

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


def draw(chances: np.ndarray, count: int, top: int, seed: int) -> Draw:
    """Takes the `top` rows with the highest `chances`, and draws `count` from the others.

    Those are sorted by their chance, and cut into strata of equal weight. A row weighs the more
    the more doubtful it is, and each stratum gives about the same number of rows.
    """
    random = np.random.default_rng(seed)
    ranked = np.lexsort((random.random(len(chances)), -chances))
    others = ranked[top:]
    capped = np.clip(chances[others], 1e-9, HIGHEST_CHANCE)
    doubt = np.sqrt(capped * (1 - capped))
    weights = (1 - EVEN_SHARE) * doubt / doubt.sum() + EVEN_SHARE / len(others)
    wanted = _capped_at_one(count * weights, count)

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
