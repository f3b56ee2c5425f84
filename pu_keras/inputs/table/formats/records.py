"""Makes a table of the records of a text file or a sheet."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from pu_keras import progress
from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import BLANKS, EXACT, listing, quote
from pu_keras.inputs.table.formats.layout import (
    HEAD,
    Record,
    column_types,
    count_footer,
    filled,
    find_start,
    is_units,
)
from pu_keras.inputs.table.table import Chunk, Table, check_width, chunk_rows, column_names

_CHUNK_CHARACTERS = 2**25


@dataclass(frozen=True)
class Head:
    """What the first records show of a table.

    Attributes:
        titles: The header's cell for each column, or None if there is no header.
        width: How many columns there are.
        first_line: The line at which the data begins.
        rows: The first rows of data that are not empty.
    """

    titles: list[str] | None
    width: int
    first_line: int
    rows: list[list[str]]

    @cached_property
    def types(self) -> dict[int, str]:
        """The columns that hold numbers, dates or booleans."""
        return column_types(self.rows[-30:])


def read_head(
    source: str,
    records: Iterable[Record],
    header: bool | None,
    expected: Sequence[str],
    *,
    ragged: bool,
) -> Head:
    """Finds the header and the start of the data. Rows of a sheet are `ragged` at their ends."""
    head, lines = [], []
    for line, cells in records:
        check_width(source, len(cells))
        lines.append(line)
        if not _is_empty(cells):
            head.append((line, cells))
        if len(head) == HEAD:
            break
    if not head:
        raise PUError(f"{source} is empty.")
    start, named = find_start(source, [cells for _, cells in head], header, expected)
    skipped, (line, first), rows = head[:start], head[start], head[start + named :]
    if named and len(first) > 1 and rows and is_units(rows[0][1], [c for _, c in rows[1:]]):
        skipped.append(rows.pop(0))
        line = skipped[-1][0]
    _say_skipped(source, skipped, "above")
    if not rows:
        raise PUError(f"{source} has no data rows.")
    width = max(len(cells) for _, cells in head[start:]) if ragged else len(first)
    if not named:
        return Head(None, width, line, [cells for _, cells in rows])
    titles = first + [""] * (width - len(first))
    return Head(titles, width, lines[lines.index(line) + 1], [cells for _, cells in rows])


def table_of_records(
    source: str, head: Head, separator: str, body: Callable[[], Iterable[Record | Chunk]]
) -> Table:
    """Returns the table whose rows `body` yields, one by one or in chunks that need no care."""
    titles = head.titles or [""] * head.width
    untitled = frozenset(i for i, title in enumerate(titles) if not title.strip())
    table = Table(
        source,
        column_names(titles),
        lambda: _chunks(table, head, body()),
        named=head.titles is not None,
        separator=separator,
        untitled=untitled if head.titles else frozenset(),
        may_have_gaps=True,
    )
    return table


def _chunks(table: Table, head: Head, pieces: Iterable[Record | Chunk]) -> Iterator[Chunk]:
    """Gathers records into chunks, without repeated headers and what lies below the data."""
    held: list[Record] = []
    gap: list[int] = []  # empty rows, which count only if data follows
    characters, any_rows, step = 0, False, chunk_rows(head.width)
    titles = [title for title in head.titles or [] if title and head.width > 1]
    # In a text file of one column, only a program writes an empty cell, and it means a row.
    has_tail = head.width > 1 or not table.separator
    for piece in pieces:
        if not isinstance(piece, Chunk) and _is_empty(piece[1]) and has_tail:
            gap.append(piece[0])
            continue
        held += [(line, []) for line in gap]
        gap.clear()
        if isinstance(piece, Chunk):
            if held:
                yield _chunk(table, held)
            yield piece
            held, characters, any_rows = [], 0, True
        elif not (titles and titles[0] in piece[1] and _repeats(head, piece[1])):
            held.append(piece)
            characters += sum(map(len, piece[1]))
        if len(held) > HEAD and (len(held) >= step + HEAD or characters > _CHUNK_CHARACTERS):
            end = max(len(held) - HEAD, len(held) // 2)
            yield _chunk(table, held[:end])
            held, characters, any_rows = held[end:], 0, True
    if held := _without_footer(table, held):
        yield _chunk(table, held)
    elif not any_rows:
        raise PUError(f"{table.source} has no data rows.")


def _is_empty(cells: list[str]) -> bool:
    return not "".join(cells).strip(BLANKS + EXACT)


def _repeats(head: Head, cells: list[str]) -> bool:
    """Whether a record is the header again, as in files that were joined end to end."""
    return cells + [""] * (head.width - len(cells)) == head.titles


def _without_footer(table: Table, records: list[Record]) -> list[Record]:
    """The last records of a table without totals and notes, and the empty rows around those."""
    last = [record for record in records if record[1]][-2 * HEAD :]
    if not last:
        return []
    end = len(last) - count_footer(last, len(table.names))
    _say_skipped(table.source, last[end:], "below")
    return [record for record in records if record[0] <= last[end - 1][0]]


def _say_skipped(source: str, records: list[Record], where: str) -> None:
    if records:
        texts = [" ".join(filled(cells)) for _, cells in records]
        progress.say(f"{source}: skipped {listing(texts, 3)} {where} the data.")


def _chunk(table: Table, records: list[Record]) -> Chunk:
    width = len(table.names)
    rows = [cells if len(cells) == width else _fit(table, line, cells) for line, cells in records]
    columns = [pl.Series(column, dtype=pl.String) for column in zip(*rows, strict=True)]
    return Chunk(np.array([line for line, _ in records]), columns)


def _fit(table: Table, line: int, cells: list[str]) -> list[str]:
    """Pads or cuts a row that differs from the first by empty cells only."""
    width = len(table.names)
    cut_short = (
        table.separator and cells and not table.untitled.issuperset(range(len(cells), width))
    )
    if cut_short or filled(cells[width:]):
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
