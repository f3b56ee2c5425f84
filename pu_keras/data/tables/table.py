"""A table from any source: named columns, and rows that can be read more than once."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pu_keras.data.tables.cells import Cells, blank_cells, listing, name_key, quote, trim
from pu_keras.utils import progress
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import SEVERAL_LABELS, PUError

MAX_COLUMNS = 25_000
MAX_CELL = 1_000_000
MEMORY_LIMIT = 512 * 2**20
"""A loaded table that is larger than this many bytes is parsed again for each pass."""


class Record(NamedTuple):
    """The cells that begin in one line of a text file or a sheet."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table.

    Attributes:
        lines: Where each stands in its source, for messages.
        columns: A series for each column.
        numbers: Each one's place among the data rows, from 0. It is the `row` of every output.
    """

    lines: np.ndarray
    columns: list[pl.Series]
    numbers: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, position: int) -> Cells:
        """One column."""
        return self._cells[position]

    @cached_property
    def _cells(self) -> list[Cells]:
        return [Cells(column, self.lines) for column in self.columns]

    def filter(self, chosen: np.ndarray) -> Chunk:
        """The `chosen` rows."""
        if chosen.all():
            return self
        mask = pl.Series(chosen)
        numbers = self.numbers[chosen] if len(self.numbers) else self.numbers
        return Chunk(self.lines[chosen], [column.filter(mask) for column in self.columns], numbers)

    def records(self) -> list[Record]:
        """The rows of a chunk of text, one by one."""
        rows = zip(*(column.to_list() for column in self.columns), strict=True)
        return list(map(Record, self.lines.tolist(), map(list, rows)))

    @cached_property
    def empty_rows(self) -> np.ndarray:
        """Which rows have nothing in any cell."""
        empty = np.ones(len(self), bool)
        for column in self.columns:
            if not empty.any():
                break
            empty[empty] = blank_cells(column if empty.all() else column.filter(empty))
        return empty


@dataclass(eq=False)
class Table:
    """An opened table.

    Attributes:
        source: What messages call it.
        names: Its columns' names. One without a name is `column_N`, by its position.
        parse: Reads the rows, from the start at each call.
        length: How many data rows it has, or None while a file has not been read to its end.
        named: Whether it has a header.
        separator: The separator of a text file.
        untitled: The positions of columns that the header leaves without a name.
        void: Those of them that have no value either. It is known once the table is loaded.
        index: The positions of columns that pandas wrote for the index of a frame.
        may_have_gaps: Whether a person may have left rows empty, as in a text file or a sheet.
        texts: The columns that hold a document's text, where the format says so. The others then
            only describe the document.
    """

    source: str
    names: list[str]
    parse: Callable[[], Iterable[Chunk]]
    length: int | None = None
    named: bool = True
    separator: str = ""
    untitled: frozenset[int] = frozenset()
    void: frozenset[int] = frozenset()
    index: frozenset[int] = frozenset()
    may_have_gaps: bool = False
    texts: tuple[str, ...] = ()
    _held: list[Chunk] | None = None
    _said: set[str] = field(default_factory=set)

    def chunks(self) -> Iterator[Chunk]:
        """Yields the rows with their numbers, from the start at each call."""
        if self._held is not None:
            yield from self._held
            return
        start = 0
        for chunk in self.parse():
            for column in chunk.columns:
                if column.estimated_size() > MAX_CELL and column.dtype == pl.String:
                    for row in (column.str.len_bytes() > MAX_CELL).arg_true():
                        check_cell(self.at(chunk.lines[row]), column[row])
            if len(chunk):
                yield replace(chunk, numbers=start + np.arange(len(chunk)))
            start += len(chunk)
        if not start:
            raise PUError(f"{self.source} has no data rows.")

    def read(self, action: str) -> Iterator[Chunk]:
        """The chunks, with a progress bar."""
        with progress.bar(f"{action} {self.source}", self.length) as bar:
            for chunk in self.chunks():
                yield chunk
                bar.update(len(chunk))

    def load(self) -> Table:
        """Reads the table to its end, and keeps its rows if they fit in memory."""
        held: list[Chunk] = []
        size, length, self.void = 0, 0, self.untitled
        for chunk in self.read("Reading"):
            length += len(chunk)
            size += sum(int(column.estimated_size()) + 24 * len(chunk) for column in chunk.columns)
            held = [*held, chunk] if size <= MEMORY_LIMIT else []
            self.void = frozenset(i for i in self.void if blank_cells(chunk.columns[i]).all())
        self._held, self.length = held or None, length
        return self

    def say(self, message: str) -> None:
        """Gives a message once, however often the table is read."""
        if message not in self._said:
            self._said.add(message)
            progress.say(message)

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
        """The position of a column that the user named in `option`, such as "id"."""
        text = str(name).strip()
        found = self.find(text)
        if found is None and not self.named:
            found = self.find(f"column_{text}")
        if found is None or found in self.void:
            flag = "column" if option == "kinds" else option
            raise PUError(
                f"{self.source} has no column {name!r} (--{flag}, `{option}` in Python). "
                + (self._advice_on_label(text) if option == "label" else self.describe())
            )
        return found

    def _advice_on_label(self, text: str) -> str:
        """What to do about a label that is no column's name, but may be several, or a value."""
        parts = [self.find(part) for part in re.findall(r"[^,;\s]+", text)]
        if len(parts) > 1 and None not in parts:
            return SEVERAL_LABELS
        top = next(self.chunks())
        holding = [
            name
            for i, name in enumerate(self.names)
            if top.columns[i].dtype == pl.String and top.cells(i).among({text.lower()}).any()
        ]
        if len(holding) != 1:
            return self.describe()
        return (
            f"It is a value in the column {quote(holding[0])}. If it marks the positives, make "
            "that column the label, and give the value to --positive-value (`positive_value` in "
            f"Python). {self.describe()}"
        )

    def describe(self) -> str:
        """A sentence that lists the columns."""
        if self.named:
            return f"Its columns are {listing(self.names)}."
        return (
            f"No header was found, so its columns are column_1 to column_{len(self.names)}. If "
            "the first row holds names, pass --header (header=True in Python)."
        )


def check_width(source: str, width: int) -> None:
    """Refuses a table with too many columns."""
    if width > MAX_COLUMNS:
        raise PUError(f"{source} has {width:,} columns. The limit is {MAX_COLUMNS:,}.")


def check_cell(place: str, text: str | bytes) -> None:
    """Refuses a cell that is too long."""
    if len(text) > MAX_CELL:
        raise PUError(f"{place}: a cell may hold at most {MAX_CELL:,} characters.")


def column_names(header: Sequence[str]) -> list[str]:
    """Trimmed names, with `column_N` for a blank one."""
    return [trim(name) or f"column_{i}" for i, name in enumerate(header, 1)]


def chunk_rows(width: int) -> int:
    """How many rows to handle at a time."""
    return max(512, min(2**16, 2**20 // max(1, width)))
