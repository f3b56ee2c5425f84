"""Puts the verdicts of several files together, and works out what sample each draw left."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras import progress
from pu_keras.data.pudata import PUData
from pu_keras.errors import PUError
from pu_keras.inputs.kind import NEGATIVE, POSITIVE, UNKNOWN, is_path
from pu_keras.labeling.sampling import TOP
from pu_keras.labeling.verdicts import Round, Verdicts
from pu_keras.reviewing.reading import GONE, Entry, read_entries
from pu_keras.reviewing.tickets import Ticket
from pu_keras.tables.cells import quote

FEWEST_SAMPLED = 10
"""Fewer verdicts of a draw are facts about their rows, and too few to estimate from."""
FEW, MOST_SKIPPED = 0.05, 0.25
"""From the first share of skipped rows on, the report warns. From the second, none is a sample."""

Drawn = dict[Ticket, Entry]
"""The lines of one draw."""


def gather(sources: Any, data: PUData, same_rows: bool = False) -> tuple[PUData, Verdicts]:
    """The data as it was before any verdict was written into it, and the verdicts.

    The data's `origin` gains the paths of the `sheets`, and the number of `verdicts` of each draw.

    Args:
        same_rows: Whether the data is known to be in the order that the verdicts' numbers count.
    """
    sources = [] if sources is None else sources if isinstance(sources, list | tuple) else [sources]
    if not sources:
        return data, Verdicts.of_labels(data.labels)
    files = [read_entries(source, data, same_rows) for source in sources]
    entries = [entry for file in files for entry in file]
    answered = {
        (_draw_of(entry), entry.ticket or entry.position) for entry in entries if entry.value
    }
    counts = Counter(draw for draw, _ in answered)
    for source, file in zip(sources, files, strict=True):
        # The sheet as it was written may go with a filled one, to bring back its deleted lines.
        if not any(entry.value or (entry.ticket and _draw_of(entry) in counts) for entry in file):
            name = file[0].source if file else source
            raise PUError(f"{name} holds no verdict. Fill its column 'verdict' with yes or no.")
    sheets = [str(Path(source).absolute()) if is_path(source) else None for source in sources]
    origin = (data.origin or {}) | {"sheets": sheets, "verdicts": dict(counts)}
    return from_entries(entries, replace(data, origin=origin))


def from_entries(entries: list[Entry], data: PUData) -> tuple[PUData, Verdicts]:
    """`gather`, for the lines of files that have been read."""
    values = _agreed([entry for entry in entries if entry.position != GONE], data)
    draws: dict[int, Drawn] = defaultdict(dict)
    for entry in sorted(entries, key=lambda entry: entry.value != UNKNOWN):
        if entry.ticket is not None:
            draws[entry.ticket.draw][entry.ticket] = entry
    warnings: list[str] = []
    samples = [found for lines in draws.values() if (found := _sample(lines, values, warnings))]

    # A drawn row had no label then. Counting it as labeled now would hide what the sample found.
    positions = [entry.position for lines in samples for entry in lines.values()]
    in_samples = np.isin(np.arange(len(data)), positions)
    values = np.where(values == UNKNOWN, data.labels, values)
    data = replace(data, labels=np.where(in_samples, UNKNOWN, data.labels).astype(np.int8))
    values = np.where(data.labeled, UNKNOWN, values).astype(np.int8)
    drawn = in_samples & (values != UNKNOWN)
    if picked := int(((values != UNKNOWN) & ~drawn & (data.labels == UNKNOWN)).sum()):
        progress.say(
            f"{picked:,} verdicts are on rows that somebody picked. They train the model, and "
            "don't count as a sample."
        )
    verdicts = Verdicts(values, drawn)
    rounds = [_round(lines, samples, verdicts, data, warnings) for lines in samples]
    return data, Verdicts(values, drawn, tuple(filter(None, rounds)), tuple(warnings))


def _draw_of(entry: Entry) -> str:
    return str(entry.ticket.draw) if entry.ticket else "picked"


def _name_of(lines: Drawn) -> str:
    """What warnings call a draw. It is in quotes, so a private folder leaves it out."""
    return quote(Path(next(reversed(lines.values())).source).name)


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


def _sample(lines: Drawn, values: np.ndarray, warnings: list[str]) -> Drawn | None:
    """The lines of a draw up to the last answered one, or None if a person chose among them.

    They were shuffled, so any first part is a sample. The intervals allow for any answer to a
    skipped line. They can't for a deleted one, which might have been any row.
    """
    total = 1 + max((ticket.order for ticket, entry in lines.items() if entry.value), default=-1)
    reached = {ticket: entry for ticket, entry in lines.items() if ticket.order < total}
    answers = Counter(values[e.position] for e in reached.values() if e.position != GONE)
    skipped, rarer = answers[UNKNOWN], min(answers[POSITIVE], answers[NEGATIVE])
    deleted, name = total - len(reached), _name_of(lines)
    among = f"of the first {total} rows that were drawn for {name}"
    no_sample = "so its verdicts are no random sample. They only train the model."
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


def _round(
    lines: Drawn, samples: list[Drawn], verdicts: Verdicts, data: PUData, warnings: list[str]
) -> Round | None:
    """The sample of one draw, if it has enough verdicts. Its flaws are added to `warnings`."""
    name, then = _name_of(lines), next(iter(lines))
    in_stratum = Counter(ticket.stratum for ticket in lines)
    # A row that has left the data stands for others that have left it, and drops out with them.
    sampled = {t: e.position for t, e in lines.items() if t.stratum != TOP and e.position != GONE}
    if np.count_nonzero(verdicts.values[list(sampled.values())]) < FEWEST_SAMPLED:
        warnings.append(
            f"{name} has fewer than {FEWEST_SAMPLED} verdicts on sampled rows. They train the "
            "model, but are too few to estimate from."
        )
        return None
    earlier = [e for other in samples for t, e in other.items() if t.known < then.known and e.value]
    others = int(((verdicts.values != UNKNOWN) & ~verdicts.drawn).sum())
    others_then = then.known - len(earlier)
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
        rows=np.array(list(sampled.values())),
        weights=np.array([ticket.size / in_stratum[ticket.stratum] for ticket in sampled]),
        others_open=float(np.clip(1 - others_then / max(1, others), 0, 1)),
        labeled_since=max(0.0, since) * data.single_sample,
    )
