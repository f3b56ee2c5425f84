"""The cell parser: numbers, dates and booleans, however they are spelled.

A cell such as 1,234 or 01/02/2024 has several readings, and the parser returns them all, with NaN
where one makes no sense. `spelling` chooses among them.
"""

from __future__ import annotations

import datetime
import re
import sys
from contextlib import suppress
from math import copysign, inf, nan

import numpy as np

from pu_keras.data.tables.cells import (
    EXACT,
    FALSE,
    FEW_CELLS,
    NO_VALUE,
    TRUE,
    Cells,
    normal_form,
    trim,
)
from pu_keras.utils.deferred import pl

DECIMALS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")
CURRENCIES = "$€£¥₹"
BOOLEAN_WORDS = ("true", "false", "yes", "no")
LARGEST = float(np.finfo(np.float32).max)

_LONGEST = 400  # the largest float64, written out
_TYPOGRAPHY = str.maketrans(
    "０１２３４５６７８９．，－＋％−–’\xa0\u2009\u202f", "0123456789.,-+%--'   "
)
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞|1\.#inf)")
_DIGIT = re.compile("[0-9]")
_CURRENCY = re.compile(f" ?[{CURRENCIES}] ?")
_ACCOUNTANTS_MINUS = re.compile(r"\(([^+-]+)\)|([^+-]+)-")
_GRAMMARS = [
    re.compile(
        rf"[+-]?(?=[{decimal}]?\d)(\d*|[1-9]\d{{0,2}}([{mark} ']\d{{3}})+{lakhs})"
        rf"([{decimal}]\d*)?(e[+-]?\d+)?",
        re.ASCII,
    )
    for decimal, mark, lakhs in ((".", ",", r"|[1-9]\d?(,\d\d)+,\d{3}"), (",", ".", ""))
]
_WITHOUT_MARKS = [str.maketrans(decimal, ".", mark + " '") for decimal, mark in (".,", ",.")]
_BOOLEANS = dict.fromkeys(TRUE, 1.0) | dict.fromkeys(FALSE, 0.0)

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {name[:n]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]{1,2}"
    r"(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]{1,2}(\d{1,4})"
    r"(?:[t, ]+([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?"
    r" ?([ap]m)? ?(?:z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?)?",
    re.ASCII,
)
_ISO_PERIOD = r"[12]\d{3}(?:-\d\d(?:-\d\d(?:t[\d:.]+z?)?)?)?"
_RANGE = re.compile(rf"({_ISO_PERIOD})(?:/| - | to ){_ISO_PERIOD}|(\d{{4}}-\d\d-\d\d)/[\d-]{{2,5}}")
_YEAR_AND_MONTH = re.compile(r"(?:1[5-9]|20)\d\d-[01]\d")
_MONTH_AND_YEAR = re.compile(r"[a-z]{3,9}[ -](?:19|20)\d\d")
_VERSION = re.compile(r"(?:\d\.\d+|\d\d?\.\d)\.\d{1,3}")
_ISO_TIME = r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?Z?$"
_EPOCH = datetime.date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = 25569  # the day number of 1970-01-01


def number(text: str) -> tuple[float, float]:
    """A cell read with each of the `DECIMALS`. It is infinite if float32 can't hold it.

    >>> number("1.234"), number("(2,5 €)")
    ((1.234, 1234.0), (nan, -2.5))
    """
    if len(text) < 20 and text.isascii() and text.isdecimal():
        return float(text), float(text)
    bare = _plain(text)
    if _INFINITY.fullmatch(bare):
        return inf, inf
    if not _DIGIT.search(bare):
        return nan, nan
    bare = _CURRENCY.sub("", bare)
    if minus := _ACCOUNTANTS_MINUS.fullmatch(bare):
        bare = "-" + (minus[1] or minus[2])
    scale, bare = 100 if bare.endswith("%") else 1, bare.removesuffix("%").strip()
    point, comma = (
        within_float32(float(bare.translate(marks)) / scale) if grammar.fullmatch(bare) else nan
        for grammar, marks in zip(_GRAMMARS, _WITHOUT_MARKS, strict=True)
    )
    return point, point if text.endswith(EXACT) else comma


def within_float32(value: float) -> float:
    """The largest float32 and float64 are common markers of no data, and are often rounded up."""
    if LARGEST < abs(value) <= 3.41e38 or 1.79e308 <= abs(value) <= sys.float_info.max:
        return copysign(LARGEST, value)
    return inf if abs(value) > LARGEST else value


def boolean(text: str) -> float:
    """A cell as 1, 0 or NaN."""
    return _BOOLEANS.get(normal_form(text), nan)


def date(text: str) -> tuple[float, float, float]:
    """A cell read in each of the `DATE_ORDERS`, as days since 1970 in UTC.

    A date that shows its order, such as 2024-01-31, has the first two readings. Only dates such
    as 24/01/31 have the third. A month or a range stands for its first day.

    >>> date("02/01/1970"), date("1970-02/1970-05")
    ((1.0, 31.0, nan), (31.0, 31.0, nan))
    """
    if not _DIGIT.search(text := _plain(text)):
        return nan, nan, nan
    if period := _RANGE.fullmatch(text):
        text = period[1] or period[2]
        text += "-01" * (len(text) == 4)
    if _YEAR_AND_MONTH.fullmatch(text):
        text += "-01"
    elif _MONTH_AND_YEAR.fullmatch(text):
        text = "1 " + text
    if not (found := _DATE.fullmatch(text)) or _VERSION.fullmatch(text):
        return nan, nan, nan
    a, b, c, hour, minute, second, half, sign, zone_hours, zone_minutes = found.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half == "pm")
    zone = (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    time = ((hours * 60 + int(minute) - zone) * 60 + float(second)) / 86400
    if len(a) == 4 and a.isdigit():
        days = [_day(a, b, c)] * 2
    elif a.isalpha() or b.isalpha():
        days = [_day(c, a, b) if a.isalpha() else _day(c, b, a)] * 2
    else:
        days = [_day(c, b, a), _day(c, a, b)]
    short = len(a) == len(c) == 2 and b.isdigit()
    return days[0] + time, days[1] + time, _day(a, b, c) + time if short else nan


def number_as_date(text: str) -> float:
    """The day of a year such as 2024, of 20240131, or of a spreadsheet's day number."""
    value = float(np.fmin(*number(text)))
    if 3000 <= value < 100_000:
        return value - _SPREADSHEET_EPOCH
    if value % 1 == 0 and (1000 <= value < 3000 or 18e6 <= value < 22e6):
        digits = f"{value:.0f}0101"
        return _day(digits[:4], digits[4:6], digits[6:8])
    return nan


def _day(year: str, month: str, day: str) -> float:
    """Days since 1970, or NaN where the calendar has no such day."""
    with suppress(ValueError):
        full = int(year) + {2: 2000 if int(year) < 69 else 1900, 4: 0}.get(len(year), -10_000)
        return datetime.date(full, _MONTHS.get(month) or int(month), int(day)).toordinal() - _EPOCH
    return nan


def _plain(text: str) -> str:
    text = trim(text)
    if len(text) > _LONGEST:
        return ""
    return (text if text.isascii() else text.translate(_TYPOGRAPHY)).lower()


def kind_of(text: str) -> str:
    """Which of "number", "date", "boolean" and "word" a cell is, or "" if it has no value."""
    word = trim(text).lower()
    if word in NO_VALUE:
        return ""
    if any(value == value for value in number(text)):
        return "number"
    if any(value == value for value in date(text)):
        return "date"
    return "boolean" if word in BOOLEAN_WORDS else "word"


def numbers(cells: Cells) -> np.ndarray:
    """The `number` of each cell, as two rows. Polars reads those that need only a cast."""
    series = cells.series
    if series.dtype.is_numeric():
        values = np.array([cells.plain_numbers] * 2)
        rest = np.abs(values[0]) > LARGEST
    elif series.dtype == pl.String and mostly_differ(series):
        values = _cast(cells)
        rest = ~(np.abs(values[0]) <= LARGEST)
        if rest.any() and mostly_differ(others := series.filter(rest)):  # perhaps decimal commas
            values[:, rest] = _cast(Cells(others.str.replace_many({",": ".", ".": ","})))[::-1]
            rest &= ~(np.abs(values[1]) <= LARGEST)
    else:
        return np.array([*map(number, cells.merged[0])]).reshape(-1, 2).T.take(cells.merged[1], 1)
    if rest.any():
        values[:, rest] = cells.where(rest).each(number).T
    return values


def mostly_differ(series: pl.Series) -> bool:
    """Whether there are so many different cells that parsing each would take long."""
    return len(series) > FEW_CELLS and series.gather_every(len(series) // 64).n_unique() > 24


def _cast(cells: Cells) -> np.ndarray:
    """Both readings of the cells that are numbers just as programs write them."""
    plain, text = cells.plain_numbers, pl.first().fill_null("").str
    found = cells.series.to_frame().select(
        point=text.contains(".", literal=True), n=text.len_bytes()
    )
    values = np.array([plain, plain])
    np.putmask(values[1], found["point"].to_numpy(), nan)
    # A regular expression is slow on millions of cells, so their lengths rule out most first.
    size = np.abs(plain)
    digits = found["n"].to_numpy() - (size >= 10) - (size >= 100) - (plain < 0)
    grouped = (
        found["point"].to_numpy() & (size >= 1) & (size < 1000) & (digits >= 5) & (digits <= 6)
    )
    if grouped.any():
        grouped[grouped] = cells.where(grouped).matches(r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$")
        values[1, grouped] = np.rint(plain[grouped] * 1000)
    return values


def dates(cells: Cells) -> np.ndarray:
    """The `date` of each cell, as three rows. NumPy reads ISO times, of which few are equal."""
    values = np.full((3, len(cells)), nan)
    series, rest = cells.series, np.ones(len(cells), bool)
    if series.dtype in (pl.Date, pl.Datetime):
        values[:2], rest[:] = _days(series.to_numpy()), False
    elif series.dtype == pl.String and mostly_differ(series):
        iso = series.str.contains(_ISO_TIME).fill_null(False).to_numpy()
        with suppress(ValueError):  # one of them is not in the calendar
            texts = series.filter(iso).str.strip_suffix("Z").to_list()
            values[:2, iso], rest = _days(np.array(texts, "M8[us]")), ~iso
    if rest.any():
        values[:, slice(None) if rest.all() else rest] = cells.where(rest).each(date).T
    return values


def _days(times: np.ndarray) -> np.ndarray:
    return (times.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
