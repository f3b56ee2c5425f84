"""Puts the verdicts of several files together, and works out what sample each draw left."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from pu_keras import progress
from pu_keras.data.pudata import PUData
from pu_keras.errors import PUError
from pu_keras.inputs.kind import NEGATIVE, POSITIVE, UNKNOWN
from pu_keras.labeling.sampling import TOP
from pu_keras.labeling.verdicts import Round, Verdicts
from pu_keras.reviewing.reading import Entry, read_entries
from pu_keras.reviewing.tickets import Ticket

FEWEST_SAMPLED = 10
"""Fewer verdicts of a draw are facts about their rows, and too few to estimate from."""
SKIPPED_SHARE = 0.05
"""From this share of skipped rows on, the report warns of them."""

Drawn = dict[Ticket, int]
"""The position of each row of one draw."""


def gather(sources: Any, data: PUData) -> tuple[PUData, Verdicts]:
    """The data as it was before any verdict was written into it, and the verdicts."""
    sources = [] if sources is None else sources if isinstance(sources, list | tuple) else [sources]
    if not sources:
        return data, Verdicts.of_labels(data.labels)
    return from_entries([entry for each in sources for entry in _with_verdicts(each, data)], data)


def from_entries(entries: list[Entry], data: PUData) -> tuple[PUData, Verdicts]:
    """`gather`, for the lines of files that have been read."""
    values = _agreed(entries, data)
    draws: dict[int, Drawn] = defaultdict(dict)
    for entry in entries:
        if entry.ticket is not None:
            draws[entry.ticket.draw][entry.ticket] = entry.position
    names = {e.ticket.draw: e.source for e in reversed(entries) if e.ticket is not None}

    # A drawn row had no label then. Counting it as labeled now would hide what the sample found.
    in_draws = np.isin(np.arange(len(data)), [p for rows in draws.values() for p in rows.values()])
    values = np.where(values == UNKNOWN, data.labels, values)
    data = replace(data, labels=np.where(in_draws, UNKNOWN, data.labels).astype(np.int8))
    values = np.where(data.labeled, UNKNOWN, values).astype(np.int8)
    drawn = in_draws & (values != UNKNOWN)
    picked = int(((values != UNKNOWN) & ~drawn & (data.labels == UNKNOWN)).sum())
    if picked:
        progress.say(
            f"{picked:,} verdicts are on rows that no review drew. They train the model, and "
            "don't count as a sample."
        )

    warnings: list[str] = []
    rounds = []
    for number, rows in draws.items():
        found = _round(names[number], rows, list(draws.values()), values, drawn, data, warnings)
        rounds += [] if found is None else [found]
    return data, Verdicts(values, drawn, tuple(rounds), tuple(warnings))


def _with_verdicts(source: Any, data: PUData) -> list[Entry]:
    entries = read_entries(source, data)
    if not any(entry.value for entry in entries):
        name = entries[0].source if entries else source
        raise PUError(f"{name} holds no verdict. Fill its column 'verdict' with yes or no.")
    return entries


def _agreed(entries: list[Entry], data: PUData) -> np.ndarray:
    """Each position's verdict. Refuses two that differ, or one that differs from a label."""
    words = {POSITIVE: "yes", NEGATIVE: "no"}
    first: dict[int, Entry] = {}
    for entry in (entry for entry in entries if entry.value):
        other = first.setdefault(entry.position, entry)
        label = data.labels[entry.position]
        if other.value != entry.value:
            against = f"{other.place} says {words[other.value]}"
        elif label not in (UNKNOWN, entry.value):
            against = f"the data has it as {'positive' if label == POSITIVE else 'negative'}"
        else:
            continue
        ids, row = data.ids, data.row_numbers[entry.position]
        name = f"row {row}" if ids is None else repr(ids[entry.position])
        raise PUError(
            f"The verdicts on {name} conflict: {entry.place} says {words[entry.value]}, but "
            f"{against}. Correct one of the two."
        )
    values = np.zeros(len(data), np.int8)
    values[list(first)] = [entry.value for entry in first.values()]
    return values


def _round(
    name: str,
    rows: Drawn,
    draws: list[Drawn],
    values: np.ndarray,
    drawn: np.ndarray,
    data: PUData,
    warnings: list[str],
) -> Round | None:
    """The sample of one draw, if it has enough verdicts. Its flaws are added to `warnings`."""
    answered = [ticket for ticket, position in rows.items() if values[position]]
    if sum(ticket.stratum != TOP for ticket in answered) < FEWEST_SAMPLED:
        warnings.append(
            f"{name} has fewer than {FEWEST_SAMPLED} verdicts on sampled rows. They train the "
            "model, but are too few to estimate from."
        )
        return None
    # The rows were shuffled, so all up to the last answered one are a sample of their own.
    last = max(ticket.order for ticket in answered)
    reached = [ticket for ticket in rows if ticket.order <= last]
    sampled = [ticket for ticket in reached if ticket.stratum != TOP]
    missing, skipped = last + 1 - len(reached), len(reached) - len(answered)
    if missing + skipped > SKIPPED_SHARE * (last + 1):
        warnings.append(
            f"In {name}, {missing + skipped} of the first {last + 1} rows, in the order in which "
            f"they were drawn, {'have no verdict or are gone' if missing else 'have no verdict'}. "
            "If only some kinds of rows were answered, those are no random sample. So the "
            "intervals allow for any answer to the others: fill them in to narrow the intervals."
        )
    then = answered[0]
    in_stratum = np.bincount([ticket.stratum for ticket in sampled])
    weights = np.array([ticket.size / in_stratum[ticket.stratum] for ticket in sampled])
    if missing <= SKIPPED_SHARE * (last + 1) / 2:  # too few to matter
        missing = 0
    else:
        weights = np.array([t.size / t.count * t.total / (last + 1) for t in sampled])

    earlier = {
        position
        for other in draws
        for ticket, position in other.items()
        if ticket.known < then.known and values[position]
    }
    others, others_then = int(((values != 0) & ~drawn).sum()), then.known - len(earlier)
    if others_then > others:
        warnings.append(
            f"{name} was drawn when {others_then - others:,} more rows had a verdict or were "
            "known negatives. Give the sheets of all rounds to --verdicts."
        )
    added = len(data) - then.rows
    if added > 0:
        warnings.append(
            f"{added:,} rows were added after {name} was drawn, so they were never sampled. The "
            "figures assume that they are like the older rows with the same score."
        )
    share = then.labeled / then.rows
    since = data.n_positive - share * len(data) - 2 * np.sqrt(abs(added) * share)
    return Round(
        rows=np.array([rows[ticket] for ticket in sampled]),
        weights=weights,
        missing=missing,
        excluded=(*earlier, *(position for t, position in rows.items() if t.stratum == TOP)),
        others_open=float(np.clip(1 - others_then / max(1, others), 0, 1)),
        labeled_since=max(0.0, since) * data.single_sample,
    )
