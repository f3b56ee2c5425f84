"""Row storage: an array while the rows are few, a file once they are many."""

import math
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from pu_keras.utils.files import writing

MEMORY_LIMIT = 64 * 2**20
"""Streamed rows move to a temporary file past this many bytes."""

CHUNK_BYTES = 8 * 2**20


class Rows(Protocol):
    """What the product needs of its rows. A NumPy array is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: np.ndarray, /) -> np.ndarray: ...


class FileRows:
    """C-ordered rows in a file, read by index without staying in memory."""

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: np.dtype[Any], offset: int = 0):
        self.path, self.shape, self.dtype, self.offset = path, shape, dtype, offset

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: np.ndarray) -> np.ndarray:
        # Plain reads, a run of neighbours at a time: a memory map would count as our memory.
        result = np.empty((len(index), *self.shape[1:]), self.dtype)
        if not len(index):
            return result
        starts = np.flatnonzero(np.diff(index, prepend=-2) != 1).tolist()
        size = row_bytes(self)
        flat = result.reshape(-1).view(np.uint8).data
        with self.path.open("rb", buffering=0) as file:
            for start, end in zip(starts, [*starts[1:], len(index)], strict=True):
                file.seek(self.offset + int(index[start]) * size)
                if file.readinto(flat[start * size : end * size]) != (end - start) * size:
                    raise OSError(f"{self.path} ended before row {index[end - 1]}.")
        return result


class JoinedRows:
    """Several sets of rows of one shape, end to end, without a copy."""

    def __init__(self, parts: Sequence[Rows]):
        self.parts = parts
        self.starts = np.cumsum([0, *map(len, parts)])
        self.shape = (int(self.starts[-1]), *parts[0].shape[1:])
        self.dtype = np.result_type(*(part.dtype for part in parts))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: np.ndarray) -> np.ndarray:
        result = np.empty((len(index), *self.shape[1:]), self.dtype)
        for part, start in zip(self.parts, self.starts, strict=False):
            inside = (index >= start) & (index < start + len(part))
            result[inside] = part[index[inside] - start]
        return result


def collect(chunks: Iterable[np.ndarray]) -> Rows:
    """Stores chunks of one shape and type, in a temporary file if they pass `MEMORY_LIMIT`."""
    chunks = iter(chunks)
    held: list[np.ndarray] = []
    size = 0
    for chunk in chunks:
        held.append(chunk)
        size += chunk.nbytes
        if size > MEMORY_LIMIT:
            break
    else:
        return np.concatenate(held) if held else np.empty((0, 0), np.float32)

    descriptor, name = tempfile.mkstemp(prefix="pu-keras-", suffix=".rows")
    rows = FileRows(Path(name), (0, *held[0].shape[1:]), held[0].dtype)
    weakref.finalize(rows, rows.path.unlink, missing_ok=True)
    place = f"a temporary file in {rows.path.parent} (TMPDIR names another place)"
    with writing(place), os.fdopen(descriptor, "wb") as file:
        for source in (held, chunks):
            for chunk in source:
                file.write(np.ascontiguousarray(chunk, rows.dtype).data)
                rows.shape = (len(rows) + len(chunk), *rows.shape[1:])
            held.clear()
    return rows


def row_bytes(rows: Rows) -> int:
    """The size of one row."""
    return math.prod(rows.shape[1:]) * rows.dtype.itemsize


def chunk_length(rows: Rows) -> int:
    """How many rows to handle at a time."""
    return max(1, min(2**14, CHUNK_BYTES // max(1, row_bytes(rows))))


def in_chunks(rows: Rows, index: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """Yields the rows at `index` (all by default) in order, a few megabytes at a time."""
    index = np.arange(len(rows)) if index is None else index
    step = chunk_length(rows)
    for start in range(0, len(index), step):
        yield rows[index[start : start + step]]
