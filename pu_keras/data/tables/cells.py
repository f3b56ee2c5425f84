"""Cells as text: their normal form, the spellings of a missing value, and column names."""

from __future__ import annotations

import datetime
import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from pu_keras.utils.deferred import pl

EXACT = "\ue000"
"""Ends the text of a number that was stored as one, so its point can't mark thousands."""

BLANKS = " \t\n\r\x0b\x0c\x00\xa0\u2009\u200b\u202f\u3000\ufeff"
"""What is trimmed from both ends of a cell."""

MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "\\n"})
"""The spellings of a missing value in any column, trimmed and in lower case."""

NO_VALUE = MISSING | {
    *("none", "nil", "nat", "-nan", "missing", ".", "-", "--", "–", "—"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
"""The same among numbers, dates and booleans, where "nil" or "-" can't be a category."""

TRUE, FALSE = ("true", "yes", "1", "t", "y"), ("false", "no", "0", "f", "n")

FEW_CELLS = 64
"""Up to this many cells, plain Python is quicker than a call to polars."""

Example = tuple[int, str]
"""A line and the text of its cell."""

_WHOLE_NUMBER = re.compile(r"(-?)0*([0-9]+)(?:\.0+)?")


def trim(text: str) -> str:
    """A cell without the blanks around it."""
    return text.strip(BLANKS + EXACT)


def normal_form(text: str) -> str:
    """The form in which categories are compared.

    It is composed (NFC), trimmed and in lower case. A whole number loses leading zeros and a
    trailing ".0", and a missing value becomes "".
    """
    text = trim(unicodedata.normalize("NFC", text)).lower()
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1] + whole[2]
    return "" if text in MISSING else text


@lru_cache(4096)
def name_key(name: str) -> str:
    """A name without its letter case, spacing and word separators."""
    return re.sub(r"[\s_.\-]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def cell_text(value: object) -> str:
    """A Python value from a workbook, a frame or a request, as the text of a cell."""
    if value is None:
        return ""
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0") + EXACT if value == value else ""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def as_text(series: pl.Series) -> pl.Series:
    """A column of any type as text, with "" for null."""
    if series.dtype == pl.String and not series.null_count():
        return series
    if series.dtype == pl.Duration:
        series = series.dt.total_microseconds() / 1e6
    if series.dtype.is_float():
        series = series.fill_nan(None).cast(pl.String).str.strip_suffix(".0") + EXACT
    elif series.dtype.is_decimal():
        series = series.cast(pl.String) + EXACT
    elif series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object):
        series = pl.Series([cell_text(value) for value in series.to_list()], dtype=pl.String)
    return series.cast(pl.String).fill_null("")


def original_text(series: pl.Series) -> np.ndarray:
    """A column as an array of strings, for output."""
    return np.array(as_text(series).str.strip_suffix(EXACT).to_list(), np.dtypes.StringDType())


def quote(text: str) -> str:
    """A cell or a name, short enough for a message."""
    text = text.removesuffix(EXACT)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(texts: Sequence[str], limit: int = 20) -> str:
    """Some cells or names, for a message."""
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(map(quote, texts[:limit])) + more


class Cells:
    """Some rows of one column, and their `lines`. Equal cells are parsed only once."""

    def __init__(self, series: pl.Series, lines: np.ndarray | None = None):
        self.series = series
        self.lines = np.arange(1, len(series) + 1) if lines is None else lines

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def merged(self) -> tuple[list[str], np.ndarray]:
        """The distinct cells in the order of their first rows, and each row's place among them."""
        if len(self) <= FEW_CELLS:
            places: dict[str, int] = {}
            texts = self.series if self.series.dtype == pl.String else as_text(self.series)
            index = [places.setdefault(text or "", len(places)) for text in texts.to_list()]
            return list(places), np.array(index, np.intp)
        texts = as_text(self.series)
        encoded = texts.to_arrow(compat_level=pl.CompatLevel.newest()).dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

    @cached_property
    def plain_numbers(self) -> np.ndarray:
        """Each cell that is a number just as programs write one, and NaN for the others."""
        return self.series.cast(pl.Float64, strict=False).to_numpy()

    def distinct(self) -> tuple[Cells, np.ndarray]:
        """The first row of each distinct cell, and how many rows it stands for."""
        texts, index = self.merged
        first = np.searchsorted(np.maximum.accumulate(index), np.arange(len(texts)))
        cells = Cells(pl.Series(texts, dtype=pl.String), self.lines[first])
        cells.merged = texts, np.arange(len(texts))
        return cells, np.bincount(index, minlength=len(texts))

    def each(self, function: Callable[[str], Any], dtype: Any = float) -> np.ndarray:
        """The result of `function` for each row's text."""
        texts, index = self.merged
        return np.array([function(text) for text in texts], dtype).take(index, axis=0)

    def among(self, spellings: Collection[str]) -> np.ndarray:
        """Which rows hold one of some lower-case `spellings`."""
        return self.each(lambda text: trim(text).lower() in spellings, bool)

    def matches(self, pattern: str) -> np.ndarray:
        """Which rows hold a regular expression, which Python and polars must read alike."""
        if len(self) <= FEW_CELLS or ("merged" in vars(self) and len(self.merged[0]) <= 1000):
            search = re.compile(pattern).search
            return self.each(lambda text: search(text) is not None, bool)
        return as_text(self.series).str.contains(pattern).to_numpy()

    def unusual(self) -> list[str]:
        """The distinct cells, or at least those that are not `plain_numbers`."""
        if "merged" in vars(self) or self.series.dtype != pl.String:
            return self.merged[0]
        return self.where(np.isnan(self.plain_numbers)).merged[0]

    def where(self, chosen: np.ndarray) -> Cells:
        """The `chosen` rows."""
        return self if chosen.all() else Cells(self.series.filter(chosen), self.lines[chosen])

    def first(self, chosen: np.ndarray) -> Example | None:
        """The first of the `chosen` rows, if there is one."""
        if not chosen.any():
            return None
        row = int(chosen.argmax())
        return int(self.lines[row]), trim(as_text(self.series.slice(row, 1))[0])

    def documents(self) -> np.ndarray:
        """The original strings, with "" for a missing one."""
        texts = original_text(self.series)
        texts[self.among(MISSING)] = ""
        return texts


def blank_cells(series: pl.Series) -> np.ndarray:
    """Which cells hold nothing."""
    if series.dtype.is_numeric():
        return np.isnan(series.cast(pl.Float64).to_numpy())
    if len(series) <= FEW_CELLS:
        return Cells(series).among([""])
    return (as_text(series).str.strip_chars(BLANKS + EXACT) == "").to_numpy()
