"""`Labeling`: what the labels say about a scorer, given how they came about."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from pu_keras.labeling.calibration import Calibration
from pu_keras.labeling.scores import Estimate, HeldOut

Stored = tuple[dict[str, Any], dict[str, np.ndarray]]
"""Facts for JSON, and arrays by their names. Neither holds a training row or its number."""


class Labeling(ABC):
    """Every figure about a classifier comes from here. Scores are those of its scorer.

    Attributes:
        held: The scores of labeled and other rows that the scorer didn't train on.
        prior: The share of positives in the training population.
        prior_given: Whether the user gave it.
    """

    basis: ClassVar[str]
    """What the figures rest on: "assumption" or "review"."""

    held: HeldOut
    prior: float
    prior_given: bool

    @property
    @abstractmethod
    def informative(self) -> bool:
        """Whether the scores tell positives from other rows by clearly more than chance."""

    @property
    @abstractmethod
    def hidden(self) -> Estimate | None:
        """How many unlabeled training rows are positive. A folder of format 1 doesn't know."""

    @abstractmethod
    def calibrate(self) -> Calibration:
        """Fits the map from a score to the log-odds in the training population."""

    @abstractmethod
    def estimates(self, cut: float, target: float | None = None) -> dict[str, Estimate]:
        """The prior, accuracy, precision, recall, F1 and AUC, if scores from `cut` on are flagged.

        They are for a population with the prior `target`, by default the training population.
        """

    @abstractmethod
    def precision_recall(
        self, target: float | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rising scores, and the estimated precision and recall when each is the cut."""

    @abstractmethod
    def positive_scores(self) -> tuple[np.ndarray, np.ndarray]:
        """Held-out scores, with weights that sum to 1, that stand for all positives."""

    @abstractmethod
    def to_stored(self) -> Stored:
        """What a model folder must keep."""

    @classmethod
    @abstractmethod
    def from_stored(cls, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The labeling that `to_stored` described."""

    @property
    def review(self) -> dict[str, Any] | None:
        """What a review found, for the report, if there was one.

        It has `verdicts`, `positive` and `sampled` (counts), `contradicts_random_labeling` (a
        boolean), and the sentences `findings`.
        """
        return None
