"""A table from any source: named columns, and rows that can be read more than once."""

import io
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np
import polars as pl
import pyarrow as pa

from pu_keras import progress
from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import BLANKS, EXACT, as_text, listing, name_key, quote
from pu_keras.inputs.table.layout import HEAD, Record, count_footer, filled, find_start, is_units
from pu_keras.inputs.table.limits import MAX_COLUMNS


@dataclass(frozen=True)
class Chunk:
    """Some rows: each one's line in its source, and a series for each column."""

    lines: np.ndarray
    columns: list[pl.Series]

    def filter(self, chosen: np.ndarray) -> "Chunk":
        """Returns the `chosen` rows."""
        if chosen.all():
            return self
        mask = pl.Series(chosen)
        return Chunk(self.lines[chosen], [column.filter(mask) for column in self.columns])

    def empty_rows(self) -> np.ndarray:
        """Returns True for each row that has nothing in any cell."""
        empty = np.ones(len(self.lines), bool)
        for column in self.columns:
            if empty.any():
                text = as_text(column.filter(empty)).str.strip_chars(BLANKS + EXACT)
                empty[empty] = (text == "").to_numpy()
        return empty


@dataclass(eq=False)
class Table:
    """An opened table.

    Attributes:
        source: What messages call it.
        names: Its columns' names. One without a name is `column_N`, by its position.
        length: How many data rows it has.
        chunks: Reads the rows, from the start at each call.
        named: Whether it has a header.
        separator: The separator of a text file.
        void: The positions of columns that have neither a name nor any value.
        may_have_gaps: Whether a person may have left rows empty, as in a text file or a sheet.
    """

    source: str
    names: list[str]
    length: int
    chunks: Callable[[], Iterator[Chunk]]
    named: bool = True
    separator: str = ""
    void: frozenset[int] = frozenset()
    may_have_gaps: bool = False

    def read(self, action: str) -> Iterator[Chunk]:
        """The chunks, with a progress bar."""
        with progress.bar(f"{action} {self.source}", self.length) as bar:
            for chunk in self.chunks():
                yield chunk
                bar.update(len(chunk.lines))

    @property
    def line_word(self) -> str:
        """What messages call a line of this table."""
        return "line" if self.separator else "row"

    def at(self, line: int) -> str:
        """A place in the table, for a message."""
        return f"{self.source}, {self.line_word} {line}"

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for i, name in enumerate(self.names):
            positions[name_key(name)].append(i)
        return positions

    def find(self, name: str) -> int | None:
        """The position of a column, whatever its letter case and spacing."""
        similar = self._positions.get(name_key(name), [])
        found = [i for i in similar if self.names[i] == name.strip()] or similar
        if len(found) > 1:
            raise PUError(
                f"{self.source}: columns {found[0] + 1} and {found[1] + 1} are both named "
                f"{quote(name)}. Give each column its own name."
            )
        return found[0] if found else None

    def require(self, name: object, option: str) -> int:
        """The position of a column that the user named in `option`."""
        text = str(name).strip()
        found = self.find(text)
        if found is None and not self.named:
            found = self.find(f"column_{text}")
        if found is None or found in self.void:
            raise PUError(f"{self.source} has no column {name!r} ({option}). {self.describe()}")
        return found

    def describe(self) -> str:
        """A sentence that lists the columns."""
        if self.named:
            return f"Its columns are {listing(self.names)}."
        return (
            f"No header was found, so its columns are column_1 to column_{len(self.names)}. If "
            "the first row holds names, pass --header (header=True in Python)."
        )


def main_table(tables: Sequence[Table]) -> Table:
    """The one of the training tables whose names and order the result takes."""
    return next((table for table in tables[:2] if table.named), tables[0])


def check_width(source: str, width: int) -> None:
    """Refuses a table with too many columns."""
    if width > MAX_COLUMNS:
        raise PUError(f"{source} has {width:,} columns. The limit is {MAX_COLUMNS:,}.")


def column_names(header: Sequence[str]) -> list[str]:
    """Trimmed names, with `column_N` for a blank one."""
    return [name.strip(BLANKS + EXACT) or f"column_{i}" for i, name in enumerate(header, 1)]


def chunk_rows(width: int) -> int:
    """How many rows to handle at a time."""
    return max(512, min(2**16, 2**20 // max(1, width)))


def from_records(
    source: str,
    records: Iterator[Record],
    separator: str,
    header: bool | None,
    expected: Sequence[str],
) -> Table:
    """Finds the table among the records of a text file or a sheet, and stores its rows."""
    records = (record for record in records if "".join(record[1]).strip(BLANKS + EXACT))
    head = []
    for record in islice(records, HEAD):
        check_width(source, len(record[1]))
        head.append(record)
    if not head:
        raise PUError(f"{source} is empty.")
    start, named = find_start(source, [cells for _, cells in head], header, expected)
    skipped, first, head = head[:start], head[start][1], head[start:]
    if named and len(first) > 1 and head[1:] and is_units(head[1][1], [c for _, c in head[2:]]):
        skipped.append(head.pop(1))
    _say_skipped(source, skipped, "above")
    width = len(first) if separator else max(len(cells) for _, cells in head)
    titles = (first if named else []) + [""] * width
    table = Table(source, column_names(titles[:width]), 0, spool := _Spool(), named, separator)
    table.may_have_gaps = True
    needed = max((i + 1 for i in range(width) if titles[i].strip()), default=width)
    unused = {i for i in range(width) if named and not titles[i].strip()}

    characters = sum(len("".join(cells)) for _, cells in head) // len(head)
    step = max(1, min(max(64, 2**13 // width), 2**22 // characters))
    with progress.bar(f"Reading {source}", None) as bar:
        for batch in _batches(table, chain(head[named:], records), step):
            if named and width > 1:  # files that were joined end to end repeat their header
                batch = [record for record in batch if record[1] != first]
            rows = [
                cells if len(cells) == width else _fit(table, line, cells, needed)
                for line, cells in batch
            ]
            unused = {i for i in unused if not any(row[i].strip(BLANKS) for row in rows)}
            spool.add([line for line, _ in batch], rows)
            table.length += len(rows)
            bar.update(len(rows))
    spool.flush()
    table.void = frozenset(unused)
    return table


def _batches(table: Table, records: Iterator[Record], step: int) -> Iterator[list[Record]]:
    """The records in batches, without the totals and notes at the end."""
    held: list[Record] = []
    while batch := list(islice(records, step)):
        held += batch
        if len(held) > HEAD:
            yield held[:-HEAD]
            held = held[-HEAD:]
    end = len(held) - count_footer(held, len(table.names))
    _say_skipped(table.source, held[end:], "below")
    yield held[:end]


def _say_skipped(source: str, records: list[Record], where: str) -> None:
    if records:
        texts = [" ".join(filled(cells)) for _, cells in records]
        progress.say(f"{source}: skipped {listing(texts, 3)} {where} the data.")


def _fit(table: Table, line: int, cells: list[str], needed: int) -> list[str]:
    """Pads or cuts a row that differs from the first by empty cells only."""
    width = len(table.names)
    if filled(cells[width:]) or (table.separator and len(cells) < needed):
        cause = (
            f"Cells were cut at {table.separator!r}: look for a missing one, or for one inside a "
            "cell without quotes, or set --separator (`separator` in Python)."
            if table.separator
            else "Move what lies beside the table to another sheet."
        )
        raise PUError(
            f"{table.at(line)} has {len(cells)} cells, but the "
            f"{'header' if table.named else 'first row'} has {width}. "
            f"It starts with {quote(cells[0])}. {cause}"
        )
    return (cells + [""] * width)[:width]


class _Spool:
    """Parsed rows, compressed, in memory while they are few and in a temporary file after."""

    def __init__(self) -> None:
        self.file = tempfile.SpooledTemporaryFile(2**24, prefix="pu-keras-")  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.ends = [0]
        self.held: list[pl.DataFrame] = []
        self.rows = self.bytes = 0

    def add(self, lines: list[int], rows: list[list[str]]) -> None:
        if not rows:
            return
        cells = pa.array(rows, pa.list_(pa.large_string(), len(rows[0])))
        self.held.append(pl.DataFrame({"line": lines, "cells": pl.Series(cells)}))
        self.rows, self.bytes = self.rows + len(rows), self.bytes + cells.nbytes
        if self.rows >= chunk_rows(len(rows[0])) or self.bytes > 2**26:
            self.flush()

    def flush(self) -> None:
        if self.held:
            block = pl.concat(self.held).write_ipc(None, compression="lz4")
            self.ends.append(self.ends[-1] + self.file.write(block.getbuffer()))
        self.held, self.rows, self.bytes = [], 0, 0

    def __call__(self) -> Iterator[Chunk]:
        for start, end in zip(self.ends, self.ends[1:], strict=False):
            self.file.seek(start)
            frame = pl.read_ipc(io.BytesIO(self.file.read(end - start)))
            columns = frame["cells"].rechunk().arr.to_struct().struct.unnest().get_columns()
            yield Chunk(frame["line"].to_numpy(), columns)
