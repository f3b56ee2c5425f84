"""`Serving`: how an export takes the rows of one kind of input."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from pu_keras.inputs import raw
from pu_keras.inputs.raw import Raw
from pu_keras.inputs.spec import InputSpec, Tensor

SIGNATURE = "serving_default"

Feeds = dict[str, dict[str, np.ndarray]]
"""For each signature, an array for each of its inputs."""


class Signature(NamedTuple):
    """The tensors that a client sends, and the function that turns them into raw rows."""

    inputs: list[tf.TensorSpec]
    to_raw: Callable[..., Raw]


class Serving:
    """By default a client sends the raw rows themselves, under the names of the spec's tensors."""

    def __init__(self, spec: Any):
        self.spec = spec

    def signatures(self) -> dict[str, Signature]:
        """A SavedModel's signatures, by their names."""
        return {SIGNATURE: Signature(raw_inputs(self.spec), self._checked)}

    def _checked(self, *tensors: tf.Tensor) -> Raw:
        for tensor in tensors:
            if tensor.dtype.is_floating:
                require(tf.math.is_finite(tensor), tensor, "The input must be finite.")
        return self.spec.pack(dict(zip(self.spec.tensors, tensors, strict=True)))

    def requests(self, rows: Raw) -> Feeds:
        """`rows`, or the first of them, as a client would send them to each signature."""
        return raw_feeds(rows)

    def details(self) -> dict[str, Any]:
        """What a SavedModel's description says beyond the spec."""
        return {}

    def synthetic_rows(self, count: int) -> Raw:
        """Random raw rows, which belong to nobody."""
        random = np.random.default_rng(0)
        tensors = self.spec.tensors.items()
        return self.spec.pack({name: _random(random, tensor, count) for name, tensor in tensors})


def raw_inputs(spec: InputSpec) -> list[tf.TensorSpec]:
    """The tensors of any number of raw rows."""
    return [
        tf.TensorSpec((None, *shape), dtype, name) for name, (shape, dtype) in spec.tensors.items()
    ]


def raw_feeds(rows: Raw) -> Feeds:
    """The feeds of an export that takes raw rows. Strings are sent as UTF-8."""

    def sendable(array: np.ndarray) -> np.ndarray:
        return np.char.encode(array.astype(str)) if array.dtype == object else array

    return {SIGNATURE: raw.named(raw.each(sendable, rows))}


def require(good: tf.Tensor, values: tf.Tensor, rule: str) -> None:
    """Fails the request unless all `values` are `good`."""
    received = tf.gather_nd(values, tf.where(~good)[:1])
    tf.raw_ops.Assert(condition=tf.reduce_all(good), data=[f"{rule} Received:", received])


def _random(random: np.random.Generator, tensor: Tensor, count: int) -> np.ndarray:
    shape = (count, *tensor.shape)
    if tensor.dtype == "float32":
        return random.normal(size=shape).astype(np.float32)
    if tensor.dtype == "uint8":
        return random.integers(0, 256, shape, np.uint8)
    if tensor.dtype == "string":
        return np.full(shape, "text", object)
    return np.zeros(shape, tensor.dtype)  # the one index that every embedding has
