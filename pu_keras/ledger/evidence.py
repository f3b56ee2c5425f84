"""From a ledger's events to `Verdicts`: which rows are a sample, and of what."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pu_keras.data.inputs.kind import NEGATIVE, POSITIVE, UNKNOWN
from pu_keras.data.tables.cells import quote
from pu_keras.estimates.sampling import TOP
from pu_keras.estimates.stopping import Reading
from pu_keras.estimates.verdicts import Round, Verdicts
from pu_keras.ledger.events import DRAWN, OFFERED, PICKED, SIGNS
from pu_keras.ledger.roster import GONE, Roster
from pu_keras.ledger.standing import Standing
from pu_keras.ledger.tickets import Ticket

FEWEST_SAMPLED = 10
"""Fewer verdicts of a draw are facts about their rows, and too few to estimate from."""
FEW, MOST_SKIPPED = 0.05, 0.25
"""From the first share of skipped rows on, the report warns. From the second, none is a sample."""


class Line(NamedTuple):
    """A row of a sheet: its position, whether the sheet decided it, and its first event's place."""

    position: int
    decided: bool
    source: str
    turn: int


Sheet = dict[Ticket, Line]


def evidence(standing: Standing) -> tuple[np.ndarray, Verdicts]:
    """The labels as they were before any verdict was written into them, and the verdicts."""
    roster, signs = standing.roster, standing.signs()
    warnings: list[str] = []
    sheets = [found for each in _sheets(standing) if (found := _reached(each, signs, warnings))]
    on_sheets = standing.mask(line.position for sheet in sheets for line in sheet.values())
    live = _reached_live(standing)

    # A drawn row had no label then. Counting it as labeled now would hide what the sample found.
    values = np.where(signs == UNKNOWN, roster.labels, signs)
    labels = np.where(on_sheets | standing.mask(live) | (signs != 0), UNKNOWN, roster.labels)
    values = np.where(labels == POSITIVE, UNKNOWN, values).astype(np.int8)
    roster = replace(roster, labels=labels.astype(np.int8))

    # Known negatives were closed before the first event.
    turns = np.zeros(len(roster))
    turns[labels == NEGATIVE] = -1 - np.arange(np.count_nonzero(labels == NEGATIVE))
    turns[list(standing.turns)] = list(standing.turns.values())
    off_sheets = np.sort(turns[(values != 0) & ~on_sheets])
    rounds = [_round(each, sheets, roster, values, off_sheets, turns, warnings) for each in sheets]
    sampled = [position for position in live if standing.offers[position].chosen == DRAWN]
    if np.count_nonzero(values[sampled]) >= FEWEST_SAMPLED:
        chances = np.array([standing.offers[position].chance for position in sampled], float)
        rounds.append(Round(np.array(sampled), 1 / chances / len(sampled)))
        on_sheets[sampled] = True

    verdicts = Verdicts(
        values,
        on_sheets & (values != UNKNOWN),
        tuple(filter(None, rounds)),
        tuple(warnings),
        turns=turns,
        searched=standing.mask(live) & (values != UNKNOWN),
        opinions=standing.opinions(),
    )
    return roster.labels, _by_batch(verdicts, roster)


def _sheets(standing: Standing) -> list[Sheet]:
    """The lines of each draw that has been written as a sheet."""
    lines: dict[str, Line] = {}
    for turn, (event, position) in enumerate(zip(standing.events, standing.positions, strict=True)):
        if event.ticket and (event.verdict != OFFERED or event.ticket not in lines):
            first = lines[event.ticket].turn if event.ticket in lines else turn
            lines[event.ticket] = Line(position, event.verdict in SIGNS, event.source, first)
    sheets: dict[int, Sheet] = defaultdict(dict)
    for text, line in lines.items():
        ticket = Ticket.parse(text)
        sheets[ticket.draw][ticket] = line
    return list(sheets.values())


def _name_of(sheet: Sheet) -> str:
    """What warnings call a draw. It is in quotes, so a private folder leaves it out."""
    return quote(Path(max(sheet.values(), key=lambda line: line.decided).source).name)


def _reached(sheet: Sheet, signs: np.ndarray, warnings: list[str]) -> Sheet | None:
    """The lines of a draw up to the last answered one, or None if a person chose among them.

    They were shuffled, so any first part is a sample. The intervals allow for any answer to a
    skipped line. They can't for a deleted one, which might have been any row.
    """
    total = 1 + max((ticket.order for ticket, line in sheet.items() if line.decided), default=-1)
    reached = {t: sheet[t] for t in sorted(sheet, key=lambda t: t.order) if t.order < total}
    answers = Counter(signs[line.position] for line in reached.values() if line.position != GONE)
    skipped, rarer = answers[UNKNOWN], min(answers[POSITIVE], answers[NEGATIVE])
    deleted, name = total - len(reached), _name_of(sheet)
    among = f"of the first {total} rows that were drawn for {name}"
    no_sample = "so its verdicts are no random sample. They only train the model."
    if all(ticket.stratum == TOP for ticket in sheet):
        return None if deleted else reached
    if deleted > FEW * rarer:
        warnings.append(
            f"{deleted} {among} were deleted, {no_sample} For figures, give the sheet as it was "
            "written to --verdicts too."
        )
    elif skipped > (MOST_SKIPPED if rarer else FEW) * total:
        warnings.append(
            f"{skipped} {among} have no verdict, {no_sample} For figures, answer those rows too, "
            "with yes or no."
        )
    else:
        if skipped > FEW * total:
            warnings.append(
                f"{skipped} {among} have no verdict. The intervals allow for any answer to them: "
                "fill them in to narrow the intervals."
            )
        return reached
    return None


def _reached_live(standing: Standing) -> list[int]:
    """The rows that were offered one by one, and that their reviewer answered or passed over."""
    offers = {p: offer for p, offer in standing.offers.items() if not offer.ticket}
    answered = [p for p in offers if p in standing.answers and standing.answers[p].chosen != PICKED]
    last: dict[str, int] = {}
    for position in sorted(answered, key=standing.turns.__getitem__):
        last[offers[position].reviewer] = standing.turns[position]
    return [p for p, offer in offers.items() if standing.turns[p] <= last.get(offer.reviewer, -1)]


def _round(
    sheet: Sheet,
    sheets: list[Sheet],
    roster: Roster,
    values: np.ndarray,
    others: np.ndarray,
    turns: np.ndarray,
    warnings: list[str],
) -> Round | None:
    """The sample of one sheet, if it has enough verdicts. Its flaws are added to `warnings`.

    This also sets the sheet's `turns`: its tickets say after how many of the `others` it was drawn.
    """
    name, then = _name_of(sheet), next(iter(sheet))
    earlier = sum(x.decided for each in sheets for t, x in each.items() if t.known < then.known)
    before = then.known - earlier
    turn = np.append(-len(roster) - 1, others)[np.clip(before, 0, len(others))] + 0.5
    for ticket, line in sheet.items():
        if line.position != GONE:
            turns[line.position] = turn + 1e-8 * (2 * then.known - (ticket.stratum == TOP))

    in_stratum = Counter(ticket.stratum for ticket in sheet)
    # A row that has left the data stands for others that have left it, and drops out with them.
    sampled = {t: x.position for t, x in sheet.items() if t.stratum != TOP and x.position != GONE}
    if np.count_nonzero(values[list(sampled.values())]) < FEWEST_SAMPLED:
        if sampled:
            warnings.append(
                f"{name} has fewer than {FEWEST_SAMPLED} verdicts on sampled rows. They train the "
                "model, but are too few to estimate from."
            )
        return None
    if before > len(others):
        warnings.append(
            f"{name} was drawn when {before - len(others):,} more rows had a verdict or were "
            "known negatives. Give the sheets of all rounds to --verdicts."
        )
    weights = np.array([ticket.size / in_stratum[ticket.stratum] for ticket in sampled])
    found = Round(np.array(list(sampled.values())), weights)
    if roster.batches.any():  # the ledger knows which rows and labels came later
        return found
    added = len(roster) - then.rows
    if added > 0:
        warnings.append(
            f"{added:,} rows were added after {name} was drawn, so they were never sampled. The "
            "figures assume that they are like the older rows with the same score."
        )
    share = then.labeled / then.rows
    since = roster.labeled.sum() - share * len(roster) - 2 * np.sqrt(abs(added) * share)
    return replace(found, labeled_since=max(0.0, since) * roster.single_sample)


def _by_batch(verdicts: Verdicts, roster: Roster) -> Verdicts:
    """Lets each batch's sampled rows stand for that batch, and marks the batches that lack any."""
    if not verdicts.rounds or not roster.batches.any():
        return verdicts
    rows = verdicts.sampled
    weights = np.concatenate([each.weights * len(each.rows) for each in verdicts.rounds])
    count, of_rows = roster.batches.max() + 1, roster.batches[rows]
    sizes = np.bincount(roster.batches[~roster.labeled], minlength=count)
    sampled = np.bincount(of_rows, minlength=count) >= np.minimum(FEWEST_SAMPLED, sizes / 100)
    stands_for = np.bincount(of_rows, weights, count) + 1e-9
    factors = sizes / stands_for * len(rows)
    factors = np.where(sampled, factors, np.minimum(factors, 1))
    rounds = [
        replace(r, weights=r.weights * factors[roster.batches[r.rows]]) for r in verdicts.rounds
    ]
    unsampled, warnings = ~sampled[roster.batches], verdicts.warnings
    if unsampled.all():
        return verdicts
    if left := int((unsampled & ~roster.labeled).sum()):
        warnings += (
            f"{left:,} newer rows have not been sampled yet. The figures take them to be roughly "
            "like the older rows with the same score, until a review draws from them.",
        )
    return replace(verdicts, rounds=tuple(rounds), unsampled=unsampled, warnings=warnings)


def reading_of(standing: Standing, values: np.ndarray, labels: np.ndarray) -> Reading:
    """The rows that the search chose since its last batch came, in the order of their choice."""
    signs, live = standing.signs(), _reached_live(standing)
    sheets = [found for each in _sheets(standing) if (found := _reached(each, signs, []))]
    sheets.sort(key=lambda sheet: min(line.turn for line in sheet.values()))
    turns = {position: (standing.turns[position], 0) for position in live}
    for sheet in sheets:
        start = min(line.turn for line in sheet.values())
        turns |= {line.position: (start, ticket.order) for ticket, line in sheet.items()}
    turns.pop(GONE, None)
    order = [
        p for p in sorted(turns, key=turns.__getitem__) if turns[p][0] >= standing.roster.since
    ]
    is_open = (labels == UNKNOWN) & (values == UNKNOWN)
    undecided = int(is_open[order].sum())
    return Reading(values[order] >= 0, int(is_open.sum()) - undecided, undecided, bool(live))
