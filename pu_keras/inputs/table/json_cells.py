"""The cells of a JSON request as a table's codes.

The table reader takes milliseconds to start, which is long for one row. So a column of plain
values is converted here, and only one with other spellings goes through the reader.
"""

import datetime
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from pu_keras.errors import PUError
from pu_keras.inputs.json_values import to_text
from pu_keras.inputs.spec import Column
from pu_keras.inputs.table.cells import EXACT, cell_text, normal_form, quote
from pu_keras.inputs.table.limits import MAX_CELL
from pu_keras.inputs.table.prediction import iter_table

_LARGEST = float(np.finfo(np.float32).max)
_ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?", re.ASCII
)


class CellReader:
    """Reads the cells of the columns that are not text, as `predict` reads them."""

    def __init__(self, columns: Sequence[Column]):
        self._columns = columns
        self._converters = [_converter(column) for column in columns]

    def __call__(self, cells: Sequence[list[Any]]) -> np.ndarray:
        """The float32 rows for a list of cells from each column."""
        codes = []
        for column, convert, values in zip(self._columns, self._converters, cells, strict=True):
            try:
                codes.append([convert(value) for value in values])
            except ValueError:
                codes.append(_through_reader(column, values))
        return np.array(codes, np.float32).T


def _check_cells(column: Column, values: list[Any]) -> None:
    """Refuses what no table's cell can hold."""
    for i, value in enumerate(values):
        if isinstance(value, list | dict):
            problem = "must hold a number, a string, true, false or null"
            received = "a list" if isinstance(value, list) else "an object"
        elif isinstance(value, str | bytes) and len(value) > MAX_CELL:
            problem, received = f"may hold at most {MAX_CELL:,} characters", f"{len(value):,}"
        else:
            continue
        raise PUError(f"Row {i + 1}: column {quote(column.name)} {problem}. Received: {received}")


def as_series(column: Column, values: list[Any]) -> pl.Series:
    """The cells as the text that the table reader takes."""
    _check_cells(column, values)
    return pl.Series(column.name, [to_text(cell_text(value)) for value in values], pl.String)


def _converter(column: Column) -> Callable[[Any], float]:
    """A function from a plain value to its code. It raises a ValueError for any other value."""
    if column.kind != "category":
        return {"number": _number, "boolean": _boolean, "date": _days}[column.kind]
    codes = {value: place + 1 for place, value in enumerate(column.vocabulary)}

    def category(value: Any) -> float:
        if isinstance(value, list | dict):
            raise ValueError
        return codes.get(normal_form(cell_text(value).removesuffix(EXACT)), 0)

    return category


def _number(value: Any) -> float:
    if value is None:
        return math.nan
    if type(value) not in (int, float) or abs(value) > _LARGEST:
        raise ValueError
    return value


def _boolean(value: Any) -> float:
    if value not in (None, False, True):
        raise ValueError
    return math.nan if value is None else value


def _days(value: Any) -> float:
    if value in (None, ""):
        return math.nan
    if type(value) is not str or not _ISO_DATE.fullmatch(value):
        raise ValueError
    time = datetime.datetime.fromisoformat(value)
    return time.replace(tzinfo=time.tzinfo or datetime.UTC).timestamp() / 86400


def _through_reader(column: Column, values: list[Any]) -> list[float]:
    frame = as_series(column, values).to_frame()
    try:
        return [code for chunk in iter_table(frame, [column]) for code in chunk.rows[:, 0]]
    except PUError as error:
        # The reader's advice is about files and flags, which a client has neither of.
        cause = re.split(r"(?<=[a-z)'])\. (?=[A-Z])", str(error))[0].rstrip(".")
        form = {"number": "a JSON number", "boolean": "true or false"}.get(
            column.kind, "a date such as 2024-01-31 or 2024-01-31T12:30:00Z"
        )
        raise PUError(
            f"{cause.replace('the frame, row', 'Row')}. Send {form}, or null for a missing value."
        ) from None
