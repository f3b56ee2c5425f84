"""Cells as text: their normal form, the spellings of a missing value, and column names."""

import datetime
import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache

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

FEW_CELLS = 256
"""Up to this many cells, plain Python is quicker than a call to polars."""


def normal_form(text: str) -> str:
    """The form in which categories are compared.

    It is composed (NFC), trimmed of `BLANKS` and in lower case. A whole number loses leading
    zeros and a trailing ".0", and a missing value becomes "".
    """
    text = unicodedata.normalize("NFC", text).strip(BLANKS).lower()
    if whole := WHOLE_NUMBER.match(text):
        return whole[1] + whole[2]
    return "" if text in MISSING else text


def normal_forms(texts: pl.Series) -> pl.Series:
    """Returns the `normal_form` of many texts at once."""
    texts = texts.str.normalize("NFC").str.strip_chars(BLANKS).str.to_lowercase()
    return texts.str.replace(WHOLE_NUMBER.pattern, "${1}${2}").replace(dict.fromkeys(MISSING, ""))


@lru_cache(4096)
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


def documents(series: pl.Series) -> np.ndarray:
    """A text column as an array of its original strings, with "" for a missing one."""
    texts = original_text(series)
    trimmed = as_text(series).str.strip_chars(BLANKS + EXACT).str.head(5).str.to_lowercase()
    texts[trimmed.is_in(list(MISSING)).to_numpy()] = ""
    return texts


def matching(series: pl.Series, pattern: str) -> np.ndarray:
    """Returns in which cells a regular expression is found, which Python and polars read alike."""
    texts = series if series.dtype == pl.String else as_text(series)
    if len(texts) <= FEW_CELLS:
        search = re.compile(pattern).search
        return np.array([search(text or "") is not None for text in texts.to_list()], bool)
    return texts.str.contains(pattern).fill_null(False).to_numpy()


def blank_cells(series: pl.Series) -> np.ndarray:
    """Returns True for each cell that holds nothing."""
    if series.dtype.is_numeric():
        return np.isnan(series.cast(pl.Float64).to_numpy())
    cells = Cells(series, parse_only=True)
    return cells.among([""])[cells.index]


def quote(text: str) -> str:
    """A cell or a name, short enough for a message."""
    text = text.removesuffix(EXACT)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(texts: Sequence[str], limit: int = 20) -> str:
    """Some cells or names, for a message."""
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(map(quote, texts[:limit])) + more


class Cells:
    """Some rows of one column, with equal cells merged so that each is parsed once.

    Args:
        series: The rows.
        parse_only: Whether the cells will only be parsed as numbers or dates. Numbers parse faster
            than they merge, so they are then left as they are.

    Attributes:
        distinct: The merged cells, in the order of their first rows. One may occur twice.
        index: For each row, its place in `distinct`.
    """

    def __init__(self, series: pl.Series, *, parse_only: bool = False):
        if len(series) <= FEW_CELLS or (parse_only and _looks_numeric(series)):
            self.distinct, self.index = series, np.arange(len(series))
        else:
            self.distinct, self.index = _merge(series)
        if isinstance(self.distinct.dtype, pl.Categorical | pl.Enum):
            self.distinct = self.distinct.cast(pl.String)

    def __len__(self) -> int:
        return len(self.distinct)

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows each distinct cell stands for."""
        return np.bincount(self.index, minlength=len(self))

    @cached_property
    def text(self) -> pl.Series:
        """The distinct cells as trimmed text."""
        if len(self) <= FEW_CELLS:
            return pl.Series(self.strings, dtype=pl.String)
        return as_text(self.distinct).str.strip_chars(BLANKS + EXACT)

    @cached_property
    def strings(self) -> list[str]:
        """The same as a list."""
        if len(self) > FEW_CELLS:
            return self.text.to_list()
        texts = self.distinct if self.distinct.dtype == pl.String else as_text(self.distinct)
        return [(text or "").strip(BLANKS + EXACT) for text in texts.to_list()]

    @cached_property
    def normal(self) -> list[str]:
        """Each distinct cell in normal form."""
        return [normal_form(text) for text in self.strings]

    @cached_property
    def plain_numbers(self) -> np.ndarray:
        """Each distinct cell that is a number just as programs write one, and NaN for the rest."""
        if self.distinct.dtype != pl.String and not self.distinct.dtype.is_numeric():
            return np.full(len(self), np.nan)
        return self.distinct.cast(pl.Float64, strict=False).to_numpy()

    def part(self, chosen: np.ndarray) -> "Cells":
        """Returns the `chosen` distinct cells, as rows of their own."""
        return Cells(self.distinct if chosen.all() else self.distinct.filter(pl.Series(chosen)))

    def among(self, spellings: Collection[str], within: np.ndarray | None = None) -> np.ndarray:
        """Returns which distinct cells are `within` a choice and among lower-case `spellings`."""
        if within is not None:
            found = np.zeros(len(self), bool)
            if within.any():
                part = self.part(within)
                found[within] = part.among(spellings)[part.index]
            return found
        if len(self) <= FEW_CELLS:
            return np.array([text.lower() in spellings for text in self.strings], bool)
        return self.text.str.to_lowercase().is_in(list(spellings)).to_numpy()

    def matches(self, pattern: str, within: np.ndarray | None = None) -> np.ndarray:
        """Returns which distinct cells are `within` a choice and hold a regular expression."""
        if within is None or within.all():
            return matching(self.distinct, pattern)
        found = np.zeros(len(self), bool)
        if within.any():
            found[within] = matching(self.distinct.filter(pl.Series(within)), pattern)
        return found

    def first(self, chosen: np.ndarray) -> tuple[int, str]:
        """Returns the first row whose distinct cell is `chosen`, and its text."""
        place = int(chosen.argmax())
        return int((self.index == place).argmax()), Cells(self.distinct.slice(place, 1)).strings[0]


def _looks_numeric(series: pl.Series) -> bool:
    if series.dtype == pl.String:
        return series.head(FEW_CELLS).cast(pl.Float64, strict=False).null_count() <= FEW_CELLS // 2
    return series.dtype.is_numeric() or series.dtype in (pl.Date, pl.Datetime)


def _merge(series: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct cells in the order of their first rows, and each row's place among them."""
    if not isinstance(series.dtype, pl.Categorical):
        series = as_text(series).cast(pl.Categorical(pl.Categories.random()))
    codes = series.to_physical()
    if codes.null_count():
        codes = (codes.cast(pl.UInt32) + 1).fill_null(0)
    numbers, rows = codes.to_numpy().astype(np.intp), len(codes)
    first_row_of_code = np.full(numbers.max() + 1, rows)
    np.minimum.at(first_row_of_code, numbers, np.arange(rows))
    first_rows = np.sort(first_row_of_code[first_row_of_code < rows])
    places = np.empty_like(first_row_of_code)
    places[numbers[first_rows]] = np.arange(len(first_rows))
    return series[pl.Series(first_rows, dtype=pl.UInt32)], places.take(numbers)
