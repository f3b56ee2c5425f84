"""Checks that arrays hold rows of finite numbers."""

from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.data.inputs.array.files import read_array
from pu_keras.data.inputs.rows import FileRows, JoinedRows, Rows, in_chunks
from pu_keras.utils.errors import PUError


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
        check_finite(name, value)
    return value


def check_finite(name: str, rows: Rows) -> None:
    """Refuses NaN, infinity and numbers that float32 can't hold."""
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


def are_images(rows: Any) -> bool:
    """Whether `rows` are uint8, and each has the shape (h, w) or (h, w, 1 to 4)."""
    shape = tuple(getattr(rows, "shape", ()))[1:]
    fits = len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)
    return fits and rows.dtype == np.uint8


def joined(parts: dict[str, Rows]) -> Rows:
    """The rows of several sources, which must have one shape, end to end."""
    shapes = [tuple(rows.shape[1:]) for rows in parts.values()]
    if len(set(shapes)) > 1:
        raise PUError(
            f"{' and '.join(parts).capitalize()} rows must have the same shape. "
            f"Received: {' and '.join(map(str, shapes))}"
        )
    return JoinedRows(list(parts.values())) if len(parts) > 1 else next(iter(parts.values()))
