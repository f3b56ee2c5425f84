"""How exports and the server take a table: as a tensor, or a key, for each column."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import cycle, islice
from typing import Any

import numpy as np

from pu_keras.data.inputs import raw
from pu_keras.data.inputs.raw import INPUT, Raw
from pu_keras.data.inputs.serving import SIGNATURE, Edge, Feeds, Serving
from pu_keras.data.inputs.spec import Column, Tensor
from pu_keras.data.inputs.table.prediction import read_new_table
from pu_keras.data.inputs.table.requests import RequestReader, category_code
from pu_keras.data.inputs.table.spec import TableSpec
from pu_keras.data.inputs.table.spellings import spellings
from pu_keras.data.tables.cells import listing, name_key
from pu_keras.data.tables.missing import NoData
from pu_keras.data.tables.options import TableOptions
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError


class TableServing(Serving):
    """A client sends a tensor for each column."""

    spec: TableSpec

    def __init__(self, spec: TableSpec):
        super().__init__(spec)
        self.columns = spec.all_columns

    @cached_property
    def inputs(self) -> dict[str, dict[str, Tensor]]:
        tensors = (Tensor((), "string" if is_text(c) else "float32") for c in self.columns)
        return {SIGNATURE: dict(zip(tensor_names(self.spec), tensors, strict=True))}

    def to_raw(self, signature: str, *tensors: Any) -> Raw:
        from pu_keras.data.inputs.table.graph import to_rows

        return to_rows(self.spec.columns, tensors)

    def edge(self, model: Any) -> Edge:
        """The file itself reads the markers of no data as missing."""
        from pu_keras.data.inputs.table.graph import without_markers

        edge, columns = self._edge(model), self.spec.columns

        def score(*tensors: Any) -> Any:
            named = zip(edge.inputs, tensors, strict=True)
            return edge.score(*(without_markers(columns, t) if n == INPUT else t for n, t in named))

        return edge._replace(score=score)

    def _edge(self, model: Any) -> Edge:
        return super().edge(model)

    def requests(self, rows: Raw) -> Feeds:
        cells = map(as_cells, self.spec.columns, rows.T)
        return {SIGNATURE: dict(zip(tensor_names(self.spec), cells, strict=True))}

    def trial(self, rows: Raw, seen: Mapping[str, Sequence[str]]) -> tuple[Raw, Feeds]:
        """Further rows hold each category in several spellings, and none is read beforehand."""
        categories = {i: c for i, c in enumerate(self.spec.columns) if c.kind == "category"}
        if not categories:
            return super().trial(rows, seen)
        written = {i: spellings(c, seen.get(c.name, ())) for i, c in categories.items()}
        count, extra = raw.count(rows), max(map(len, written.values()))
        rows = raw.pick(rows, np.arange(count + extra) % count)
        feeds, names = self.requests(rows), tensor_names(self.spec)
        values = self.spec.features(rows)[1]
        for i, column in categories.items():
            cells = [cell.decode() for cell in feeds[SIGNATURE][names[i]][:count]]
            cells += islice(cycle(written[i]), extra)
            no_data = NoData.of(column.hints)
            values[:, i] = [category_code(column, no_data, cell) for cell in cells]
            feeds[SIGNATURE][names[i]] = np.array([cell.encode() for cell in cells])
        return self.spec.with_features(rows, values), feeds

    def details(self) -> dict[str, Any]:
        names = zip(self.spec.all_columns, tensor_names(self.spec), strict=True)
        return {"tensors": {column.name: name for column, name in names}}

    def synthetic_rows(self, count: int) -> Raw:
        random = np.random.default_rng(0)
        rows = random.normal(size=(count, *self.spec.shape)).astype(np.float32)
        for i, column in enumerate(self.spec.columns):
            if column.kind == "category":
                rows[:, i] = random.integers(0, len(column.vocabulary) + 1, count)
                continue
            if column.kind == "number":
                rows[:, i] *= 10.0 ** random.integers(0, 4, count)
            else:
                rows[:, i] = random.integers(0, 2 if column.kind == "boolean" else 25_000, count)
            rows[random.random(count) < 0.1, i] = np.nan
        return rows

    @cached_property
    def _names(self) -> dict[str, str]:
        """The name of each input's column."""
        return {name: column for column, name in self.details()["tensors"].items()}

    @cached_property
    def _request_reader(self) -> RequestReader:
        return RequestReader(self.spec.columns)

    def locate(self, keys: Collection[str], subject: str, signature: str = "") -> dict[str, str]:
        """A key is a column's name, its input's name, or as close to it as `predict` allows."""
        found = {
            name: column if column in keys else name
            for name, column in self._names.items()
            if column in keys or name in keys
        }
        absent = {name: column for name, column in self._names.items() if name not in found}
        if not absent:
            return found
        free: dict[str, list[str]] = {}
        for key in set(keys) - set(found.values()):
            free.setdefault(name_key(key), []).append(key)
        for name, column in absent.items():
            if len(alike := free.pop(name_key(column), [])) == 1:
                found[name] = alike[0]
        if lacking := [column for name, column in absent.items() if name not in found]:
            raise PUError(
                f"{subject} lacks the column{'s' * (len(lacking) > 1)} {listing(lacking)}, which "
                "the classifier was trained on. A missing value is null."
            )
        return found

    def read(self, values: dict[str, list[Any]]) -> Raw:
        names = list(self._names)[: len(self.spec.columns)]
        return self._request_reader([values[name] for name in names])

    def check_options(self, options: dict[str, Any]) -> None:
        TableOptions.of(options)

    def read_frame(self, frame: pl.DataFrame, **options: Any) -> Raw:
        chunks = read_new_table(frame.rename(self._names), self.spec, TableOptions.of(options))
        return raw.join([chunk.raw for chunk in chunks])


def tensor_names(spec: TableSpec) -> list[str]:
    """Each column's name in a SavedModel: its own where that is legal, else one close to it.

    TensorFlow passes inputs as keyword arguments, and tells them apart regardless of case.
    """
    wanted = [_legal(column.name) for column in spec.all_columns]
    names, taken = [""] * len(wanted), set()
    for i in sorted(range(len(wanted)), key=lambda i: wanted[i] != spec.all_columns[i].name):
        name = wanted[i]
        while name.lower() in taken:
            name += f"_{i + 1}"
        names[i] = name
        taken.add(name.lower())
    return names


def _legal(name: str) -> str:
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    name = re.sub(r"[^A-Za-z0-9_]", "_", "".join(letters))
    if not name[:1].isalpha():
        return f"column_{name}"
    return f"{name}_" if keyword.iskeyword(name) or name == "self" else name


def as_cells(column: Column, codes: np.ndarray) -> np.ndarray:
    """What a client sends for a column's raw values. A keyed value has no text, so is unknown."""
    if column.kind == "category":
        unknown = "other"
        while column.code(unknown):
            unknown += "_"
        known = (entry and unknown if column.keyed else entry for entry in column.vocabulary)
        values = np.array([value.encode() for value in (unknown, *known)])
        return values[codes.astype(int)]
    if column.kind == "date":
        microseconds = np.rint(np.nan_to_num(codes).astype(np.float64) * 86400e6).astype(np.int64)
        dates = np.datetime_as_string(microseconds.astype("M8[us]"))
        return np.where(np.isnan(codes), "", dates).astype(bytes)
    return codes


def is_text(column: Column) -> bool:
    """Whether the column's tensor holds strings. If not, it holds float32."""
    return column.kind in ("category", "date", "text")
