"""The reviewers of a search: each one's share of the work, their agreement, and their reasons."""

from __future__ import annotations

from collections import Counter, defaultdict

from pu_keras.search.store import records as r
from pu_keras.search.store.state import SearchState
from pu_keras.utils.deferred import pl

_VOTES = (r.YES, r.NO, r.PENDING, r.SKIPPED)


def reviewers_frame(state: SearchState) -> pl.DataFrame:
    """A line for each reviewer, with their votes and final decisions as they stand.

    `share` is the reviewer's part of all yes and no votes.
    """
    counts, name = defaultdict[str, Counter[str]](Counter), state.reviewers.name
    for answers in state.answers.values():
        for vote in answers.votes.values():
            counts[name(vote.record.reviewer)][vote.record.verdict] += 1
        if answers.decision:
            counts[name(answers.decision.record.reviewer)]["decisions"] += 1
    total = sum(own[r.YES] + own[r.NO] for own in counts.values()) or 1
    columns = (*_VOTES, "decisions")
    lines = [
        (who, *(own[column] for column in columns), (own[r.YES] + own[r.NO]) / total)
        for who, own in counts.items()
    ]
    types = [("reviewer", pl.String), *((c, pl.Int64) for c in columns), ("share", pl.Float64)]
    frame = pl.DataFrame(lines, types, orient="row")
    return frame.sort("share", "reviewer", descending=[True, False])


def agreement_frame(state: SearchState) -> pl.DataFrame:
    """A line for each two reviewers who gave a row its first two votes, as they voted then."""
    tables = defaultdict[tuple[str, str], Counter[tuple[str, str]]](Counter)
    for answers in state.answers.values():
        if answers.pair:
            records = (vote.record for vote in answers.pair.values())
            first, second = sorted((state.reviewers.name(v.reviewer), v.verdict) for v in records)
            tables[first[0], second[0]][first[1], second[1]] += 1
    cells = {
        "both_yes": (r.YES, r.YES),
        "only_first": (r.YES, r.NO),
        "only_second": (r.NO, r.YES),
        "both_no": (r.NO, r.NO),
    }
    lines = []
    for names, table in sorted(tables.items()):
        counts = [table[cell] for cell in cells.values()]
        lines.append((*names, sum(counts), *counts, cohens_kappa(*counts)))
    types = [("first", pl.String), ("second", pl.String), ("rows", pl.Int64)]
    types += [*((name, pl.Int64) for name in cells)]
    return pl.DataFrame(lines, [*types, ("kappa", pl.Float64)], orient="row")


def cohens_kappa(both_yes: int, only_first: int, only_second: int, both_no: int) -> float | None:
    """Two raters' agreement beyond chance (Cohen 1960). It is undefined if all votes are the same.

    >>> cohens_kappa(20, 5, 10, 15), cohens_kappa(0, 0, 0, 9)
    (0.4, None)
    """
    rows = both_yes + only_first + only_second + both_no
    first, second = both_yes + only_first, both_yes + only_second
    by_chance = first * second + (rows - first) * (rows - second)
    if by_chance == rows**2:
        return None
    return (rows * (both_yes + both_no) - by_chance) / (rows**2 - by_chance)


def reason_key(reason: str) -> str:
    """What all spellings of a reason share, whatever their letter case and spacing."""
    return " ".join(reason.casefold().split())


def reasons_of(state: SearchState) -> dict[str, str]:
    """The reasons of the answers that stand, by their first use and as spelled then."""
    standing = {
        reason_key(answer.record.reason)
        for answers in state.answers.values()
        for answer in (*answers.votes.values(), answers.decision)
        if answer
    }
    given = (a for answers in state.answers.values() for a in answers.history if a.record.reason)
    found: dict[str, str] = {}
    for answer in sorted(given, key=lambda answer: answer.step):
        if (key := reason_key(answer.record.reason)) and key in standing:
            found.setdefault(key, answer.record.reason)
    return found
