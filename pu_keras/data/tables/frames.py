"""Tables whose columns have types: pandas and polars frames, and Parquet files."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa

from pu_keras.data.tables.cells import EXACT, cell_text, name_key
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.packing import TableFile
from pu_keras.data.tables.table import Chunk, Table, check_width, chunk_rows, column_names
from pu_keras.data.tables.vectors import VectorColumns, holds_number_lists
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

_FEW_ROWS = 64
"""Up to this many rows, Python values leave a pandas frame more quickly than its columns do."""


def open_frame(frame: Any, source: str, named: Sequence[str], options: TableOptions) -> Table:
    """Opens a frame. Of a pandas index, only the levels that are `named` become columns."""
    check_width(source, len(frame.columns))
    own, levels = [str(name) for name in frame.columns], []
    if not isinstance(frame, pl.DataFrame) and named:
        wanted = {name_key(str(name)) for name in named} - set(map(name_key, own))
        levels = [n for n in frame.index.names if n is not None and name_key(str(n)) in wanted]
    own, lists = column_names([*own, *map(str, levels)]), _number_lists(frame)
    vectors = VectorColumns.find(source, own, {i: [lists[i]] for i in lists}, named, options)
    names = vectors.names(own)
    check_width(source, len(names))
    step = chunk_rows(len(names))

    def chunks() -> Iterator[Chunk]:
        for start in range(0, len(frame), step):
            if isinstance(frame, pl.DataFrame):
                part = frame.slice(start, step)
                columns = [c for i, c in enumerate(part.get_columns()) if vectors.stays(i)]
            else:
                part = frame if len(frame) <= step else frame.iloc[start : start + step]
                stay = [*filter(vectors.stays, range(len(frame.columns)))]
                columns = _pandas_columns(part.iloc[:, stay] if vectors.widths else part)
                columns += [from_pandas(part.index.get_level_values(level)) for level in levels]
            columns += vectors.spread({i: lists[i].slice(start, step) for i in lists})
            yield Chunk(np.arange(len(part)) + start + 1, columns)

    end = len(names) - sum(vectors.widths.values())
    return Table(source, names, chunks, len(frame), index=frozenset(range(end - len(levels), end)))


def _number_lists(frame: Any) -> dict[int, Any]:
    """The columns that hold lists of numbers, as Arrow arrays by their positions."""
    arrays = {}
    for i, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pl.List | pl.Array):
            arrays[i] = frame.to_series(i).to_arrow()
        elif not isinstance(frame, pl.DataFrame) and (dtype == "O" or "list" in dtype.name):
            column = frame.iloc[:, i]
            first = column.iloc[column.notna().argmax()] if len(column) else None
            if isinstance(first, list | tuple | np.ndarray):
                with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
                    arrays[i] = pa.chunked_array(pa.array(column)).combine_chunks()
    return {i: array for i, array in arrays.items() if holds_number_lists(array.type)}


def from_pandas(column: Any) -> pl.Series:
    """Returns a pandas series as a polars one. Mixed or unusual values become text."""
    try:
        array = pa.array(column, from_pandas=True)
        values = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if column.dtype.kind in "biufMm" or values in (pa.string(), pa.large_string()):
            return from_arrow(array)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        pass
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pl.Series(
        ["" if absent else cell_text(value) for value, absent in cells], dtype=pl.String
    )


def _pandas_columns(frame: Any) -> list[pl.Series]:
    # A float32 would gain digits as a Python float, and then be another category or id.
    if len(frame) > _FEW_ROWS or any(t.name.lower() == "float32" for t in set(frame.dtypes)):
        return [from_pandas(column) for _, column in frame.items()]
    columns = []
    for i, values in enumerate(frame.to_numpy(object).T.tolist()):
        cells = [None if type(value) is float and value != value else value for value in values]
        types = {type(cell) for cell in cells if cell is not None}
        small = types == {int} and all(abs(cell or 0) < 2**63 for cell in cells)
        plain = small or types in (set(), {str}, {float}, {bool})
        columns.append(pl.Series(cells) if plain else from_pandas(frame.iloc[:, i]))
    return columns


def from_arrow(array: Any) -> pl.Series:
    """Returns an Arrow array as a polars series, also where polars lacks its type."""
    if isinstance(array.type, pa.BaseExtensionType) or pa.types.is_nested(array.type):
        return pl.Series([cell_text(value) for value in array.to_pylist()], dtype=pl.String)
    if pa.types.is_dictionary(array.type):
        return from_arrow(array.cast(array.type.value_type))
    if pa.types.is_decimal256(array.type):
        return pl.Series(array.cast(pa.string())) + EXACT
    if pa.types.is_timestamp(array.type) and not (array.type.tz or "A")[0].isupper():
        array = array.cast(pa.timestamp(array.type.unit, "UTC"))  # polars knows only named zones
    return pl.Series(array.cast(pa.float32()) if pa.types.is_float16(array.type) else array)


def open_parquet(file: TableFile, named: Sequence[str], options: TableOptions) -> Table:
    """Opens a Parquet file, which is read a chunk at a time."""
    with _parquet(file) as parquet:
        schema, length = parquet.schema_arrow, parquet.metadata.num_rows
        lists = {
            i: (batch.column(0) for batch in parquet.iter_batches(4096, columns=[field.name]))
            for i, field in enumerate(schema)
            if holds_number_lists(field.type)
        }
        own = column_names(schema.names)
        vectors = VectorColumns.find(str(file), own, lists, named, options)
    names = vectors.names(own)
    check_width(str(file), len(names))
    index_names = (schema.pandas_metadata or {}).get("index_columns", [])

    def chunks() -> Iterator[Chunk]:
        start = 1
        with _parquet(file) as parquet:
            for batch in parquet.iter_batches(chunk_rows(len(names))):
                columns = [from_arrow(c) for i, c in enumerate(batch.columns) if vectors.stays(i)]
                yield Chunk(np.arange(len(batch)) + start, columns + vectors.spread(batch.columns))
                start += len(batch)

    index = frozenset(i for i, name in enumerate(names) if name in index_names)
    return Table(str(file), names, chunks, length, index=index)


@contextmanager
def _parquet(file: TableFile) -> Iterator[Any]:
    import pyarrow.parquet as pq

    try:
        with file.open() as unpacked:
            # Parquet is read from its end, and packed bytes can only be read from their start.
            source = (
                file.path
                if isinstance(unpacked, io.BufferedReader)
                else io.BytesIO(unpacked.read())
            )
        with pq.ParquetFile(source, buffer_size=2**16, pre_buffer=False) as parquet:
            yield parquet
    except (pa.ArrowException, OSError) as error:
        raise PUError(f"{file} is damaged or is not a Parquet file: {error}") from None
