"""Rows from `tf.data` data sets."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from pu_keras.data.inputs import raw
from pu_keras.data.inputs.rows import collect
from pu_keras.utils.errors import PUError


def is_dataset(source: Any) -> bool:
    """Whether `source` is a `tf.data.Dataset`. Whoever made one has imported TensorFlow."""
    data = getattr(sys.modules.get("tensorflow"), "data", None)
    return data is not None and isinstance(source, data.Dataset)


def dataset_chunks(name: str, dataset: Any) -> Iterator[raw.Raw]:
    """The elements of a finite data set of single rows, in chunks. Bytes become strings."""
    import tensorflow as tf

    if not is_dataset(dataset):
        raise PUError(f"`{name}` must be a tf.data.Dataset. Received: {type(dataset).__name__}")
    element = dataset.element_spec
    tensors = raw.named(element).values()
    if not all(isinstance(tensor, tf.TensorSpec) for tensor in tensors):
        raise PUError(
            f"Each element of `{name}` must be a row: one tensor, or a dict of named tensors. "
            f"Received: {element}"
        )
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise PUError(f"`{name}` must be finite. Remove its `repeat()`.")
    for tensor in tensors:
        if not tensor.shape.is_fully_defined():
            raise PUError(
                f"Each element of `{name}` must be one row of a fixed shape: unbatch it, resize "
                f"its images or use tf.ensure_shape. Received shape: {tensor.shape}"
            )
    for chunk in dataset.batch(256).prefetch(2).as_numpy_iterator():
        yield raw.each(_decoded, chunk)


def dataset_rows(name: str, dataset: Any) -> Any:
    """Reads a data set once, so that a reshuffling one can't put a row on both sides of a split."""
    chunks = dataset_chunks(name, dataset)
    element = getattr(dataset, "element_spec", None)
    if isinstance(element, dict) or getattr(element, "dtype", None) == "string":
        parts = list(chunks)
        return raw.join(parts) if parts else np.empty((0, 0))
    return collect(chunks)


def in_parts(name: str, source: Any) -> Iterator[Any]:
    """The chunks of a data set, or any other `source` whole."""
    if is_dataset(source):
        yield from dataset_chunks(name, source)
    else:
        yield source


def _decoded(array: np.ndarray) -> np.ndarray:
    if array.dtype != object:
        return array
    texts = [value.decode(errors="replace") for value in array.ravel()]
    return np.array(texts, object).reshape(array.shape)
