"""Chooses the next rows for a reviewer or for a sheet, and writes them to the ledger as offers."""

import zlib
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from pu_keras.search import sampling
from pu_keras.search.estimates import row_values
from pu_keras.search.evidence import sampled_intakes
from pu_keras.search.stopping import audit
from pu_keras.search.stopping.audit import Goal
from pu_keras.search.stopping.decision import MOST_SKIPS, decide_stop
from pu_keras.search.stopping.overlooked import Overlooked
from pu_keras.search.store import records as r
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store

HELD_FOR = timedelta(minutes=30)
"""How long a row that was offered to a reviewer, or on a sheet, is kept from other reviewers."""
DRY_RUN = 50
"""After so many rows in a row without a hit, the rows of a sheet that is out are offered too."""
SECOND_SHARE = 0.1
"""The default share of rows that get a second opinion. Nothing waits for this spot check."""


class Choice(NamedTuple):
    """A row to offer, how it was chosen, and its inclusion probability if it was sampled."""

    position: int
    chosen: str
    probability: float | None = None


class Policy(NamedTuple):
    """How a reviewer's rows are chosen. See `Search`."""

    goal: Goal
    second_share: float
    draw_share: float | None


def offer_rows(
    store: Store, chances: np.ndarray, count: int, reviewer: str, policy: Policy
) -> np.ndarray:
    """The positions of a reviewer's next rows, by the ranker's `chances`. The store is changing.

    Those that the reviewer has been offered and hasn't answered come first again.
    """
    state, person = store.state, store.state.reviewers.person(reviewer)
    audit.advance(store, policy.goal)
    is_open, positions = state.is_open, list[int]()
    for position, offer in state.held[person].items():
        if is_open[position] or (
            offer.chosen == r.SECOND and _lacks_second(state, position, person)
        ):
            positions.append(position)
    if (more := count - len(positions)) > 0:
        on_sheets = _held_on_sheets(state)
        held = state.mask(positions) | _held_by_others(state, person) | on_sheets
        fresh = _fresh_rows(store, chances, more, person, policy, held)
        is_due = _stop_needs_opinions(state, policy.goal, bool(fresh))
        seconds = _for_second_opinion(state, person, 1 if is_due else policy.second_share, held)
        seconds = seconds[: more if is_due else max((more + 1) // 2, more - len(fresh))]
        if seconds:  # a sample that is cut short would have other probabilities
            fresh = _fresh_rows(store, chances, more - len(seconds), person, policy, held)
        choices = [*(Choice(position, r.SECOND) for position in seconds), *fresh]
        sampled = sum(choice.chosen == r.DRAWN for choice in choices)
        if choices:
            draw = r.Draw(r.now(), -len(state.records), r.PAGE, sampled)
            draw = draw._replace(beside_sheet=bool(on_sheets.any()))
            add_offers(store, draw, choices, chances, reviewer)
        positions += [choice.position for choice in choices]
    return np.array(positions[:count], int)


def add_offers(
    store: Store, draw: r.Draw, choices: list[Choice], chances: np.ndarray, reviewer: str = ""
) -> None:
    store.add(draw)
    positions, among = [c.position for c in choices], np.sort(chances[store.state.is_open])
    keys, scores = store.state.rows.keys[positions].tolist(), chances[positions]
    lower, higher = (np.searchsorted(among, scores, side) for side in ("left", "right"))
    ties = np.random.default_rng(len(store.state.records)).random(len(keys)) * (higher - lower)
    ranks = len(among) - higher + ties.astype(int)
    for place, (_, chosen, probability) in enumerate(choices):
        ranked = probability, float(scores[place]), int(ranks[place])
        store.add(r.Offer(draw.time, keys[place], draw.draw, place, chosen, reviewer, *ranked))


def pool_of(store: Store, chances: np.ndarray, positions: np.ndarray) -> sampling.Pool:
    """Once an audit has found what a ranking by value left behind, rows rank by chance alone."""
    state, values = store.state, row_values(store)
    by_value = values is not None and not (state.audits and state.audits[-1].cause == audit.HITS)
    own = values[positions] if by_value and values is not None else None
    return sampling.Pool(chances[positions], own, state.intakes[positions], sampled_intakes(state))


def mixed(
    drawn: sampling.Drawn, positions: np.ndarray, random: np.random.Generator
) -> list[Choice]:
    """The sampled rows stand at random places, so that nobody can tell them from the suspects."""
    top = [Choice(position, r.SUSPECT) for position in positions[drawn.top].tolist()]
    sampled = [
        Choice(int(positions[i]), r.DRAWN, float(drawn.probabilities[i])) for i in drawn.sampled
    ]
    sides = iter(top), iter(sampled)
    return [next(sides[side]) for side in random.permutation([0] * len(top) + [1] * len(sampled))]


def audit_rows(
    state: SearchState, chances: np.ndarray, free: np.ndarray, count: int
) -> list[Choice]:
    """The next `free` rows of the audit, after any open ones that it can't vouch for."""
    assert state.audit is not None
    order, waiting = state.audit.positions, audit.waiting_rows(state, state.audit) & free
    outside = np.flatnonzero(waiting & audit.unvouched_rows(state, state.audit))
    waiting[outside] = False
    outside = outside[np.argsort(-chances[outside], kind="stable")][:count]
    inside = order[waiting[order]][: count - len(outside)]
    return [
        Choice(p, how)
        for how, own in ((r.SUSPECT, outside), (r.AUDIT, inside))
        for p in own.tolist()
    ]


def _fresh_rows(
    store: Store, chances: np.ndarray, count: int, person: str, policy: Policy, held: np.ndarray
) -> list[Choice]:
    """Up to `count` open rows. Skipped ones come again once nothing else brings the stop nearer."""
    state, undecided = store.state, store.state.undecided()
    again = [p for p, verdict in undecided.items() if verdict == r.SKIPPED and not held[p]]
    again = [p for p in again if _skips_by(state, p, person) < MOST_SKIPS]
    if (progress := audit.progress_of(state, policy.goal)) is not None:
        needed = audit.still_needed(state, progress)
        if held[needed].all():  # an idle colleague's rows would stall the audit, so take them over
            held = held & ~state.mask(p for p in needed if p not in state.held[person])
        choices = audit_rows(state, chances, ~held, count)
        if not progress.passes and progress.read >= (progress.needed_once_settled or np.inf):
            doubtful = {*progress.undecided.tolist(), *progress.outside.tolist()}
            first = [Choice(position, r.AUDIT) for position in again if position in doubtful]
            choices = [*{choice.position: choice for choice in (*first, *choices)}.values()]
    else:
        free = np.flatnonzero(state.is_open & ~held & ~state.mask(undecided))
        choices = _ranked_and_sampled(store, chances, free, min(count, len(free)), policy)
    return choices[:count] or [Choice(position, r.SUSPECT) for position in again[:count]]


def _ranked_and_sampled(
    store: Store, chances: np.ndarray, free: np.ndarray, count: int, policy: Policy
) -> list[Choice]:
    if not count:
        return []
    state, pool = store.state, pool_of(store, chances, free)
    random = np.random.default_rng([len(state.records), zlib.crc32(state.outcomes.tobytes())])
    if (share := policy.draw_share) is None:
        share = sampling.default_share(pool, int(state.is_found.sum()))
    sampled = int(random.binomial(count, share))
    return mixed(sampling.draw(pool, sampled, count - sampled, random), free, random)


def _held_by_others(state: SearchState, person: str) -> np.ndarray:
    others, since = (offers for who, offers in state.held.items() if who != person), _held_since()
    return state.mask(p for offers in others for p, offer in offers.items() if offer.time > since)


def _held_on_sheets(state: SearchState) -> np.ndarray:
    since = _held_since()
    sheets = (each for each in state.samples.values() if each.is_out and each.draw.time > since)
    return state.on_sheets(sheet for sheet in sheets if not _has_run_dry(state, sheet.step))


def _has_run_dry(state: SearchState, step: int) -> bool:
    """Whether the ranking has had a long run without a hit since a step, outside an audit."""
    if state.audit is not None and state.audit.step < step:
        return False
    is_hit = state.outcomes[state.answered_since(step)] > 0
    return bool(np.diff([-1, *np.flatnonzero(is_hit), len(is_hit)]).max() > DRY_RUN)


def _held_since() -> str:
    return (datetime.now(UTC) - HELD_FOR).isoformat()


def _stop_needs_opinions(state: SearchState, goal: Goal, has_open_rows: bool) -> bool:
    """Whether all that is left is to check the noes of a reviewer who has missed positives."""
    if not Overlooked.of(state).unseen[1] or decide_stop(state, goal, np.zeros(1)).evidence:
        return False
    progress = audit.progress_of(state, goal)
    return not has_open_rows or (
        progress is not None and not len(audit.still_needed(state, progress))
    )


def awaited_opinions(state: SearchState, share: float) -> int:
    """How many rows have one vote, and are among the `share` that is to get a second."""
    return len(_for_second_opinion(state, "", share, state.mask(())))


def _for_second_opinion(
    state: SearchState, person: str, share: float, held: np.ndarray
) -> list[int]:
    """Rows that one other person has decided. A lot fixes which ones come, and in what order."""
    keys = state.rows.keys
    lots = {p: zlib.crc32(str(keys[p]).encode()) for p in (state.answers if share else ())}
    chosen = (position for position, lot in lots.items() if lot < share * 2**32)
    due = [p for p in chosen if not held[p] and _lacks_second(state, p, person)]
    return sorted(due, key=lots.__getitem__)


def _lacks_second(state: SearchState, position: int, person: str) -> bool:
    answers = state.answers[position]
    is_settled = answers.decision is not None or state.labels[position] != 0
    return len(answers.decided) == 1 and not is_settled and not {"", person} & answers.votes.keys()


def _skips_by(state: SearchState, position: int, person: str) -> int:
    history = (answer.record for answer in state.answers[position].history)
    return sum(
        v.verdict == r.SKIPPED and state.reviewers.person(v.reviewer) in ("", person)
        for v in history
    )
