"""Adds inputs to a search that has rows already: new rows, newer versions and changed labels."""

from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np

from pu_keras.data import splits
from pu_keras.data.inputs.kind import NEGATIVE, POSITIVE, UNKNOWN, label_of
from pu_keras.data.inputs.spec import Inputs
from pu_keras.data.tables.cells import listing, name_key, quote
from pu_keras.data.tables.ids import NOT_FOUND
from pu_keras.data.tables.references import RECORD
from pu_keras.search.intake import strangers
from pu_keras.search.intake.duplicates import check_listed_papers, merge_duplicates
from pu_keras.search.intake.incoming import Incoming
from pu_keras.search.intake.matching import match_cases, numberings
from pu_keras.search.store.cells import cells_of, text_at
from pu_keras.search.store.contents import TableContents
from pu_keras.search.store.dataset import ABSENT, Dataset
from pu_keras.search.store.records import Batch, Label, now
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.wording import counted

SAME, NEW = "same", "new"
"""What the user may say of rows whose ids the search knows."""
BEYOND_CHANCE = 3
"""Rows without ids are copies if so many times more of them are known than repeat by chance."""


class OtherSearch(PUError):
    """An input seems to be about other cases, or about another question."""


def add_inputs(store: Store, inputs: list[Incoming], cases: str | None = None) -> list[str]:
    """Adds the `inputs` to a store in memory. Returns the sources that added nothing."""
    state = store.state
    with progress.verbosity(False):
        dataset = Dataset.read(store, [each.contents for each in inputs])
    start, intake = len(state.rows), max(batch.intake for batch in state.batches) + 1
    hashes = splits.fingerprints(dataset.inputs, np.arange(len(dataset.inputs)))
    adding, idle = _Adding(store, dataset, hashes, dataset.index, intake, cases), []
    for incoming, rows in zip(inputs, dataset.extra, strict=True):
        steps, incoming = len(state.records), incoming.take(rows[incoming.places] != ABSENT)
        adding.add(incoming, rows[incoming.places])
        idle += [incoming.source] * (len(state.records) == steps)
    if len(state.rows) > start:
        merge_duplicates(store, hashes[adding.index], start)
        check_listed_papers(store, start)
    return idle


@dataclass
class _Adding:
    """`index` has the row of `dataset.inputs` for each position, and grows with the store.

    `hashes` has one for each row of `dataset.inputs`.
    """

    store: Store
    dataset: Dataset
    hashes: np.ndarray
    index: np.ndarray
    intake: int
    cases: str | None

    def add(self, incoming: Incoming, rows: np.ndarray) -> None:
        """Adds one input, whose rows are the `rows` of the dataset."""
        state = self.store.state
        if self._came_before(incoming):
            return
        known, inputs = self._known_positions(incoming, rows), self.dataset.inputs
        _say_how_columns_differ(self.store, incoming)
        old, fresh, differs = known[known >= 0], int(np.count_nonzero(known < 0)), known >= 0
        differs[known >= 0] = self.hashes[rows[known >= 0]] != self.hashes[self.index[old]]
        incoming = replace(incoming, values=_values(inputs, rows), changed=differs)
        changed = int(differs.sum())
        newer = incoming.take(known >= 0)
        if fresh or changed or self._other_cells_differ(old, newer):
            keys, steps = state.rows.keys[known.clip(0)], np.arange(fresh)
            lowest, highest = state.rows.keys.min(initial=0), state.rows.keys.max(initial=-1)
            keys[known < 0] = lowest - 1 - steps if incoming.is_separate else highest + 1 + steps
            _with_own_file_names(state, incoming, known, self.intake).add_to(
                self.store, keys, self.intake
            )
            self.index = np.append(self.index, rows[known < 0])
            self.index[old] = rows[known >= 0]
            repeats = f" It repeats {counted(len(old), 'known row')}, and changes {changed:,}."
            adds = f"{incoming.source} adds {counted(fresh, 'row')}."
            progress.say(adds + repeats * bool(len(old)))
        if newer.labels is not None and incoming.role != "unlabeled":
            _change_labels(self.store, old, newer.labels, incoming.source)

    def _came_before(self, incoming: Incoming) -> bool:
        """An input that came before must not undo newer versions. Its labels may be others now."""
        state, digest = self.store.state, incoming.contents.digest
        for batch in reversed(state.batches):
            if label_of(batch.role) != label_of(incoming.role):
                continue
            if batch.digest == digest:
                index = self.store.batch_files(batch).index
                at = splits.matched(incoming.places, index["place"].to_numpy())
                if (at < 0).any():  # only some of its rows came then
                    continue
                if incoming.labels is not None:
                    others = incoming.labels != index["label"].to_numpy()[at]
                    positions = state.rows.positions(index["row"].to_numpy()[at[others]])
                    _change_labels(self.store, positions, incoming.labels[others], incoming.source)
                return True
            if batch.rows == len(incoming) and _is_reordered(self.store, batch, incoming):
                return True
        return False

    def _known_positions(self, incoming: Incoming, rows: np.ndarray) -> np.ndarray:
        """The position of each row that the search has already, and otherwise `NOT_FOUND`."""
        state, contents = self.store.state, incoming.contents
        index = state.rows
        is_peer = (index.keys < 0) & (index.first_labels == label_of(incoming.role))
        is_peer = is_peer if incoming.is_separate else index.keys >= 0
        are_references = isinstance(contents, TableContents) and bool(contents.table.texts)
        by_id = incoming.ids is not None and not state.settings.ids_are_files
        if self.cases == SAME and (are_references or not by_id):
            why = "references are matched by their contents" if by_id else "the rows have no ids"
            raise PUError(f"--same-cases (`cases` in Python) has no effect, since {why}.")
        if self.cases == NEW or not (by_id or is_peer.any()):
            return np.full(len(incoming), NOT_FOUND)
        if are_references:
            return _exported_before(self.store, incoming, np.flatnonzero(is_peer), self.intake)
        if by_id:
            return self._by_id(incoming, rows, is_peer)
        return self._equal_rows(rows, np.flatnonzero(is_peer))

    def _by_id(self, incoming: Incoming, rows: np.ndarray, is_peer: np.ndarray) -> np.ndarray:
        """Ids that fit only other cases are refused among the input's peers, and new elsewhere.

        Peers are the unlabeled rows, or for an input of positives or negatives, those of such.
        """
        state, contents, source = self.store.state, incoming.contents, incoming.source
        assert incoming.ids is not None

        def are_equal(old: np.ndarray, new: np.ndarray) -> bool:
            return bool(np.mean(self.hashes[rows[new]] == self.hashes[self.index[old]]) >= 0.5)

        def are_alike(old: np.ndarray, new: np.ndarray) -> bool:
            return strangers.same_in_inputs(self.dataset.inputs, self.index, old, rows[new]) or (
                isinstance(contents, TableContents)
                and strangers.same_by_cells(self.store, old, contents, incoming.places[new])
            )

        sides = (np.flatnonzero(side) for side in (is_peer, ~is_peer))
        groups = [group for side in sides for group in numberings(state, side)]
        known, doubted = match_cases(state, incoming.ids, groups, (are_equal, are_alike), source)
        if is_peer[known[known >= 0]].any():
            return known
        of_peers = [found for found in doubted if is_peer[found.max()]]
        doubted = of_peers or doubted * (self.cases == SAME)
        if self.cases == SAME and len(doubted) == 1:
            return np.where(known < 0, doubted[0], known)
        if doubted:
            raise _other_cases(state, source, doubted)
        return known

    def _equal_rows(self, rows: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Without ids, equal rows are the same ones, unless about so many are equal by chance."""
        new, old = self.hashes[rows], self.hashes[self.index[among]]
        found, chance = splits.matched(new, old), splits.repeat_rate(old)
        shorter = min(len(new), len(old))
        goes_on = shorter >= strangers.MANY and np.array_equal(new[:shorter], old[:shorter])
        if goes_on and chance > splits.RARELY:  # the earlier file, with rows added at its end
            found = np.where(np.arange(len(new)) < shorter, np.arange(len(new)), NOT_FOUND)
        elif np.count_nonzero(found >= 0) < BEYOND_CHANCE * chance * shorter:
            found[:] = NOT_FOUND
        return np.where(found < 0, NOT_FOUND, among[found.clip(0)])

    def _other_cells_differ(self, old: np.ndarray, newer: Incoming) -> bool:
        """Whether a column has changed that the model doesn't read, and that reviewers see."""
        contents, spec = newer.contents, self.dataset.inputs.spec
        if not isinstance(contents, TableContents) or not len(old):
            return False
        read = {column.name for column in getattr(spec, "all_columns", ())}
        for before in cells_of(self.store, old):
            at = contents.table.find(before.name)
            is_compared = before.name not in read and at is not None
            if is_compared and (before != text_at(contents, at or 0, newer.places)).any():
                return True
        return False


def _other_cases(state: SearchState, source: str, doubted: list[np.ndarray]) -> OtherSearch:
    found = np.max(doubted, axis=0)
    if_same = "If they are newer versions of the same cases, add --same-cases."
    if len(doubted) > 1:
        if_same = "Several earlier files have used these ids, so --same-cases can't tell which."
    return OtherSearch(
        f"{source} has {counted(int((found >= 0).sum()), 'id')} that the search knows, such as "
        f"{quote(state.rows.ids[int(found[found >= 0][0])])}, but its rows are no more like the "
        f"earlier ones than any others are. {if_same} If the file numbers other cases anew, add "
        '--new-cases (cases="same" or "new" in Python).'
    )


def _exported_before(
    store: Store, incoming: Incoming, among: np.ndarray, intake: int
) -> np.ndarray:
    """The references that an earlier file of this name held letter for letter.

    They are the same records of the same export, so the flow must not count them as duplicates.
    """
    state, contents, name = store.state, incoming.contents, PurePath(incoming.source).name
    assert isinstance(contents, TableContents)
    is_earlier = [b.intake < intake and PurePath(b.source).name == name for b in state.batches]
    among = among[np.array(is_earlier)[state.rows.batches[among]]]
    old, column = cells_of(store, among, merged=False), contents.table.find(RECORD)
    if column is None or RECORD not in old.columns:
        return np.full(len(incoming), NOT_FOUND)
    new = text_at(contents, column, incoming.places)
    found = splits.matched(new.hash().to_numpy(), old[RECORD].hash().to_numpy())
    return np.where(found < 0, NOT_FOUND, among[found.clip(0)])


def _is_reordered(store: Store, batch: Batch, incoming: Incoming) -> bool:
    """Whether an input is the batch's table with its lines in another order."""
    new, old = incoming.contents, store.batch_files(batch).contents
    labels_are_cells = incoming.role != "rows" or "label" in store.state.settings.reading
    return (
        isinstance(new, TableContents)
        and isinstance(old, TableContents)
        and labels_are_cells
        and new.has_the_lines_of(old)
    )


def _values(inputs: Inputs, rows: np.ndarray) -> np.ndarray | None:
    if inputs.spec.worth(inputs.spec.raw(inputs, rows[:1])) is None:
        return None
    return np.asarray(inputs.spec.worth(inputs.spec.raw(inputs, rows), as_given=True))


def _say_how_columns_differ(store: Store, incoming: Incoming) -> None:
    """A label column under another heading would otherwise be passed over without a word."""
    contents, label = incoming.contents, store.state.settings.reading.get("label")
    if not isinstance(contents, TableContents) or incoming.is_separate or label is None:
        return
    if contents.table.find(label) is None:
        known = {name_key(name) for name in cells_of(store, np.arange(1)).columns}
        new = [name for name in contents.table.names if name_key(name) not in known]
        instead = f" It has {listing(new)}, which the model leaves out." if new else ""
        progress.say(
            f"{incoming.source} has no column {quote(label)}, so it brings no label.{instead}"
        )


def _with_own_file_names(
    state: SearchState, incoming: Incoming, known: np.ndarray, intake: int
) -> Incoming:
    """A file that has replaced another of its name is a row of its own, and needs its own name."""
    if incoming.ids is None or not state.settings.ids_are_files:
        return incoming
    taken = (known < 0) & (state.rows.with_ids(incoming.ids) != NOT_FOUND)
    ids = incoming.ids.astype(object)
    return replace(incoming, ids=np.where(taken, ids + f" ({intake + 1})", ids))


def _change_labels(store: Store, positions: np.ndarray, labels: np.ndarray, source: str) -> None:
    state = store.state
    before = state.labels[positions]
    is_separate = state.rows.keys[positions] < 0  # their own input says what they are
    labels = np.where(is_separate & (labels == UNKNOWN), before, labels)
    if "negative_value" not in state.settings.reading:  # then the column can't speak of negatives
        labels = np.where((before == NEGATIVE) & (labels == UNKNOWN), NEGATIVE, labels)
    withdrawn = int(np.count_nonzero((before == POSITIVE) & (labels != POSITIVE)))
    if 2 * withdrawn > (labeled := np.count_nonzero(state.labels == POSITIVE)):
        raise OtherSearch(
            f"{source} withdraws {withdrawn:,} of the {labeled:,} labels, so its label column "
            "seems to answer another question. To keep the labels, delete that column from the "
            "file. To ask another question, train into another folder."
        )
    positions, labels = positions[labels != before], labels[labels != before]
    against = positions[state.is_reviewed[positions] & (state.outcomes[positions] == -labels)]
    time = now()
    for key, label in zip(state.rows.keys[positions].tolist(), labels.tolist(), strict=True):
        store.add(Label(time, key, label, source))
    if len(positions):
        of_them = f", and withdraws {withdrawn:,} of them" * bool(withdrawn)
        progress.say(f"{source} changes {counted(len(positions), 'label')}{of_them}.")
    if len(against):
        names = listing([state.rows.name(position) for position in against])
        progress.say(
            f"Warning: new labels contradict the verdicts on {names}. The ledger keeps both."
        )
