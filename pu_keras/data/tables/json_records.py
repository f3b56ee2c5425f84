"""A table from JSON lines, or from a JSON array of records."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from pu_keras.data.tables.cells import cell_text
from pu_keras.data.tables.table import Chunk, Table, check_width, chunk_rows, column_names
from pu_keras.data.tables.text import TextFile
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

_FORMS = (
    "A JSON table must be an array of records, or have one record in each line. In pandas, save "
    'it with to_json(orient="records").'
)


def open_json(text: TextFile) -> Table:
    """Opens a JSON table. Its columns are the keys of all records, and an absent key is missing."""
    keys: dict[str, Any] = {}
    length = 0
    for _, record in _records(text):
        keys |= record
        length += 1
        check_width(str(text), len(keys))
    nested = [value for value in keys.values() if isinstance(value, dict | list)]
    if length == 1 and nested and (len(nested) > len(keys) / 2 or _holds_records(nested)):
        raise PUError(f"{text} is JSON that holds its table inside one object. {_FORMS}")

    def chunks() -> Iterator[Chunk]:
        records = _records(text)
        while batch := list(islice(records, chunk_rows(len(keys)))):
            columns = [_column([record.get(key) for _, record in batch]) for key in keys]
            yield Chunk(np.array([number for number, _ in batch]), columns)

    return Table(str(text), column_names(list(keys)), chunks, length)


def _holds_records(values: list[Any]) -> bool:
    return any(isinstance(v, list) and v and isinstance(v[0], dict | list) for v in values)


def _records(text: TextFile) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields each record with its line, or with its number in an array."""
    start = next(text.pieces()).lstrip()
    if start.startswith(b"{") and start.splitlines()[0].rstrip() != b"{":
        lines = enumerate(map(bytes.decode, text.lines()), 1)
        values: Any = ((n, _parse(text, line, n)) for n, line in lines if line.strip())
    else:
        whole = _parse(text, b"".join(text.pieces()), 1)
        values = enumerate(whole if isinstance(whole, list) else [whole], 1)
    for number, value in values:
        if not isinstance(value, dict):
            raise PUError(f"{text} is JSON, but its entry {number} is no record. {_FORMS}")
        yield number, value


def _parse(text: TextFile, content: str | bytes, first_line: int) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        line = first_line + (getattr(error, "lineno", 1) - 1) * isinstance(content, bytes)
        reason = getattr(error, "msg", "it is too deep or too long")
        raise PUError(f"{text}, line {line} is not valid JSON: {reason}. {_FORMS}") from None


def _column(values: list[Any]) -> pl.Series:
    if all(type(value) is float or value is None for value in values):
        return pl.Series(values, dtype=pl.Float64)
    return pl.Series([cell_text(value) for value in values], dtype=pl.String)
