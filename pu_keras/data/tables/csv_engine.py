"""Cuts delimited text into cells with Arrow's CSV parser, and tells each row's line."""

from __future__ import annotations

import codecs
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from pu_keras.data.tables.cells import BLANKS
from pu_keras.data.tables.table import MAX_CELL, Chunk, Record, check_width
from pu_keras.data.tables.text import MAX_LINE
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

NO_SEPARATOR = "\x1f"
"""Stands for the separator of a file with one column, and for one that Arrow can't take."""

LINE_END = r"\r\n?|\n"
_QUOTED = rb'"[^"]*(?:""[^"]*)*(?:"|\Z)'


class Splitter:
    """Splits the text of the file `source`, most of whose rows have `width` cells."""

    def __init__(self, source: str, separator: str, width: int):
        self._source, self._separator, self._width = source, separator, width
        self._mark = separator if separator.isascii() else NO_SEPARATOR
        self._ends = b"%s\r\n" % re.escape(self._mark.encode())

    def split(self, blocks: Iterable[bytes]) -> Iterator[tuple[Chunk, list[Record]]]:
        """Yields the rows of some blocks of whole lines. A blank line is no row.

        Rows of another width, and those of several lines, come as records beside the chunk.
        """
        line, text, unclosed = 1, b"", 0
        for block in _then_nothing(blocks):
            text += self._tidied(block)
            if text and (len(text) >= 2 * unclosed or not block):
                chunk, records, text, line = self._split(text, line)
                yield chunk, records
                unclosed = len(text)
            if unclosed > (MAX_LINE if block else 0):
                raise self._open_quote(line)

    def _tidied(self, block: bytes) -> bytes:
        if b"\xef" in block:  # files that were joined end to end each bring their mark
            block = block.replace(b"\n" + codecs.BOM_UTF8, b"\n")
        if self._separator == " ":
            return b"".join(row.replace(b"\t", b" ").strip() + b"\n" for row in block.splitlines())
        if self._mark != self._separator:
            return block.replace(self._separator.encode(), self._mark.encode())
        return block

    def _split(self, text: bytes, line: int) -> tuple[Chunk, list[Record], bytes, int]:
        """The rows, and the text and the line of a last row whose quote is still open."""
        # An open quote swallows this further row, and so shows itself.
        ended = text + self._mark.encode() * (self._width - 1) + b"\n"
        columns = self._one_row_a_line(ended)
        if b" " in text and (not columns or any(c.str.starts_with(" ").any() for c in columns)):
            ended, padded = self._unpadded(ended), len(ended)
            columns = self._one_row_a_line(ended) if len(ended) < padded else columns
        if columns is None:
            return self._split_carefully(ended, line)
        rows = len(columns[0]) - 1
        return Chunk(line + np.arange(rows), [c.head(rows) for c in columns]), [], b"", line + rows

    def _one_row_a_line(self, text: bytes) -> list[pl.Series] | None:
        """The columns, if each line is a row of the usual width."""
        if self._width == 1 or (b"\r" in text and text.count(b"\r") != text.count(b"\r\n")):
            return None
        try:
            columns = self._parse(text, self._width)
        except pa.ArrowInvalid:
            return None
        lines = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        return columns if len(columns[0]) == lines else None

    def _split_carefully(self, text: bytes, line: int) -> tuple[Chunk, list[Record], bytes, int]:
        lines, others = text.splitlines(keepends=True), list[Any]()
        columns = self._parse(text, self._width, others)
        usual = np.ones(len(columns[0]) + len(others), bool)
        usual[[row.number - 1 for row in others]] = False
        spans = np.ones(len(usual), int)
        if len(usual) < len(lines):
            spans[usual] += sum(column.str.count_matches(LINE_END).to_numpy() for column in columns)
            spans[~usual] += np.array([len(re.findall(LINE_END, row.text)) for row in others], int)
        starts = np.cumsum(spans) - spans
        blanks = BLANKS.replace(self._separator, "")
        used = np.array([bool(lines[start].decode().strip(blanks)) for start in starts.tolist()])
        used[-1] = False  # the further row, or the one that swallowed it

        # A stray quote swallows the rows below it, up to a quote in the middle of some cell.
        cell = rb'(?:%s|(?!")[^%s]*)' % (_QUOTED, self._ends)
        well_formed = re.compile(rb"(?:%s[%s])+" % (cell, self._ends))
        for start, span in zip(starts[used & (spans > 1)], spans[used & (spans > 1)], strict=True):
            if not well_formed.fullmatch(b"".join(lines[start : start + span])):
                raise self._open_quote(line + start)

        chunk = Chunk(line + starts[usual], columns)
        records = chunk.filter((used & (spans > 1))[usual]).records()
        by_width = defaultdict(list)
        for row in others:
            if used[row.number - 1]:
                by_width[row.actual_columns].append(row)
        for width, rows in by_width.items():
            check_width(self._source, width)
            same = self._parse("".join(row.text + "\n" for row in rows).encode(), width, [])
            records += Chunk(line + starts[[row.number - 1 for row in rows]], same).records()
        rest = b"".join(lines[starts[-1] : -1])
        chunk = chunk.filter((used & (spans == 1))[usual])
        return chunk, sorted(records), rest, line + int(starts[-1])

    def _parse(self, text: bytes, width: int, others: list[Any] | None = None) -> list[pl.Series]:
        """Rows of another `width` go to `others`. Without that list they are an error."""

        def set_aside(row: Any) -> str:
            assert others is not None
            others.append(row)
            return "skip"

        names, quick = list(map(str, range(width))), others is None
        table = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(
                use_threads=quick, block_size=2**22 if quick else len(text) + 1, column_names=names
            ),
            csv.ParseOptions(
                delimiter=self._mark,
                newlines_in_values=b'"' in text,
                ignore_empty_lines=quick,
                invalid_row_handler=None if quick else set_aside,
            ),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
        columns = pl.DataFrame(table).get_columns()
        if self._mark != self._separator:
            return [column.str.replace_many({self._mark: self._separator}) for column in columns]
        return columns

    def _unpadded(self, text: bytes) -> bytes:
        """The text without spaces before its cells, where they would also hide a quote."""
        if b'"' not in text and self._mark != " ":
            for end in (self._mark.encode(), b"\n", b"\r"):
                text = re.sub(re.escape(end) + b" +", end.replace(b"\\", b"\\\\"), text)
            return text.lstrip(b" ")
        cell = rb"(?:%s)?[^%s]*[%s]?" % (_QUOTED, self._ends, self._ends)
        return b"".join(re.findall(rb" *((?:(?! )%s){0,1000})" % cell, text))

    def _open_quote(self, line: int) -> PUError:
        return PUError(
            f"{self._source}, line {line}: a quote opens a cell and is not closed at the end of it "
            f"within {MAX_CELL:,} characters. Close or remove the quote."
        )


def _then_nothing(blocks: Iterable[bytes]) -> Iterator[bytes]:
    yield from blocks
    yield b""
