"""The values of a JSON request as arrays, and arrays as such values."""

import base64
import reprlib
from typing import Any

import numpy as np

from pu_keras.data.inputs.spec import Tensor
from pu_keras.data.tables.table import MAX_CELL
from pu_keras.utils.errors import PUError


def to_array(name: str, rows: list[Any], tensor: Tensor) -> np.ndarray:
    """The nested lists in `rows` as an array of the tensor's type, where that loses nothing."""
    try:
        return _converted(rows, tensor)
    except ValueError:
        pass
    for i, row in enumerate(rows):  # only a faulty request pays for finding the row
        try:
            _converted([row], tensor)
        except ValueError as error:
            raise PUError(
                f"Row {i + 1}: the input {name!r} must {error}. Received: {reprlib.repr(row)}"
            ) from None
    raise PUError(f"The rows of the input {name!r} must all have the shape {tensor.shape}.")


def _converted(rows: list[Any], tensor: Tensor) -> np.ndarray:
    """Raises a ValueError with the rule that `rows` break."""
    try:
        values = np.array(rows, object)
    except ValueError:
        raise ValueError(f"have the shape {tensor.shape}") from None
    if values.shape[1:] != tensor.shape and {values.shape[1:], tensor.shape} != {(), (1,)}:
        raise ValueError(f"have the shape {tensor.shape}")
    values = values.reshape(len(rows), *tensor.shape)
    types = set(map(type, values.flat))
    if tensor.dtype == "string":
        if not types <= {str, bytes, type(None)}:
            raise ValueError("hold strings")
        if any(len(value or "") > MAX_CELL for value in values.flat):
            raise ValueError(f"hold at most {MAX_CELL:,} characters")
        return np.array([to_text(value) for value in values.flat], object).reshape(values.shape)

    is_float = tensor.dtype == "float32"
    rule = "hold finite numbers" if is_float else f"hold whole numbers that fit {tensor.dtype}"
    if not types <= {int, float, bool}:
        raise ValueError(rule)
    try:
        with np.errstate(all="ignore"):
            array = values.astype(tensor.dtype)
    except (OverflowError, ValueError):
        raise ValueError(rule) from None
    if not (np.isfinite(array) if is_float else array == values).all():
        raise ValueError("hold true or false" if tensor.dtype == "bool" else rule)
    return array


def to_text(value: str | bytes | None) -> str:
    """Text that UTF-8 can hold. JSON can spell half a surrogate pair, which it can't."""
    if isinstance(value, str):
        value = value.encode(errors="replace")
    return (value or b"").decode(errors="replace")


def from_array(name: str, array: np.ndarray) -> list[Any]:
    """The rows as strict JSON. By Serving's convention, an input named `..._bytes` is binary."""

    def spelled(value: bytes) -> Any:
        binary = name.endswith("_bytes")
        return {"b64": base64.b64encode(value).decode()} if binary else value.decode()

    if array.dtype.kind in "SO":
        return np.frompyfunc(spelled, 1, 1)(array).tolist()
    if array.dtype.kind == "f":
        return np.nan_to_num(array).astype(float).round(2).tolist()
    return array.tolist()
