"""An input on its way into the store, from a `PUData` or from a source that `update` was given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.data import sources
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.kind import ADDED, NEGATIVE, POSITIVE, base_role, is_path, label_of
from pu_keras.data.inputs.registry import read_new, spec_from_json
from pu_keras.data.inputs.spec import Inputs
from pu_keras.data.inputs.table.labels import label_signs, signs_as_trained
from pu_keras.data.inputs.table.paper_lists import listed_papers
from pu_keras.data.inputs.table.training import open_whole
from pu_keras.data.pudata import PUData
from pu_keras.data.references.columns import as_references
from pu_keras.data.scenarios import SINGLE_SAMPLE
from pu_keras.data.tables.cells import blank_cells, normal_form, original_text, quote
from pu_keras.data.tables.options import TableOptions
from pu_keras.search.store.contents import ArrayContents, Contents, TableContents
from pu_keras.search.store.files import BatchFiles, new_name
from pu_keras.search.store.records import FILE, Batch, Settings, now
from pu_keras.search.store.rows import batch_index
from pu_keras.search.store.store import Store
from pu_keras.utils.errors import PUError


@dataclass(frozen=True, eq=False)
class Incoming:
    """One input. Each array has an entry for each of its rows that counts. See `RowIndex`.

    Attributes:
        role, source, path: See `Batch`.
        places: Each row's place in the `contents`.
        numbers: Its place in the user's input.
        labels: They are None if the input has none.
        changed: Whether it is a known row, of which the model reads other cells than before.
    """

    role: str
    source: str
    path: str
    contents: Contents
    places: np.ndarray
    numbers: np.ndarray
    in_population: np.ndarray
    labels: np.ndarray | None = None
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    values: np.ndarray | None = None
    changed: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.places)

    @property
    def is_separate(self) -> bool:
        """Whether it is an input of positives alone, or of negatives alone."""
        return self.role in ("positive", "negative")

    def take(self, which: np.ndarray) -> Incoming:
        arrays = {name: a for name, a in vars(self).items() if isinstance(a, np.ndarray)}
        return replace(self, **{name: array[which] for name, array in arrays.items()})

    def add_to(self, store: Store, keys: np.ndarray, intake: int) -> None:
        """Adds the input as a batch, in which its rows have these `keys`."""
        labels = np.zeros(len(self), np.int8) if self.labels is None else self.labels
        ids = None if self.ids is None else self.ids.tolist()
        per_row = labels, self.in_population, self.groups, self.times, self.values, self.changed
        index, contents = batch_index(keys, self.places, ids, *per_row), self.contents
        about = self.role, self.source, self.path, len(self), contents.digest, contents.layout
        store.add(
            Batch(now(), new_name("batch"), intake, *about), BatchFiles(index, lambda: contents)
        )


def id_name_of(inputs: Inputs) -> str:
    """The column that names the rows: their id, or the name of their file. It may be ""."""
    return inputs.id_name or (FILE if FILE in inputs.kept and not inputs.tables else "")


def table_options(options: Mapping[str, Any]) -> TableOptions:
    """Those options of `PUData.from_table` that say how a table is written."""
    names = {each.name for each in fields(TableOptions)}
    return TableOptions(**{name: value for name, value in options.items() if name in names})


def inputs_of(data: PUData) -> list[tuple[Incoming, np.ndarray]]:
    """Each input of `data`, with the positions of its rows. Extra negatives follow the others."""
    inputs, extra, name = data.inputs, len(data.extra_negatives), id_name_of(data.inputs)
    index = np.append(data.index, data.extra_negatives)
    labels = np.append(data.labels, np.full(extra, NEGATIVE, np.int8))
    in_population = np.append(data.single_sample | ~data.labeled, np.zeros(extra, bool))
    numbers = index if inputs.numbers is None else inputs.numbers[index]
    counts, found = inputs.counts or {"rows": len(inputs)}, []
    sources_of_rows = np.searchsorted(np.cumsum([*counts.values()]), index, "right")

    def beside(values: np.ndarray | None, option: str, own: np.ndarray) -> np.ndarray | None:
        if values is None or option in data.provenance.options:  # then a column holds them
            return None
        return np.append(values, np.full(extra, np.nan))[own]

    for i, role in enumerate(counts):
        own, path = np.flatnonzero(sources_of_rows == i), data.provenance.files.get(role) or ""
        contents: Contents
        if role in inputs.tables:
            contents, places = TableContents(inputs.tables[role]), numbers[own]
            source = inputs.tables[role].source
        elif len(own):
            rows, places = np.unique(index[own], return_inverse=True)
            contents, source = ArrayContents(inputs, rows), path or f"`{role}`"
        else:
            continue
        ids = inputs.kept[name][index[own]] if name else None
        if ids is not None and not inputs.id_name and role != base_role(role):
            ids = _with_folder(ids, source)
        per_row = places, numbers[own], in_population[own], labels[own], ids
        beside_rows = beside(data.groups, "group", own), beside(data.times, "time", own)
        found.append(
            (Incoming(base_role(role), source, path, contents, *per_row, *beside_rows), own)
        )
    return found


def open_inputs(given: Any, settings: Settings, role: str = ADDED) -> list[Incoming]:
    """Opens one source of further rows, or a list of files. A folder stands for its tables.

    Args:
        role: "positive" or "negative", if all of the rows are known to be that.
    """
    kind, found = settings.spec["kind"], []
    for source in sources.listed(given, may_be_documents=kind == "text"):
        if is_path(source) and not Path(source).exists():
            raise PUError(f"{source} does not exist.")
        if kind == "table":
            found += [_open_table(file, settings, role) for file in sources.files_of(source)]
        else:
            found.append(_open_arrays(source, settings))
    if not (label := label_of(role)):
        return found
    is_in_sample = settings.scenario == SINGLE_SAMPLE and label == POSITIVE
    return [
        replace(
            each,
            role=role,
            labels=np.full(len(each), label, np.int8),
            in_population=np.full(len(each), is_in_sample),
        )
        for each in found
    ]


def _open_table(source: Any, settings: Settings, role: str) -> Incoming:
    reading, spec = settings.reading, settings.spec
    names = [column["name"] for column in (*spec["columns"], *spec.get("texts", ()))]
    is_known_paper = role != ADDED and reading.get("references")
    table = listed_papers(source, reading.get("encoding"), names) if is_known_paper else None
    table = table or open_whole(source, table_options(reading), names)
    contents = TableContents(table := as_references(table) if reading.get("references") else table)
    places, labels, ids = np.arange(table.length or 0), None, None
    if "id" in reading:
        ids = original_text(contents.columns[table.require(reading["id"], "id")])
    label = table.find(reading["label"]) if "label" in reading else None
    if label is not None and not blank_cells(contents.columns[label]).all():
        cells = original_text(contents.columns[label])
        labels = signs_as_trained(cells, reading).astype(np.int8)
        if "positive_value" not in reading:  # refuses a label that the first input didn't have
            levels = {*map(normal_form, np.unique(cells[labels != NEGATIVE]).tolist())} - {""}
            subject = f"{table.source}: the label column {quote(table.names[label])}"
            label_signs(sorted(levels), None, None, subject)
    in_population = np.full(len(places), True)
    if labels is not None and settings.scenario != SINGLE_SAMPLE:
        in_population = labels != POSITIVE
    about = ADDED, table.source, _path(source), contents
    return Incoming(*about, places, places, in_population, labels, ids)


def _open_arrays(source: Any, settings: Settings) -> Incoming:
    spec, name = spec_from_json(settings.spec), str(source) if is_path(source) else "`data`"
    parts = []
    for chunk in read_new(spec, source):
        readable = slice(None) if chunk.failed is None else ~chunk.failed
        files = {FILE: chunk.kept[FILE]} if FILE in chunk.kept else {}
        parts.append((raw.pick(raw.named(chunk.raw), readable), raw.pick(files, readable)))
    arrays, kept = (raw.join(each) for each in zip(*parts, strict=True)) if parts else ({}, {})
    if not arrays or not raw.count(arrays):
        raise PUError(f"{name} must hold at least one readable row.")
    places, ids = np.arange(raw.count(arrays)), kept.get(FILE) if settings.ids_are_files else None
    contents = ArrayContents(Inputs(spec, arrays), places)
    about = ADDED, name, _path(source), contents, places, places, np.full(len(places), True)
    return Incoming(*about, ids=None if ids is None else _with_folder(ids, name))


def _with_folder(files: np.ndarray, folder: str) -> np.ndarray:
    """Two folders may use the same names for their files."""
    return np.array([f"{Path(folder).name}/{file}" for file in files], object)


def _path(source: Any) -> str:
    return str(Path(source).absolute()) if is_path(source) else ""
