"""Adds what files of verdicts say to the ledger, unless it says so already."""

from collections import defaultdict
from typing import Any

import numpy as np

from pu_keras.data.inputs.kind import POSITIVE, UNKNOWN, is_path
from pu_keras.data.tables.cells import listing, quote
from pu_keras.search.sheets.locating import Locator
from pu_keras.search.sheets.reading import Line, read_lines
from pu_keras.search.store import records as r
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.wording import counted

NO_NAME = "(no name)"
"""Whose vote a line of a sheet is that names nobody, on a row that somebody else has answered."""


def record_files(sources: Any, locator: Locator, reviewer: str = "", final: bool = False) -> None:
    """Takes in a file or a frame of verdicts, or a list of such. The store must be changing.

    Args:
        reviewer: Who gave the verdicts that name nobody.
        final: Whether they are final decisions.
    """
    store, state = locator.store, locator.store.state
    sources = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not sources:
        return
    files = [read_lines(source, store, locator) for source in sources]
    lines = [line for file in files for line in file]
    answered = {line.offer.draw for line in lines if line.offer and line.verdict}
    for source, file in zip(sources, files, strict=True):
        # The sheet as it was written may go with a filled one, to bring back its deleted lines.
        if not any(line.verdict or (line.offer and line.offer.draw in answered) for line in file):
            name = source if is_path(source) else "The frame"
            raise PUError(f"{name} holds no verdict. Fill its column 'verdict' with yes or no.")
    _check_lines(state, [line for line in lines if line.position >= 0 and line.verdict], final)

    before, conflicts = len(state.records), state.in_conflict
    effects = defaultdict[str, list[str]](list)
    for line in _in_order(state, lines):
        if line.offer is not None:
            _add_offer(store, line, lines)
        if line.verdict and line.position >= 0:
            name = line.reviewer or reviewer or _nobody(state, line)
            effects[_add_verdict(store, line, name, final)].append(state.rows.name(line.position))
    if any(map(is_path, sources)):
        new, known = len(effects["new"]) + len(effects["corrected"]), len(effects["known"])
        already = f", and {known:,} had come before" * bool(known)
        progress.say(f"{counted(new, 'decision' if final else 'verdict')} came in{already}.")
    if effects["corrected"]:
        progress.say(
            f"Earlier answers on {listing(effects['corrected'], 5)} are corrected. The ledger "
            "keeps both."
        )
    if len(state.records) > before and (split := state.in_conflict & ~conflicts).any():
        progress.say(
            "Reviewers now disagree on "
            f"{listing([state.rows.name(p) for p in np.flatnonzero(split).tolist()], 5)}. Such a "
            "row isn't found until one of them corrects the answer, or somebody decides it."
        )


def _nobody(state: SearchState, line: Line) -> str:
    """An answer without a name corrects the first vote, which a colleague's sheet must not do."""
    answers = state.answers.get(line.position)
    if not (line.offer and answers and answers.decided) or "" in answers.votes:
        return ""
    earlier = (answer.record for answer in answers.history if answer.record.reviewer != NO_NAME)
    return "" if any((v.draw, v.place) == line.offer[:2] for v in earlier) else NO_NAME


def _in_order(state: SearchState, lines: list[Line]) -> list[Line]:
    """The lines in the order in which they were answered, as far as outside sheets tell it.

    Such a sheet says how many rows were closed when it was drawn. Verdicts on picked rows go before
    it as far as they are needed for that. Within a sheet, a skip goes before a yes or a no.
    """
    sheets, picked = defaultdict[tuple[int, int], list[Line]](list), list[Line]()
    for line in sorted(lines, key=lambda line: line.verdict in r.SIGNS):
        (sheets[line.offer.closed, line.offer.draw] if line.offer else picked).append(line)
    ordered, closed = [], int((state.is_reviewed | (state.labels < 0)).sum())
    for (closed_then, _), sheet in sorted(sheets.items()):
        count = max(0, closed_then - closed)
        part, picked = [*picked[:count], *sheet], picked[count:]
        ordered += part
        closed += sum(line.verdict in r.SIGNS for line in part)
    return [*ordered, *picked]


def _add_offer(store: Store, line: Line, lines: list[Line]) -> None:
    """Notes a line of a sheet that this search didn't draw."""
    state, offer, time = store.state, line.offer, r.now()
    assert offer is not None
    if offer.draw not in state.samples:
        own = {each.offer for each in lines if each.offer and each.offer.draw == offer.draw}
        sampled = offer.sampled or sum(each.probability is not None for each in own)
        counts = offer.rows, offer.labeled, offer.closed
        store.add(r.Draw(time, offer.draw, r.OUTSIDE_SHEET, sampled, line.source, *counts))
    if offer.place not in state.samples[offer.draw].offers:
        key = int(state.rows.keys[line.position]) if line.position >= 0 else None
        chosen = r.SUSPECT if offer.probability is None else r.DRAWN
        store.add(r.Offer(time, key, offer.draw, offer.place, chosen, "", offer.probability))


def _add_verdict(store: Store, line: Line, reviewer: str, final: bool) -> str:
    """Returns what the line did: "known", "corrected" or "new"."""
    state, offer = store.state, None if final else line.offer
    person, answers = state.reviewers.person(reviewer), state.answers.get(line.position)
    key, where = int(state.rows.keys[line.position]), offer[:2] if offer else (None, None)
    said = line.verdict, reviewer, line.reason, line.note
    verdict = r.Verdict(r.now(), key, *said, final, line.source, *where)
    if answers is None and line.verdict == r.WITHDRAWN:
        return "known"
    if answers is None:
        store.add(verdict)
        return "new"

    def repeats(earlier: r.Verdict) -> bool:
        remarks = zip((line.reason, line.note), (earlier.reason, earlier.note), strict=True)
        return earlier.verdict == line.verdict and all(new in ("", old) for new, old in remarks)

    records = (answer.record for answer in answers.history if answer.record.final == final)
    own = [
        v
        for v in records
        if not (person and v.reviewer) or state.reviewers.person(v.reviewer) == person
    ]
    # A file that is given again must not undo what has been corrected since.
    on_this_line = [v for v in own if offer and (v.draw, v.place) == where]
    in_this_file = [v for v in (on_this_line if offer else own) if v.source == line.source != ""]
    standing = answers.decision if final else answers.votes.get(answers.replaced_by(person))
    stands = standing is not None and not offer and repeats(standing.record)
    is_asked_again = not offer and line.position in state.held[person]
    if not is_asked_again and (stands or any(map(repeats, on_this_line[-1:] + in_this_file[-1:]))):
        return "known"
    store.add(verdict)
    old = standing and standing.record.verdict
    return "corrected" if old in r.SIGNS and old != line.verdict else "new"


def _check_lines(state: SearchState, lines: list[Line], final: bool) -> None:
    """Refuses a vote against a label, and two verdicts that differ unless two reviewers gave them.

    A sheet's row had no label when it was drawn, so its vote is kept beside a later label.
    """
    given: dict[int, list[Line]] = defaultdict(list)
    for line in lines:
        if final and line.verdict not in (*r.SIGNS, r.WITHDRAWN):
            raise PUError(
                f"{line.place}: a final decision must be yes, no or withdrawn. "
                f"Received: {quote(line.verdict)}"
            )
        if line.verdict not in r.SIGNS:
            continue
        name, label = state.rows.ids[line.position], state.labels[line.position]
        name = quote(name) if name else state.rows.name(line.position)
        start = f"The verdicts on {name} conflict: {line.place} says {line.verdict}, but"
        for other in given[line.position]:
            persons = {"", *map(state.reviewers.person, (other.reviewer, line.reviewer))}
            if other.verdict != line.verdict and (final or len(persons) < 3):
                raise PUError(
                    f"{start} {other.place} says {other.verdict}. Correct one of the two."
                )
        if label not in (UNKNOWN, r.SIGNS[line.verdict]) and not (final or line.offer):
            raise PUError(
                f"{start} the data has it as {'positive' if label == POSITIVE else 'negative'}. "
                "Correct that line, or overrule the label with --decisions (`decide` in Python)."
            )
        given[line.position].append(line)
