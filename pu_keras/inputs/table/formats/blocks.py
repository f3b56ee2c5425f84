"""The quick way through delimited text: polars parses blocks of lines that need no care.

A block is taken only where polars and Python's `csv` are sure to agree. Anything else, such as a
stray quote, a blank line or a row of the wrong width, is left to the careful reader.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pu_keras.inputs.table.cells import matching
from pu_keras.inputs.table.formats.layout import HEAD
from pu_keras.inputs.table.formats.records import Head
from pu_keras.inputs.table.limits import MAX_CELL
from pu_keras.inputs.table.table import Chunk

BLOCK_BYTES = 16 * 2**20
BLOCK_ROWS = 2**17

_NEWLINE, _RETURN, _QUOTE, _SPACE = b'\n\r" '


@dataclass(frozen=True)
class Block:
    """Parsed rows, and how many bytes and lines of the file they took."""

    chunk: Chunk
    size: int
    lines: int


class BlockParser:
    """Parses the data of one file.

    Attributes:
        size: How many bytes to offer at a time.
    """

    def __init__(self, head: Head, separator: str):
        self._head, self._separator = head, separator
        self._usable = head.width > 1 and separator != " " and separator.isascii()
        row_bytes = sum(len("".join(row)) + len(row) for row in head.rows) // len(head.rows)
        self.size = min(BLOCK_BYTES, BLOCK_ROWS * row_bytes)
        # Where cells repeat, polars merges them while it parses.
        full = [row for row in head.rows if len(row) == head.width] or [[""] * head.width]
        self._repeating = [len(set(cells)) <= len(cells) / 2 for cells in zip(*full, strict=True)]

    def parse(self, data: bytes, first_line: int) -> Block | None:
        """Parses the rows at the start of `data`, or returns None if they need care.

        The last lines are always left, since they could be totals or notes below the table.
        """
        if not self._usable:
            return None
        filled = len(data.rstrip(b' \t\r\n"' + self._separator.encode()))
        codes = np.frombuffer(data, np.uint8, filled)
        line_ends = np.flatnonzero(codes == _NEWLINE)[:-HEAD]
        quotes = np.flatnonzero(codes == _QUOTE) if b'"' in data else np.empty(0, np.intp)
        last_lines = np.flatnonzero(np.searchsorted(quotes, line_ends) % 2 == 0)
        if not len(last_lines):
            return None
        row_ends = line_ends[last_lines]
        size = int(row_ends[-1]) + 1
        data, codes, quotes = data[:size], codes[:size], quotes[quotes < size]
        if not _has_plain_lines(data, codes, row_ends):
            return None
        lines = first_line + np.concatenate([[0], last_lines[:-1] + 1])
        if len(quotes):
            regular = self._has_regular_quotes(
                codes, quotes, row_ends, np.diff(last_lines, prepend=-1) > 1
            )
        else:
            separators = np.count_nonzero(codes == ord(self._separator))
            regular = separators == len(row_ends) * (self._head.width - 1)
        columns = self._columns(data, quoted=bool(len(quotes))) if regular else None
        if columns is None or len(columns[0]) != len(lines) or self._repeats_header(columns):
            return None
        return Block(Chunk(lines, columns), size, int(last_lines[-1]) + 1)

    def _has_regular_quotes(
        self, codes: np.ndarray, quotes: np.ndarray, row_ends: np.ndarray, multiline: np.ndarray
    ) -> bool:
        """Whether quotes only enclose whole cells, and every row has the table's width."""
        separator, gaps = ord(self._separator), self._head.width - 1
        # The block ends in a line feed, so the byte "before" its first one is a line feed too.
        before, after = codes[quotes[0::2] - 1], codes[quotes[1::2] + 1]
        edges = [separator, _NEWLINE, _QUOTE]
        if not (np.isin(before, edges).all() and np.isin(after, [*edges, _RETURN]).all()):
            return False
        separators = np.flatnonzero(codes == separator)
        between = separators[np.searchsorted(quotes, separators) % 2 == 0]
        widths, total = (
            np.diff(np.searchsorted(s, row_ends), prepend=0) for s in (between, separators)
        )
        cell_starts = np.concatenate([[0], between + 1, row_ends[:-1] + 1])
        # A cell of several lines with whole rows' worth of separators may be two stray quotes.
        doubtful = multiline & (total > widths) & (total % gaps == 0)
        return bool(
            (widths == gaps).all()
            and not doubtful.any()
            and not (codes[cell_starts] == _SPACE).any()
        )

    def _columns(self, data: bytes, quoted: bool) -> list[pl.Series] | None:
        schema = {
            str(i): pl.Categorical(pl.Categories.random()) if repeating else pl.String()
            for i, repeating in enumerate(self._repeating)
        }
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=self._separator,
                quote_char='"' if quoted else None,
                schema=schema,
                empty_string_is_null=False,
            )
        except pl.exceptions.PolarsError:
            return None
        return [column if quoted else _without_padding(column) for column in frame.get_columns()]

    def _repeats_header(self, columns: list[pl.Series]) -> bool:
        for column, title in zip(columns, self._head.titles or [], strict=False):
            if title:
                return title in _texts(column)
        return False


def _has_plain_lines(data: bytes, codes: np.ndarray, row_ends: np.ndarray) -> bool:
    """Whether no row is too long, and there is no lone carriage return or byte order mark."""
    if np.diff(row_ends, prepend=0).max() > MAX_CELL or (
        b"\xef" in data and b"\xef\xbb\xbf" in data
    ):
        return False
    return b"\r" not in data or bool(
        (codes[np.flatnonzero(codes == _RETURN) + 1] == _NEWLINE).all()
    )


def _texts(column: pl.Series) -> pl.Series:
    """A series of strings in which each cell of a column occurs."""
    dtype = column.dtype
    return dtype.categories.to_series() if isinstance(dtype, pl.Categorical) else column


def _without_padding(column: pl.Series) -> pl.Series:
    """A column without the spaces that follow its separators."""
    padded = matching(_texts(column), "^ ").any()
    return column.cast(pl.String).str.strip_chars_start(" ") if padded else column
