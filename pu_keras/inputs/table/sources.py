"""Opens a table from a file or a frame."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import cell_text
from pu_keras.inputs.table.delimited import read_delimited
from pu_keras.inputs.table.options import TableOptions
from pu_keras.inputs.table.table import (
    Chunk,
    Table,
    check_width,
    chunk_rows,
    column_names,
    from_records,
)
from pu_keras.inputs.table.workbook import read_workbook

TableSource = str | os.PathLike[str] | pl.DataFrame | Any
"""A path, a polars frame or a pandas frame."""

_TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data")
_BINARY = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "workbook", ".xlsm": "workbook"}
_OTHER = (".xls", ".xlsb", ".ods", ".numbers")
_APPLIES_TO = {
    "header": ("text", "workbook"),
    "separator": ("text",),
    "encoding": ("text",),
    "sheet": ("workbook",),
}


def is_table(obj: object) -> bool:
    """Whether `obj` is a frame, or a path with the extension of a table."""
    if isinstance(obj, str | os.PathLike):
        path = Path(obj)
        name = path.name.lower().removesuffix(".gz")
        return name.endswith((*_TEXT, *_BINARY, *_OTHER)) and not path.is_dir()
    pandas = sys.modules.get("pandas")
    return isinstance(obj, pl.DataFrame) or bool(pandas and isinstance(obj, pandas.DataFrame))


def check_options(sources: Sequence[TableSource], options: TableOptions) -> None:
    """Refuses an option that applies to none of the sources."""
    formats = {_format(source) for source in sources}
    for option, applies in _APPLIES_TO.items():
        value = getattr(options, option)
        if value is not None and formats.isdisjoint(applies):
            raise PUError(
                f"--{option} (`{option}` in Python) applies to {' and '.join(applies)} files "
                f"only, and this is {' and '.join(sorted(formats))} input. Received: {value!r}"
            )


def open_table(
    source: TableSource, options: TableOptions, expected: Sequence[str], role: str = "the frame"
) -> Table:
    """Opens a table that probably has the `expected` columns. Messages call a frame `role`."""
    form = _format(source)
    if form == "frame":
        table = _frame_table(source, role)
    elif form == "parquet":
        table = _parquet_table(Path(source))  # type: ignore[arg-type]
    else:
        path = Path(source)  # type: ignore[arg-type]
        records, separator = (
            read_delimited(path, options)
            if form == "text"
            else (read_workbook(path, options.sheet, expected), "")
        )
        with closing(records):
            table = from_records(str(path), records, separator, options.header, expected)
    if not table.length or not table.names:
        raise PUError(f"{table.source} has no data rows.")
    return table


def _format(source: TableSource) -> str:
    """The format, by content: files often carry the wrong extension."""
    if not isinstance(source, str | os.PathLike):
        if is_table(source):
            return "frame"
        raise PUError(
            "A table must be a path, a pandas frame or a polars frame. "
            f"Received: {type(source).__name__}"
        )
    path = Path(source)
    if path.exists() and not path.is_file():
        raise PUError(f"{path} is not a regular file, so it can't be read as a table.")
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise PUError(f"Can't read {path}: {error.strerror}.") from None
    if not start:
        raise PUError(f"{path} is empty.")
    if start == b"\xd0\xcf\x11\xe0" or path.suffix.lower() in _OTHER[1:]:
        raise PUError(
            f"{path} is a password-protected workbook or is in a format other than .xlsx. "
            "Save it as .xlsx without a password, or as CSV."
        )
    by_content = {b"PAR1": "parquet", b"PK\x03\x04": "workbook"}
    return by_content.get(start) or _BINARY.get(path.suffix.lower(), "text")


def _frame_table(frame: Any, source: str) -> Table:
    width = len(frame.columns)
    check_width(source, width)
    step = chunk_rows(width)

    def chunks() -> Iterator[Chunk]:
        for start in range(0, len(frame), step):
            if isinstance(frame, pl.DataFrame):
                columns = frame.slice(start, step).get_columns()
            else:
                part = frame.iloc[start : start + step]
                columns = [from_pandas(column) for _, column in part.items()]
            yield Chunk(np.arange(len(columns[0])) + start + 1, columns)

    return Table(source, column_names([str(name) for name in frame.columns]), len(frame), chunks)


def from_pandas(column: Any) -> pl.Series:
    """A pandas series as a polars one. Mixed or unusual values become text."""
    if column.dtype.kind in "biufMm" or str(column.dtype) in ("str", "string"):
        try:
            return pl.Series(pa.array(column, from_pandas=True))
        except (pa.ArrowException, TypeError):
            pass
    values = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pl.Series(["" if absent else cell_text(value) for value, absent in values])


def _parquet_table(path: Path) -> Table:
    def damaged(error: Exception) -> PUError:
        return PUError(f"{path} is damaged or is not a Parquet file: {error}")

    try:
        with pq.ParquetFile(path) as file:
            names, length = file.schema_arrow.names, file.metadata.num_rows
    except (pa.ArrowException, OSError) as error:
        raise damaged(error) from None
    check_width(str(path), len(names))

    def chunks() -> Iterator[Chunk]:
        start = 1
        try:
            with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
                for batch in file.iter_batches(chunk_rows(len(names))):
                    columns = [pl.Series(column) for column in batch.columns]
                    yield Chunk(np.arange(len(batch)) + start, columns)
                    start += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise damaged(error) from None

    return Table(str(path), column_names(names), length, chunks)
