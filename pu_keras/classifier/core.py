"""The part of a classifier that scores: what `scoring`, `checking` and `explaining` work with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import keras
import numpy as np

from pu_keras.classifier.decision import Decision
from pu_keras.classifier.profile import Profile
from pu_keras.classifier.running import runner
from pu_keras.inputs.encoding import keras_inputs
from pu_keras.inputs.raw import Raw
from pu_keras.inputs.spec import InputSpec
from pu_keras.labeling.calibration import Calibration
from pu_keras.labeling.labeling import Labeling
from pu_keras.networks.copying import dtype_policy


@dataclass(frozen=True, eq=False, repr=False)
class Core:
    """Raw rows, their scores, and the probabilities and decisions that follow.

    Attributes:
        scorer: A float32 model from raw rows to a score of shape (rows, 1).
        labeling: The held-out scores, and the figures that follow from them.
        calibration: From the score to the log-odds in the training population.
        target_prior: The share in the population that the classifier was adjusted to, if it was.
        rows: A few raw training rows, for checking and quantizing exports.
        profile: What the training data's columns looked like. A folder of format 1 has none.
    """

    scorer: keras.Model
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

    @property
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
    def model(self) -> keras.Model:
        """The Keras model from raw rows to `probability` and `prediction`."""
        rows, final = keras_inputs(self.spec, "input"), self.final_calibration
        with dtype_policy("float32"):
            decision = Decision(list(final.knots), list(final.values), self.threshold)
            return keras.Model(rows, decision(self.scorer(rows)), name="classifier")

    @cached_property
    def _run(self) -> Callable[[Raw], dict[str, np.ndarray]]:
        return runner(self.model)

    @cached_property
    def _run_scorer(self) -> Callable[[Raw], np.ndarray]:
        return runner(self.scorer)
