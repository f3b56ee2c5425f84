"""Checks arrays and `tf.data` data sets, and turns them into `Inputs`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pu_keras.errors import PUError
from pu_keras.inputs.readers import read_array
from pu_keras.inputs.rows import FileRows, JoinedRows, Rows, collect, in_chunks
from pu_keras.inputs.spec import Inputs, InputSpec


def as_rows(name: str, value: Any) -> Rows:
    """`value`, an array or the path of a `.npy` file, as rows of finite numbers."""
    if isinstance(value, str | Path):
        name, value = str(value), read_array(value)
    else:
        name = f"`{name}`"
    if not isinstance(value, FileRows):
        try:
            value = value.toarray() if hasattr(value, "toarray") else np.asarray(value)
        except ValueError as error:
            raise PUError(f"The rows of {name} must all have one shape: {error}") from error
    if value.dtype.kind not in "biuf":
        raise PUError(
            f"{name} must hold real numbers, but its type is {value.dtype}. "
            "Rows with text or dates can be given as a table."
        )
    if value.shape and 0 in value.shape:
        raise PUError(f"{name} must not be empty. Received shape: {value.shape}")
    if len(value.shape) < 2:
        raise PUError(
            f"{name} must have the shape (rows, features, ...); for a single feature use "
            f"reshape(-1, 1). Received shape: {value.shape}"
        )
    if value.dtype.kind == "f":
        _check_finite(name, value)
    return value


def _check_finite(name: str, rows: Rows) -> None:
    start = 0
    for chunk in in_chunks(rows):
        bad = ~(np.abs(chunk) <= np.finfo(np.float32).max)
        if bad.any():
            where = np.argwhere(bad)[0]
            raise PUError(
                f"{name} must hold finite float32 numbers, without NaN or infinity, but row "
                f"{start + where[0]} holds {chunk[tuple(where)]}. Only tables may miss values."
            )
        start += len(chunk)


def spec_of(rows: Rows) -> InputSpec:
    """uint8 rows of shape (h, w) or (h, w, 1 to 4) are images. All others are arrays."""
    shape = tuple(rows.shape[1:])
    if rows.dtype == np.uint8 and (len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)):
        return InputSpec("image", shape if len(shape) == 3 else (*shape, 1))
    return InputSpec("array", shape)


def join(positive: Rows, unlabeled: Rows) -> Inputs:
    """The positives and then the unlabeled rows, which must be alike."""
    first, second = spec_of(positive), spec_of(unlabeled)
    if positive.shape[1:] != unlabeled.shape[1:]:
        raise PUError(
            "Positive and unlabeled rows must have the same shape. "
            f"Received: {positive.shape[1:]} and {unlabeled.shape[1:]}"
        )
    if first != second:
        raise PUError(
            "Positive and unlabeled images must both be uint8 (0 to 255), or neither. "
            f"Received: {positive.dtype} and {unlabeled.dtype}"
        )
    return Inputs(first, JoinedRows([positive, unlabeled]))


def dataset_chunks(name: str, dataset: Any) -> Iterator[np.ndarray]:
    """The elements of a finite `tf.data` data set of single rows, in chunks."""
    if not isinstance(dataset, tf.data.Dataset):
        raise PUError(f"`{name}` must be a tf.data.Dataset. Received: {type(dataset).__name__}")
    element = dataset.element_spec
    if not isinstance(element, tf.TensorSpec):
        raise PUError(f"Each element of `{name}` must be one tensor, a row. Received: {element}")
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise PUError(f"`{name}` must be finite. Remove its `repeat()`.")
    if not element.shape.is_fully_defined():
        raise PUError(
            f"Each element of `{name}` must be one row of a fixed shape: unbatch it, resize its "
            f"images or use tf.ensure_shape. Received shape: {element.shape}"
        )
    yield from dataset.batch(256).prefetch(2).as_numpy_iterator()


def dataset_rows(name: str, dataset: Any) -> Rows:
    """Reads a data set once, so that a reshuffling one can't put a row on both sides of a split."""
    return as_rows(name, collect(dataset_chunks(name, dataset)))
