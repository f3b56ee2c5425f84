"""The part of a classifier that scores: what `scoring`, `checking` and `explaining` work with."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pu_keras.classifier.profile import Profile
from pu_keras.classifier.scorer import Scorer
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.registry import kind_of
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.estimates.calibration import Calibration
from pu_keras.estimates.labeling import Labeling

if TYPE_CHECKING:
    import keras


@dataclass(frozen=True, eq=False, repr=False)
class Core:
    """Raw rows, their scores, and the probabilities and decisions that follow.

    Attributes:
        scorer: From raw rows to a score for each.
        labeling: The held-out scores, and the figures that follow from them.
        calibration: From the score to the log-odds in the training population.
        target_prior: The share in the population that the classifier was adjusted to, if it was.
        rows: A few raw training rows, for checking and quantizing exports.
        profile: What the training data's columns looked like. A folder of format 1 has none.
    """

    scorer: Scorer
    spec: InputSpec
    labeling: Labeling
    calibration: Calibration
    method: str = ""
    threshold: float = 0.5
    target_prior: float | None = None
    rows: Raw | None = None
    profile: Profile | None = None

    @property
    def prior(self) -> float:
        """The share of positives that the probabilities assume."""
        return self.target_prior or self.labeling.prior

    @cached_property
    def final_calibration(self) -> Calibration:
        """The calibration for the population that the classifier was adjusted to."""
        if self.target_prior is None:
            return self.calibration
        return self.calibration.shifted(self.labeling.prior, self.target_prior)

    @property
    def cut(self) -> float:
        """The score from which a row is called positive."""
        return self.final_calibration.score_at(self.threshold)

    @cached_property
    def model(self) -> "keras.Model":
        """The Keras model from raw rows to `probability` and `prediction`."""
        from pu_keras.classifier.decision import with_decision

        return with_decision(self.scorer.model, self.spec, self.final_calibration, self.threshold)

    @cached_property
    def network(self) -> "keras.Model":
        """A copy of the Keras network that a named method trained, which returns one logit.

        It takes images in [0, 1], arrays as `predict` does, and the encoded features of a table or
        of text. Plain Keras can load it, unless it has layers that you wrote.
        """
        from pu_keras.classifier.network import network_of

        return network_of(self.scorer.model, self.spec)

    def decide(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities and the predictions for the scorer's numbers."""
        probability = self.final_calibration.probability(scores).astype(np.float32)
        return probability, (probability >= np.float32(self.threshold)).astype(np.int32)

    def made_up_rows(self, count: int) -> Raw:
        """Rows that belong to nobody. Their columns have ordinary values, where those are known."""
        rows = kind_of(self.spec).serving(self.spec).synthetic_rows(count)
        if self.profile is None or not (columns := self.spec.features(rows)[0]):
            return rows
        return self.spec.with_features(rows, self.profile.references(columns, count))
