"""What every route through training returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.data.inputs.spec import InputSpec

if TYPE_CHECKING:
    import keras
    from matplotlib.figure import Figure

    from pu_keras.estimates.calibration import Calibration


@dataclass(frozen=True)
class Outcome:
    """A trained scorer, before it is calibrated.

    Attributes:
        scorer: A float32 model from raw rows to a score of shape (rows, 1).
        spec: What those rows look like, with the vocabularies that the scorer learned.
        scores: For each row of the data, the score from the scorer, or from a part of it, that
            didn't train on this row. It is NaN where there is none.
        choices: How it was trained, for the report.
        curves: For each of the report's panels, each line's name and values.
        ranking: Out-of-fold scores of all rows from other models, which learned which rows are
            labeled. It is None if `scores` are such.
        suspicion: After a review, the scores that rank the suspects, if `scores` can't.
        calibration: The method's own map from score to log-odds, if it must not be calibrated on
            the assumption of random labeling.
        prior: An estimate to use in place of the one from `scores`: the prior that such a method
            trained with, or one from the `ranking`.
        trained_share: The weight of the positives in the scorer's last loss. See `calibrate`.
        generated: A GAN's samples.
        warnings: What went wrong in training, for the report.
        vectors: A pretrained network's vector of each row, taken once, if the scorer has one.
    """

    scorer: "keras.Model"
    spec: InputSpec
    scores: np.ndarray
    choices: dict[str, Any]
    curves: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    ranking: np.ndarray | None = None
    suspicion: np.ndarray | None = None
    calibration: "Calibration | None" = None
    prior: float | None = None
    trained_share: float | None = None
    generated: "Figure | None" = None
    warnings: tuple[str, ...] = ()
    vectors: np.ndarray | None = None
