"""What an export is made from."""

from dataclasses import dataclass

import keras
import numpy as np

from pu_keras.data.spec import InputSpec


@dataclass(frozen=True)
class Product:
    """A trained classifier, as far as exports need it.

    Attributes:
        model: A float32 Keras model from raw rows (see `InputSpec`) to `probability` (float32) and
            `prediction` (int32), each of shape (rows,).
        prior: The share of positives that the probabilities assume.
        threshold: The probability from which `prediction` is 1.
        rows: Real raw rows to check exports on and to calibrate int8 with, if there are any.
            They must not end up in an export.
    """

    model: keras.Model
    spec: InputSpec
    prior: float
    threshold: float
    rows: np.ndarray | None
