"""Opens a table from a file or a frame."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from pu_keras.errors import PUError
from pu_keras.inputs.table.formats.delimited import open_delimited
from pu_keras.inputs.table.formats.frames import open_frame, open_parquet
from pu_keras.inputs.table.formats.json_records import open_json
from pu_keras.inputs.table.formats.packing import OTHER_WORKBOOKS, SUFFIXES, TableFile
from pu_keras.inputs.table.formats.store import stored
from pu_keras.inputs.table.formats.workbook import open_workbook
from pu_keras.inputs.table.options import TableOptions
from pu_keras.inputs.table.table import Table

TableSource = str | os.PathLike[str] | pl.DataFrame | Any
"""A path, a polars frame or a pandas frame."""

_APPLIES_TO = {
    "header": ("text", "workbook"),
    "separator": ("text",),
    "encoding": ("text", "JSON"),
    "sheet": ("workbook",),
}


def is_table(obj: object) -> bool:
    """Whether `obj` is a frame, or a path with the extension of a table."""
    if isinstance(obj, str | os.PathLike):
        path = Path(obj)
        name = path.name.lower().removesuffix(".gz")
        return name.endswith((*SUFFIXES, *OTHER_WORKBOOKS, ".xls", ".zip")) and not path.is_dir()
    pandas = sys.modules.get("pandas")
    return isinstance(obj, pl.DataFrame) or bool(pandas and isinstance(obj, pandas.DataFrame))


def check_options(sources: Sequence[TableSource], options: TableOptions) -> None:
    """Refuses an option that applies to none of the sources."""
    formats = {file.format() if (file := _file(source)) else "frame" for source in sources}
    for option, applies in _APPLIES_TO.items():
        value = getattr(options, option)
        if value is not None and formats.isdisjoint(applies):
            raise PUError(
                f"--{option} (`{option}` in Python) applies to {' and '.join(applies)} files "
                f"only, and this is {' and '.join(sorted(formats))} input. Received: {value!r}"
            )


def open_table(
    source: TableSource,
    options: TableOptions,
    expected: Sequence[str],
    frame_name: str = "the frame",
    *,
    stream: bool = False,
    index_names: Sequence[str] = (),
) -> Table:
    """Opens a table that probably has the `expected` columns.

    Args:
        frame_name: What messages call a frame.
        stream: Whether to parse a text file as its rows are asked for, and to keep none of them.
        index_names: Further columns that the index of a pandas frame may provide.
    """
    file = _file(source)
    if file is None:
        table = open_frame(source, frame_name, [*expected, *index_names])
    elif (form := file.format()) == "parquet":
        table = open_parquet(file)
    elif form == "workbook":
        table = open_workbook(file, options, expected)
    else:
        table = (
            open_json(file, options) if form == "JSON" else open_delimited(file, options, expected)
        )
        table = table if stream else stored(table)
    if table.length == 0 or not table.names:
        raise PUError(f"{table.source} has no data rows.")
    return table


def _file(source: TableSource) -> TableFile | None:
    """The file that `source` names, or None for a frame."""
    if isinstance(source, str | os.PathLike):
        return TableFile.at(Path(source))
    if is_table(source):
        return None
    raise PUError(
        "A table must be a path, a pandas frame or a polars frame. "
        f"Received: {type(source).__name__}"
    )
