"""Finds the rows of new input that are labeled, or that a search has judged."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pu_keras.classifier.new_input import NewInput
from pu_keras.data import splits
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.kind import Chunk
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.data.inputs.table.labels import signs_as_trained
from pu_keras.data.tables.cells import name_key
from pu_keras.data.tables.ids import NOT_FOUND
from pu_keras.data.tables.sources import is_table, open_table
from pu_keras.search.intake.incoming import table_options
from pu_keras.search.intake.matching import match_cases, numberings
from pu_keras.search.intake.strangers import MOST_COMPARED, neighbors, same_by_features
from pu_keras.search.store.dataset import ABSENT, Dataset, LatestDataset
from pu_keras.search.store.store import Store
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError


def with_signs(spec: InputSpec, x: Any, options: dict[str, Any], store: Store | None) -> NewInput:
    """Opens `x`, with `signs` from the search's labels and verdicts, and from its own labels.

    A row is found by its id, or else by its contents.
    """
    if store is None:
        raise PUError(
            "To leave out the judged rows, the folder must have a ledger. A private one has none, "
            "and one of release 0.2.0 gets it from the command update."
        )
    with store.reading() as state:
        signs, reading = state.best_guesses[state.originals], state.settings.reading
    id_name, label = None if reading.get("references") else reading.get("id"), None
    if "label" in reading and is_table(x):
        with progress.verbosity(False):
            table = open_table(x, table_options(options), [reading["label"]], stream=True)
        label = None if (at := table.find(reading["label"])) is None else table.names[at]
    asked = [*options.get("keep", [])]
    keep = [*asked, *filter(None, [label, id_name])]
    opened = NewInput.open(spec, x, **options | ({"keep": keep} if keep else {}))
    closed = {} if id_name else _closed_by_hash(store, spec, signs)
    cases = _KnownCases(store, spec, opened.name)

    def chunks() -> Iterator[Chunk]:
        for chunk in opened.chunks:
            kept = dict(chunk.kept)
            if id_name:
                ids = next(
                    cells for name, cells in kept.items() if name_key(name) == name_key(id_name)
                )
                known = np.append(signs, 0)[cases.positions(ids, chunk.raw)]
            else:  # equal rows take their signs in the order in which the search has them
                hashes = splits.hashes_of(chunk.raw).tolist()
                known = np.array([closed[each].pop() if closed.get(each) else 0 for each in hashes])
            if label:
                known = np.where(known == 0, signs_as_trained(kept[label], reading), known)
                if name_key(label) not in map(name_key, asked):
                    del kept[label]
            yield chunk._replace(kept=kept, signs=known.reshape(raw.count(chunk.raw)))

    return replace(opened, chunks=chunks())


class _KnownCases:
    """Finds the search's rows by their ids, unless the input's rows are plainly other cases."""

    def __init__(self, store: Store, spec: InputSpec, source: str):
        self._store, self._spec, self._source = store, spec, source
        self._dataset, self._has_warned = LatestDataset(store), False
        self._is_vouched_for = np.zeros(len(store.state.rows), bool)

    def positions(self, ids: np.ndarray, rows: Raw) -> np.ndarray:
        """Each row's position, or `NOT_FOUND`. A chunk that fits vouches for the later ones."""
        state, spec = self._store.state, self._spec
        if self._store.lacks_rows:
            return state.rows.with_ids(ids).clip(NOT_FOUND)
        _check_layout(dataset := self._dataset(), spec)

        def both(old: np.ndarray, new: np.ndarray) -> tuple[Raw, Raw]:
            return spec.raw(dataset.inputs, dataset.index[old]), raw.pick(rows, new)

        def are_equal(old: np.ndarray, new: np.ndarray) -> bool:
            before, now = map(splits.hashes_of, both(old[:MOST_COMPARED], new[:MOST_COMPARED]))
            return bool(np.mean(before == now) >= 0.5)

        def are_alike(old: np.ndarray, new: np.ndarray) -> bool:
            old, new = old[:MOST_COMPARED], new[:MOST_COMPARED]
            known = np.append(old, neighbors(old, len(state.rows)))
            (columns, before), (_, now) = map(spec.features, both(known, new))
            return bool(self._is_vouched_for[old].all()) or same_by_features(columns, now, before)

        found, doubted = match_cases(state, ids, self._groups, (are_equal, are_alike), self._source)
        for group in self._groups:
            self._is_vouched_for[group] |= np.isin(group, found).any()
        if doubted and (found < 0).all() and not self._has_warned:
            self._has_warned = True
            progress.say(
                f"Warning: {self._source} has ids that the search knows, but its rows are unlike "
                "those cases, so they count as open. If they are the same cases, first give the "
                "file to the command update, with --same-cases."
            )
        return found

    @cached_property
    def _groups(self) -> list[np.ndarray]:
        state = self._store.state
        sides = (np.flatnonzero(side) for side in (state.rows.keys >= 0, state.rows.keys < 0))
        return [group for side in sides for group in numberings(state, side)]


def _check_layout(dataset: Dataset, spec: InputSpec) -> None:
    if spec.layout() != dataset.inputs.spec.layout():
        raise PUError(
            "The search has rows that this model hasn't trained on. Run the command update first."
        )


def _closed_by_hash(store: Store, spec: InputSpec, signs: np.ndarray) -> dict[int, list[int]]:
    """For the hash of a row as the classifier takes it, the signs of such rows, last first."""
    dataset, found = LatestDataset(store)(), dict[int, list[int]]()
    _check_layout(dataset, spec)
    keys = store.state.rows.keys
    positions = np.flatnonzero(dataset.index != ABSENT)
    positions = positions[np.argsort(keys[positions] < 0, kind="stable")]
    for part in np.array_split(positions, len(positions) // 2048 + 1):
        hashes = splits.hashes_of(spec.raw(dataset.inputs, dataset.index[part]))
        for own, sign in zip(hashes.tolist(), signs[part].tolist(), strict=True):
            found.setdefault(own, []).append(sign)
    return {own: each[::-1] for own, each in found.items() if any(each)}
