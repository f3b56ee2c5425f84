"""Keeps the rows of a file that was read once, so that they need not be parsed again."""

import io
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import polars as pl

from pu_keras.files import writing
from pu_keras.inputs.table.cells import blank_cells
from pu_keras.inputs.table.table import Chunk, Table

MEMORY_LIMIT = 128 * 2**20
"""Rows past this many bytes go to a temporary file."""


def stored(table: Table) -> Table:
    """Reads a table to its end, and returns it with its length and its void columns known."""
    store, length, void = _Store(), 0, table.untitled
    for chunk in table.read("Reading"):
        store.add(chunk)
        length += len(chunk.lines)
        void = frozenset(i for i in void if blank_cells(chunk.columns[i]).all())
    return replace(table, chunks=store.chunks, length=length, void=void)


class _Store:
    """Chunks in memory while they are few, and compressed in a temporary file after."""

    def __init__(self) -> None:
        self._held: list[Chunk] = []
        self._bytes = 0
        self._file: IO[bytes] | None = None
        self._ends = [0]

    def add(self, chunk: Chunk) -> None:
        self._bytes += int(sum(column.estimated_size() for column in chunk.columns))
        if self._bytes <= MEMORY_LIMIT:
            self._held.append(chunk)
            return
        frame = pl.DataFrame({str(i): s for i, s in enumerate([chunk.lines, *chunk.columns])})
        block = frame.write_ipc(None, compression="lz4").getbuffer()
        with writing(f"a temporary file in {tempfile.gettempdir()} (TMPDIR names another place)"):
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="pu-keras-")  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._ends.append(self._ends[-1] + self._file.write(block))

    def chunks(self) -> Iterator[Chunk]:
        yield from self._held
        if self._file is not None:
            for start, end in zip(self._ends, self._ends[1:], strict=False):
                self._file.seek(start)
                lines, *columns = pl.read_ipc(io.BytesIO(self._file.read(end - start)))
                yield Chunk(lines.to_numpy(), columns)
