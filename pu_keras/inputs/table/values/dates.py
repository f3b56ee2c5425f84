"""Dates from cells, as days since 1970 in UTC."""

from contextlib import suppress

import numpy as np
import polars as pl

from pu_keras.inputs.table.cells import Cells
from pu_keras.inputs.table.values.numbers import TYPOGRAPHY

DATE_ORDERS = ("dmy", "mdy", "ymd")
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = range(3)

SHORT_DATE = r"^\s*[0-9]{1,2}[-/. ][0-9]{1,2}[-/. ][0-9]{1,2}\b"
"""A date in which no part has the four digits that would mark it as the year."""

_ISO = (
    r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?)?Z?$"
)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]{1,2}"
    r"(?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]{1,2}(?<c>[0-9]{1,4})"
    r"(?:[t, ]+(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?<sign>[+-])(?<zh>[0-9]{2}):?(?<zm>[0-9]{2})?)?)?$"
)
_SPREADSHEET_EPOCH = 25569  # the day number of 1970-01-01


def parse_dates(cells: Cells) -> np.ndarray:
    """Returns three rows: each distinct cell read in each of the `DATE_ORDERS`.

    A value is NaN where the cell makes no sense that way. A date that shows its order, such as
    2024-01-31, is in the first two rows. The third has only dates such as 24/01/31.
    """
    values = np.full((3, len(cells)), np.nan)
    if cells.distinct.dtype in (pl.Date, pl.Datetime):
        values[:2] = _stored_days(cells.distinct.to_numpy())
        return values
    rest = cells.matches(r"\d")
    if (iso := cells.matches(_ISO)).any():
        texts = [text.removesuffix("Z") for text in cells.text.filter(iso).to_list()]
        with suppress(ValueError):  # one of them is not in the calendar
            values[:2, iso] = _stored_days(np.array(texts, "M8[us]"))
            rest = rest & ~iso
    if rest.any():
        values[:, rest] = _spelled_dates(cells.text.filter(rest))
    return values


def _stored_days(times: np.ndarray) -> np.ndarray:
    return (times.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _spelled_dates(text: pl.Series) -> np.ndarray:
    values = np.full((3, len(text)), np.nan)
    text = (
        text.str.to_lowercase()
        .str.replace_many(TYPOGRAPHY)
        .str.replace(r"^(?:19|20)[0-9]{2}-[01][0-9]$", "${0}-01")
        .str.replace(r"^[a-z]{3,9}[ -](?:19|20)[0-9]{2}$", "1 ${0}")
    )
    # Three short numbers with points between them are a version, not a date.
    version = text.str.contains(r"^(?:[0-9]\.[0-9]+|[0-9]{1,2}\.[0-9])\.[0-9]{1,3}$")
    found = (text.str.contains(_DATE) & ~version).to_numpy()
    if found.any():
        parts = text.filter(found).str.extract_groups(_DATE).struct.unnest()
        values[:, found] = _days(parts)
    return values


def _days(parts: pl.DataFrame) -> np.ndarray:
    def number(name: str) -> np.ndarray:
        return parts[name].cast(pl.Float64, strict=False).to_numpy()

    def month(name: str) -> np.ndarray:
        return parts[name].replace_strict(_MONTHS, default=None, return_dtype=pl.Float64).to_numpy()

    a, b, c = number("a"), number("b"), number("c")
    month_a, month_b = month("a"), month("b")
    digits = parts["c"].str.len_bytes().to_numpy()
    year_first = (parts["a"].str.len_bytes().to_numpy() == 4) & ~np.isnan(a)
    year = np.select([year_first, digits == 4, digits == 2], [a, c, _full_year(c)], np.nan)
    cases = [year_first, ~np.isnan(month_a), ~np.isnan(month_b)]
    months, days = [np.fmax(b, month_b), month_a, month_b], [c, b, a]

    hour, minute, second, zone_hours, zone_minutes = (
        np.nan_to_num(number(name)) for name in ("hour", "minute", "second", "zh", "zm")
    )
    half = parts["half"].fill_null("")
    hour = np.where(hour < 24, hour, np.nan)
    hour = np.where((half == "").to_numpy(), hour, hour % 12 + 12 * (half == "pm").to_numpy())
    east = np.where((parts["sign"].fill_null("") == "-").to_numpy(), -1, 1)
    seconds = (hour - east * zone_hours) * 3600 + (minute - east * zone_minutes) * 60 + second
    dates = [
        _civil(year, np.select(cases, months, m), np.select(cases, days, d))
        for d, m in ((a, b), (b, a))
    ]
    short = (parts["a"].str.len_bytes().to_numpy() == 2) & (digits == 2) & ~np.isnan(b)
    dates.append(np.where(short, _civil(_full_year(a), b, c), np.nan))
    return seconds / 86400 + np.stack(dates)


def _full_year(two_digits: np.ndarray) -> np.ndarray:
    return two_digits + np.where(two_digits < 69, 2000, 1900)


def _civil(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Days since 1970, or NaN where the calendar has no such day."""
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64)
    start, end = ((months + i).astype("M8[M]").astype("M8[D]").astype(np.int64) for i in (0, 1))
    real = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(real, start + day - 1, np.nan)


def numbers_as_dates(numbers: np.ndarray) -> np.ndarray:
    """Days since 1970 for numbers such as 20240131, and for spreadsheet day numbers."""
    numbers = np.clip(numbers, 0, 1e9)
    packed = _civil(numbers // 10000, numbers // 100 % 100, numbers % 100)
    return np.select(
        [(numbers >= 3000) & (numbers < 100_000), (numbers >= 18e6) & (numbers < 22e6)],
        [numbers - _SPREADSHEET_EPOCH, packed],
        np.nan,
    )
