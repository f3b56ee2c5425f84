"""Adds inputs to a search that has rows already: new rows, newer versions and changed labels."""

from dataclasses import dataclass, replace

import numpy as np

from pu_keras.data import splits
from pu_keras.data.inputs.kind import NEGATIVE, POSITIVE, UNKNOWN, label_of
from pu_keras.data.tables.cells import listing, quote
from pu_keras.data.tables.ids import AMBIGUOUS, NOT_FOUND
from pu_keras.search.intake import strangers
from pu_keras.search.intake.duplicates import merge_duplicates
from pu_keras.search.intake.incoming import Incoming
from pu_keras.search.store.cells import cells_of, text_at
from pu_keras.search.store.contents import TableContents
from pu_keras.search.store.dataset import ABSENT, Dataset
from pu_keras.search.store.records import Label, now
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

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
    start, intake = len(state.rows), state.batches[-1].intake + 1
    adding, idle = _Adding(store, dataset, dataset.index, intake, cases), []
    for incoming, rows in zip(inputs, dataset.extra, strict=True):
        steps, incoming = len(state.records), incoming.take(rows[incoming.places] != ABSENT)
        adding.add(incoming, rows[incoming.places])
        idle += [incoming.source] * (len(state.records) == steps)
    if len(state.rows) > start:
        merge_duplicates(store, splits.fingerprints(dataset.inputs, adding.index), start)
    return idle


@dataclass
class _Adding:
    """`index` has the row of `dataset.inputs` for each position, and grows with the store."""

    store: Store
    dataset: Dataset
    index: np.ndarray
    intake: int
    cases: str | None

    def add(self, incoming: Incoming, rows: np.ndarray) -> None:
        """Adds one input, whose rows are the `rows` of the dataset."""
        state = self.store.state
        if self._came_before(incoming):
            return
        known = self._known_positions(incoming, rows)
        old, fresh = known[known >= 0], int(np.count_nonzero(known < 0))
        changed = int(
            np.count_nonzero(self._hashes(rows[known >= 0]) != self._hashes(self.index[old]))
        )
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
            repeats = f" It repeats {len(old):,} known rows, and changes {changed:,} of them."
            progress.say(f"{incoming.source} adds {fresh:,} rows.{repeats * bool(len(old))}")
        if newer.labels is not None:
            _change_labels(self.store, old, newer.labels, incoming.source)

    def _came_before(self, incoming: Incoming) -> bool:
        """An input that came before must not undo newer versions. Its labels may be others now."""
        state, digest = self.store.state, incoming.contents.digest
        for batch in reversed(state.batches):
            if batch.digest == digest and label_of(batch.role) == label_of(incoming.role):
                index = self.store.batch_files(batch).index
                at = splits.matched(incoming.places, index["place"].to_numpy())
                if (at < 0).any():  # only some of its rows came then
                    continue
                if incoming.labels is not None:
                    others = incoming.labels != index["label"].to_numpy()[at]
                    positions = state.rows.positions(index["row"].to_numpy()[at[others]])
                    _change_labels(self.store, positions, incoming.labels[others], incoming.source)
                return True
        return False

    def _known_positions(self, incoming: Incoming, rows: np.ndarray) -> np.ndarray:
        """The position of each row that the search has already, and otherwise `NOT_FOUND`."""
        state, contents = self.store.state, incoming.contents
        index = state.rows
        is_peer = (index.keys < 0) & (index.first_labels == label_of(incoming.role))
        among = np.flatnonzero(is_peer if incoming.is_separate else index.keys >= 0)
        are_references = isinstance(contents, TableContents) and bool(contents.table.texts)
        by_id = incoming.ids is not None and not state.settings.ids_are_files
        if self.cases == SAME and (are_references or not by_id):
            why = "references are matched by their contents" if by_id else "the rows have no ids"
            raise PUError(f"--same-cases (`cases` in Python) has no effect, since {why}.")
        if self.cases == NEW or are_references or not len(among):
            return np.full(len(incoming), NOT_FOUND)
        if not by_id:
            return self._equal_rows(rows, among)
        known = _by_id(state, incoming, among)
        if self.cases != SAME and (known >= 0).any():
            self._refuse_strangers(incoming.take(known >= 0), known[known >= 0], rows[known >= 0])
        return known

    def _equal_rows(self, rows: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Without ids, equal rows are the same ones, unless about so many are equal by chance."""
        new, old = self._hashes(rows), self._hashes(self.index[among])
        found, chance = splits.matched(new, old), splits.repeat_rate(old)
        shorter = min(len(new), len(old))
        goes_on = shorter >= strangers.MANY and np.array_equal(new[:shorter], old[:shorter])
        if goes_on and chance > splits.RARELY:  # the earlier file, with rows added at its end
            found = np.where(np.arange(len(new)) < shorter, np.arange(len(new)), NOT_FOUND)
        elif np.count_nonzero(found >= 0) < BEYOND_CHANCE * chance * shorter:
            found[:] = NOT_FOUND
        return np.where(found < 0, NOT_FOUND, among[found.clip(0)])

    def _refuse_strangers(self, newer: Incoming, old: np.ndarray, rows: np.ndarray) -> None:
        inputs, contents = self.dataset.inputs, newer.contents
        if (
            np.mean(self._hashes(rows) == self._hashes(self.index[old])) >= 0.5
            or strangers.same_by_features(inputs, self.index[old], rows, self.index)
            or (
                isinstance(contents, TableContents)
                and strangers.same_by_cells(self.store, old, contents, newer.places)
            )
        ):
            return
        raise OtherSearch(
            f"{newer.source} has {len(old):,} id{'s' * (len(old) > 1)} that the search knows, such "
            f"as {quote(self.store.state.rows.ids[int(old[0])])}, but its rows are no more like "
            "the earlier ones than any others are. If they are newer versions of the same cases, "
            "add --same-cases. If the file numbers other cases anew, add --new-cases "
            '(cases="same" or "new" in Python).'
        )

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

    def _hashes(self, rows: np.ndarray) -> np.ndarray:
        return splits.fingerprints(self.dataset.inputs, rows)


def _by_id(state: SearchState, incoming: Incoming, among: np.ndarray) -> np.ndarray:
    assert incoming.ids is not None
    known = state.rows.with_ids(incoming.ids, among)
    if (known == AMBIGUOUS).any():
        raise PUError(
            f"{incoming.source}: the id {quote(str(incoming.ids[known == AMBIGUOUS][0]))} fits "
            "several of the search's ids that differ only in letter case or leading zeros. Write "
            "it exactly as it stands there."
        )
    # Where two ids fit one row, the one that is spelled like it is its newer version.
    respelled = state.rows.ids.gather(known.clip(0)).to_numpy() != incoming.ids.astype(object)
    order = np.argsort(respelled, kind="stable")
    later = np.setdiff1d(order, order[np.unique(known[order], return_index=True)[1]])
    known[later] = NOT_FOUND
    return known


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
        progress.say(f"{source} changes {len(positions):,} labels{of_them}.")
    if len(against):
        names = listing([state.rows.name(position) for position in against])
        progress.say(
            f"Warning: new labels contradict the verdicts on {names}. The ledger keeps both."
        )
