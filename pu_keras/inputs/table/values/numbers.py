"""Numbers and booleans from cells."""

import numpy as np
import polars as pl

from pu_keras.inputs.table.cells import EXACT, FALSE, FEW_CELLS, TRUE, Cells

DECIMALS = (".", ",")
CURRENCIES = "$€£¥₹"

TYPOGRAPHY = dict(zip("０１２３４５６７８９．，－＋％−–’", "0123456789.,-+%--'", strict=True))
TYPOGRAPHY |= dict.fromkeys("\xa0\u2009\u202f", " ")

_LARGEST = float(np.finfo(np.float32).max)
_INFINITY = [s + word for s in ("", "+", "-", "−") for word in ("inf", "infinity", "∞", "1.#inf")]
_THOUSANDS_POINT = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_BOOLEANS = dict.fromkeys(TRUE, 1.0) | dict.fromkeys(FALSE, 0.0)


def parse_numbers(cells: Cells) -> np.ndarray:
    """Returns two rows: each distinct cell read with a decimal point, and with a decimal comma.

    A value is NaN where the cell makes no sense that way, or is too large for float32.
    """
    plain = cells.plain_numbers
    values = np.array([plain, plain])
    if not cells.distinct.dtype.is_numeric():
        pointed, grouped = _points(cells)
        np.putmask(values[1], pointed, np.nan)
        values[1, grouped] = np.rint(plain[grouped] * 1000)
        if (spelled := np.isnan(plain)).any():
            part = cells.part(spelled)
            values[:, spelled] = _spelled_numbers(part)[:, part.index]
    np.putmask(values, np.abs(values) > _LARGEST, np.nan)
    return values


def _points(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Which distinct cells have a point, and in which it could separate thousands."""
    if len(cells) <= FEW_CELLS or cells.distinct.dtype != pl.String:
        pointed = cells.matches(r"\.")
        return pointed, cells.matches(_THOUSANDS_POINT, pointed)
    # A regular expression is slow on millions of cells, so their lengths rule out most first.
    text, size = pl.first().fill_null("").str, np.abs(cells.plain_numbers)
    found = cells.distinct.to_frame().select(
        pointed=text.contains(".", literal=True),
        length=text.len_bytes() - text.starts_with("+"),
    )
    length = 5 + (size >= 10).astype(np.uint8) + (size >= 100) + (cells.plain_numbers < 0)
    fits = (found["length"].to_numpy() == length) & (size >= 1) & (size < 1000)
    return found["pointed"].to_numpy(), cells.matches(_THOUSANDS_POINT, fits)


def infinite_cells(cells: Cells, within: np.ndarray) -> np.ndarray:
    """Returns which distinct cells `within` a choice are infinite, or too large for float32."""
    found = np.zeros(len(cells), bool)
    if within.any():
        part = cells.part(within)
        huge = np.abs(_plain_numbers(part.text)) > _LARGEST
        found[within] = (huge | part.among(_INFINITY))[part.index]
    return found


def parse_booleans(cells: Cells) -> np.ndarray:
    """Returns each distinct cell as 1, 0 or NaN."""
    return np.array([_BOOLEANS.get(text, np.nan) for text in cells.normal])


def _plain_numbers(series: pl.Series) -> np.ndarray:
    return series.cast(pl.Float64, strict=False).to_numpy()


def _spelled_numbers(cells: Cells) -> np.ndarray:
    """Reads cells that have blanks or signs around their digits, or marks between them."""
    if not cells.matches(r"\d").any():
        return np.full((2, len(cells)), np.nan)
    values = np.tile(_plain_numbers(cells.text), (2, 1))
    pointed = cells.matches(r"\.") & ~cells.matches(EXACT)
    values[1, pointed] = np.nan
    dressed = np.isnan(values[0]) | (pointed & cells.text.str.contains(_THOUSANDS_POINT).to_numpy())
    dressed &= cells.matches(r"^[^a-zA-Z:/]*\d[^a-df-zA-DF-Z:/]*$")
    if dressed.any():
        values[:, dressed] = _dressed_numbers(cells.text.filter(dressed))
    return values


def _dressed_numbers(text: pl.Series) -> np.ndarray:
    """Numbers with thousands marks, a currency sign, a percent sign or an accountant's minus."""
    bare = (
        text.str.replace_many(TYPOGRAPHY)
        .str.replace(f" ?[{CURRENCIES}] ?", "")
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
