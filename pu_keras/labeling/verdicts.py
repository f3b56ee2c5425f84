"""What people have said about unlabeled rows, and how those rows were chosen."""

import hashlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pu_keras.labeling.scores import HeldOut

VERDICTS_IN_A_GROUP = 25


@dataclass(frozen=True)
class Round:
    """The sample of one draw, as far as its reviewer got.

    Attributes:
        rows: The positions of the sampled rows up to the last answered one, skipped ones too.
        weights: How many unlabeled rows each of them stands for.
        others_open: The share of the picked rows and known negatives that it could have sampled.
        labeled_since: About how many of the rows that it could have sampled are labeled by now.
    """

    rows: np.ndarray
    weights: np.ndarray
    others_open: float = 0.0
    labeled_since: float = 0.0


class Judged(NamedTuple):
    """The unlabeled rows that somebody has looked at, by rising score. No row is named.

    Attributes:
        signs: 1 for a positive, -1 for a negative, and 0 for a row that a reviewer skipped.
        weights: For a sampled row, the inverse of its share of the draw. Otherwise 0.
        picked: The chance that somebody picked the row from those that the samples stand for.
    """

    scores: np.ndarray
    signs: np.ndarray
    weights: np.ndarray
    picked: np.ndarray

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
    """

    values: np.ndarray
    drawn: np.ndarray
    rounds: tuple[Round, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def of_labels(cls, labels: np.ndarray) -> "Verdicts":
        """The known negatives alone."""
        return cls(np.minimum(labels, 0), np.zeros(len(labels), bool))

    @property
    def digest(self) -> str:
        """A checksum, by which an interrupted run knows its verdicts again."""
        return hashlib.sha256(self.values.tobytes() + self.drawn.tobytes()).hexdigest()

    def moved(self, place: np.ndarray, count: int) -> "Verdicts":
        """The verdicts in data of `count` rows, in which each position has its `place`."""
        values, drawn = np.zeros(count, np.int8), np.zeros(count, bool)
        known = self.values != 0
        values[place[known]], drawn[place[known]] = self.values[known], self.drawn[known]
        rounds = tuple(replace(each, rows=place[each.rows]) for each in self.rounds)
        return Verdicts(values, drawn, rounds, self.warnings)

    def by_score(self, scores: np.ndarray, held: HeldOut) -> Judged:
        """From each row's score. A row that has none stands in with one of `held`."""
        weights = np.zeros(len(scores))
        for each in self.rounds:
            weights[each.rows] = each.weights * len(each.rows)
        share = np.mean([each.others_open for each in self.rounds] or [1.0])
        picked = share * ((self.values != 0) & ~(self.drawn & bool(self.rounds)))

        rows, random = np.flatnonzero((self.values != 0) | (weights > 0)), np.random.default_rng(0)
        alike = (random.choice(side, len(rows)) for side in (held.positive, held.unlabeled))
        stand_ins = np.where(self.values[rows] > 0, *alike)
        found = np.where(np.isnan(scores[rows]), stand_ins, scores[rows])
        table = np.array([found, self.values[rows], weights[rows], picked[rows]])
        return Judged(*table[:, np.lexsort(table[::-1])])

    def with_half_spent(self) -> "Verdicts":
        """The verdicts with every second row out of the sample, so that a method may learn it."""
        drawn = np.zeros(len(self.drawn), bool)
        rounds = []
        for each in self.rounds:
            drawn[each.rows[::2]] = self.drawn[each.rows[::2]]
            kept = {"rows": each.rows[::2], "weights": 2 * each.weights[::2]}
            rounds.append(replace(each, **kept, others_open=1.0))
        return Verdicts(self.values, drawn, tuple(rounds), self.warnings)
