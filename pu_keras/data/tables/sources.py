"""Opens a table from a file or a frame."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pu_keras.data.tables.delimited import open_delimited
from pu_keras.data.tables.frames import open_frame, open_parquet
from pu_keras.data.tables.json_records import open_json
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.packing import OTHER_WORKBOOKS, SUFFIXES, TableFile
from pu_keras.data.tables.references import open_references
from pu_keras.data.tables.table import Table
from pu_keras.data.tables.text import TextFile
from pu_keras.data.tables.workbook import open_workbook
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.forks import check_not_forked

TableSource = str | os.PathLike[str] | Any
"""A path, a polars frame or a pandas frame."""

_APPLIES_TO = {
    "header": ("text", "workbook"),
    "separator": ("text",),
    "encoding": ("text", "JSON", "RIS"),
    "sheet": ("workbook",),
}
_TEXT_FORMATS = {
    rb'\s*(\{\s*["}]|\[\s*\{)': "JSON",
    rb"(?:[^\r\n]*+[\r\n]++){0,10}?TY {1,2}- ?\w+\s*[\r\n][A-Z][A-Z0-9] {1,2}-": "RIS",
}
_NOT_TABLES = {
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "is XML or HTML. Save it as CSV or .xlsx",
    rb"(#.*\n)*[-+\d.,]+( qid:\d+)?( \d+:[-+.\deE]+)+ *(#.*)?\r?\n[-+\d]": (
        "is in the sparse format of svmlight. Load it with sklearn.datasets.load_svmlight_file, "
        "and save its dense form as CSV or .npy"
    ),
}


def is_table(obj: object) -> bool:
    """Whether `obj` is a frame, or a path with the extension of a table."""
    if isinstance(obj, str | os.PathLike):
        path = Path(obj)
        name = path.name.lower().removesuffix(".gz")
        return name.endswith((*SUFFIXES, *OTHER_WORKBOOKS, ".xls", ".zip")) and not path.is_dir()
    libraries = filter(None, map(sys.modules.get, ("pandas", "polars")))
    return any(isinstance(obj, library.DataFrame) for library in libraries)


def check_options(sources: Sequence[TableSource], options: TableOptions) -> None:
    """Refuses an option that applies to none of the sources."""
    for option, applies in _APPLIES_TO.items():
        if (value := getattr(options, option)) is None:
            continue
        with progress.verbosity(False):
            formats = {_recognized(source, options)[0] for source in sources}
        if formats.isdisjoint(applies):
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
    check_not_forked()
    form, opened = _recognized(source, options)
    if form == "frame":
        table = open_frame(opened, frame_name, [*expected, *index_names])
    elif form == "parquet":
        table = open_parquet(opened)
    elif form == "workbook":
        table = open_workbook(opened, options, expected).load()
    elif form == "RIS":
        table = open_references(opened)
    else:
        table = open_json(opened) if form == "JSON" else open_delimited(opened, options, expected)
        table = table if stream else table.load()
    if table.length == 0 or not table.names:
        raise PUError(f"{table.source} has no data rows.")
    return table


def _recognized(source: TableSource, options: TableOptions) -> tuple[str, Any]:
    """The format of `source`, and the frame, `TableFile` or `TextFile` to read it from."""
    if not isinstance(source, str | os.PathLike):
        if is_table(source):
            return "frame", source
        raise PUError(
            "A table must be a path, a pandas frame or a polars frame. "
            f"Received: {type(source).__name__}"
        )
    file = TableFile.at(Path(source))
    if (form := file.format()) != "text":
        return form, file
    text = TextFile(file, options.encoding)
    start = next(text.pieces())[: 2**16]
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", start)) > len(start) / 50:
        raise PUError(f"{file} holds binary data, not the text of a table.")
    for pattern, problem in _NOT_TABLES.items():
        if re.match(pattern, start):
            raise PUError(f"{file} {problem}.")
    return next((_TEXT_FORMATS[p] for p in _TEXT_FORMATS if re.match(p, start)), "text"), text
