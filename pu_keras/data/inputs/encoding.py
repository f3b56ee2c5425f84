"""From raw rows to the features that a network or a learner reads, learned from training rows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, get_args

import keras
import numpy as np
from keras import ops

from pu_keras.backends import backend, check_tensorflow
from pu_keras.backends.steps import as_array
from pu_keras.data.inputs.raw import INPUT, Raw, count, each, named, pick
from pu_keras.data.inputs.spec import Column, InputSpec
from pu_keras.networks.copying import dtype_policy
from pu_keras.utils.errors import PUError
from pu_keras.utils.internals import sublayers
from pu_keras.utils.limits import Limits

Style = Literal["standard", "bins", "trees"]

MAX_BIN_FEATURES = 1024
ENCODED_VALUES = 2**20
"""So many features are computed at a time, so that the steps between stay in the cache."""
_LAYER = {"dtype": "float32", "name": "encoding"}
_HUGE = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Encoder:
    """Turns raw rows into features.

    Attributes:
        spec: What the raw rows look like.
        layer: The Keras layer that does it, which becomes part of the classifier.
        seconds: The automatic method's time budget when it reads this encoding, unless the user
            sets one.
        notes: What the report should say about it.
        warnings: What the report should warn of.
        categories: The features that are codes of categories.
        values: How many numbers an encoded row holds in memory, where that is not its size.
    """

    spec: InputSpec
    layer: keras.layers.Layer
    seconds: float = 0.0
    notes: dict[str, Any] = field(default_factory=dict)
    categories: tuple[int, ...] = ()
    values: int | None = None
    warnings: tuple[str, ...] = ()

    @cached_property
    def output(self) -> Any:
        """The symbolic tensor of encoded rows, or a dict of such if a row has several arrays."""
        return self.layer.compute_output_spec(keras_inputs(self.spec))

    @cached_property
    def shape(self) -> Any:
        """The shape of an encoded row, or a dict of shapes."""
        return each(lambda tensor: tuple(tensor.shape[1:]), self.output)

    def __call__(self, raw: Raw) -> Raw:
        return as_array(self.layer(each(ops.convert_to_tensor, raw)))

    def encode(self, chunks: Iterable[Raw], total: int) -> Any:
        """The features of `total` rows, which arrive in chunks, for learners to train on."""
        features, start = np.empty((total, *self.shape), np.float32), 0
        step = max(1, ENCODED_VALUES // math.prod(self.shape))
        for chunk in chunks:
            for first in range(0, count(chunk), step):
                part = self(pick(chunk, slice(first, first + step)))
                features[start : start + len(part)] = part
                start += len(part)
        return features


def keras_inputs(spec: InputSpec, name: str = "raw") -> Raw:
    """A `keras.Input` for each of the spec's arrays, in the structure that its model takes."""
    if any(tensor.dtype == "string" for tensor in spec.tensors.values()):
        check_tensorflow("Text")
    alone = list(spec.tensors) == [INPUT]
    return spec.pack(
        {
            key: keras.Input(shape, dtype=dtype, name=name if alone else key)
            for key, (shape, dtype) in spec.tensors.items()
        }
    )


@dtype_policy("float32")
def chained(spec: InputSpec, *layers: Any, name: str) -> keras.Model:
    """A model that passes raw rows through `layers`."""
    raw = x = keras_inputs(spec)
    for layer in layers:
        x = layer(x)
    return keras.Model(raw, x, name=name)


def scorer_of(spec: InputSpec, *layers: Any) -> keras.Model:
    """A classifier's scorer: a model from raw rows, through `layers`, to scores of shape (n, 1)."""
    score = keras.layers.Reshape((1,), dtype="float32", name="score")
    return chained(spec, *layers, score, name="scorer")


def unchanged(spec: InputSpec) -> Encoder:
    """The encoder that leaves rows as they are."""
    return Encoder(spec, keras.layers.Identity(**_LAYER))


def rescaled(spec: InputSpec, low: float, span: float) -> Encoder:
    """The encoder that brings `low` to 0, and `low + span` to 1."""
    return Encoder(spec, keras.layers.Rescaling(1 / span, -low / span, **_LAYER))


def passes_bytes(spec: InputSpec, layer: keras.Layer) -> bool:
    """Whether an encoder's `layer` leaves pixels from 0 to 255, as `fit` does with uint8 arrays."""
    scales = (each.scale for each in sublayers(layer) if isinstance(each, keras.layers.Rescaling))
    return spec.kind == "image" and all(scale == 1 for scale in scales)


def column_views(spec: InputSpec, raw: Raw, columns: Sequence[Column] = ()) -> dict[str, Encoder]:
    """A view in each style of `fit_columns`. Rows of any other form are first laid out flat."""
    styles = get_args(Style)
    if not isinstance(raw, dict) and raw.ndim == 2:
        views = {style: Encoder(spec, fit_columns(raw, style, columns)) for style in styles}
        categories = tuple(i for i, column in enumerate(columns) if column.kind == "category")
        return views | {"trees": replace(views["trees"], categories=categories)}

    def flat(rows: Raw) -> Any:
        arrays = [ops.cast(named(rows)[name], "float32") for name in spec.tensors]
        widths = [int(np.prod(tensor.shape)) for tensor in spec.tensors.values()]
        parts = [ops.reshape(a, (-1, w)) for a, w in zip(arrays, widths, strict=True)]
        return ops.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]

    values = as_array(flat(raw))
    return {
        style: Encoder(spec, chained(spec, flat, fit_columns(values, style), name=f"{style}_view"))
        for style in styles
    }


def refuse_backbone(spec: InputSpec, limits: Limits) -> None:
    """Refuses a backbone for a kind of input that has no use for one."""
    if limits.backbone is not None:
        raise PUError(
            f"`backbone` is for images and text, not for {spec.kind} rows. Arrays of numbers take "
            f"only a Keras model, a .keras file or a zoo model. Received: {limits.backbone}"
        )


def fit_columns(raw: np.ndarray, style: Style, columns: Sequence[Column] = ()) -> keras.Layer:
    """Learns features from rows of single values, which are numbers unless `columns` says more.

    - `standard`: standardized numbers, and an indicator for each category and for missing values.
    - `bins`: the same, plus quantile ramps and an indicator for each often-repeated number.
    - `trees`: numbers and codes untouched. A column that had missing values keeps them.
    """
    dates = [i for i, column in enumerate(columns) if column.kind == "date"]
    raw = as_array(_with_calendar(ops.convert_to_tensor(raw), dates))
    if style == "trees":
        medians = [None if np.isnan(c).any() else float(np.median(c)) for c in raw.T]
        return TreeColumns(dates, medians, dtype="float32", name="trees_encoding")
    sizes = {i: len(c.vocabulary) for i, c in enumerate(columns) if c.kind == "category"}
    bins = min(32, MAX_BIN_FEATURES // (2 * max(1, raw.shape[1] - len(sizes))), len(raw) // 50)
    fills, ramps, gaps = [], [], []
    matches: list[list[float]] = []
    for i, column in enumerate(raw.T):
        known = column[~np.isnan(column)].astype(np.float64)
        if len(known) < len(column):
            gaps.append(i)
        known = known if len(known) else np.zeros(1)
        fills.append(float(np.median(known)))
        if i in sizes:
            matches += [[i, code] for code in range(1, sizes[i] + 1)]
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


def _with_calendar(x: Any, dates: list[int]) -> Any:
    """Appends the day of the week, the day of the year and the time of day of each date."""
    if not dates:
        return x
    days = backend.gather(x, dates, axis=1)
    whole = ops.floor(days)
    cycles = [whole - period * ops.floor((whole + 0.125) / period) for period in (7.0, 365.25)]
    return ops.concatenate([x, *cycles, days - whole], axis=1)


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

    def call(self, x: Any) -> Any:
        x = _with_calendar(x, self.dates.tolist())
        missing = ops.isnan(x)
        x = ops.where(missing, self.fills, x)
        parts = []
        if len(self.ramps):
            start, slope, low, high = (ops.convert_to_tensor(c.copy()) for c in self.ramps.T[1:])
            ramp = (backend.gather(x, self.ramps[:, 0].astype(np.int32), axis=1) - start) * slope
            parts.append(ops.minimum(ops.maximum(ramp, low), high))
        if len(self.matches):
            column, value = self.matches.T
            same = ops.equal(backend.gather(x, column.astype(np.int32), axis=1), value)
            parts.append(ops.cast(same, "float32"))
        if len(self.gaps):
            parts.append(backend.gather(ops.cast(missing, "float32"), self.gaps, axis=1))
        return ops.concatenate(parts, axis=1)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (input_shape[0], len(self.ramps) + len(self.matches) + len(self.gaps))

    def get_config(self) -> dict[str, Any]:
        names = ("dates", "fills", "ramps", "matches", "gaps")
        return {**super().get_config(), **{name: getattr(self, name).tolist() for name in names}}


@keras.saving.register_keras_serializable("pu_keras")
class TreeColumns(keras.layers.Layer):
    """The columns as they are, and the calendar cycles of those in `dates`.

    `fills` has the value that stands in for NaN in each of them, or None where NaN stays.
    """

    def __init__(self, dates: list[int], fills: list[float | None], **kwargs: Any):
        super().__init__(**kwargs)
        self.dates, self.fills = np.array(dates, np.int32), np.array(fills, np.float32)
        self.built = True

    def call(self, x: Any) -> Any:
        x = _with_calendar(x, self.dates.tolist())
        return ops.where(ops.isnan(x), self.fills, x)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (input_shape[0], len(self.fills))

    def get_config(self) -> dict[str, Any]:
        fills = [None if math.isnan(fill) else fill for fill in self.fills.tolist()]
        return {**super().get_config(), "dates": self.dates.tolist(), "fills": fills}
