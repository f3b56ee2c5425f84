"""Takes in the contents of an upgraded search's rows, from the files that it pointed at."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from pu_keras.data import splits
from pu_keras.data.inputs.kind import ADDED, POSITIVE, label_of
from pu_keras.data.pudata import PUData
from pu_keras.data.tables.ids import NOT_FOUND, match_ids
from pu_keras.search.intake.incoming import Incoming, inputs_of
from pu_keras.search.row_hashes import differences
from pu_keras.search.store.contents import TableContents
from pu_keras.search.store.records import Merge, now
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.utils.errors import PUError

CELL_HASH = "cell_hash"
"""A further column in the index of a batch without contents. It is 0 for a row never offered."""
MOST_CHECKED = 500


def fill_rows(store: Store, data: PUData) -> None:
    """Adds the rows of `data` as the newest versions of the store's, or refuses them as others.

    Args:
        store: A draft.
        data: The search's inputs as that release read them, with each added file in its order.
    """
    state, versions, offset, intake = store.state, defaultdict(list), 0, 0
    index, has_separate = np.append(data.index, data.extra_negatives), (state.rows.keys < 0).any()
    if not has_separate and not any(role.startswith(ADDED) for role in data.inputs.counts):
        index = np.append((data := data.without_copies()).index, data.extra_negatives)
    for incoming, own in inputs_of(data):
        intake += incoming.role == ADDED
        found = _positions(state, incoming, offset)
        offset += 0 if incoming.is_separate else int(incoming.numbers.max(initial=-1)) + 1
        if not incoming.is_separate:
            _check_coverage(state, incoming, found, intake)
        for position, row in zip(found.tolist(), index[own].tolist(), strict=True):
            versions[position].append(row)
        _add(store, incoming, found, intake)

    hashes: dict[int, int] = {}
    for batch in (batch for batch in state.batches if batch.layout is None):
        old = store.batch_files(batch).index
        pairs = zip(
            state.rows.positions(old["row"].to_numpy()).tolist(), old[CELL_HASH], strict=True
        )
        hashes |= {position: own for position, own in pairs if own and position in versions}
    hashes = dict([*hashes.items()][:MOST_CHECKED])
    shown = [data.inputs.spec.show(data.inputs, np.array(versions[p])) for p in hashes]
    may_differ = "id" in state.settings.reading or any(t.texts for t in data.inputs.tables.values())
    if problem := differences(shown, [*hashes.values()], may_differ):
        raise _other_rows(", ".join(each.source for each, _ in inputs_of(data)), problem)
    _merge_copies(
        store, data, {position: own[-1] for position, own in versions.items() if position >= 0}
    )


def _merge_copies(store: Store, data: PUData, rows: dict[int, int]) -> None:
    """Merges each copy of a separate positive into the one it equals. `rows` are the data's."""
    keys, is_duplicate = store.state.rows.keys.tolist(), store.state.is_duplicate
    own = {p: row for p, row in rows.items() if keys[p] < 0 or is_duplicate[p]}
    hashes = dict(
        zip(own, splits.fingerprints(data.inputs, np.array([*own.values()], int)), strict=True)
    )
    positives = {value: keys[position] for position, value in hashes.items() if keys[position] < 0}
    for position, value in hashes.items():
        kept = positives.get(value, -1)
        if is_duplicate[position] and kept != keys[store.state.originals[position]]:
            store.add(Merge(now(), keys[position], kept))


def _positions(state: SearchState, incoming: Incoming, offset: int) -> np.ndarray:
    """Each row's position, or `NOT_FOUND`. Without ids, added rows were numbered on."""
    rows = state.rows
    is_separate = (incoming.is_separate | ~incoming.in_population) & (rows.keys < 0).any()
    peers = np.flatnonzero(
        (rows.keys < 0) & (rows.first_labels == (label_of(incoming.role) or POSITIVE))
    )
    found = rows.positions(offset + incoming.numbers)
    are_references = isinstance(incoming.contents, TableContents) and incoming.contents.table.texts
    if incoming.ids is not None and not (are_references and incoming.role != ADDED):
        found = rows.with_ids(incoming.ids, np.flatnonzero(rows.keys >= 0))
    found[np.flatnonzero(is_separate | incoming.is_separate)] = NOT_FOUND
    if incoming.ids is not None and not are_references:
        at = match_ids(rows.ids.gather(peers), incoming.ids[is_separate])
        found[is_separate] = np.append(peers, NOT_FOUND)[at.clip(NOT_FOUND)]
    elif is_separate.sum() == len(peers):
        found[is_separate] = peers
    return found.clip(NOT_FOUND)


def _check_coverage(state: SearchState, incoming: Incoming, found: np.ndarray, intake: int) -> None:
    """The first input must have each of the first rows. Without ids, just those, in order."""
    if intake:
        return
    rows, first = state.rows, (state.intakes == 0) & (state.rows.keys >= 0)
    if lacking := int(first.sum() - first[found[found >= 0]].sum()):
        raise _other_rows(incoming.source, f"it lacks {lacking:,} of them")
    if incoming.ids is None and ((found < 0) | ~first[found]).any():
        raise _other_rows(incoming.source, "it has more, and they have no ids")
    if incoming.ids is None and incoming.labels is not None and incoming.labels.any():
        was_labeled = (
            (rows.first_labels[found] == POSITIVE) & ~state.is_reviewed[found] & (found >= 0)
        )
        if was_labeled.any() and np.mean(incoming.labels[was_labeled] == POSITIVE) < 0.9:
            raise _other_rows(incoming.source, "its labels stand in other rows")


def _add(store: Store, incoming: Incoming, found: np.ndarray, intake: int) -> None:
    """Rows keep a newer version that they have. Separate negatives weren't among the old rows."""
    state, digest = store.state, incoming.contents.digest
    if any(batch.digest == digest and batch.role == incoming.role for batch in state.batches):
        return
    newest = np.array([-1 if batch.layout is None else batch.intake for batch in state.batches])
    known = found.clip(0)
    is_version = (found >= 0) & (newest[state.rows.batches[known]] <= intake)
    is_new = (found < 0) & (incoming.role == "negative") & ~incoming.in_population
    keys = np.where(
        is_new, state.rows.keys.min(initial=0) - np.cumsum(is_new), state.rows.keys[known]
    )
    labels: Any = np.where(is_new, label_of(incoming.role), state.labels[known])
    kept = is_version | is_new
    replace(incoming, labels=labels).take(kept).add_to(
        store, keys[kept], intake * (incoming.role == ADDED)
    )


def _other_rows(source: str, problem: str) -> PUError:
    return PUError(
        f"{source} doesn't hold the rows that this search was made of: {problem}. Give the input "
        "as it was when the search was last trained."
    )
