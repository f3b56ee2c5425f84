"""What people have said about unlabeled rows, and how those rows were chosen."""

import hashlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pu_keras.estimates.scores import HeldOut

VERDICTS_IN_A_GROUP = 25


@dataclass(frozen=True)
class Round:
    """The sample of one draw, as far as its reviewer got.

    Attributes:
        rows: The positions of the sampled rows up to the last answered one, skipped ones too.
        weights: How many unlabeled rows each of them stands for.
        labeled_since: About how many of the rows that it could have sampled are labeled by now.
    """

    rows: np.ndarray
    weights: np.ndarray
    labeled_since: float = 0.0


class Judged(NamedTuple):
    """The unlabeled rows that somebody has looked at, by rising score. No row is named.

    Attributes:
        signs: 1 for a positive, -1 for a negative, and 0 for a row that a reviewer skipped.
        weights: For a sampled row, the inverse of its share of the draw. Otherwise 0.
        turns: When it was drawn or picked. A sample stands for the rows that were picked later.
    """

    scores: np.ndarray
    signs: np.ndarray
    weights: np.ndarray
    turns: np.ndarray

    @property
    def worth(self) -> np.ndarray:
        """The weights, scaled so that rows of similar scores sum to their effective number."""
        worth, sampled = np.zeros(len(self.scores)), np.flatnonzero(self.weights)
        for group in np.array_split(sampled, max(1, len(sampled) // VERDICTS_IN_A_GROUP)):
            weights = self.weights[group]
            worth[group] = weights * weights.sum() / (weights @ weights)
        return worth


@dataclass(frozen=True)
class Verdicts:
    """The known classes of rows that aren't labeled positives.

    Attributes:
        values: For each position, 1 if it was found positive, -1 if negative, and otherwise 0.
            The data's known negatives are among them.
        drawn: Which positions have a verdict from a sheet that `review` drew. A person may have
            chosen the others by what no column holds, so they say nothing about similar rows.
        rounds: The samples.
        warnings: What makes the samples less than they should be, in whole sentences.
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
        """A checksum, by which an interrupted run knows its verdicts again."""
        sizes = np.array([*self.opinions, *(len(each.rows) for each in self.rounds)])
        return hashlib.sha256(b"".join(map(bytes, (self.values, self.drawn, sizes)))).hexdigest()

    @property
    def sampled(self) -> np.ndarray:
        """The positions in all samples."""
        return np.concatenate([np.empty(0, int), *(each.rows for each in self.rounds)])

    @property
    def teaching(self) -> np.ndarray:
        """The verdicts on rows that were chosen by their contents alone, so speak for others."""
        return self.drawn if self.searched is None else self.drawn | self.searched

    def weighted(self, factors: np.ndarray) -> "Verdicts":
        """The verdicts with samples in which each position counts by its factor."""
        rounds = (replace(r, weights=r.weights * factors[r.rows]) for r in self.rounds)
        return replace(self, rounds=tuple(rounds))

    def by_score(self, scores: np.ndarray, held: HeldOut) -> Judged:
        """From each row's score. A row that has none stands in with one of `held`."""
        weights = np.zeros(len(scores))
        for each in self.rounds:
            weights[each.rows] = each.weights * len(each.rows)
        turns = np.zeros(len(scores)) if self.turns is None else self.turns

        rows, random = np.flatnonzero((self.values != 0) | (weights > 0)), np.random.default_rng(0)
        alike = (random.choice(side, len(rows)) for side in (held.positive, held.unlabeled))
        stand_ins = np.where(self.values[rows] > 0, *alike)
        found = np.where(np.isnan(scores[rows]), stand_ins, scores[rows])
        table = np.array([found, self.values[rows], weights[rows], turns[rows]])
        return Judged(*table[:, np.lexsort(table[::-1])])

    def with_half_spent(self) -> "Verdicts":
        """The verdicts with every second row out of the sample, so that a method may learn it."""
        drawn = np.zeros(len(self.drawn), bool)
        turns = np.zeros(len(drawn)) if self.turns is None else self.turns.copy()
        rounds = []
        for each in self.rounds:
            drawn[each.rows[::2]] = self.drawn[each.rows[::2]]
            turns[each.rows[1::2]] += 0.25  # the other half stands for these too
            rounds.append(replace(each, rows=each.rows[::2], weights=2 * each.weights[::2]))
        return replace(self, drawn=drawn, rounds=tuple(rounds), turns=turns)
