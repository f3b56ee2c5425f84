"""What people have said about unlabeled rows, and how those rows were chosen."""

import hashlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from pu_keras.estimates.scores import HeldOut

VERDICTS_IN_A_GROUP, FEWEST_IN_A_STEP = 25, 5
"""Sampled rows with neighbouring scores are pooled: so many to estimate the effective sample size,
and at least so many to estimate the mean weight at a score."""
FEWEST_SAMPLED = 10
"""Fewer verdicts on sampled rows are facts about their rows, and too few to estimate from."""


@dataclass(frozen=True)
class Round:
    """A random sample of the open rows, as far as its reviewer got.

    Attributes:
        rows: The positions of the sampled rows up to the last answered one, skipped ones too.
        weights: One over each row's inclusion probability (the Horvitz-Thompson weight).
        labeled_since: About how many of the rows that it could have sampled are labeled by now.
        uniform: Whether the rows were sampled without regard to any score, as in an audit.
    """

    rows: np.ndarray
    weights: np.ndarray
    labeled_since: float = 0.0
    uniform: bool = False

    def among(self, kept: np.ndarray) -> "Round":
        """The sample without the positions that the mask `kept` leaves out."""
        own = kept[self.rows]
        return replace(self, rows=self.rows[own], weights=self.weights[own])


class Judged(NamedTuple):
    """The unlabeled rows that somebody has looked at, by rising score. No row is named.

    Attributes:
        signs: 1 for a positive, -1 for a negative, and 0 for a row that a reviewer skipped.
        weights: For a sampled row, its sampling weight, on any scale that rows with similar scores
            share. For a picked row, 0.
        turns: When it was sampled or picked. Rows with a later turn were open at that time.
    """

    scores: np.ndarray
    signs: np.ndarray
    weights: np.ndarray
    turns: np.ndarray

    @property
    def effective_weights(self) -> np.ndarray:
        """The weights, scaled to sum to Kish's effective sample size among similar scores."""
        scaled, sampled = np.zeros(len(self.scores)), np.flatnonzero(self.weights)
        for group in np.array_split(sampled, max(1, len(sampled) // VERDICTS_IN_A_GROUP)):
            weights = self.weights[group]
            scaled[group] = weights * weights.sum() / (weights @ weights or 1)
        return scaled


@dataclass(frozen=True)
class Verdicts:
    """The known classes of rows that aren't labeled positives.

    Attributes:
        values: For each position, 1 if it was found positive, -1 if negative, and otherwise 0.
            The data's known negatives are among them.
        drawn: Which positions have a verdict from a sample or a sheet. A person may have chosen
            the others by what no column holds, so they say nothing about similar rows.
        rounds: The samples.
        warnings: The flaws of the samples, in whole sentences.
        turns: For each position, see `Judged`. By default all rows were picked before any sample.
        searched: Which positions have a verdict because the search offered them, one by one.
        unsampled: Which positions came after the samples, and have none of their own.
        opinions: How many rows have a second opinion, and how many of those differ.
    """

    values: np.ndarray
    drawn: np.ndarray
    rounds: tuple[Round, ...] = ()
    warnings: tuple[str, ...] = ()
    turns: np.ndarray | None = None
    searched: np.ndarray | None = None
    unsampled: np.ndarray | None = None
    opinions: tuple[int, int] = (0, 0)

    @classmethod
    def of_labels(cls, labels: np.ndarray) -> "Verdicts":
        """The known negatives alone."""
        return cls(np.minimum(labels, 0), np.zeros(len(labels), bool))

    @property
    def digest(self) -> str:
        """A checksum, by which a resumed run recognizes its verdicts."""
        sizes = np.array([*self.opinions, *(len(each.rows) for each in self.rounds)])
        return hashlib.sha256(b"".join(map(bytes, (self.values, self.drawn, sizes)))).hexdigest()

    @property
    def sampled(self) -> np.ndarray:
        """The positions in all samples."""
        return np.concatenate([np.empty(0, int), *(each.rows for each in self.rounds)])

    @property
    def teaching(self) -> np.ndarray:
        """Which verdicts a model may learn from: their rows were chosen by their contents alone."""
        return self.drawn if self.searched is None else self.drawn | self.searched

    def take(self, kept: np.ndarray) -> "Verdicts":
        """The verdicts of the positions that the mask `kept` selects, which are numbered anew."""
        place, own = np.cumsum(kept) - 1, (each.among(kept) for each in self.rounds)
        rounds = [replace(each, rows=place[each.rows]) for each in own if len(each.rows)]
        arrays = {n: a[kept] for n, a in vars(self).items() if isinstance(a, np.ndarray)}
        return replace(self, rounds=tuple(rounds), **arrays)

    def weighted(self, factors: np.ndarray) -> "Verdicts":
        """The verdicts with each sampling weight multiplied by its position's factor."""
        rounds = (replace(r, weights=r.weights * factors[r.rows]) for r in self.rounds)
        return replace(self, rounds=tuple(rounds))

    def by_score(self, scores: np.ndarray, held: HeldOut) -> Judged:
        """The judged rows with their scores. One that has none gets a random score of `held`."""
        weights = np.zeros(len(scores))
        for each in self.rounds:
            weights[each.rows] = each.weights * len(each.rows)
        turns = np.zeros(len(scores)) if self.turns is None else self.turns

        rows, random = np.flatnonzero((self.values != 0) | (weights > 0)), np.random.default_rng(0)
        alike = (random.choice(side, len(rows)) for side in (held.positive, held.unlabeled))
        stand_ins = np.where(self.values[rows] > 0, *alike)
        found = np.where(np.isnan(scores[rows]), stand_ins, scores[rows])
        uniform = np.zeros(len(scores), bool)
        for each in self.rounds:
            uniform[each.rows] = each.uniform
            if each.uniform:
                weights[each.rows] = each.weights / each.weights.mean()
        weights, by_score = weights[rows], (weights > 0)[rows] & ~uniform[rows]
        weights[by_score] = _stabilized(weights[by_score], found[by_score])
        table = np.array([found, self.values[rows], weights, turns[rows]])
        return Judged(*table[:, np.lexsort(table[::-1])])

    def with_half_spent(self) -> "Verdicts":
        """The verdicts with every second row out of the sample, so that a method may learn it."""
        drawn = np.zeros(len(self.drawn), bool)
        turns = np.zeros(len(drawn)) if self.turns is None else self.turns.copy()
        rounds = []
        for each in self.rounds:
            drawn[each.rows[::2]] = self.drawn[each.rows[::2]]
            turns[each.rows[1::2]] += 0.25  # they count as picked just after the other half
            rounds.append(replace(each, rows=each.rows[::2], weights=2 * each.weights[::2]))
        return replace(self, drawn=drawn, rounds=tuple(rounds), turns=turns)


def _stabilized(weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each sampling weight over the mean weight at its score (Pfeffermann and Sverchkov 1999).

    The rates are modelled given the score, so the part of a weight that the score explains corrects
    no bias, and would only lower the effective sample size. That part is an isotonic regression.
    """
    if not len(weights):
        return weights
    distinct = np.searchsorted(np.sort(scores), scores)  # equal scores share a step
    steps = distinct * max(1, len(weights) // FEWEST_IN_A_STEP) // len(weights)
    _, steps, sizes = np.unique(steps, return_inverse=True, return_counts=True)
    means = isotonic_regression(
        np.bincount(steps, weights) / sizes, weights=sizes, increasing=False
    )
    return weights / means.x[steps]
