"""The figures that follow if the labeled rows are a random sample of all positives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from pu_keras.data.pudata import PUData
from pu_keras.labeling import quality
from pu_keras.labeling.base import Labeling, Stored
from pu_keras.labeling.calibration import Calibration, calibrate, given_unlabeled
from pu_keras.labeling.prior import point_prior
from pu_keras.labeling.scores import Estimate, HeldOut


class Counts(NamedTuple):
    """The rows in the sample of the population, and how many of those are of each kind.

    A `confirmed` row was found positive after a person had picked it. It has no label, since it
    is not typical of the labeled rows, but it isn't hidden either.
    """

    population: int
    labeled: int
    unlabeled: int
    confirmed: int = 0

    @classmethod
    def of(cls, data: PUData, verdicts: np.ndarray | None = None) -> "Counts":
        once = data.each_row_once[0]
        labeled = once.n_positive if once.single_sample else 0
        given = np.empty(0) if verdicts is None else verdicts[data.labels == 0]
        unlabeled = once.n_unlabeled - np.count_nonzero(given)
        return cls(len(once.population), labeled, int(unlabeled), int((given > 0).sum()))


@dataclass(frozen=True, eq=False)
class AtRandom(Labeling):
    """Nothing in PU data can confirm this assumption, so the report always states it.

    Attributes:
        counts: The rows of the whole training data, of which `held` may be a part.
        trained_share: The weight of the positives in the scorer's loss, if known. See `calibrate`.
    """

    basis = "assumption"
    held: HeldOut
    prior: float
    prior_given: bool
    counts: Counts | None = None
    trained_share: float | None = None

    @classmethod
    def of(
        cls,
        scores: np.ndarray,
        data: PUData,
        prior: float | None = None,
        trained_share: float | None = None,
        verdicts: np.ndarray | None = None,
    ) -> "AtRandom":
        """From a score for each row of `data`, which is NaN where the scorer trained on the row."""
        held, counts = HeldOut.of(scores, data), Counts.of(data, verdicts)
        estimate = max(point_prior(held), (counts.labeled + counts.confirmed) / counts.population)
        given = prior is not None
        return cls(held, estimate if prior is None else prior, given, counts, trained_share)

    @property
    def informative(self) -> bool:
        return self.held.informative

    @property
    def labeled_share(self) -> float:
        """The share of the population that is labeled."""
        if self.counts is not None:
            return self.counts.labeled / self.counts.population
        return self.held.labeled_share

    @cached_property
    def hidden(self) -> Estimate | None:
        if self.counts is None:
            return None
        population, labeled, unlabeled, confirmed = self.counts
        counts = population * np.array(self.estimates(0.0)["prior"]) - labeled - confirmed
        return Estimate(*map(round, np.clip(counts, 0, unlabeled)))

    def calibrate(self) -> Calibration:
        return calibrate(self.held, self.prior, self.trained_share)

    def estimates(self, cut: float, target: float | None = None) -> dict[str, Estimate]:
        given = self.prior if self.prior_given else None
        confirmed = self.counts.confirmed / self.counts.population if self.counts else 0
        lowest = self.labeled_share + confirmed
        return quality.estimate_quality(self.held, cut, given, target, lowest)

    def precision_recall(
        self, target: float | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return quality.precision_recall(self.held, self.prior, target)

    def positive_scores(self) -> tuple[np.ndarray, np.ndarray]:
        scores = self.held.positive
        return scores, np.full(len(scores), 1 / len(scores))

    def unlabeled_chance(self, probability: np.ndarray) -> np.ndarray:
        """The chance that a row with this `probability` is positive, given that it has no label."""
        return given_unlabeled(probability, self.labeled_share / self.prior)

    def to_stored(self) -> Stored:
        facts = {
            "prior": self.prior,
            "prior_given": self.prior_given,
            "single_sample": self.held.single_sample,
            "independence": self.held.independence,
            "counts": self.counts,
        }
        return facts, {"positive": self.held.positive, "unlabeled": self.held.unlabeled}

    @classmethod
    def from_stored(cls, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        scores = arrays["positive"], arrays["unlabeled"]
        held = HeldOut(*scores, facts["single_sample"], facts["independence"])
        counts = Counts(*facts["counts"]) if facts.get("counts") else None
        return cls(held, facts["prior"], facts["prior_given"], counts)
