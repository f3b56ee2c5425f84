"""Takes in the contents of an upgraded search's rows, from the files that it pointed at."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from pu_keras.data import splits
from pu_keras.data.inputs.kind import ADDED, POSITIVE, is_added, label_of
from pu_keras.data.pudata import PUData
from pu_keras.data.tables.ids import NOT_FOUND, match_ids
from pu_keras.search.intake import strangers
from pu_keras.search.intake.incoming import Incoming, inputs_of
from pu_keras.search.row_hashes import differences
from pu_keras.search.store.contents import TableContents
from pu_keras.search.store.records import Merge, now
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

CELL_HASH = "cell_hash"
"""A further column in the index of a batch without contents. It is 0 for a row never offered."""
MOST_CHECKED = 500
FEWEST_LABELS_KEPT = 0.8


def fill_rows(store: Store, data: PUData) -> None:
    """Adds the rows of `data` as the newest versions of the store's, or refuses them as others.

    Args:
        store: A draft.
        data: The search's inputs as that release read them, with each added file in its order.
    """
    state, versions, offset = store.state, defaultdict[int, list[int]](list), 0
    index, has_separate = np.append(data.index, data.extra_negatives), (state.rows.keys < 0).any()
    if not has_separate and not any(map(is_added, data.inputs.counts)):
        index = np.append((data := data.without_copies()).index, data.extra_negatives)
    intakes = iter(int(role.split()[1]) for role in data.inputs.counts if is_added(role))
    sources = dict[int, list[str]]()
    for incoming, own in inputs_of(data):
        intake = next(intakes) if incoming.role == ADDED else 0
        found = _positions(state, incoming, offset)
        offset += 0 if incoming.is_separate else int(incoming.numbers.max(initial=-1)) + 1
        if not incoming.is_separate:
            _check_coverage(state, incoming, found, intake)
        if intake and _are_strangers(data, versions, found, index[own]):
            progress.say(
                f"Warning: {incoming.source} gives earlier ids to rows that are unlike those "
                "cases, so the search keeps their earlier cells."
            )
            found[state.intakes[found] != intake] = NOT_FOUND
        for position, row in zip(found.tolist(), index[own].tolist(), strict=True):
            versions[position].append(row)
        sources.setdefault(intake, []).append(incoming.source)
        _add(store, incoming, found, intake)
    for intake, names in sources.items():
        _check_cells(store, data, versions, intake, ", ".join(names))
    _merge_copies(
        store, data, {position: own[-1] for position, own in versions.items() if position >= 0}
    )


def _are_strangers(
    data: PUData, versions: dict[int, list[int]], found: np.ndarray, rows: np.ndarray
) -> bool:
    """Whether the data's `rows` are unlike the earlier `versions` of the positions `found`."""
    earlier = np.array(sorted(position for position in versions if position >= 0), int)
    index = np.array([versions[position][-1] for position in earlier], int)
    if not (is_version := np.isin(found, earlier)).any():
        return False
    old, new = np.searchsorted(earlier, found[is_version]), rows[is_version]
    equal = splits.fingerprints(data.inputs, new) == splits.fingerprints(data.inputs, index[old])
    return equal.mean() < 0.5 and not strangers.same_in_inputs(data.inputs, index, old, new)


def _check_cells(
    store: Store, data: PUData, versions: dict[int, list[int]], intake: int, source: str
) -> None:
    """Compares the rows that first came in this `intake` with the hashes that the ledger kept."""
    state, hashes = store.state, dict[int, int]()
    for batch in (b for b in state.batches if b.layout is None and b.intake == intake):
        old = store.batch_files(batch).index
        positions = state.rows.positions(old["row"].to_numpy()).tolist()
        pairs = zip(positions, old[CELL_HASH], strict=True)
        hashes |= {position: own for position, own in pairs if own and position in versions}
    hashes = dict([*hashes.items()][:MOST_CHECKED])
    shown = [data.inputs.spec.show(data.inputs, np.array(versions[p])) for p in hashes]
    may_differ = "id" in state.settings.reading or any(t.texts for t in data.inputs.tables.values())
    if problem := differences(shown, [*hashes.values()], may_differ):
        raise _other_rows(source, problem)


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
    """An input must have each row that first came in it, and the first one the labels of then."""
    rows, own = state.rows, (state.intakes == intake) & (state.rows.keys >= 0)
    if lacking := int(own.sum() - own[np.unique(found[found >= 0])].sum()):
        raise _other_rows(incoming.source, f"it lacks {lacking:,} of them")
    if not intake and incoming.ids is None and ((found < 0) | ~own[found]).any():
        raise _other_rows(incoming.source, "it has more, and they have no ids")
    if incoming.labels is not None and incoming.labels.any():
        was_labeled = own & (rows.first_labels == POSITIVE) & ~state.is_reviewed
        labels = incoming.labels[was_labeled[found] & (found >= 0)]
        if len(labels) and np.mean(labels == POSITIVE) < FEWEST_LABELS_KEPT:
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
