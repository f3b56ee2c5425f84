"""The values of a JSON request as a table's cells. Each is read by itself, as in training."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pu_keras.data.inputs.column import Column
from pu_keras.data.inputs.json_values import to_text
from pu_keras.data.tables.cells import Cells, cell_text, normal_form, quote
from pu_keras.data.tables.columns import read_alone
from pu_keras.data.tables.missing import NoData
from pu_keras.data.tables.table import check_cell
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

_FORMS = {"number": "a JSON number", "boolean": "true or false"}
_FORMS["date"] = "a date such as 2024-01-31 or 2024-01-31T12:30:00Z"
_ORDINARY = 1e38
_REMEMBERED = 2000


class RequestReader:
    """Reads the values of the columns that are not text."""

    def __init__(self, columns: Sequence[Column]):
        self._columns = [(column, NoData.of(column.hints)) for column in columns]
        self._known: list[dict[str | bool, float]] = [{} for _ in columns]

    def __call__(self, cells: Sequence[list[Any]]) -> np.ndarray:
        """The float32 rows for a list of values from each column."""
        columns = zip(self._columns, self._known, cells, strict=True)
        codes = [_codes(*each, known, values) for each, known, values in columns]
        return np.array(codes, np.float32).T


def _codes(column: Column, no_data: NoData, known: dict[Any, float], values: list[Any]) -> list:
    """Words and dates repeat, and are slow to read, so `known` remembers the first of them."""
    codes = []
    for row, value in enumerate(values, 1):
        short = type(value) is bool or (type(value) is str and len(value) <= 64)
        if (code := known.get(value) if short else None) is None:
            code = _code(column, no_data, row, value)
            if short and len(known) < _REMEMBERED:
                known[value] = code
        codes.append(code)
    return codes


def _code(column: Column, no_data: NoData, row: int, value: Any) -> float:
    if column.kind == "number" and type(value) in (int, float) and abs(value) < _ORDINARY:
        return np.nan if no_data.has(value) else value
    text = _text(column, row, value)
    if column.kind == "category":
        return category_code(column, no_data, text)
    try:
        return read_alone(text, column.kind, column.hints, no_data)
    except ValueError as error:
        raise PUError(
            f"Row {row}: column {quote(column.name)} has {quote(text)}, which {error}. Send "
            f"{_FORMS[column.kind]}, or null for a missing value."
        ) from None


def category_code(column: Column, no_data: NoData, cell: str) -> int:
    """The code of a category's cell, as it was written."""
    normal = normal_form(cell)
    return column.code("" if normal in no_data.words else normal)


def documents(column: Column, values: list[Any]) -> np.ndarray:
    """The strings of a text column."""
    texts = [to_text(_text(column, *row)) for row in enumerate(values, 1)]
    return NoData.of(column.hints).emptied(Cells(pl.Series(texts, dtype=pl.String))).documents()


def _text(column: Column, row: int, value: Any) -> str:
    if isinstance(value, list | dict):
        raise PUError(
            f"Row {row}: column {quote(column.name)} must hold a number, a string, true, false or "
            f"null. Received: {'a list' if isinstance(value, list) else 'an object'}"
        )
    if len(text := cell_text(value)) > 1000:
        check_cell(f"Row {row}, column {quote(column.name)}", text)
    return text
