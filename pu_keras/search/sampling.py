"""Takes the top suspects, and a random sample of the other open rows with known probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

EVEN_SHARE = 0.35
"""The part of a sample that is spread evenly over all rows, since the model may be blind. It keeps
each weight below three times that of a uniform sample (defensive mixture, Hesterberg 1995)."""
HIGHEST_CHANCE = 0.7
"""The model's surest rows still need checking, so they are sampled as if it were no surer."""
DRAW_SHARE = 0.3
"""By default this share of the page's rows is sampled, until there are enough. It is about the
most that keeps 80% of the hits, which `benchmarks/stopping.py ranges` measures."""
FEWEST_WANTED, MOST_WANTED = 12, 200


class Drawn(NamedTuple):
    """Rows of a `Pool`: the `top` ones from the highest down, and a sample in random order.

    `probabilities` are the inclusion probabilities of all rows of the pool, and 0 for the top ones.
    """

    top: np.ndarray
    sampled: np.ndarray
    probabilities: np.ndarray

    def margins(self, chances: np.ndarray) -> tuple[float, float]:
        """By how many rows the count of hidden positives should be off, at 95% confidence.

        The first holds if the model's `chances` are right, and the second at the very worst.
        """
        some, floor = self.probabilities > 0, 3 / len(self.sampled)  # by the rule of three
        spread, rates = 1 / self.probabilities[some] - 1, chances[some].clip(floor, 1 - floor)
        return 1.96 * np.sqrt(spread @ (rates * (1 - rates))), 1.96 * np.sqrt(spread.sum() / 4)


@dataclass(frozen=True)
class Pool:
    """Open rows to choose from.

    Attributes:
        chances: Each one's probability of being positive.
        values: What each is worth if it is, where the user has said.
        batches: The batch that each came in, if they came in several.
        sampled: The batch of each row that was sampled before.
    """

    chances: np.ndarray
    values: np.ndarray | None = None
    batches: np.ndarray | None = None
    sampled: Sequence[int] | np.ndarray = ()

    @property
    def priorities(self) -> np.ndarray:
        return self.chances if self.values is None else self.chances * self.values

    def shares(self, count: int) -> np.ndarray:
        """Each row's share of a sample of `count`: Neyman's, and more if it is costly or new."""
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


def default_share(pool: Pool, found: int) -> float:
    """The share of the page's rows to sample, where the user hasn't said.

    Each batch gets a sample of a 25th of its rows, but of no more than half as many as there are
    `found` positives: where those are few, a sample would hold hardly any, and only delay the rest.
    """
    sizes = np.bincount(pool.batches) if pool.batches is not None else np.array([len(pool.chances)])
    have = np.bincount(np.asarray(pool.sampled, int), minlength=len(sizes))[: len(sizes)]
    wanted = np.clip(np.minimum((sizes + found) / 25, found / 2), FEWEST_WANTED, MOST_WANTED)
    return DRAW_SHARE if (have < np.minimum(wanted, sizes / 10).round()).any() else 0.0


def draw(pool: Pool, count: int, top: int, seed: int | np.random.Generator) -> Drawn:
    """Takes the `top` rows with the highest priority, and samples `count` of the others.

    The sample is systematic with unequal probabilities (Madow 1949), along the rows in the order
    of their probabilities. So it spreads over the ranking as a stratified sample does.
    """
    random, chances = np.random.default_rng(seed), pool.chances
    ranked = np.lexsort((random.random(len(chances)), -chances, -pool.priorities))
    probabilities = np.zeros(len(chances))
    if not count:
        return Drawn(ranked[:top], ranked[:0], probabilities)
    shares = pool.shares(count)
    others = ranked[top:][np.argsort(-shares[ranked[top:]], kind="stable")]
    probabilities[others] = _capped_at_one(count * shares[others] / shares[others].sum(), count)
    points = random.uniform(1e-6, 1 - 1e-6) + np.arange(count)
    sampled = others[np.searchsorted(np.cumsum(probabilities[others]), points)]
    return Drawn(ranked[:top], random.permutation(sampled), probabilities.clip(max=1))


def _capped_at_one(wanted: np.ndarray, count: int) -> np.ndarray:
    """Inclusion probabilities that still sum to `count`, with none above 1."""
    while wanted.max() > 1 + 1e-9:
        full = wanted >= 1
        wanted = np.where(full, 1, wanted * (count - full.sum()) / (wanted[~full].sum() or 1))
    return wanted
