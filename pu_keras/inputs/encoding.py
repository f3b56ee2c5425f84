"""From raw rows to the float features that a network reads, as learned from training rows."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf

from pu_keras.inputs.spec import InputSpec

Style = Literal["standard", "bins", "raw"]

MIN_CATEGORY_ROWS = 3
"""A rarer value teaches nothing, and would put one person's data into exported files."""

MAX_VOCABULARY = 256
MAX_BIN_FEATURES = 1024
_LAYER = {"dtype": "float32", "name": "encoding"}
_HUGE = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Encoder:
    """The raw input's `spec`, and the `layer` that turns raw input into features."""

    spec: InputSpec
    layer: keras.layers.Layer

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.layer.compute_output_shape((None, *self.spec.shape))[1:])

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        return np.array(self.layer(raw))


def with_vocabularies(spec: InputSpec, levels: dict[str, list[str]], rows: np.ndarray) -> InputSpec:
    """Gives each category column the values that are common in `rows`."""
    columns = list(spec.columns)
    for i, column in enumerate(columns):
        if column.kind == "category":
            found = levels[column.name]
            counts = np.bincount(rows[:, i].astype(int), minlength=len(found))
            ranked = sorted(zip(-counts, found, strict=True))[:MAX_VOCABULARY]
            common = tuple(value for count, value in ranked if -count >= MIN_CATEGORY_ROWS)
            columns[i] = replace(column, vocabulary=common)
    return replace(spec, columns=tuple(columns))


def to_raw(spec: InputSpec, levels: dict[str, list[str]], rows: np.ndarray) -> np.ndarray:
    """A reader's rows as raw model input: of the spec's type, with categories as its codes."""
    if spec.kind != "table":
        return rows.astype(spec.dtype, copy=False)
    raw = np.clip(rows, -_HUGE, _HUGE).astype(np.float32)
    for i, column in enumerate(spec.columns):
        if column.kind == "category":
            code = {value: position + 1 for position, value in enumerate(column.vocabulary)}
            present, inverse = np.unique(rows[:, i].astype(int), return_inverse=True)
            raw[:, i] = np.array([code.get(levels[column.name][j], 0) for j in present])[inverse]
    return raw


def fit_encoder(spec: InputSpec, raw: np.ndarray, style: Style | None = None) -> Encoder:
    """Learns an encoder from raw training rows.

    Without a `style`, arrays stay as they are. Images are always scaled to [0, 1]. For columns:

    - `standard`: standardized numbers, an indicator for each category and for missing values.
    - `bins`: the same, plus quantile ramps and an indicator for each often-repeated number.
    - `raw`: numbers untouched, for trees, with missing ones below all others.
    """
    if spec.kind == "image":
        return Encoder(spec, keras.layers.Rescaling(1 / 255, **_LAYER))
    if spec.kind == "array" and style is None:
        return Encoder(spec, keras.layers.Identity(**_LAYER))
    if len(spec.shape) > 1:
        low, span = float(raw.min()), float(np.ptp(raw)) or 1.0
        return Encoder(spec, keras.layers.Rescaling(1 / span, -low / span, **_LAYER))
    return Encoder(spec, _fit_columns(spec, raw, style or "standard"))


def _fit_columns(spec: InputSpec, raw: np.ndarray, style: Style) -> "ColumnEncoding":
    dates = [i for i, column in enumerate(spec.columns) if column.kind == "date"]
    raw = np.asarray(_with_calendar(tf.constant(raw), dates))
    sizes = {i: len(c.vocabulary) for i, c in enumerate(spec.columns) if c.kind == "category"}
    bins = min(32, MAX_BIN_FEATURES // (2 * max(1, raw.shape[1] - len(sizes))), len(raw) // 50)
    fills, ramps, gaps = [], [], []
    matches: list[list[float]] = []
    for i, column in enumerate(raw.T):
        known = column[~np.isnan(column)].astype(np.float64)
        if len(known) < len(column):
            gaps.append(i)
        known = known if len(known) else np.zeros(1)
        fills.append(-_HUGE / 2 if style == "raw" and i in gaps else float(np.median(known)))
        if i in sizes:
            matches += [[i, code] for code in range(1, sizes[i] + 1)]
        elif style == "raw":
            ramps.append([i, 0.0, 1.0, -_HUGE, _HUGE])
        else:
            body = np.clip(known, *np.quantile(known, [0.002, 0.998]))  # outliers set no scale
            deviation = body.std() if np.ptp(body) else known.std() if np.ptp(known) else 1.0
            ramps.append([i, float(body.mean()), 1 / float(deviation), -6.0, 6.0])
            values, counts = np.unique(known, return_counts=True)
            if style == "bins" and len(values) > 2 and bins > 1:
                edges = np.unique(np.quantile(body, np.linspace(0, 1, bins + 1))).tolist()
                spans = zip(edges, np.diff(edges).tolist(), strict=False)
                ramps += [[i, start, 1 / span, 0.0, 1.0] for start, span in spans]
                often = np.argsort(-counts, kind="stable")[:bins]
                enough = max(20, len(known) / 500)
                matches += [[i, float(values[j])] for j in often if counts[j] >= enough]
    if not ramps and not matches:
        matches = [[0, 0]]
    return ColumnEncoding(
        dates, fills, ramps, matches, gaps, dtype="float32", name=f"{style}_encoding"
    )


def _with_calendar(x: tf.Tensor, dates: list[int]) -> tf.Tensor:
    """Appends the day of the week, the day of the year and the time of day of each date."""
    if not dates:
        return x
    days = tf.gather(x, dates, axis=1)
    whole = tf.floor(days)
    cycles = [whole - period * tf.floor((whole + 0.125) / period) for period in (7.0, 365.25)]
    return tf.concat([x, *cycles, days - whole], axis=1)


@keras.saving.register_keras_serializable("pu_keras")
class ColumnEncoding(keras.layers.Layer):
    """Features that each depend on one column.

    Args:
        dates: The columns that hold days since 1970. Their calendar cycles become extra columns.
        fills: For each column, the value that stands in for NaN.
        ramps: `[column, start, slope, low, high]` gives `clip((x - start) * slope, low, high)`.
        matches: `[column, value]` gives 1 where x is that value.
        gaps: The columns that get a feature which is 1 where x is NaN.
    """

    def __init__(
        self,
        dates: list[int],
        fills: list[float],
        ramps: list[list[float]],
        matches: list[list[float]],
        gaps: list[int],
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        # Arrays, since Keras walks through nested lists on every save and every look at weights.
        self.dates, self.gaps = np.array(dates, np.int32), np.array(gaps, np.int32)
        self.fills = np.array(fills, np.float32)
        self.ramps = np.clip(ramps, -_HUGE, _HUGE).astype(np.float32).reshape(-1, 5)
        self.matches = np.array(matches, np.float32).reshape(-1, 2)
        self.built = True

    def call(self, x: tf.Tensor) -> tf.Tensor:
        x = _with_calendar(x, self.dates.tolist())
        missing = tf.math.is_nan(x)
        x = tf.where(missing, self.fills, x)
        parts = []
        if len(self.ramps):
            column, start, slope, low, high = self.ramps.T
            ramp = (tf.gather(x, column.astype(np.int32), axis=1) - start) * slope
            parts.append(tf.minimum(tf.maximum(ramp, low), high))
        if len(self.matches):
            column, value = self.matches.T
            same = tf.equal(tf.gather(x, column.astype(np.int32), axis=1), value)
            parts.append(tf.cast(same, "float32"))
        if len(self.gaps):
            parts.append(tf.gather(tf.cast(missing, "float32"), self.gaps, axis=1))
        return tf.concat(parts, axis=1)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (input_shape[0], len(self.ramps) + len(self.matches) + len(self.gaps))

    def get_config(self) -> dict[str, Any]:
        names = ("dates", "fills", "ramps", "matches", "gaps")
        return {**super().get_config(), **{name: getattr(self, name).tolist() for name in names}}
