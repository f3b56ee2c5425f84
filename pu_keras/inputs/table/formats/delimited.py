"""A table from CSV, TSV or other delimited text, in whatever dialect."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import Any

from pu_keras import progress
from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import BLANKS, name_key
from pu_keras.inputs.table.formats.blocks import BlockParser
from pu_keras.inputs.table.formats.layout import HEAD, Record, cell_type
from pu_keras.inputs.table.formats.lines import Cursor, TextFile
from pu_keras.inputs.table.formats.packing import TableFile
from pu_keras.inputs.table.formats.records import Head, read_head, table_of_records
from pu_keras.inputs.table.limits import MAX_CELL
from pu_keras.inputs.table.options import TableOptions
from pu_keras.inputs.table.table import Chunk, Table

NO_SEPARATOR = "\x1f"
"""Stands for the separator of a file with one column."""


def open_delimited(file: TableFile, options: TableOptions, expected: Sequence[str]) -> Table:
    """Opens a text file. Only its first lines are read before its rows are asked for."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    text = TextFile(file, options.encoding)
    with closing(Cursor(text)) as cursor:
        lines = list(islice(cursor.lines(), HEAD))
    start = "".join(lines)[:4096]
    if len(re.findall(r"[\x01-\x08\x0e-\x19]", start)) > len(start) / 50:
        raise PUError(f"{file} holds binary data, not the text of a table.")
    declared = re.fullmatch(r'"?sep=(.)"?[\r\n]+', lines[0], re.IGNORECASE) if lines else None
    if options.separator:
        separator = options.separator
    elif declared:
        separator = declared[1]
    elif [name_key(name) for name in expected] == [name_key(line) for line in lines[:1]]:
        separator = NO_SEPARATOR  # the header is the one expected name
    else:
        separator = _detect_separator(lines)
    with closing(_cursor_at(text, 2 if declared else 1)) as cursor:
        records = _records(cursor, separator)
        head = read_head(str(file), records, options.header, expected, ragged=False)
    return table_of_records(str(file), head, separator, lambda: _body(text, separator, head))


def _cursor_at(text: TextFile, line: int) -> Cursor:
    cursor = Cursor(text)
    for _ in islice(cursor.lines(), line - 1):
        pass
    return cursor


def _body(text: TextFile, separator: str, head: Head) -> Iterator[Record | Chunk]:
    """Yields whole chunks where the text is plain, and single records where it needs care."""
    parser = BlockParser(head, separator)
    with closing(_cursor_at(text, head.first_line)) as cursor:
        while data := cursor.peek(parser.size):
            if block := parser.parse(data, cursor.line):
                cursor.skip(block.size, block.lines)
                yield block.chunk
                continue
            end = cursor.line + (data.count(b"\n") or data.count(b"\r"))
            for record in _records(cursor, separator):
                yield from _split_at_stray_quotes(cursor.source, record, separator, head)
                if cursor.line >= end:
                    break


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _detect_separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into equally many cells."""
    lines = [line for line in lines if line.strip()]
    if (
        len(lines) > 1
        and not re.search(r"[,;\t| ]", lines[0].strip())
        and all(re.fullmatch(r"-?[\d.]+(,\d+)?\s*", line) for line in lines[1:])
    ):
        return NO_SEPARATOR  # one named column with decimal commas
    best, best_share = NO_SEPARATOR, 0.0
    # Commas come late: they are also in numbers and text, so they lose a tie.
    for separator in "\t;|, ":
        if separator == " " and best_share > 0.6:
            break
        try:
            rows = list(_reader(lines, separator))
        except csv.Error:
            best = "," if best == NO_SEPARATOR else best
            continue
        counts = Counter(map(len, rows))
        width = max(counts, key=lambda width: (counts[width] * width, width), default=0)
        share = counts[width] / max(1, len(rows))
        if separator == " ":
            types = [cell_type(cell) for cell in chain(*rows[-10:])]
            share *= share > 0.6 and types.count("number") >= len(types) / 3
        if width > 1 and share > best_share:
            best, best_share = separator, share
    return best


def _records(cursor: Cursor, separator: str) -> Iterator[Record]:
    """Yields the next records. A blank line is none, but a line of empty cells is one."""
    pending: list[str] = []

    def remember() -> Iterator[str]:
        for line in cursor.lines():
            pending.append(line)
            yield line

    number = cursor.line
    try:
        for cells in _reader(remember(), separator):
            # A stray quote swallows the rows below it, and only a strict reader notices.
            if len(pending) > 1:
                list(_reader(pending, separator, strict=True))
            if len(cells) > 1 or pending[0].strip(BLANKS):
                yield number, cells
            number += len(pending)
            pending.clear()
    except csv.Error as error:
        if "field limit" in str(error) and len(pending) == 1:
            raise PUError(
                f"{cursor.source}, line {number}: a cell may hold at most {MAX_CELL:,} characters."
            ) from None
        raise PUError(
            f"{cursor.source}, line {number}: a quote opens a cell and is not closed at the end "
            f"of it within {MAX_CELL:,} characters. Close or remove the quote."
        ) from None


def _split_at_stray_quotes(source: str, record: Record, separator: str, head: Head) -> list[Record]:
    """Returns the rows that two stray quotes made one record of, or else the record itself."""
    first_line, cells = record
    joined = "".join(cells)
    if "\n" not in joined and "\r" not in joined:
        return [record]
    rows: list[list[str]] = [[]]
    for cell in cells:
        first, *further = re.split(r"\r\n?|\n", cell)
        if further:
            further[-1] += '"'
            rows[-1] += f'"{first}'.split(separator)
            rows += [line.split(separator) for line in further]
        else:
            rows[-1].append(cell)
    found = [(line, row) for line, row in enumerate(rows, first_line) if row != [""]]
    if not _are_rows([row for _, row in found], separator, head):
        return [record]
    progress.say(
        f"{source}: the quotes in lines {first_line} and {found[-1][0]} would join "
        f"{len(found):,} whole rows into one cell, so they are read as part of their cells' text."
    )
    return found


def _are_rows(rows: list[list[str]], separator: str, head: Head) -> bool:
    """Whether lines fit the table too well to be the lines of one cell."""
    if head.width == 1 or any(len(row) != head.width for row in rows):
        return False
    typed = [
        [(cell_type(row[i].strip('"')), kind) for i, kind in head.types.items()] for row in rows
    ]
    if any(found not in ("", kind) for row in typed for found, kind in row):
        return False
    # Prose has commas of its own, but hardly tabs, nor a number in the right place in each line.
    separators = (len(rows) - 1) * (head.width - 1)
    each_has_a_value = all(any(found for found, _ in row) for row in typed)
    return separator == "\t" or separators >= 6 or (separators >= 2 and each_has_a_value)
