"""A table from an Excel workbook."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any
from xml.etree import ElementTree

from pu_keras.data.tables.cells import cell_text, listing, name_key
from pu_keras.data.tables.layout import find_layout
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.packing import TableFile
from pu_keras.data.tables.rows import Part, table_of
from pu_keras.data.tables.table import MAX_CELL, Record, Table, check_cell, chunk_rows
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)["']""")


def open_workbook(file: TableFile, options: TableOptions, expected: Sequence[str]) -> Table:
    """Reads the named sheet, or the one that looks most like the `expected` table."""
    import openpyxl

    with file.open() as packed:
        content = io.BytesIO(packed.read())
    with _damage(file):
        archive = zipfile.ZipFile(content)
        _check_cells(file, archive)
        book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
        sheet = _choose(file, book.worksheets, options.sheet, expected)
        merges = _merges(archive, sheet.title)
        layout = find_layout(str(file), _rows(sheet, merges), options.header, expected, ragged=True)

    def parts() -> Iterator[Part]:
        records = _rows(sheet, merges)
        with _damage(file):
            while batch := list(islice(records, chunk_rows(layout.width))):
                yield None, batch

    return table_of(str(file), layout, "", parts)


def _check_cells(file: TableFile, archive: zipfile.ZipFile) -> None:
    """Refuses a huge cell before openpyxl unpacks it. XML takes up to ten bytes a character."""
    for name in (name for name in archive.namelist() if name.endswith(".xml")):
        with archive.open(name) as part:
            run = b""
            while block := part.read(MAX_CELL):
                run = block.rpartition(b"<")[2] if b"<" in block else run + block
                check_cell(str(file), run[::10])


def _merges(archive: zipfile.ZipFile, title: str) -> dict[int, list[tuple[int, int]]]:
    """For each row, the column and the last row of the merged cells that begin in it.

    openpyxl tells of these only if it holds all cells of the workbook in memory.
    """
    from openpyxl.utils import column_index_from_string

    book = next(
        name for name in archive.namelist() if re.fullmatch(r"[^/]*/workbook\d*\.xml", name)
    )
    folder, _, name = book.partition("/")
    sheets = ElementTree.fromstring(archive.read(book)).iterfind(".//{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == title)
    key = next(value for attribute, value in sheet.items() if attribute.endswith("}id"))
    links = ElementTree.fromstring(archive.read(f"{folder}/_rels/{name}.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)

    merges, rest = defaultdict(list), b""
    with archive.open(target[1:] if target.startswith("/") else f"{folder}/{target}") as part:
        while block := part.read(2**20):
            whole_tags, _, rest = (rest + block).rpartition(b">")
            for column, first, last in _MERGE.findall(whole_tags):
                merges[int(first)].append(
                    (column_index_from_string(column.decode()) - 1, int(last))
                )
    return merges


@contextmanager
def _damage(file: TableFile) -> Iterator[None]:
    # openpyxl warns of styles that it drops, and damage surfaces as almost any exception.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")
    try:
        yield
    except PUError:
        raise
    except Exception as error:
        raise PUError(f"{file} is damaged or is not an .xlsx workbook: {error}") from None


def _rows(sheet: Any, merges: dict[int, list[tuple[int, int]]]) -> Iterator[Record]:
    """The rows of a sheet. A cell that is merged over several rows counts in each of them."""
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    running: dict[int, tuple[int, str]] = {}
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [cell_text(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        for column, (last_row, text) in running.items():
            if number <= last_row:
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text
        for column, last_row in merges.get(number, []):
            if column < len(cells):
                running[column] = last_row, cells[column]
        yield Record(number, cells)


def _choose(file: TableFile, sheets: list[Any], wanted: str | None, expected: Sequence[str]) -> Any:
    titles = [sheet.title for sheet in sheets]
    if wanted is not None:
        for key in (str, name_key):
            for sheet in sheets:
                if key(sheet.title) == key(str(wanted)):
                    return sheet
        raise PUError(
            f"{file} has no sheet {wanted!r} (--sheet, `sheet` in Python). "
            f"Its sheets are {listing(titles)}."
        )
    keys = set(map(name_key, expected))

    def likeness(sheet: Any) -> tuple[bool, int, int]:
        rows = [cells for _, cells in islice(_rows(sheet, {}), 30) if cells]
        named = max((len(keys & set(map(name_key, row))) for row in rows), default=0)
        return sheet.sheet_state == "visible", named, sum(map(len, rows[-1:]))

    if len(sheets) == 1:
        return sheets[0]
    chosen = max(sheets, key=likeness)
    progress.say(
        f"{file}: reading sheet {chosen.title!r} out of {listing(titles)}. "
        "Choose another with --sheet (`sheet` in Python)."
    )
    return chosen
