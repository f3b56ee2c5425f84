"""`Serving`: how an export, the server and Spark take the rows of one kind of input.

Only the methods that build an export's graph import TensorFlow.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pu_keras.data.inputs import json_values, raw
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.spec import Column, Tensor
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

SIGNATURE = "serving_default"

Feeds = dict[str, dict[str, np.ndarray]]
"""For each signature, an array for each of its inputs."""


class Edge(NamedTuple):
    """The part of a model that becomes a TFLite file.

    Attributes:
        inputs: The tensors that the file takes.
        score: The model, as a function of one tensor for each of them.
        arrays: From raw rows to an array for each of them, by its name.
        details: What the file's description says beyond the spec.
    """

    inputs: dict[str, Tensor]
    score: Callable[..., Any]
    arrays: Callable[[Raw], dict[str, np.ndarray]]
    details: dict[str, Any]


class Serving:
    """By default a client sends the raw rows themselves, under the names of the spec's tensors."""

    columns: tuple[Column, ...] = ()
    """The columns, where a client sends a tensor for each."""

    def __init__(self, spec: Any):
        self.spec = spec

    @cached_property
    def inputs(self) -> dict[str, dict[str, Tensor]]:
        """For each signature, its inputs by their names."""
        return {SIGNATURE: self.spec.tensors}

    def to_raw(self, signature: str, *tensors: Any) -> Raw:
        """In TensorFlow's graph, the raw rows for a tensor of each of the signature's inputs."""
        from pu_keras.data.inputs.graph import finite_rows

        return finite_rows(self.spec, tensors)

    def edge(self, model: Any) -> Edge:
        """How TFLite runs the classifier's `model`. By default it takes raw rows."""

        def score(*tensors: Any) -> Any:
            rows = self.spec.pack(dict(zip(self.spec.tensors, tensors, strict=True)))
            return model(rows, training=False)

        return Edge(self.spec.tensors, score, raw.named, {})

    def requests(self, rows: Raw) -> Feeds:
        """`rows`, or the first of them, as a client would send them to each signature."""
        return raw_feeds(rows)

    def trial(self, rows: Raw, seen: Mapping[str, Sequence[str]]) -> tuple[Raw, Feeds]:
        """What an export is checked on: the rows that `predict` reads, and what a client sends.

        They begin with `rows`. `seen` has values from the user's data for each category column.
        """
        return rows, self.requests(rows)

    def details(self) -> dict[str, Any]:
        """What a SavedModel's description says beyond the spec."""
        return {}

    def synthetic_rows(self, count: int) -> Raw:
        """Random raw rows, which belong to nobody."""
        random = np.random.default_rng(0)
        tensors = self.spec.tensors.items()
        return self.spec.pack({name: _random(random, tensor, count) for name, tensor in tensors})

    def example_request(self, made_up: Raw) -> dict[str, Any]:
        """A request for some rows, which TensorFlow Serving and our server both take."""
        signature, feeds = [*self.requests(made_up).items()][-1]
        columns = [json_values.from_array(name, array) for name, array in feeds.items()]
        rows = [dict(zip(feeds, row, strict=True)) for row in zip(*columns, strict=True)]
        return {"signature_name": signature, "instances": rows}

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


def raw_feeds(rows: Raw) -> Feeds:
    """The feeds of an export that takes raw rows. Strings are sent as UTF-8."""

    def sendable(array: np.ndarray) -> np.ndarray:
        if array.dtype != object:
            return array
        return np.array([text.encode(errors="replace") for text in array.flat]).reshape(array.shape)

    return {SIGNATURE: raw.named(raw.each(sendable, rows))}


def _random(random: np.random.Generator, tensor: Tensor, count: int) -> np.ndarray:
    shape = (count, *tensor.shape)
    if tensor.dtype == "float32":
        return random.normal(size=shape).astype(np.float32)
    if tensor.dtype == "uint8":
        return random.integers(0, 256, shape, np.uint8)
    if tensor.dtype == "string":
        return np.full(shape, "text", object)
    return np.zeros(shape, tensor.dtype)  # the one index that every embedding has
