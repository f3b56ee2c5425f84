"""Reads the stored rows as the library's `Inputs`, for training and for ranking."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pu_keras.data import splits
from pu_keras.data.inputs.kind import ADDED
from pu_keras.data.inputs.registry import spec_from_json
from pu_keras.data.inputs.rows import JoinedRows
from pu_keras.data.inputs.spec import Inputs
from pu_keras.data.inputs.table.training import read_training
from pu_keras.data.pudata import PUData
from pu_keras.search.store.cells import fullest_copies
from pu_keras.search.store.contents import ArrayContents, Contents, TableContents
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.utils import progress
from pu_keras.utils.commands import shown
from pu_keras.utils.errors import PUError

FEWEST_READ = 50
"""A table is read with so many of its rows at least, even if they have newer versions. They show
how it spells its numbers and dates."""
_ABOUT_LABELS = ("positive_value", "negative_value", "positive_ids")
ABSENT = -1


@dataclass(frozen=True, eq=False)
class Dataset:
    """The newest version of each row, read together so that all batches share one spec.

    Attributes:
        index: For each position of the search, its row in `inputs`, or `ABSENT`. A paper has that
            of its fullest copy.
        extra: For each of the further contents that were read along, the same for each place.
        known_hashes: The `hashes`, where they are known already.
    """

    inputs: Inputs
    index: np.ndarray
    extra: tuple[np.ndarray, ...] = ()
    known_hashes: np.ndarray | None = None

    @classmethod
    def read(cls, store: Store, extra: Sequence[Contents] = ()) -> Dataset:
        """Reads the store's rows, and any `extra` contents that are about to come in."""
        state, parts, owners = store.state, [], []
        for number, batch in enumerate(state.batches):
            own = np.flatnonzero(state.rows.batches == number)
            if (len(own) or not batch.intake) and (contents := store.contents(number)):
                parts.append(_Part(contents, state.rows.places[own], batch.intake > 0))
                owners.append(own)
        if not parts:
            raise lacking_rows(store)
        parts += [_Part(contents, None, True) for contents in extra]
        read = _read_tables if isinstance(parts[0].contents, TableContents) else _read_arrays
        inputs, rows_at = read(parts, state)
        index = np.full(len(state.rows), ABSENT)
        for own, rows in zip(owners, rows_at, strict=False):
            index[own] = rows[state.rows.places[own]]
        index = index[fullest_copies(store, np.arange(len(index)))]
        return cls(inputs, index, tuple(rows_at[len(owners) :]))

    @cached_property
    def hashes(self) -> np.ndarray:
        """For each position, a hash that rows with the same features share."""
        known = self.known_hashes
        return splits.fingerprints(self.inputs, self.index.clip(0)) if known is None else known

    def data(
        self,
        state: SearchState,
        positions: np.ndarray,
        labels: np.ndarray,
        negatives: np.ndarray | None = None,
    ) -> PUData:
        """The rows at `positions` with these `labels`, and `negatives` from outside the sample."""
        rows, inputs, index = state.rows, self.inputs, self.index[positions]
        present = np.flatnonzero(self.index != ABSENT)
        wins = (rows.keys >= 0)[present], ~state.is_duplicate[present]  # where rows share an index
        present = present[np.lexsort(wins)]
        numbers, kept = np.zeros(len(inputs), np.int64), dict(inputs.kept)
        keys = rows.keys[present]
        numbers[self.index[present]] = np.where(keys < 0, -1 - keys, keys)
        name = state.settings.id_name
        if name and "id" not in state.settings.reading:  # the ids were given beside the rows
            ids = np.full(len(inputs), "", np.dtypes.StringDType())
            ids[self.index[present]] = rows.ids.gather(present).to_list()
            kept = {name: ids} | {other: cells for other, cells in kept.items() if other != name}
        id_name = None if state.settings.ids_are_files else name or None
        inputs = replace(inputs, numbers=numbers, kept=kept, id_name=id_name)
        return PUData(
            inputs,
            index,
            labels.astype(np.int8),
            self.hashes[positions],
            state.settings.scenario,
            _groups(rows.groups[positions]) if inputs.groups is None else inputs.groups[index],
            _times(rows.times[positions]) if inputs.times is None else inputs.times[index],
            self.index[np.empty(0, int) if negatives is None else negatives],
            left_out=inputs.left_out,
            warnings=inputs.warnings,
        )


class LatestDataset:
    """A function that gives a store's `Dataset`, and reads it again only after rows have come."""

    def __init__(self, store: Store, known: Dataset | None = None):
        self._store, self._dataset = store, known
        self._version = None if known is None else self._latest()

    def __call__(self) -> Dataset:
        with self._store.reading():
            if self._dataset is None or self._version != self._latest():
                with progress.verbosity(False):
                    self._dataset, self._version = Dataset.read(self._store), self._latest()
            return self._dataset

    def _latest(self) -> tuple[object, ...]:
        state = self._store.state
        return state.batches[-1].name, state.settings.reading, zlib.crc32(state.originals.data)


def lacking_rows(store: Store) -> PUError:
    """The error for a search of an earlier release whose input hasn't been found."""
    state = store.state
    lacking = (state.batches[number] for number in np.unique(state.rows.batches))
    gone = [batch.path for batch in lacking if batch.layout is None and batch.path]
    inputs = " and ".join(dict.fromkeys(gone)) or "its training input"
    command = shown("update", store.folder or "DIR", "--data", "INPUT", "--no-train")
    return PUError(
        f"This search began before a folder held its own rows, and needs {inputs} once more, as "
        f"it was then. Run `{command}`, with one --data for each input. In Python, "
        "pu.Search(folder, data=data) also takes the PUData. No verdict is lost."
    )


@dataclass(frozen=True)
class _Part:
    """Some `contents`, the places that are needed of it or None for all, and if it came later."""

    contents: Any
    places: np.ndarray | None
    is_added: bool


def _read_tables(parts: list[_Part], state: SearchState) -> tuple[Inputs, list[np.ndarray]]:
    """The inputs, and for each part the row in them of each of its places."""
    tables, places = {}, []
    for i, part in enumerate(parts):
        length = part.contents.table.length
        some = np.linspace(0, length - 1, min(length, FEWEST_READ)).astype(int)
        own = np.arange(length) if part.places is None else np.unique(part.places)
        places.append(own if len(own) >= len(some) else np.union1d(own, some))
        role = f"{ADDED if part.is_added and i else 'unlabeled'} {i}" if i else "unlabeled"
        tables[role] = part.contents.some(places[-1])
    options = {k: v for k, v in state.settings.reading.items() if k not in _ABOUT_LABELS}
    inputs = read_training(tables, with_labels=False, **options)
    assert inputs.numbers is not None
    rows_at, start = [], 0
    for part, own, count in zip(parts, places, inputs.counts.values(), strict=True):
        rows_at.append(np.full(part.contents.table.length, ABSENT))
        rows_at[-1][own[inputs.numbers[start : start + count]]] = start + np.arange(count)
        start += count
    return inputs, rows_at


def _read_arrays(parts: list[_Part], state: SearchState) -> tuple[Inputs, list[np.ndarray]]:
    spec = spec_from_json(state.settings.spec)
    contents: list[ArrayContents] = [part.contents for part in parts]
    arrays = {name: JoinedRows([each.rows(name) for each in contents]) for name in spec.tensors}
    sizes = [len(each.index) for each in contents]
    return Inputs(spec, dict(arrays)), np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])


def _groups(given: np.ndarray) -> np.ndarray | None:
    """A row that came without a group is one of its own."""
    if np.isnan(given).all():
        return None
    return np.where(np.isnan(given), np.nanmax(given) + 1 + np.arange(len(given)), given).astype(
        int
    )


def _times(given: np.ndarray) -> np.ndarray | None:
    """A row that came without a time is later than the others."""
    return None if np.isnan(given).all() else np.nan_to_num(given, nan=np.nanmax(given) + 1)
