"""A table's columns as graph inputs, read as the table reader reads cells."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import polars as pl
import tensorflow as tf

from pu_keras.errors import PUError
from pu_keras.inputs import raw
from pu_keras.inputs.raw import INPUT, Raw
from pu_keras.inputs.serving import SIGNATURE, Edge, Feeds, Serving, Signature, require
from pu_keras.inputs.spec import Column
from pu_keras.inputs.table.prediction import read_new_table
from pu_keras.inputs.table.requests import RequestReader
from pu_keras.inputs.table.spec import TableSpec
from pu_keras.tables.cells import BLANKS, MISSING, NO_VALUE, listing, name_key
from pu_keras.tables.missing import HUGE, MARKERS, NoData
from pu_keras.tables.options import TableOptions

_BLANK = "[" + "".join(rf"\x{{{ord(blank):x}}}" for blank in BLANKS) + "]"
_DATE = (
    r"^(\d{4})-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
    r"(?:[t ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?"
    r" ?(?:z|([+-])(\d\d):?(\d\d)?)?)?$"
)


class TableServing(Serving):
    """A client sends a tensor for each column."""

    spec: TableSpec

    def signatures(self) -> dict[str, Signature]:
        inputs = [
            tf.TensorSpec([None], "string" if is_text(column) else "float32", name)
            for column, name in zip(self.spec.all_columns, tensor_names(self.spec), strict=True)
        ]
        return {SIGNATURE: Signature(inputs, self.to_raw)}

    def to_raw(self, *tensors: tf.Tensor) -> Raw:
        """The raw rows for one tensor of each column."""
        return to_rows(self.spec.columns, tensors)

    def edge(self, model: keras.Model) -> Edge:
        """The file itself reads the markers of no data as missing."""
        edge = self._edge(model)

        def score(*tensors: tf.Tensor) -> Any:
            named = zip(edge.inputs, tensors, strict=True)
            columns = self.spec.columns
            return edge.score(
                *(without_markers(columns, t) if s.name == INPUT else t for s, t in named)
            )

        return edge._replace(score=score)

    def _edge(self, model: keras.Model) -> Edge:
        return super().edge(model)

    def requests(self, rows: Raw) -> Feeds:
        cells = map(as_cells, self.spec.columns, rows.T)
        return {SIGNATURE: dict(zip(tensor_names(self.spec), cells, strict=True))}

    def details(self) -> dict[str, Any]:
        names = zip(self.spec.all_columns, tensor_names(self.spec), strict=True)
        return {"tensors": {column.name: name for column, name in names}}

    def synthetic_rows(self, count: int) -> Raw:
        random = np.random.default_rng(0)
        rows = random.normal(size=(count, *self.spec.shape)).astype(np.float32)
        for i, column in enumerate(self.spec.columns):
            if column.kind == "category":
                rows[:, i] = random.integers(0, len(column.vocabulary) + 1, count)
                continue
            if column.kind == "number":
                rows[:, i] *= 10.0 ** random.integers(0, 4, count)
            else:
                rows[:, i] = random.integers(0, 2 if column.kind == "boolean" else 25_000, count)
            rows[random.random(count) < 0.1, i] = np.nan
        return rows

    @cached_property
    def _names(self) -> dict[str, str]:
        """The name of each input's column."""
        return {name: column for column, name in self.details()["tensors"].items()}

    @cached_property
    def _request_reader(self) -> RequestReader:
        return RequestReader(self.spec.columns)

    def locate(self, keys: Collection[str], subject: str, signature: str = "") -> dict[str, str]:
        """A key is a column's name, its input's name, or as close to it as `predict` allows."""
        found = {
            name: column if column in keys else name
            for name, column in self._names.items()
            if column in keys or name in keys
        }
        absent = {name: column for name, column in self._names.items() if name not in found}
        if not absent:
            return found
        free: dict[str, list[str]] = {}
        for key in set(keys) - set(found.values()):
            free.setdefault(name_key(key), []).append(key)
        for name, column in absent.items():
            if len(alike := free.pop(name_key(column), [])) == 1:
                found[name] = alike[0]
        if lacking := [column for name, column in absent.items() if name not in found]:
            raise PUError(
                f"{subject} lacks the column{'s' * (len(lacking) > 1)} {listing(lacking)}, which "
                "the classifier was trained on. A missing value is null."
            )
        return found

    def read(self, values: dict[str, list[Any]]) -> Raw:
        names = list(self._names)[: len(self.spec.columns)]
        return self._request_reader([values[name] for name in names])

    def check_options(self, options: dict[str, Any]) -> None:
        TableOptions.of(options)

    def read_frame(self, frame: pl.DataFrame, **options: Any) -> Raw:
        chunks = read_new_table(frame.rename(self._names), self.spec, TableOptions.of(options))
        return raw.join([chunk.raw for chunk in chunks])


def tensor_names(spec: TableSpec) -> list[str]:
    """Each column's name in a SavedModel: its own where that is legal, else one close to it.

    TensorFlow passes inputs as keyword arguments, and tells them apart regardless of case.
    """
    wanted = [_legal(column.name) for column in spec.all_columns]
    names, taken = [""] * len(wanted), set()
    for i in sorted(range(len(wanted)), key=lambda i: wanted[i] != spec.all_columns[i].name):
        name = wanted[i]
        while name.lower() in taken:
            name += f"_{i + 1}"
        names[i] = name
        taken.add(name.lower())
    return names


def _legal(name: str) -> str:
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    name = re.sub(r"[^A-Za-z0-9_]", "_", "".join(letters))
    if not name[:1].isalpha():
        return f"column_{name}"
    return f"{name}_" if keyword.iskeyword(name) or name == "self" else name


def as_cells(column: Column, codes: np.ndarray) -> np.ndarray:
    """What a client sends for a column's raw values."""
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


def is_text(column: Column) -> bool:
    """Whether the column's tensor holds strings. If not, it holds float32."""
    return column.kind in ("category", "date", "text")


def to_rows(columns: Sequence[Column], tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    """The raw rows for one tensor of each column."""
    codes = []
    for column, values in zip(columns, tensors, strict=True):
        if column.kind in ("category", "date"):
            distinct, which = tf.unique(values)  # a batch repeats few values, and parsing is slow
            parse = _category_codes if column.kind == "category" else _days
            values = tf.gather(parse(column, _trimmed_lower(distinct)), which)
        codes.append(values)
    rows = tf.stack(codes, axis=1)
    require(~tf.math.is_inf(rows), rows, "A number must be finite, or NaN if it is missing.")
    return without_markers(columns, rows)


def without_markers(columns: Sequence[Column], rows: tf.Tensor) -> tf.Tensor:
    """The raw `rows` with NaN for each number that stands for no data. See `NoData.marks`."""
    each = [NoData.of(column.hints if column.kind == "number" else {}) for column in columns]
    if all(no_data == NoData() for no_data in each):
        return rows

    def among(numbers: np.ndarray) -> tf.Tensor:
        return tf.reduce_any(tf.equal(tf.expand_dims(rows, 2), numbers), axis=2)

    below, above = np.array([(no_data.below, no_data.above) for no_data in each], np.float32).T
    missing = (among(MARKERS) | (tf.abs(rows) >= HUGE)) & ((rows <= below) | (rows >= above))
    if len(given := next((one.numbers for one in each if one.given), np.empty(0))):
        missing |= among(given) & np.array([bool(no_data.given) for no_data in each])
    return tf.where(missing, np.float32(np.nan), rows)


def is_missing(column: Column, text: tf.Tensor) -> tf.Tensor:
    """Which strings are a spelling of a missing value."""
    return _among(_trimmed_lower(text), MISSING | NoData.of(column.hints).words)


def _trimmed_lower(text: tf.Tensor) -> tf.Tensor:
    text = tf.strings.regex_replace(text, f"^{_BLANK}+|{_BLANK}+$", "")
    return tf.strings.lower(text, encoding="utf-8")


def _among(text: tf.Tensor, spellings: frozenset[str]) -> tf.Tensor:
    return tf.reduce_any(text[:, None] == sorted(spellings), axis=1)


def _category_codes(column: Column, text: tf.Tensor) -> tf.Tensor:
    text = tf.strings.regex_replace(text, r"^(-?)0*([0-9]+)(?:\.0+)?$", r"\1\2")
    # TensorFlow can't compose accents, so the decomposed spellings are listed too.
    codes = {"": 0}
    for value, code in column.codes.items():
        codes |= {unicodedata.normalize("NFD", value): code, value: code}
    codes |= dict.fromkeys(sorted(MISSING | NoData.of(column.hints).words), codes[""])
    same = tf.cast(text[:, None] == list(codes), "float32")
    return tf.reduce_sum(same * np.array(list(codes.values()), np.float32), axis=1)


def _days(column: Column, given: tf.Tensor) -> tf.Tensor:
    """Days since 1970 in UTC."""
    rule = f"{column.name} must be a date such as 2024-01-31 or 2024-01-31T12:30:00Z, or empty."
    missing = _among(given, NO_VALUE | NoData.of(column.hints).words)
    dated = tf.strings.regex_full_match(given, _DATE)
    text = tf.where(dated, given, "1970-01-01")
    groups = [r"\71" if i == 7 else rf"0\{i}" for i in range(1, 10)]  # 7 is the zone's sign
    year, month, day, hour, minute, second, east, zone_hours, zone_minutes = (
        tf.strings.to_number(tf.strings.regex_replace(text, _DATE, group), "float64")
        for group in groups
    )
    start = _month_start(year, month)
    require(missing | (dated & (day <= _month_start(year, month + 1) - start)), given, rule)
    seconds = (hour - east * zone_hours) * 3600 + (minute - east * zone_minutes) * 60 + second
    return tf.where(missing, np.nan, tf.cast(seconds / 86400 + (start + day - 1), "float32"))


def _month_start(year: tf.Tensor, month: tf.Tensor) -> tf.Tensor:
    """The month's first day since 1970. Years begin in March here, so leap days come last."""
    months = tf.cast(12 * year + month - 3, "int64")
    year, month = months // 12, months % 12
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5
    return tf.cast(days - 719468, "float64")
