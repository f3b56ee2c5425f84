"""The data rows of a text file or a sheet, without repeated headers, totals and notes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pu_keras.data.tables import values
from pu_keras.data.tables.cells import Cells, blank_cells, quote, trim
from pu_keras.data.tables.layout import HEAD, Layout, filled, skipping
from pu_keras.data.tables.table import Chunk, Record, Table, check_cell, column_names
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

Part = tuple[Chunk | None, list[Record]]
"""A stretch of a file: rows of one width, and the other rows between them."""


def table_of(
    source: str, layout: Layout, separator: str, parts: Callable[[], Iterable[Part]]
) -> Table:
    """The table that has this `layout`, in the file whose rows `parts` yields."""
    titles = layout.titles or [""] * layout.width
    table = Table(
        source,
        column_names(titles),
        lambda: _Body(table, layout, parts).chunks(),
        named=layout.titles is not None,
        separator=separator,
        untitled=frozenset(i for i, title in enumerate(layout.titles or []) if not trim(title)),
        may_have_gaps=True,
    )
    return table


class _Body:
    """One pass over the rows."""

    def __init__(self, table: Table, layout: Layout, parts: Callable[[], Iterable[Part]]):
        self._table, self._layout, self._parts = table, layout, parts
        self._misfits: dict[int, list[str]] = {}
        self._first_repeat: int | None = None

    def chunks(self) -> Iterator[Chunk]:
        """Yields the data. The last rows wait until it is known what follows them."""
        held: list[Chunk] = []
        for chunk in self._all_rows():
            if held and np.count_nonzero(~chunk.empty_rows) >= min(HEAD, len(held[0]) / 2 + 10):
                yield from map(self._checked, held)
                held.clear()
            held.append(chunk)
        last_line = self._last_line(held)
        for chunk in held:
            yield self._checked(chunk.filter(chunk.lines <= last_line))

    def _all_rows(self) -> Iterator[Chunk]:
        """Yields all rows below the header in the table's width, but for repeated headers."""
        width = self._layout.width
        for chunk, records in self._parts():
            if chunk is not None and len(chunk.columns) != width:
                chunk, records = self._resized(chunk, records)
            if records or chunk is None:
                chunk = self._joined(chunk, records)
            yield self._without_headers(chunk.filter(chunk.lines >= self._layout.first_line))

    def _without_headers(self, chunk: Chunk) -> Chunk:
        """Sets aside the rows that repeat the header, and names the first in the table."""
        repeats = np.full(len(chunk), bool(self._layout.header))
        for column, title in zip(chunk.columns, self._layout.header, strict=False):
            if repeats.any():
                repeats &= (column == title).to_numpy()
        if not repeats.any() or not self._layout.repeats_are_headers:
            return chunk
        self._first_repeat = self._first_repeat or int(chunk.lines[repeats][0])
        place = self._table.at(self._first_repeat)
        self._table.say(f"{place} repeats the header. All such rows are skipped.")
        return chunk.filter(~repeats)

    def _resized(self, chunk: Chunk, records: list[Record]) -> tuple[Chunk | None, list[Record]]:
        """Adds or drops the empty columns that a separator at the end of each line makes."""
        width, found = self._layout.width, len(chunk.columns)
        if self._is_short(found) or not all(blank_cells(c).all() for c in chunk.columns[width:]):
            return None, sorted(chunk.records() + records)
        empty = pl.Series([""] * len(chunk), dtype=pl.String)
        return Chunk(chunk.lines, [*chunk.columns, *[empty] * (width - found)][:width]), records

    def _is_short(self, found: int) -> bool:
        absent = range(found, self._layout.width)
        return bool(self._table.separator) and not self._table.untitled.issuperset(absent)

    def _joined(self, chunk: Chunk | None, records: list[Record]) -> Chunk:
        """One chunk of all rows in their order. Those of the wrong width are noted as misfits."""
        width = self._layout.width
        for line, cells in records:
            if len(cells) != width and (self._is_short(len(cells)) or filled(cells[width:])):
                self._misfits[line] = cells
        rows = [(cells + [""] * width)[:width] for _, cells in records]
        columns = [pl.Series([row[i] for row in rows], dtype=pl.String) for i in range(width)]
        lines = np.array([line for line, _ in records], int)
        if chunk is None or not len(chunk):
            return Chunk(lines, columns)
        lines = np.concatenate([chunk.lines, lines])
        order = np.argsort(lines, kind="stable")
        pairs = zip(chunk.columns, columns, strict=True)
        return Chunk(lines[order], [pl.concat(pair).gather(order) for pair in pairs])

    def _checked(self, chunk: Chunk) -> Chunk:
        """Refuses a row of the wrong width."""
        table = self._table
        for line in chunk.lines[np.isin(chunk.lines, list(self._misfits))].tolist():
            if not filled(cells := self._misfits[line]):
                continue
            check_cell(table.at(line), max(cells, key=len))
            cause = (
                f"Cells were cut at {table.separator!r}: look for a missing one, or for one inside "
                "a cell without quotes, or set --separator (`separator` in Python)."
                if table.separator
                else "Move what lies beside the table to another sheet."
            )
            raise PUError(
                f"{table.at(line)} has {len(cells)} cells, but the "
                f"{'header' if table.named else 'first row'} has {self._layout.width}. "
                f"It starts with {quote(cells[0])}. {cause}"
            )
        return chunk

    def _last_line(self, held: list[Chunk]) -> float:
        """The line of the last row of data. Empty rows count only if data follows them."""
        if self._layout.width == 1 and self._table.separator:
            return np.inf  # in a text file of one column, an empty cell is a program's, and a row
        tail: list[Record] = []
        for chunk in held:
            used = ~chunk.empty_rows | np.isin(chunk.lines, [*self._misfits])
            used[np.flatnonzero(used)[:-HEAD]] = False
            tail += chunk.filter(used).records()
        tail = [Record(line, self._misfits.get(line, cells)) for line, cells in tail]
        tail = [record for record in tail if filled(record.cells)]
        end = len(tail)
        while end > 1 and (self._is_note(tail[:end]) or self._is_total(tail[:end], held)):
            end -= 1
        if tail[end:]:
            table = self._table
            table.say(skipping(table.source, tail[end:], table.line_word, "below"))
        return tail[end - 1].line if tail else 0

    def _is_note(self, tail: list[Record]) -> bool:
        """Whether the last row is narrower than the table, and stands outside it."""
        (line, cells), shape = tail[-1], self._layout.shape
        first, *others = filled(cells)
        if line in self._misfits and len(cells) == 1:
            return values.kind_of(first) != shape.kinds.get(0)
        gaps = [
            below.line > above.line + 1 + sum(cell.count("\n") for cell in above.cells)
            for above, below in ((tail[0], tail[1]), (tail[-2], tail[-1]))
        ]
        apart = gaps == [False, True] and not others and " " in first and shape.is_narrow(cells)
        return apart or shape.is_note(cells)

    def _is_total(self, tail: list[Record], held: list[Chunk]) -> bool:
        """Whether the last row's numbers are their columns' sums, beside any means and counts."""
        line, cells = tail[-1]
        own = {i: cell for i, cell in enumerate(cells) if values.kind_of(cell) == "number"}
        if self._layout.width == 1 or len(cells) > self._layout.width or not own:
            return False
        above = {i: [row[i] if i < len(row) else "" for _, row in tail[:-1]] for i in own}
        large = [_may_be_sum(own[i], Cells(pl.Series(above[i]))) for i in own]
        has_gap = len(own) < len(self._layout.shape.kinds) or len(filled(cells)) < len(cells)
        if sum(large) < (1 if has_gap else len(own) / 2):
            return False
        # Few rows come this far, so it is rare that a large file is read again for its sums.
        whole = len(held[0]) and held[0].lines[0] <= self._layout.first_line + HEAD
        sums, (counts, terms), rows = np.zeros((len(cells), 2)), np.zeros((2, len(cells))), 0
        for chunk in held if whole else self._all_rows():
            chunk = chunk.filter((chunk.lines < line) & ~chunk.empty_rows)
            rows += len(chunk)
            for i in own:
                found = _readings(chunk.cells(i))
                sums[i] += np.nansum(found, axis=1)
                counts[i] += np.count_nonzero(~np.isnan(found[0]))
                terms[i] += np.count_nonzero(np.nan_to_num(found[0]))
        summed = [i for i in own if _equals(own[i], sums[i])]
        means = [i for i in own if counts[i] and _equals(own[i], sums[i] / counts[i])]
        counted = [i for i in own if _equals(own[i], rows) or _equals(own[i], counts[i])]
        # Among a handful of small numbers, a sum can come about by chance.
        evidence = sum(terms[i] for i in summed if terms[i] > 1)
        return evidence >= (2 if has_gap else 5) and own.keys() == {*summed, *means, *counted}


def _readings(cells: Cells) -> np.ndarray:
    """Both readings of some numbers, where a cell that has only one has it twice."""
    found = values.numbers(cells)
    return np.where(np.isnan(found), found[::-1], found)


def _may_be_sum(cell: str, above: Cells) -> bool:
    """Whether a number is large enough to be the sum of those `above` it, and maybe of more."""
    found = _readings(above)
    found = np.nan_to_num(found, posinf=0)
    one_sign = (found >= 0).all() or (found <= 0).all()
    least = np.abs(found.sum(axis=1)).min() if one_sign else np.abs(found).max(axis=1).min()
    size = np.nanmax(np.abs(values.number(cell)))
    return bool((least and size >= 0.99 * least) or _equals(cell, found.sum(axis=1)))


def _equals(cell: str, exact: np.ndarray | float) -> bool:
    """Whether a number is `exact`, as far as its digits go."""
    digits = re.search(r"[.,](\d+)\D*$", cell)
    slack = 0.5 * 10.0 ** -(len(digits[1]) + 2 * ("%" in cell)) if digits else 0
    found = _readings(Cells(pl.Series([cell])))[:, 0]
    return bool(np.isclose(found, exact, rtol=1e-6 if digits else 1e-9, atol=slack + 1e-9).any())
