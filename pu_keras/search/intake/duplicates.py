"""Merges the new rows that are copies of other rows, so that each case is asked about once."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pu_keras.data import splits
from pu_keras.data.inputs.kind import UNKNOWN
from pu_keras.data.references.duplicates import find_duplicates
from pu_keras.data.tables.cells import listing
from pu_keras.search.store.cells import fullest_copies, is_retracted, references_of
from pu_keras.search.store.records import WITHDRAWN, Label, Merge, Verdict, now
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.utils import progress
from pu_keras.utils.commands import shown
from pu_keras.utils.errors import PUError

_FROM_COPY = "its duplicate, row {}"


def merge_duplicates(store: Store, hashes: np.ndarray, start: int) -> None:
    """Merges each duplicate among the rows from the position `start` on into the row that stays.

    That is the copy which was there before, or else a labeled one, or else the first.

    Args:
        hashes: For each position, a number that rows with the same features share.
    """
    state, members = store.state, defaultdict(list)
    cases = _papers(store)
    cases = _copies_of_labeled(state, hashes) if cases is None else cases
    for position in np.flatnonzero(np.bincount(cases)[cases] > 1).tolist():
        members[cases[position]].append(position)
    keys, time, merged = state.rows.keys.tolist(), now(), list[int]()
    for copies in members.values():
        first = min(copies, key=lambda p: (p >= start, state.labels[p] == UNKNOWN, p))
        earlier = [position for position in copies if position < start] or [first]
        for copy in (p for p in copies if p >= start and p != first):
            if (kept := _closest_case(store, copy, earlier)) is None:
                continue
            label = int(state.labels[copy])
            if label and label == -state.outcomes[kept]:  # then people tell them apart
                continue
            store.add(Merge(time, keys[copy], keys[kept]))
            merged.append(copy)
            if label and not state.labels[kept]:
                store.add(Label(time, keys[kept], label, _FROM_COPY.format(keys[copy])))
    if merged:
        several = f"{len(merged):,} duplicates were"
        progress.say(
            f"{several if merged[1:] else '1 row is a duplicate, and was'} merged. Every copy is "
            "kept, and --duplicates FILE.csv of the command status lists them."
        )
        _name_retractions(store, np.array(merged))


def _name_retractions(store: Store, copies: np.ndarray) -> None:
    """A later export may be the only place where the team learns of one."""
    references = references_of(store, copies, merged=False)
    if references.width and (marked := is_retracted(references)).any():
        names = listing(references["title"].filter(marked).to_list())
        progress.say(f"Warning: a copy marks these papers as retracted: {names}.")


def unmerge_rows(store: Store, keys: Sequence[int]) -> None:
    """Makes each of these duplicates a case of its own again. The store must be changing."""
    state = store.state
    for key in dict.fromkeys(keys):
        position = state.rows.position(key) if isinstance(key, int) and abs(key) < 2**62 else -1
        if position < 0 or not state.is_duplicate[position]:
            command = shown("status", store.folder or "DIR", "--duplicates", "FILE.csv")
            raise PUError(
                f"Row {key!r} was not merged into another. Name the copy, and not the row that was "
                f"kept: `{command}` lists both."
            )
        kept = int(state.originals[position])
        on_show = int(fullest_copies(store, np.array([kept]))[0])
        store.add(Merge(now(), key, None))
        progress.say(f"Row {key} is no longer a duplicate of row {state.rows.keys[kept]}.")
        for copy in np.flatnonzero(state.is_duplicate & (state.originals == kept)).tolist():
            if _closest_case(store, copy, [kept, position]) == position:
                store.add(Merge(now(), int(state.rows.keys[copy]), key))
        if state.originals[on_show] != kept:
            _withdraw_answers(store, kept, on_show)
        label = state.records[state.label_steps[kept]] if kept in state.label_steps else None
        if isinstance(label, Label) and label.source == _FROM_COPY.format(key):
            store.add(Label(now(), label.row, UNKNOWN, f"row {key}, which is no duplicate"))


def _withdraw_answers(store: Store, kept: int, on_show: int) -> None:
    """Takes back the answers to the row `kept` that were about the text of another paper."""
    state, key = store.state, int(store.state.rows.keys[kept])
    if (answers := state.answers.get(kept)) is None:
        return
    source = f"the undone merge of row {state.rows.keys[on_show]}"
    standing = filter(None, (*answers.votes.values(), answers.decision))
    mistaken = [each.record for each in standing if not state.changed_since(each.step)[on_show]]
    for answer in mistaken:
        store.add(
            Verdict(now(), key, WITHDRAWN, answer.reviewer, final=answer.final, source=source)
        )
    if mistaken:
        progress.say(
            f"Row {key} had shown that paper's text, so the answers to it are withdrawn. "
            "Both rows will be offered again."
        )


def check_listed_papers(store: Store, start: int = 0) -> None:
    """Names the known papers from the position `start` on that the exports lack.

    A DOI or a PubMed id alone is refused then, since a mistyped one would count as a found paper.
    """
    state = store.state
    is_alone = (
        state.is_found & (state.rows.keys < 0) & ~state.mask(state.originals[state.is_duplicate])
    )
    known = references_of(store, start + np.flatnonzero(is_alone[start:]))
    if not known.width or not known.height:
        return
    if (bare := known.filter(title="")).height:
        names = listing([row.get("doi") or row.get("pmid", "") for row in bare.to_dicts()])
        raise PUError(
            f"No export holds these known papers: {names}. Correct or remove them, or give their "
            "titles."
        )
    titles = listing(known["title"].to_list())
    progress.say(f"No copy of these known papers was found in the exports: {titles}.")


def _closest_case(store: Store, copy: int, positions: list[int]) -> int | None:
    """The row that stands for those of the `positions` which the `copy` is most like.

    They are several cases only after a merge was undone. It is None if two fit equally well.
    """
    from rapidfuzz.fuzz import ratio

    cases = store.state.originals[positions]
    if len(set(cases)) == 1:
        return int(cases[0])
    own, *others = references_of(store, np.array([copy, *positions]), merged=False).rows() or [()]
    differences = np.zeros(len(positions))
    for i, other in enumerate(others):
        pairs = ((a, b) for a, b in zip(own, other, strict=True) if a and b)
        differences[i] = sum(
            100 - ratio(a.casefold(), b.casefold()) for a, b in pairs if a[:5] != "TY  -"
        )
    closest = set(cases[differences == differences.min()].tolist())
    return closest.pop() if len(closest) == 1 else None


def _papers(store: Store) -> np.ndarray | None:
    """For each position, a number that the references to one paper share, if rows are papers."""
    references = references_of(store, np.arange(len(store.state.rows)), merged=False)
    if not references.width:
        return None
    return find_duplicates(references)


def _copies_of_labeled(state: SearchState, hashes: np.ndarray) -> np.ndarray:
    """The same, where an input of positives or negatives repeats rows of the unlabeled one.

    Other rows that are equal may well be different cases, and so may these where many rows repeat.
    """
    rows, cases = state.rows, np.arange(len(hashes))
    labeled = np.flatnonzero((rows.keys < 0) & (state.labels != UNKNOWN))
    others = np.flatnonzero(rows.keys >= 0)
    if len(labeled) and splits.repeat_rate(hashes[others]) <= splits.RARELY:
        found = splits.matched(hashes[labeled], hashes[others])
        labeled, copies = labeled[found >= 0], others[found[found >= 0]]
        if "id" in state.settings.reading:
            same = (rows.ids.gather(labeled) == rows.ids.gather(copies)).to_numpy()
            labeled, copies = labeled[same], copies[same]
        cases[copies] = labeled
    return cases
