"""Puts the verdicts of files together with those in a model folder's ledger."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pu_keras.classifier import manifest
from pu_keras.data.inputs.kind import POSITIVE, UNKNOWN, is_added, is_path
from pu_keras.data.pudata import PUData
from pu_keras.data.tables.cells import listing
from pu_keras.estimates.verdicts import Verdicts
from pu_keras.ledger.events import NO, OFFERED, PICKED, SECOND, SIGNS, YES, Event, has_answers, now
from pu_keras.ledger.evidence import evidence
from pu_keras.ledger.record import Record
from pu_keras.ledger.roster import GONE, Roster
from pu_keras.ledger.standing import Standing
from pu_keras.ledger.tickets import Ticket, are_other_rows, marks_of
from pu_keras.reviewing.reading import Entry, read_entries
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike


class Gathered(NamedTuple):
    """The `data` as it was before any verdict was written into it, the verdicts, and their record.

    The data's `origin` names the `search`, and has the number of `verdicts` of each draw.
    """

    data: PUData
    verdicts: Verdicts
    record: Record


def gather(sources: Any, data: PUData, folder: PathLike | None = None) -> Gathered:
    """Reads files or frames of verdicts, and goes on with the search in `folder` if it has one."""
    sources = [] if sources is None else sources if isinstance(sources, list | tuple) else [sources]
    earlier = origin_of(folder)
    data = _with_added(data, earlier, Path(folder or ""))
    standing = (
        None if data.private or not earlier else _continued(Path(folder or ""), data, bool(sources))
    )
    origin = (data.origin or {}) | {"search": earlier["search"] if standing else data.digest}
    same_rows = standing is not None or earlier.get("digest") == data.digest
    standing = standing or Standing(Roster.of(data))
    if not sources and not has_answers(standing.events):
        record = Record(standing.roster, standing.events)
        return Gathered(replace(data, origin=origin), Verdicts.of_labels(data.labels), record)

    take_in(sources, data, standing, same_rows)
    labels, verdicts = evidence(standing)
    if picked := int(((verdicts.values != 0) & ~verdicts.teaching & (labels == UNKNOWN)).sum()):
        progress.say(
            f"{picked:,} verdicts are on rows that somebody picked. They train the model, and "
            "don't count as a sample."
        )
    decided = [event for event in standing.answers.values() if event.verdict in SIGNS]
    draws = Counter(str(Ticket.parse(e.ticket).draw) if e.ticket else PICKED for e in decided)
    sheets = [str(Path(source).absolute()) for source in sources if is_path(source)]
    data = replace(data, labels=labels, origin=origin | {"sheets": sheets, "verdicts": dict(draws)})
    return Gathered(data, verdicts, Record(standing.roster, standing.events))


def take_in(
    sources: list[Any], data: PUData, standing: Standing, same_rows: bool, reviewer: str = ""
) -> None:
    """Adds what the `sources` say to `standing`, unless it says so already.

    Args:
        same_rows: Whether the data is known to be in the order that the verdicts' numbers count.
        reviewer: Who gave the verdicts that name nobody.
    """
    files = [read_entries(source, data, standing.roster, same_rows) for source in sources]
    entries = [entry for file in files for entry in file]
    answered = {e.ticket.draw for e in entries if e.ticket and e.event.verdict != OFFERED}
    for source, file in zip(sources, files, strict=True):
        # The sheet as it was written may go with a filled one, to bring back its deleted lines.
        if not any(
            e.event.verdict != OFFERED or (e.ticket and e.ticket.draw in answered) for e in file
        ):
            name = source if is_path(source) else "The frame"
            raise PUError(f"{name} holds no verdict. Fill its column 'verdict' with yes or no.")
    _check_agreement([e for e in entries if e.position != GONE], standing.roster)

    said = {(e.ticket, e.source, e.reviewer): e.verdict for e in standing.events}
    tickets, changes = {"", *(event.ticket for event in standing.events)}, Counter[bool]()
    for event, position, *_ in sorted(entries, key=lambda entry: entry.event.verdict in SIGNS):
        if event.verdict == OFFERED:
            if event.ticket not in tickets:
                standing.add(event, position)
            continue
        event = event._replace(reviewer=event.reviewer or reviewer)
        # A sheet that is given again must not undo what has been corrected since.
        if event.ticket and said.get((event.ticket, event.source, event.reviewer)) == event.verdict:
            continue
        event, first = standing.placed(event, position), standing.answers.get(position)
        old = standing.seconds.get(position) if event.chosen == SECOND else first
        if old and old.verdict == event.verdict and event.ticket in tickets:
            continue
        if first and first.verdict in SIGNS and first.verdict != event.verdict:
            changes[event.chosen == SECOND] += 1
        standing.add(event, position)
    if changes[False]:
        progress.say(f"{changes[False]:,} verdicts correct earlier ones. The ledger keeps both.")
    if changes[True]:
        progress.say(
            f"{changes[True]:,} verdicts differ from another reviewer's. They are second opinions, "
            "and the first ones stand. To correct those, give that reviewer's name as `reviewer`."
        )


def origin_of(folder: PathLike | None) -> dict[str, Any]:
    """That of the classifier in `folder`, if there is one."""
    with suppress(PUError):
        return dict(manifest.read(Path(folder))["origin"] or {}) if folder else {}
    return {}


def _with_added(data: PUData, earlier: dict[str, Any], folder: Path) -> PUData:
    """The data with the files that `update` has added to it, if it lacks their rows."""
    origin, files = data.origin or {}, earlier.get("sources", {})
    added = {role: file for role, file in files.items() if is_added(role)}
    if not added or origin.get("sources", {}) | added != files or origin["sources"] == files:
        return data
    if (record := Record.read(folder)) is None:
        return data
    if GONE not in Roster.of(data).find(record.roster.numbers, record.roster.ids):
        return data
    progress.say(f"Going on with the files that were added to {folder}.")
    return PUData.read(files, origin["scenario"], **origin["options"])


def _continued(folder: Path, data: PUData, with_sheets: bool) -> Standing | None:
    """The folder's events on the rows of `data`, or None if it has none or they are on others.

    A row that has been labeled or cleared since gets that as a verdict, where a sample from before
    stands for it or it has another verdict.
    """
    if (record := Record.read(folder)) is None or not record.events:
        return None
    roster = Roster.of(data).after(record.roster, len(record.events))
    standing, by_id = Standing.of(record.events, roster), _both_have_ids(roster, record.roster)
    marks = {p: e.mark for p, e in zip(standing.positions, standing.events, strict=True)}
    gone = marks.pop(GONE, None) is not None
    rows = data.inputs.spec.show(data.inputs, data.index[list(marks)[:500]])
    if (gone and not by_id) or are_other_rows(rows, list(marks.values())[:500], by_id):
        return None

    old = record.roster
    places = roster.find(old.numbers, old.ids)
    still_labeled = roster.labeled[places[old.labeled & (places != GONE)]]
    if roster.single_sample and 2 * still_labeled.sum() < len(still_labeled):
        return None  # the labels answer another question
    places, signs = places[(old.labels == UNKNOWN) & (places != GONE)], standing.signs()
    if not with_sheets and not len(standing.sampled_batches()):
        places = places[signs[places] != UNKNOWN]
    places = places[roster.labels[places] != UNKNOWN]
    places = places[roster.labels[places] != signs[places]]
    if names := listing([roster.name(p) for p in places[signs[places] != UNKNOWN]]):
        progress.say(f"Warning: new labels reverse the verdicts on {names}. The ledger keeps both.")
    for position, mark in zip(places.tolist(), marks_of(data, places), strict=True):
        verdict = YES if roster.labels[position] == POSITIVE else NO
        event = Event(now(), *roster.key(position), verdict, source="the data's labels", mark=mark)
        standing.add(standing.placed(event, position), position)
    if answered := sum(event.verdict in SIGNS for event in standing.answers.values()):
        progress.say(f"Going on with the {answered:,} verdicts in the ledger of {folder}.")
    answers = zip(standing.events, standing.positions, strict=True)
    if left := {(e.row, e.id) for e, p in answers if p == GONE and e.verdict in SIGNS}:
        progress.say(
            f"Warning: {len(left):,} rows with a verdict are no longer in the data. The ledger "
            "keeps their verdicts, but the model and its figures leave them out."
        )
    return standing


def _both_have_ids(new: Roster, old: Roster) -> bool:
    return new.ids is not None and old.ids is not None


def _check_agreement(entries: list[Entry], roster: Roster) -> None:
    """Refuses a verdict against a label, and two that differ unless two reviewers gave them."""
    given: dict[int, list[Entry]] = {}
    for entry in (entry for entry in entries if entry.event.verdict in SIGNS):
        event, label = entry.event, roster.labels[entry.position]
        against = [
            f"{other.place} says {other.event.verdict}"
            for other in given.setdefault(entry.position, [])
            if other.event.verdict != event.verdict
            and len({"", other.event.reviewer, event.reviewer}) < 3
        ]
        if label not in (UNKNOWN, SIGNS[event.verdict]):
            against.append(f"the data has it as {'positive' if label == POSITIVE else 'negative'}")
        if against:
            raise PUError(
                f"The verdicts on {repr(event.id) if event.id else f'row {event.row}'} conflict: "
                f"{entry.place} says {event.verdict}, but {against[0]}. Correct one of the two."
            )
        given[entry.position].append(entry)
