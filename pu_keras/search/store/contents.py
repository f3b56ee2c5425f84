"""The contents of a batch of rows, and their files: a table's cells, or any other kind's arrays."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from pu_keras.data.inputs import raw
from pu_keras.data.inputs.array.files import read_array
from pu_keras.data.inputs.rows import CHUNK_BYTES
from pu_keras.data.inputs.spec import Inputs, InputSpec
from pu_keras.data.tables.cells import as_text
from pu_keras.data.tables.table import Chunk, Table, chunk_rows
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

CELLS, TEXTS = ".cells.parquet", ".texts.json"
_TABLE_FACTS = [each for each in fields(Table) if each.name[0] != "_" and each.name != "parse"]


@dataclass(frozen=True, eq=False)
class TableContents:
    """A table with its cells as they were written. A row's *place* counts its data rows from 0."""

    table: Table

    @property
    def layout(self) -> dict[str, Any]:
        facts = {each.name: getattr(self.table, each.name) for each in _TABLE_FACTS}
        return dict(json.loads(json.dumps(facts, default=sorted)))

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps(self.table.names).encode())
        for frame in self._frames():
            digest.update(frame.drop("line").write_csv(include_header=False).encode())
        return digest.hexdigest()

    def has_the_lines_of(self, other: TableContents) -> bool:
        """Whether the two tables hold the same lines, in any order."""
        if self.table.names != other.table.names:
            return False
        own, others = (pl.DataFrame(each.columns).hash_rows().sort() for each in (self, other))
        return own.equals(others)

    def write(self, stem: Path) -> None:
        from pyarrow import parquet

        tables = (frame.to_arrow() for frame in self._frames())
        first = next(tables)
        with parquet.ParquetWriter(f"{stem}{CELLS}", first.schema, compression="zstd") as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)

    @classmethod
    def read(cls, stem: Path, layout: dict[str, Any]) -> TableContents:
        from pyarrow import ArrowException, parquet

        def chunks() -> Iterator[Chunk]:
            try:
                with parquet.ParquetFile(f"{stem}{CELLS}") as file:
                    for part in file.iter_batches(chunk_rows(len(layout["names"]))):
                        lines, *columns = pl.DataFrame(part)
                        yield Chunk(lines.to_numpy(), columns)
            except (ArrowException, OSError) as error:
                raise PUError(f"{stem}{CELLS} is missing or damaged. Restore it.") from error

        collections = {f.name: type(f.default) for f in _TABLE_FACTS if f.default in ((), set())}
        facts = {name: collections.get(name, lambda v: v)(value) for name, value in layout.items()}
        return cls(Table(parse=chunks, **facts))

    @cached_property
    def columns(self) -> list[pl.Series]:
        """Each column whole, by its position in the table."""
        return pl.concat(self._frames()).get_columns()[1:]

    def some(self, places: np.ndarray) -> Table:
        """A table of the rows at the rising `places`."""
        whole = self.table
        if len(places) == whole.length:
            return whole

        def chunks() -> Iterator[Chunk]:
            return (chunk.filter(np.isin(chunk.numbers, places)) for chunk in whole.chunks())

        return replace(whole, parse=chunks, length=len(places), _held=None)

    def _frames(self) -> Iterator[pl.DataFrame]:
        for chunk in self.table.chunks():
            typed = zip(self.table.names, chunk.columns, self._keep_type, strict=True)
            cells = {f"{i} {n}": c if keep else as_text(c) for i, (n, c, keep) in enumerate(typed)}
            yield pl.DataFrame({"line": chunk.lines.astype(np.int64)} | cells)

    @cached_property
    def _keep_type(self) -> list[bool]:
        """Whether each column has one plain type in all chunks. The others are stored as text."""
        if self.table.separator:
            return [False] * len(self.table.names)
        types = zip(
            *([c.dtype for c in chunk.columns] for chunk in self.table.chunks()), strict=True
        )
        plain = (pl.Boolean, pl.Date, pl.Datetime)
        return [len(set(own)) == 1 and (own[0].is_numeric() or own[0] in plain) for own in types]


@dataclass(frozen=True, eq=False)
class ArrayContents:
    """The rows of `inputs` at `index`, as a model takes them. A row's *place* counts `index`."""

    inputs: Inputs
    index: np.ndarray

    @property
    def layout(self) -> dict[str, Any]:
        return {"arrays": [*self.inputs.spec.tensors]}

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for name in self.inputs.spec.tensors:
            for part in self._parts(name):
                if part.dtype == object:
                    digest.update("\0".join([*part.flat, ""]).encode(errors="replace"))
                else:
                    digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()

    def rows(self, name: str) -> ArrayRows:
        return ArrayRows(self, name)

    def write(self, stem: Path) -> None:
        if self.digest != replace(self).digest:
            raise PUError("The rows have been changed in place since the training. Train again.")
        texts = {}
        for i, name in enumerate(self.inputs.spec.tensors):
            rows = self.rows(name)
            if rows.dtype == object:
                texts[name] = [row for part in self._parts(name) for row in part.tolist()]
                continue
            with Path(f"{stem}.{i}.npy").open("wb") as file:
                header = {"descr": rows.dtype.str, "fortran_order": False, "shape": rows.shape}
                npy.write_array_header_1_0(file, header)
                for part in self._parts(name):
                    file.write(np.ascontiguousarray(part).data)
        Path(f"{stem}{TEXTS}").write_text(json.dumps(texts), "ascii")

    @classmethod
    def read(cls, stem: Path, layout: dict[str, Any], spec: InputSpec) -> ArrayContents:
        try:
            texts = json.loads(Path(f"{stem}{TEXTS}").read_bytes())
        except (OSError, ValueError) as error:
            raise PUError(f"{stem}{TEXTS} is missing or damaged. Restore it.") from error
        arrays: dict[str, Any] = {name: np.array(rows, object) for name, rows in texts.items()}
        for i, name in enumerate(layout["arrays"]):
            arrays[name] = arrays[name] if name in arrays else read_array(f"{stem}.{i}.npy")
        inputs = Inputs(spec, arrays)
        return cls(inputs, np.arange(len(inputs)))

    def _parts(self, name: str) -> Iterator[np.ndarray]:
        rows, step = self.rows(name), max(1, CHUNK_BYTES // self.inputs.row_bytes)
        for start in range(0, len(rows), step):
            yield rows[np.arange(start, min(start + step, len(rows)))]


class ArrayRows:
    """One array of an `ArrayContents`, which is read as its rows are asked for."""

    def __init__(self, contents: ArrayContents, name: str):
        self._contents, self._name = contents, name
        shape, dtype = contents.inputs.spec.tensors[name]
        self.shape = (len(contents.index), *shape)
        self.dtype = np.dtype(object if dtype == "string" else dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, places: np.ndarray) -> np.ndarray:
        inputs = self._contents.inputs
        return raw.named(inputs.spec.raw(inputs, self._contents.index[places]))[self._name]


Contents = TableContents | ArrayContents
