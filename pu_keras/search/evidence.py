"""From the ledger to the library's `Verdicts`: which rows are a random sample, and of what."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pu_keras.data.inputs.kind import NEGATIVE, POSITIVE, UNKNOWN
from pu_keras.data.tables.cells import quote
from pu_keras.estimates.verdicts import FEWEST_SAMPLED, Round, Verdicts
from pu_keras.search.stopping.audit import answered_rows
from pu_keras.search.store import records as r
from pu_keras.search.store.state import Sample, SearchState

FEW, MOST_SKIPPED = 0.05, 0.25
"""From the first share of skipped rows on, the report warns. From the second, none is a sample."""
FEWEST_LABELED = 3
"""Training needs so many labeled rows. Where the inputs have fewer, the first finds stand in."""


class Evidence(NamedTuple):
    """What is known of the rows that a model trains on.

    Attributes:
        positions: Those rows. `labels` and `verdicts` have an entry for each of them.
        labels: The labels as they were before any verdict or sample.
        negatives: The positions of the known negatives from outside the population.
    """

    positions: np.ndarray
    labels: np.ndarray
    verdicts: Verdicts
    negatives: np.ndarray


def evidence_of(state: SearchState) -> Evidence:
    rows, warnings = state.rows, list[str]()
    values = state.best_guesses[state.originals]
    # A copy of a separate positive is still a row of the population, and is known to be positive.
    counts = ~state.is_duplicate | (rows.in_population & ~rows.in_population[state.originals])
    is_used = counts & (rows.in_population | (values == POSITIVE))
    turns = _turns(state)

    samples, on_sheets = [], np.zeros(len(rows), bool)
    for sheet in (s for s in state.samples.values() if s.draw.kind != r.PAGE and s.verdicts):
        if (offers := _reached(state, sheet, values, warnings)) is not None:
            on_sheets[_positions(state, offers)] = True
            samples.append(_sheet_sample(state, sheet, offers, turns, warnings))
    on_page, sheets = _reached_on_page(state), len(samples)
    samples += [_page_sample(state, on_page), *_audit_samples(state, turns)]
    rounds = [each for each in samples if len(each.rows)]
    if sum(np.count_nonzero(values[each.rows]) for each in rounds) < FEWEST_SAMPLED:
        if any(len(each.rows) for each in samples[:sheets]):
            warnings.append(
                f"The sheets have fewer than {FEWEST_SAMPLED} verdicts on sampled rows. They train "
                "the model, but are too few to estimate from."
            )
        rounds = []
    for each in rounds:
        on_sheets[each.rows] = True

    searched = state.mask(on_page)
    labels = _labels(state, on_sheets | searched, turns)
    for position in _first_finds(state, labels, on_sheets, turns):
        labels[position], on_sheets[position], searched[position] = POSITIVE, False, False
    values = np.where(labels == POSITIVE, UNKNOWN, values).astype(np.int8)

    positions = np.flatnonzero(is_used)
    pairs = [
        answers.pair.values() for answers in state.answers.values() if answers.has_sampled_pair
    ]
    verdicts = Verdicts(
        values,
        on_sheets & (values != UNKNOWN),
        tuple(each.among(labels != POSITIVE) for each in rounds),
        tuple(warnings),
        turns=turns,
        searched=searched & (values != UNKNOWN),
        opinions=(len(pairs), sum(a.record.verdict != b.record.verdict for a, b in pairs)),
    ).take(is_used)
    labels, outside = labels[positions], counts & ~is_used & (values == NEGATIVE)
    verdicts = _by_intake(verdicts, state.intakes[positions], labels == POSITIVE)
    return Evidence(positions, labels, verdicts, np.flatnonzero(outside))


def sampled_intakes(state: SearchState) -> np.ndarray:
    """The intake of each row that has been sampled, but for those on sheets that nobody filled."""
    offers = state.offers | {p: a.offer for p, a in state.answers.items() if a.offer}
    return state.intakes[[p for p, offer in offers.items() if offer.chosen in (r.DRAWN, r.AUDIT)]]


def _turns(state: SearchState) -> np.ndarray:
    """The step at which each row left the open ones. Suspects left just before their sample."""
    turns = np.zeros(len(state.rows))
    turns[[*state.label_steps]] = [*state.label_steps.values()]
    offers = dict(state.offers)
    for position, answers in state.answers.items():
        turns[position] = answers.history[0].step
        offers.pop(position, None)
        offers |= {position: answers.offer} if answers.offer else {}
    for position, offer in offers.items():
        turns[position] = state.samples[offer.draw].step - 0.5 * (offer.chosen == r.SUSPECT)
    return turns


def _labels(state: SearchState, offered: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """A row that a sample stood for had no label then. To count it now would hide what that found.

    So a later label counts as a verdict on a picked row, unless no sample came before it.
    """
    sampled_at = [s.step for s in state.samples.values() if s.draw.sampled]
    first_sample = min([*sampled_at, *(audit.step for audit in state.audits)], default=np.inf)
    is_late = state.mask(state.label_steps) & (state.labels != state.rows.first_labels)
    is_late &= (turns > first_sample) | ((state.labels == POSITIVE) & (not state.single_sample))
    as_verdict = (
        offered | state.is_reviewed | is_late | state.is_duplicate
    ) & state.rows.in_population
    separate = np.where(state.rows.in_population, state.labels, state.outcomes)
    return np.where(as_verdict, UNKNOWN, separate).astype(np.int8)


def _first_finds(
    state: SearchState, labels: np.ndarray, sampled: np.ndarray, turns: np.ndarray
) -> np.ndarray:
    """The found rows that stand in for lacking labels: the earliest, and sampled ones last."""
    lacking = FEWEST_LABELED - np.count_nonzero((labels == POSITIVE) & ~state.is_duplicate)
    found = np.flatnonzero(state.is_found & (labels != POSITIVE))
    return found[np.lexsort((turns[found], sampled[found]))][: max(0, lacking)]


def _positions(state: SearchState, offers: list[r.Offer]) -> np.ndarray:
    return state.rows.positions([offer.row for offer in offers if offer.row is not None])


def _name_of(sheet: Sample) -> str:
    """What warnings call a sheet. It is in quotes, so a private folder leaves it out."""
    return quote(Path(next(reversed(sheet.verdicts.values()))[-1].source or sheet.draw.source).name)


def _reached(
    state: SearchState, sheet: Sample, values: np.ndarray, warnings: list[str]
) -> list[r.Offer] | None:
    """The lines of a sheet up to the last answered one, or None if a person chose among them.

    They were shuffled, so any first part is a sample. The intervals allow for any answer to a
    skipped line. They can't for a deleted one, which might have been any row.
    """
    decided = [place for place, own in sheet.verdicts.items() if own[-1].verdict in r.SIGNS]
    total = 1 + max(decided, default=-1)
    reached = [sheet.offers[place] for place in range(total) if place in sheet.offers]
    answers = Counter(values[_positions(state, reached)].tolist())
    skipped, rarer = answers[UNKNOWN], min(answers[POSITIVE], answers[NEGATIVE])
    deleted, among = (
        total - len(reached),
        f"of the first {total} rows that were drawn for {_name_of(sheet)}",
    )
    no_sample = "so its verdicts are no random sample. They only train the model."
    if not sheet.draw.sampled:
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


def _sheet_sample(
    state: SearchState,
    sheet: Sample,
    offers: list[r.Offer],
    turns: np.ndarray,
    warnings: list[str],
) -> Round:
    """The sampled rows among the `offers`. This also sets their `turns`.

    Each is weighted by one over its inclusion probability (Horvitz-Thompson). A row that isn't in
    this search stands for others that aren't, and drops out with them.
    """
    drawn = [offer for offer in offers if offer.probability]
    if not len(positions := _positions(state, drawn)):
        return Round(positions, np.empty(0))
    turns[positions] = sheet.step
    probabilities = np.array([offer.probability for offer in drawn if offer.row is not None])
    found = Round(positions, max(1, sheet.draw.sampled / len(drawn)) / probabilities)
    if sheet.draw.kind != r.OUTSIDE_SHEET:
        return found
    return replace(found, labeled_since=_labeled_since(state, sheet, offers, warnings))


def _labeled_since(
    state: SearchState, sheet: Sample, offers: list[r.Offer], warnings: list[str]
) -> float:
    """How many labels came after an outside sheet, which only counted the rows that it had."""
    then, name = sheet.draw, _name_of(sheet)
    is_closed = state.is_reviewed | (state.labels == NEGATIVE)
    lacking = then.closed - (is_closed.sum() - is_closed[_positions(state, offers)].sum())
    if lacking > 0:
        warnings.append(
            f"{name} was drawn when {lacking:,} more rows had a verdict or were known negatives. "
            "Give the sheets of all rounds to --verdicts."
        )
    if state.intakes.any():  # the ledger knows which rows and labels came later
        return 0.0
    rows, labeled, _ = sizes_of(state)
    added = rows - then.rows - (labeled - then.labeled) * (not state.single_sample)
    if added > 0:
        warnings.append(
            f"{added:,} rows were added after {name} was drawn, so they were never sampled. The "
            "figures assume that they are like the older rows with the same score."
        )
    share = then.labeled / then.rows
    return max(0.0, labeled - share * rows - 2 * np.sqrt(abs(added) * share)) * state.single_sample


def sizes_of(state: SearchState) -> tuple[int, int, int]:
    """The `rows`, `labeled` and `closed` of a `Draw`."""
    is_labeled, inside = (state.labels == POSITIVE) & ~state.is_reviewed, state.rows.in_population
    is_closed = inside & (state.is_reviewed | (state.labels == NEGATIVE))
    return int((inside | is_labeled).sum()), int(is_labeled.sum()), int(is_closed.sum())


def _reached_on_page(state: SearchState) -> dict[int, r.Offer]:
    """The page's offers that their reviewer answered or passed over, by position."""
    last: dict[str, int] = {}
    for position, offer in state.offers.items():
        if position in state.answers and state.answers[position].offer is offer:
            turn = state.samples[offer.draw].step + offer.place
            last[offer.reviewer] = max(turn, last.get(offer.reviewer, -1))
    return {
        position: offer
        for position, offer in state.offers.items()
        if state.samples[offer.draw].step + offer.place <= last.get(offer.reviewer, -1)
    }


def _page_sample(state: SearchState, offers: dict[int, r.Offer]) -> Round:
    """The page's many small samples as one. Each row has the weight of a sample of a single row."""
    drawn = {position: offer for position, offer in offers.items() if offer.probability}
    weights = [state.samples[o.draw].draw.sampled / (o.probability or 1) for o in drawn.values()]
    return Round(np.array([*drawn], int), np.array(weights) / max(1, len(drawn)))


def _audit_samples(state: SearchState, turns: np.ndarray) -> list[Round]:
    """The answered start of each audit is a simple random sample. This also sets its `turns`."""
    found = []
    for audit in state.audits:
        if len(read := answered_rows(state, audit)):
            turns[read] = audit.step
            found.append(
                Round(read, np.full(len(read), len(audit.positions) / len(read)), uniform=True)
            )
    return found


def _by_intake(verdicts: Verdicts, intakes: np.ndarray, labeled: np.ndarray) -> Verdicts:
    """Lets each intake's sampled rows stand for that intake, and marks those that lack any."""
    if not verdicts.rounds or not intakes.any():
        return verdicts
    rows = verdicts.sampled
    weights = np.concatenate([each.weights * len(each.rows) for each in verdicts.rounds])
    count, of_rows = intakes.max() + 1, intakes[rows]
    sizes = np.bincount(intakes[~labeled], minlength=count)
    sampled = np.bincount(of_rows, minlength=count) >= np.minimum(FEWEST_SAMPLED, sizes / 100)
    stands_for = np.bincount(of_rows, weights, count) + 1e-9
    factors = sizes / stands_for * len(rows)
    factors = np.where(sampled, factors, np.minimum(factors, 1))
    rounds = [replace(s, weights=s.weights * factors[intakes[s.rows]]) for s in verdicts.rounds]
    unsampled, warnings = ~sampled[intakes], verdicts.warnings
    if unsampled.all():
        return verdicts
    if left := int((unsampled & ~labeled & (verdicts.values == 0)).sum()):
        warnings += (
            f"{left:,} newer rows have not been sampled yet. The figures take them to be roughly "
            "like the older rows with the same score, until a review draws from them.",
        )
    return replace(verdicts, rounds=tuple(rounds), unsampled=unsampled, warnings=warnings)
