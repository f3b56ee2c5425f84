"""Numbers, dates and booleans from text.

Numbers and dates each have two conventions, so their parsers return two rows of values: one for
each convention, NaN where the text makes no sense under it.
"""

import numpy as np
import polars as pl

from pu_keras.inputs.table.cells import FALSE, TRUE, Cells

DECIMALS = (".", ",")
DATE_ORDERS = ("dmy", "mdy")

_LARGEST = float(np.finfo(np.float32).max)
_TYPOGRAPHY = dict(zip("０１２３４５６７８９．，－＋％−–’", "0123456789.,-+%--'", strict=True))
_TYPOGRAPHY |= dict.fromkeys("\xa0\u2009\u202f", " ")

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


def parse_numbers(cells: Cells) -> np.ndarray:
    """Each distinct text as a number with a decimal point, and with a decimal comma."""
    text = cells.text
    values = np.tile(text.cast(pl.Float64, strict=False).to_numpy(), (2, 1))
    pointed = text.str.contains(".", literal=True).to_numpy() & ~cells.exact
    values[1, pointed] = np.nan
    dressed = np.isnan(values[0])
    if pointed.any():
        dressed |= pointed & text.str.contains(r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$").to_numpy()
    if dressed.any():
        dressed &= text.str.contains(r"^[^a-zA-Z:/]*\d[^a-df-zA-DF-Z:/]*$").to_numpy()
    if dressed.any():
        values[:, dressed] = _dressed_numbers(text.filter(dressed))
    values[np.abs(values) > _LARGEST] = np.nan
    return values


def _dressed_numbers(text: pl.Series) -> np.ndarray:
    """Numbers with thousands marks, a currency sign, a percent sign or an accountant's minus."""
    bare = (
        text.str.replace_many(_TYPOGRAPHY)
        .str.replace(r" ?[$€£¥₹] ?", "")
        .str.replace(r"^\(([^+-]+)\)$", "-$1")
        .str.replace(r"^([^+-]+)-$", "-$1")
    )
    scale = np.where(bare.str.ends_with("%").to_numpy(), 100, 1)
    bare = bare.str.strip_suffix("%").str.strip_chars()
    values = []
    for decimal, mark in (".,", ",."):
        grouped = rf"[1-9][0-9]{{0,2}}(?:[{mark} '][0-9]{{3}})+"
        lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "," else ""
        grammar = rf"^[+-]?(?:[0-9]*|{grouped}{lakhs})(?:[{decimal}][0-9]*)?(?:[eE][+-]?[0-9]+)?$"
        plain = bare.str.replace_many({mark: "", " ": "", "'": "", decimal: "."})
        number = plain.cast(pl.Float64, strict=False).to_numpy() / scale
        values.append(np.where(bare.str.contains(grammar).to_numpy(), number, np.nan))
    return np.stack(values)


def parse_dates(text: pl.Series) -> np.ndarray:
    """Each text as days since 1970 in UTC, with the day first, and with the month first."""
    values = np.full((2, len(text)), np.nan)
    if not text.str.contains(r"\d").any():
        return values
    text = (
        text.str.to_lowercase()
        .str.replace_many(_TYPOGRAPHY)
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
    year = np.select(
        [year_first, digits == 4, digits == 2], [a, c, c + np.where(c < 69, 2000, 1900)], np.nan
    )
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
    return seconds / 86400 + np.stack(
        [
            _civil(year, np.select(cases, months, m), np.select(cases, days, d))
            for d, m in ((a, b), (b, a))
        ]
    )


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


def parse_booleans(cells: Cells) -> np.ndarray:
    """Each distinct text as 1, 0 or NaN."""
    known = dict.fromkeys(TRUE, 1.0) | dict.fromkeys(FALSE, 0.0)
    return np.array([known.get(text, np.nan) for text in cells.normal])
