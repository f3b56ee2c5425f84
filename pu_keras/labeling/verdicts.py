"""What people have said about unlabeled rows, and how those rows were chosen."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Round:
    """The sample of one draw, as far as its reviewer got.

    Attributes:
        rows: The positions of the sampled rows up to the last answered one, skipped ones too.
        weights: How many unlabeled rows each of them stands for.
        missing: How many rows up to there are gone from the sheet.
        excluded: The positions of rows that this draw could not have sampled, since they were
            known by then, or were taken for their rank.
        others_open: The share of the picked rows and known negatives that it could have sampled.
        labeled_since: About how many of the rows that it could have sampled are labeled by now.
    """

    rows: np.ndarray
    weights: np.ndarray
    missing: int = 0
    excluded: tuple[int, ...] = ()
    others_open: float = 0.0
    labeled_since: float = 0.0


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
        rounds = tuple(
            replace(each, rows=place[each.rows], excluded=tuple(place[list(each.excluded)]))
            for each in self.rounds
        )
        return Verdicts(values, drawn, rounds, self.warnings)

    def with_half_spent(self) -> "Verdicts":
        """The verdicts with every second row out of the sample, so that a method may learn it."""
        drawn = np.zeros(len(self.drawn), bool)
        rounds = []
        for each in self.rounds:
            drawn[each.rows[::2]] = self.drawn[each.rows[::2]]
            kept = {"rows": each.rows[::2], "weights": 2 * each.weights[::2]}
            rounds.append(replace(each, **kept, missing=each.missing // 2, others_open=1.0))
        return Verdicts(self.values, drawn, tuple(rounds), self.warnings)
