"""How far a search has come, and whether it may stop."""

from dataclasses import replace
from typing import Any

import numpy as np

from pu_keras.estimates import wording
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.posterior import Posterior
from pu_keras.estimates.scores import Estimate, HeldOut
from pu_keras.estimates.stopping import Reading
from pu_keras.estimates.value import hidden_value
from pu_keras.estimates.verdicts import Verdicts
from pu_keras.estimates.wording import count
from pu_keras.ledger.events import PENDING, SIGNS, SKIPPED, has_answers
from pu_keras.ledger.evidence import evidence, reading_of
from pu_keras.ledger.roster import Roster
from pu_keras.ledger.standing import Standing
from pu_keras.search.overlooked import Overlooked
from pu_keras.search.state import State
from pu_keras.utils.errors import check_share

ASSUMPTION = "The rule assumes that the search's choice of rows is no worse than a random one."


def status(state: State, recall: float, confidence: float) -> dict[str, Any]:
    """See `Search.status`."""
    recall = check_share("recall", recall, allow_one=True)
    confidence = check_share("confidence", confidence)
    if state.stored is None:
        labeling, draws = state.labeling, state.labeling.draws
        signs, answers, value, warnings = labeling.judged.signs, [], None, []
        found = state.origin.get("labeled", len(labeling.held.positive)) + int((signs > 0).sum())
        reviewed, reading = (
            int(np.count_nonzero(signs)),
            Reading(np.empty(0, bool), draws.open_rows),
        )
        chances = np.sort(draws.chances[draws.rows.open > 0])[::-1]
        chances = np.interp(
            np.linspace(0, 1, draws.open_rows), np.linspace(0, 1, len(chances)), chances
        )
        opinions, overlooked = labeling.opinions, Overlooked()
    else:
        standing, roster = state.standing(), state.stored.roster
        labels, verdicts = evidence(standing)
        labeling, draws = current(state, standing, labels, verdicts)
        assert roster.scores is not None
        is_open = (labels == 0) & (verdicts.values == 0)
        chances = np.sort(draws.chance(roster.scores[is_open]))[::-1]
        value = hidden_value(draws, roster.scores, roster.values, labels > 0, verdicts)
        answers = [event.verdict for event in standing.answers.values()]
        found = int(found_among(roster, labels, verdicts).sum())
        overlooked = Overlooked.of(standing)
        reviewed = sum(answer in SIGNS for answer in answers)
        reading = reading_of(standing, verdicts.values, labels)
        warnings, opinions = [*verdicts.warnings], verdicts.opinions

    hidden, missed = draws.hidden, overlooked.positives
    doubted = replace(reading, undecided=reading.undecided + int(missed.estimate))
    may_stop = doubted.may_stop(found, recall, confidence)
    likely, fewest, most = np.add(hidden, missed).tolist()
    shares = (found / (found + number) for number in (likely, most, fewest))
    more = 0 if may_stop else max(1, reading.rows_until_stop(found, chances, recall, confidence))
    if missed.estimate and not may_stop:
        more += overlooked.unchecked + len(overlooked.unsettled)
    return {
        "found": found,
        "reviewed": reviewed,
        "open": draws.open_rows,
        "skipped": answers.count(SKIPPED),
        "pending": answers.count(PENDING),
        "hidden": hidden._asdict(),
        "hidden_value": value and value._asdict(),
        "overlooked": missed._asdict(),
        "found_share": Estimate(*shares)._asdict(),
        "basis": "assumption"
        if wording.is_assumed(labeling)
        else labeling.basis.replace("assumption", "prior"),
        "recall": recall,
        "confidence": confidence,
        "may_stop": bool(may_stop),
        "more_to_review": more,
        "second_opinions": dict(zip(("rows", "differing"), opinions, strict=True)),
        "has_ledger": state.stored is not None,
        "warnings": [*overlooked.warnings(), *warnings],
    }


def found_among(roster: Roster, labels: np.ndarray, verdicts: Verdicts) -> np.ndarray:
    """Marks the labeled rows and those with a yes. A labeled row's copy is no further find."""
    is_new = True if roster.copies is None else ~roster.copies
    return (labels > 0) | ((verdicts.values > 0) & is_new)


def current(
    state: State, standing: Standing, labels: np.ndarray, verdicts: Verdicts
) -> tuple[Labeling, Posterior]:
    """The labeling and the draws with all verdicts. Without new ones, they are the report's."""
    stored, scores = state.labeling, standing.roster.scores
    assert scores is not None
    labeled = labels > 0
    held = replace(stored.held, positive=scores[labeled], unlabeled=scores[~labeled])
    trained = state.origin.get("events", 0)
    if has_answers(standing.events[trained:]):
        prior = stored.prior if stored.prior_given else None
        labeling = Labeling.of_rows(held, scores, labeled, verdicts, prior)
        return labeling, labeling.draws
    if _are_same(held, stored.held):
        return stored, stored.draws
    draws = Labeling.of_rows(held, scores, labeled, verdicts, stored.prior).draws
    return stored, draws.with_totals(stored.draws.totals)


def _are_same(one: HeldOut, other: HeldOut) -> bool:
    return np.array_equal(one.positive, other.positive)


def sentences(status: dict[str, Any]) -> list[str]:
    """The status in words: what is found, what is hidden, the stop, and then any notes."""
    hidden, share = Estimate(**status["hidden"]), Estimate(**status["found_share"])
    assumed = status["basis"] == "assumption"
    goal = f"{100 * status['recall']:g}% recall with {100 * status['confidence']:g}% confidence"
    if status["may_stop"]:
        stop = f"You may stop: the search has reached {goal}."
    else:
        stop = f"Don't stop yet: {goal} takes about {count(status['more_to_review'])} more rows."
    so = "With those that may have been overlooked," if status["overlooked"]["high"] else "So"
    found = [
        f"Found {count(status['found'])} positives, with the labeled ones, after reviewing "
        f"{count(status['reviewed'])} rows.",
        f"{wording.still_hidden(hidden, status['open'], assumed, status['reviewed'], 0)} {so} "
        f"{share.low:.0%} to {share.high:.0%} of all positives are found.",
        f"{stop} {ASSUMPTION}",
    ]
    if status["hidden_value"]:
        found.insert(2, wording.hidden_worth(Estimate(**status["hidden_value"]), assumed))
    if assumed:
        found.append("No sample has been drawn yet, so the range rests on the labels.")
    if undecided := status["skipped"] + status["pending"]:
        found.append(f"{count(undecided)} rows are skipped or pending, and may all be positive.")
    if (second := status["second_opinions"])["rows"]:
        found.append(
            "A second reviewer disagreed on {differing:,} of {rows:,} rows.".format(**second)
        )
    if not status["has_ledger"]:
        found.append("This folder has no ledger, so these are the figures of its training.")
    return [*found, *status["warnings"]]
