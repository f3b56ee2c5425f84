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
from pu_keras.data.tables.references import FORMATS, open_references, reference_format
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
    "encoding": ("text", "JSON", *FORMATS),
    "sheet": ("workbook",),
}
_START_BYTES = 2**16
_JSON = rb'\s*(\{\s*["}]|\[\s*\{)'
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


def holds_references(path: str | os.PathLike[str]) -> bool:
    """Whether a file is an export of references, judged by its start and whatever its suffix."""
    try:
        with TableFile.at(Path(path)).open() as file:
            start = file.read(_START_BYTES)
    except PUError:
        return False
    # The tags are ASCII in every encoding, once byte order marks and UTF-16's zeros are dropped.
    return reference_format(start.translate(None, b"\0\xef\xbb\xbf\xfe\xff")) is not None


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
    named = [*expected, *index_names]
    if form == "frame":
        table = open_frame(opened, frame_name, named, options)
    elif form == "parquet":
        table = open_parquet(opened, named, options)
    elif form == "workbook":
        table = open_workbook(opened, options, expected).load()
    elif form in FORMATS:
        table = open_references(opened, form)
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
    start = next(text.pieces())[:_START_BYTES]
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", start)) > len(start) / 50:
        raise PUError(f"{file} holds binary data, not the text of a table.")
    for pattern, problem in _NOT_TABLES.items():
        if re.match(pattern, start):
            raise PUError(f"{file} {problem}.")
    return "JSON" if re.match(_JSON, start) else reference_format(start) or "text", text
