"""What an export is made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import tensorflow as tf

from pu_keras.inputs.raw import Raw, named
from pu_keras.inputs.registry import kind_of
from pu_keras.inputs.serving import Serving, raw_inputs
from pu_keras.inputs.spec import InputSpec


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
    rows: Raw | None

    @cached_property
    def serving(self) -> Serving:
        return kind_of(self.spec).serving(self.spec)

    @cached_property
    def score(self) -> Any:
        """The model as a traced function of a tensor for each of the spec's arrays."""

        def score(*tensors: tf.Tensor) -> Any:
            rows = self.spec.pack(dict(zip(self.spec.tensors, tensors, strict=True)))
            return self.model(rows, training=False)

        return tf.function(score, autograph=False).get_concrete_function(*raw_inputs(self.spec))

    def answers(self, rows: Raw) -> dict[str, tf.Tensor]:
        """The model's outputs for raw rows."""
        return self.score(*(tf.convert_to_tensor(named(rows)[name]) for name in self.spec.tensors))
