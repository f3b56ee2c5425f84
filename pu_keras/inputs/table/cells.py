"""Cells as text: their normal form, the spellings of a missing value, and column names."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

BLANKS = " \t\n\r\x0b\x0c\x00\xa0\u2009\u200b\u202f\u3000\ufeff"
"""What is trimmed from both ends of a cell."""

MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "\\n"})
"""The spellings of a missing value in any column, trimmed and in lower case."""

NO_VALUE = MISSING | {
    *("none", "nil", "nat", "-nan", "missing", ".", "-", "--", "–", "—"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
"""The same among numbers, dates and booleans, where "none" or "-" can't be a category."""

WHOLE_NUMBER = re.compile(r"^(-?)0*([0-9]+)(?:\.0+)?$")

TRUE, FALSE = ("true", "yes", "1", "t", "y"), ("false", "no", "0", "f", "n")
BOOLEAN_WORDS = ("true", "false", "yes", "no")

EXACT = "\ue000"
"""Ends the text of a number that was stored as one, so its point can't mark thousands."""


def normal_form(text: str) -> str:
    """The form in which categories are compared.

    It is composed (NFC), trimmed of `BLANKS` and in lower case. A whole number loses leading
    zeros and a trailing ".0", and a missing value becomes "".
    """
    text = unicodedata.normalize("NFC", text).strip(BLANKS).lower()
    if whole := WHOLE_NUMBER.match(text):
        return whole[1] + whole[2]
    return "" if text in MISSING else text


def name_key(name: str) -> str:
    """A name without its letter case, spacing and word separators."""
    return re.sub(r"[\s_.\-]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def cell_text(value: object) -> str:
    """A Python value from a workbook or a frame, as the text of a cell."""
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


def documents(series: pl.Series) -> np.ndarray:
    """A text column as an array of its original strings, with "" for a missing one."""
    texts = original_text(series)
    trimmed = as_text(series).str.strip_chars(BLANKS + EXACT).str.head(5).str.to_lowercase()
    texts[trimmed.is_in(list(MISSING)).to_numpy()] = ""
    return texts


def quote(text: str) -> str:
    """A cell or a name, short enough for a message."""
    text = text.removesuffix(EXACT)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(texts: Sequence[str], limit: int = 20) -> str:
    """Some cells or names, for a message."""
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(map(quote, texts[:limit])) + more


class Cells:
    """Some rows of one column, as distinct texts, so that each is parsed once.

    Attributes:
        text: The distinct texts, trimmed.
        exact: Which of them were stored as numbers.
        index: For each row, its place in `text`.
    """

    def __init__(self, series: pl.Series):
        encoded = as_text(series).to_arrow().dictionary_encode()
        distinct = pl.Series(encoded.dictionary)
        self.index: np.ndarray = encoded.indices.to_numpy()
        self.exact = distinct.str.ends_with(EXACT).to_numpy()
        self.text = distinct.str.strip_chars(BLANKS + EXACT)

    @cached_property
    def normal(self) -> list[str]:
        """Each distinct text in normal form."""
        return [normal_form(text) for text in self.text.to_list()]

    def among(self, spellings: Sequence[str] | frozenset[str]) -> np.ndarray:
        """Which distinct texts are one of the lower-case `spellings`."""
        return self._lower.is_in(list(spellings)).to_numpy()

    @cached_property
    def _lower(self) -> pl.Series:
        return self.text.str.to_lowercase()

    def first(self, chosen: np.ndarray) -> tuple[int, str]:
        """The first row whose distinct text is `chosen`, and that text."""
        row = int(chosen[self.index].argmax())
        return row, self.text[int(self.index[row])]
