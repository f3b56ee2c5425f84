"""Raw rows as the inputs of an export's signatures, and rows that belong to nobody."""

import io

import numpy as np
from PIL import Image

from pu_keras.export import description
from pu_keras.export.product import INPUT
from pu_keras.inputs.spec import Column, InputSpec

Feeds = dict[str, dict[str, np.ndarray]]
"""For each signature, an array for each of its inputs."""

ENCODED_ROWS = 16


def synthetic_rows(spec: InputSpec, count: int) -> np.ndarray:
    """Random raw rows."""
    random = np.random.default_rng(0)
    if spec.kind == "image":
        return random.integers(0, 256, (count, *spec.shape), np.uint8)
    rows = random.normal(size=(count, *spec.shape)).astype(np.float32)
    for i, column in enumerate(spec.columns):
        if column.kind == "category":
            rows[:, i] = random.integers(0, len(column.vocabulary) + 1, count)
            continue
        if column.kind == "number":
            rows[:, i] *= 10.0 ** random.integers(0, 4, count)
        else:
            rows[:, i] = random.integers(0, 2 if column.kind == "boolean" else 25_000, count)
        rows[random.random(count) < 0.1, i] = np.nan
    return rows


def for_tflite(rows: np.ndarray) -> Feeds:
    return {description.SIGNATURE: {INPUT: rows}}


def for_saved_model(spec: InputSpec, rows: np.ndarray) -> Feeds:
    """`rows` as a client would send them. Images are also encoded, the first few of them."""
    if spec.kind == "table":
        cells = map(_cells, spec.columns, rows.T)
        inputs = dict(zip(description.tensor_names(spec), cells, strict=True))
        return {description.SIGNATURE: inputs}
    feeds = for_tflite(rows)
    if description.takes_bytes(spec):
        files = np.array([_png(image) for image in rows[:ENCODED_ROWS]])
        feeds[description.BYTES_SIGNATURE] = {description.BYTES_INPUT: files}
    return feeds


def _cells(column: Column, codes: np.ndarray) -> np.ndarray:
    if column.kind == "category":
        unknown = "other"
        while unknown in column.vocabulary:
            unknown += "_"
        values = np.array([value.encode() for value in (unknown, *column.vocabulary)])
        return values[codes.astype(int)]
    if column.kind == "date":
        microseconds = np.rint(np.nan_to_num(codes).astype(np.float64) * 86400e6).astype(np.int64)
        dates = np.datetime_as_string(microseconds.astype("M8[us]"))
        return np.where(np.isnan(codes), "", dates).astype(bytes)
    return codes


def _png(image: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(image[..., 0] if image.shape[2] == 1 else image).save(file, "PNG")
    return file.getvalue()
