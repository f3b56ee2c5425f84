"""Whatever a user wants scored, as chunks of raw rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pu_keras.data import arrays
from pu_keras.errors import PUError
from pu_keras.inputs import readers
from pu_keras.inputs.encoding import to_raw
from pu_keras.inputs.rows import in_chunks
from pu_keras.inputs.spec import InputSpec

Chunk = tuple[np.ndarray, dict[str, np.ndarray]]


def raw_chunks(source: Any, spec: InputSpec, **options: Any) -> Iterator[Chunk]:
    """Yields raw rows, and the text that goes with them. `options` are those of a table."""
    is_path = isinstance(source, str | Path)
    if is_path and not Path(source).exists():
        raise PUError(f"{source} does not exist.")
    is_npy = is_path and Path(source).suffix.lower() == ".npy"
    described = str(source) if is_path else type(source).__name__

    if spec.kind == "table":
        if is_npy or not (is_path or readers.is_table(source)):
            names = ", ".join(column.name for column in spec.columns)
            raise PUError(
                f"This classifier reads a table with the columns {names}. Received: {described}"
            )
        for inputs in readers.iter_table(source, spec.columns, readers.TableOptions.of(options)):
            yield to_raw(spec, inputs.levels, inputs.rows[np.arange(len(inputs.rows))]), inputs.kept
        return

    for name in options:
        raise PUError(f"`{name}` is for tables, and this classifier reads {spec.kind} rows.")
    files = isinstance(source, list | tuple) and source and isinstance(source[0], str | Path)
    if files or (is_path and not is_npy):
        if spec.kind != "image" or (is_path and readers.is_table(source)):
            raise PUError(
                f"This classifier reads {spec.kind} rows of shape {spec.shape}, such as a .npy "
                f"file holds. Received: {described}"
            )
        for inputs in readers.iter_images(source, _image_shape(spec)):
            yield inputs.rows[np.arange(len(inputs.rows))], inputs.kept
        return

    parts = arrays.dataset_chunks("x", source) if isinstance(source, tf.data.Dataset) else [source]
    for part in parts:
        for chunk in in_chunks(arrays.as_rows("x", part)):
            yield _conform(chunk, spec, described if is_path else "`x`"), {}


def _conform(rows: np.ndarray, spec: InputSpec, name: str) -> np.ndarray:
    found = arrays.spec_of(rows)
    alone = (rows.ndim == 2 and rows.shape == spec.shape[:2]) or (
        rows.ndim == 3 and rows.shape[2] <= 4
    )
    if spec.kind == "image" and alone and found.shape != spec.shape:
        raise PUError(
            f"{name} must be a batch of images; use x[None] for one. Received: {rows.shape}"
        )
    if found.kind != spec.kind:
        wanted = "uint8 images (0 to 255)" if spec.kind == "image" else "numbers, not uint8 images"
        raise PUError(
            f"{name} must hold {wanted}, like the training data. "
            f"Received: {rows.dtype} rows of shape {rows.shape[1:]}"
        )
    rows = rows.reshape(-1, *found.shape).astype(spec.dtype, copy=False)
    if found.shape == spec.shape:
        return rows
    if spec.kind == "image" and spec.shape[2] in (1, 3):
        return np.stack([readers.fit_image(image, _image_shape(spec)) for image in rows])
    raise PUError(f"The rows of {name} must have the shape {spec.shape}. Received: {found.shape}")


def _image_shape(spec: InputSpec) -> tuple[int, int, int]:
    height, width, channels = spec.shape
    return height, width, channels
