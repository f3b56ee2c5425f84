"""A table's columns as graph inputs, read as the table reader reads cells."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from pu_keras.data.inputs import category_keys, code_points
from pu_keras.data.inputs.graph import require
from pu_keras.data.inputs.spec import Column
from pu_keras.data.tables.cells import BLANKS, MISSING, NO_VALUE
from pu_keras.data.tables.missing import HUGE, MARKERS, NoData

_BLANK = "[" + "".join(rf"\x{{{ord(blank):x}}}" for blank in BLANKS) + "]"
_DATE = (
    r"^(\d{4})-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
    r"(?:[t ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?"
    r" ?(?:z|([+-])(\d\d):?(\d\d)?)?)?$"
)


def to_rows(columns: Sequence[Column], tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    """The raw rows for one tensor of each column."""
    codes = list(tensors)
    if categories := [i for i, column in enumerate(columns) if column.kind == "category"]:
        # A batch repeats few values, and parsing is slow.
        cells, places = zip(*(tf.unique(tensors[i]) for i in categories), strict=True)
        keys = tf.split(_category_keys(tf.concat(cells, 0)), tf.stack([*map(tf.size, cells)]))
        for i, own, which in zip(categories, keys, places, strict=True):
            codes[i] = tf.gather(_category_codes(columns[i], own), which)
    for i, column in enumerate(columns):
        if column.kind == "date":
            distinct, which = tf.unique(tensors[i])
            codes[i] = tf.gather(_days(column, _trimmed_lower(distinct)), which)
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


def _category_keys(cells: tf.Tensor) -> tf.Tensor:
    """The key of each cell's normal form. See `category_keys.key`."""
    text = tf.strings.regex_replace(_trimmed_lower(cells), r"^(-?)0*([0-9]+)(?:\.0+)?$", r"\1\2")
    parts = code_points.replaced(tf.strings.unicode_decode(text, "UTF-8"), _decomposed)
    characters, owners = tf.cast(parts.values, "int64"), parts.value_rowids()
    places = tf.range(tf.size(characters, tf.int64)) - tf.gather(parts.row_starts(), owners)
    terms = (category_keys.mixed(characters, places, seed) for seed in category_keys.SEEDS)
    sums = (tf.math.unsorted_segment_sum(each, owners, tf.size(cells)) for each in terms)
    return category_keys.joined(*sums)


def _decomposed(character: str) -> str:
    return unicodedata.normalize("NFD", character)


def _category_codes(column: Column, keys: tf.Tensor) -> tf.Tensor:
    codes = {
        int(entry, 16) if column.keyed else category_keys.key(entry): code
        for entry, code in column.codes.items()
        if entry
    }
    absent = sorted(MISSING | NoData.of(column.hints).words)
    codes |= dict.fromkeys(map(category_keys.key, absent), column.code(""))
    same = tf.cast(keys[:, None] == np.array(list(codes), np.int64), "float32")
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


def to_texts(columns: Sequence[Column], tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    """The strings of the text columns side by side, with "" for a spelling of a missing value."""
    pairs = zip(columns, tensors, strict=True)
    return tf.stack([tf.where(is_missing(c, strings), "", strings) for c, strings in pairs], axis=1)
