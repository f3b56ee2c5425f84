"""What an export is made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras.inputs.spec import InputSpec

INPUT = "input"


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

    @property
    def input(self) -> tf.TensorSpec:
        return tf.TensorSpec((None, *self.spec.shape), self.spec.dtype, INPUT)

    @cached_property
    def score(self) -> Any:
        """The model as a traced function of any number of raw rows."""

        def score(rows: tf.Tensor) -> Any:
            return self.model(rows, training=False)

        return tf.function(score, autograph=False).get_concrete_function(self.input)
