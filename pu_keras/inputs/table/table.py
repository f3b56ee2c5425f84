"""A table from any source: named columns, and rows that can be read more than once."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from pu_keras import progress
from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import BLANKS, EXACT, blank_cells, listing, name_key, quote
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

    @cached_property
    def empty_rows(self) -> np.ndarray:
        """True for each row that has nothing in any cell."""
        empty = np.ones(len(self.lines), bool)
        for column in self.columns:
            if not empty.any():
                break
            empty[empty] = blank_cells(column.filter(pl.Series(empty)))
        return empty


@dataclass(eq=False)
class Table:
    """An opened table.

    Attributes:
        source: What messages call it.
        names: Its columns' names. One without a name is `column_N`, by its position.
        chunks: Reads the rows, from the start at each call.
        length: How many data rows it has, or None while a file has not been read to its end.
        named: Whether it has a header.
        separator: The separator of a text file.
        untitled: The positions of columns that the header leaves without a name.
        void: Those of them that have no value either. It is known once `length` is.
        index: The positions of columns that pandas wrote for the index of a frame.
        may_have_gaps: Whether a person may have left rows empty, as in a text file or a sheet.
    """

    source: str
    names: list[str]
    chunks: Callable[[], Iterator[Chunk]]
    length: int | None = None
    named: bool = True
    separator: str = ""
    untitled: frozenset[int] = frozenset()
    void: frozenset[int] = frozenset()
    index: frozenset[int] = frozenset()
    may_have_gaps: bool = False

    def read(self, action: str) -> Iterator[Chunk]:
        """The chunks, with a progress bar."""
        with progress.bar(f"{action} {self.source}", self.length) as bar:
            for chunk in self.chunks():
                yield chunk
                bar.update(len(chunk.lines))

    def is_index(self, position: int) -> bool:
        """Whether a column is a frame's index. In a CSV file, that comes first and has no name."""
        if position in self.index:
            return True
        if re.fullmatch(r"Unnamed: 0(\.\d+)*|__index_level_\d+__", self.names[position]):
            return True
        leading = all(i in self.untitled for i in range(position + 1))
        return leading and len(self.untitled - self.void) < len(self.names) - len(self.untitled)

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
