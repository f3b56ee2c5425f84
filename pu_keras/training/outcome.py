"""What every route through training returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.inputs.spec import InputSpec

if TYPE_CHECKING:
    import keras
    from matplotlib.figure import Figure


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
        ranking: Where `scores` has gaps, out-of-fold scores of all rows from other models.
        balanced: Whether the scorer last trained on classes of equal weight.
        generated: A GAN's samples.
        warnings: What went wrong in training, for the report.
    """

    scorer: "keras.Model"
    spec: InputSpec
    scores: np.ndarray
    choices: dict[str, Any]
    curves: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    ranking: np.ndarray | None = None
    balanced: bool = False
    generated: "Figure | None" = None
    warnings: tuple[str, ...] = ()
