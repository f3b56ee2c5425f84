"""`Serving`: how an export, the server and Spark take the rows of one kind of input."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, NamedTuple

import keras
import numpy as np
import polars as pl
import tensorflow as tf

from pu_keras.errors import PUError
from pu_keras.inputs import json_values, raw
from pu_keras.inputs.raw import Raw
from pu_keras.inputs.spec import InputSpec, Tensor

SIGNATURE = "serving_default"

Feeds = dict[str, dict[str, np.ndarray]]
"""For each signature, an array for each of its inputs."""


class Signature(NamedTuple):
    """The tensors that a client sends, and the function that turns them into raw rows."""

    inputs: list[tf.TensorSpec]
    to_raw: Callable[..., Raw]


class Edge(NamedTuple):
    """The part of a model that becomes a TFLite file.

    Attributes:
        inputs: The tensors that the file takes.
        score: The model, as a function of one tensor for each of them.
        arrays: From raw rows to an array for each of them, by its name.
        details: What the file's description says beyond the spec.
    """

    inputs: list[tf.TensorSpec]
    score: Callable[..., Any]
    arrays: Callable[[Raw], dict[str, np.ndarray]]
    details: dict[str, Any]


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

    def edge(self, model: keras.Model) -> Edge:
        """How TFLite runs the classifier's `model`. By default it takes raw rows."""

        def score(*tensors: tf.Tensor) -> Any:
            rows = self.spec.pack(dict(zip(self.spec.tensors, tensors, strict=True)))
            return model(rows, training=False)

        return Edge(raw_inputs(self.spec), score, raw.named, {})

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

    def example_request(self) -> dict[str, Any]:
        """A request for two random rows, which TensorFlow Serving and our server both take."""
        signature, feeds = [*self.requests(self.synthetic_rows(2)).items()][-1]
        columns = [json_values.from_array(name, array) for name, array in feeds.items()]
        rows = [dict(zip(feeds, row, strict=True)) for row in zip(*columns, strict=True)]
        return {"signature_name": signature, "instances": rows}

    @cached_property
    def inputs(self) -> dict[str, dict[str, tf.TensorSpec]]:
        """For each signature, its inputs by their names."""
        return {
            name: {tensor.name: tensor for tensor in signature.inputs}
            for name, signature in self.signatures().items()
        }

    def locate(self, keys: Collection[str], subject: str, signature: str = "") -> dict[str, str]:
        """Which of a client's `keys` holds each input of `signature`, or of any that fits."""
        choices = [self.inputs[signature]] if signature else list(self.inputs.values())
        for names in choices:
            if all(name in keys for name in names):
                return {name: name for name in names}
        absent = (", ".join(repr(name) for name in names if name not in keys) for names in choices)
        raise PUError(f"{subject} lacks the input {' or '.join(absent)}.")

    def check_limits(self, values: dict[str, list[Any]]) -> None:
        """Refuses a request that is small, but would take a server long to read."""

    def read(self, values: dict[str, list[Any]]) -> Raw:
        """The raw rows for the JSON `values` of each input that `locate` found."""
        tensors = self.spec.tensors.items()
        return self.spec.pack({n: json_values.to_array(n, values[n], t) for n, t in tensors})

    def check_options(self, options: dict[str, Any]) -> None:
        """Refuses `options` that `read_frame` can't follow."""
        self.spec.refuse_table_options(options)

    def read_frame(self, frame: pl.DataFrame, **options: Any) -> Raw:
        """The raw rows for a frame with a column for each input that `locate` found."""
        return self.read(frame.to_dict(as_series=False))


def raw_inputs(spec: InputSpec) -> list[tf.TensorSpec]:
    """The tensors of any number of raw rows."""
    return [
        tf.TensorSpec((None, *shape), dtype, name) for name, (shape, dtype) in spec.tensors.items()
    ]


def raw_feeds(rows: Raw) -> Feeds:
    """The feeds of an export that takes raw rows. Strings are sent as UTF-8."""

    def sendable(array: np.ndarray) -> np.ndarray:
        if array.dtype != object:
            return array
        return np.array([text.encode(errors="replace") for text in array.flat]).reshape(array.shape)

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
