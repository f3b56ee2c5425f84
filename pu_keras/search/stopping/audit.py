"""Begins and ends audits, and says how far one has come."""

import math
import zlib
from typing import NamedTuple

import numpy as np

from pu_keras.data.inputs.kind import POSITIVE, UNKNOWN
from pu_keras.search.stopping.boundaries import Design
from pu_keras.search.stopping.overlooked import Overlooked
from pu_keras.search.store import records as r
from pu_keras.search.store.state import AuditOrder, Sample, SearchState
from pu_keras.search.store.store import Store
from pu_keras.utils.errors import check_share

SHARES = (0.94, 0.05, 0.008)
"""The share of the error rate for the first audits of the same rows. Later ones halve the rest."""
FEW_LEFT = 2
"""An audit begins once the recent yield, times the open rows, is at most so many times the number
that it must rule out. The yield overstates what is left, since it keeps falling. No constant of
the trigger bears on the error rate: they only decide how many rows are read."""
SHORTEST_WINDOW, LONGEST_WINDOW = 20, 1 / 5
"""The yield is taken from as many rows as the audit would read, but from at least the first number,
and at most the second as a share of all rows. With an eighth, audits of systematic reviews began
before the last relevant papers had come up by rank. With a quarter, a point more was read."""
LONGEST_SHARE = 0.9
"""An audit that would read more than this share of the open rows isn't begun, since reading them
all by rank costs little more."""
FEWEST_HITS, TOO_MANY_LEFT = 4, 2
"""An audit is given up once it has so many hits, and they point to so many times the number that
it must rule out."""
HITS, NEW_ROWS = "hits", "new rows"


class Goal(NamedTuple):
    """The search may stop once it has found the share `recall` with this `confidence`."""

    recall: float = 0.95
    confidence: float = 0.95

    @classmethod
    def checked(cls, recall: float, confidence: float) -> "Goal":
        return cls(
            check_share("recall", recall, allow_one=True), check_share("confidence", confidence)
        )

    def too_many(self, found: int) -> int:
        """The fewest hidden positives with which the recall is missed."""
        return math.floor(found / self.recall + 1e-9) + 1 - found

    def design(self, rows: int, found: int, doubtful: int, attempt: int) -> Design:
        later = (1 - sum(SHARES)) / 2 ** (attempt + 1 - len(SHARES))
        share = SHARES[attempt] if attempt < len(SHARES) else later
        return Design(rows, found, doubtful, self.recall, share * (1 - self.confidence))


class Progress(NamedTuple):
    """How far an audit has come.

    Attributes:
        read: The length of the answered start of its order. Nothing after it counts.
        hits: The positives that are found there.
        undecided: The positions there that are skipped, pending or in conflict.
        outside: The open positions that it can't vouch for. See `unvouched_rows`.
        later_hits: The places of the found positives in the rest of its order.
    """

    design: Design
    read: int
    hits: int
    undecided: np.ndarray
    outside: np.ndarray
    later_hits: np.ndarray

    @property
    def needed(self) -> int | None:
        """The length at which it passes, as things stand."""
        return self.design.rows_needed(self.hits, len(self.undecided))

    @property
    def needed_once_settled(self) -> int | None:
        """The same, if every doubtful or unanswered row turns out to be negative."""
        design = self.design._replace(doubtful=0)
        for hits, place in enumerate([*self.later_hits.tolist(), math.inf], self.hits):
            if (needed := design.rows_needed(hits)) is not None and needed <= place:
                return needed
        return None

    @property
    def passes(self) -> bool:
        return self.read >= (self.needed or math.inf)


def answered_rows(state: SearchState, audit: AuditOrder) -> np.ndarray:
    """The start of an audit's order, up to the first row that is still to be asked.

    Once it has ended, the rows that the ranking went on to take are no longer part of it.
    """
    waiting = waiting_rows(state, audit)
    if audit.ended_at is not None:
        steps = {p: answers.history[0].step for p, answers in state.answers.items()}
        waiting |= state.mask(
            p for p, step in (state.label_steps | steps).items() if step > audit.ended_at
        )
    waiting = waiting[audit.positions]
    return audit.positions[: waiting.argmax() if waiting.any() else None]


def waiting_rows(state: SearchState, audit: AuditOrder) -> np.ndarray:
    """The open rows, but for pending ones and for those that were skipped during the audit."""
    waiting = state.is_open
    for position, verdict in state.undecided().items():
        waiting[position] = (
            verdict == r.SKIPPED and state.answers[position].history[-1].step < audit.step
        )
    return waiting


def unvouched_rows(state: SearchState, audit: AuditOrder) -> np.ndarray:
    """The open rows that came, reopened or changed after the audit began.

    Its sample says nothing about them, so each counts as a positive until it has a verdict.
    """
    return state.is_open & (~state.mask(audit.positions) | state.changed_since(audit.step))


def still_needed(state: SearchState, progress: Progress) -> np.ndarray:
    """The rows of the audit's order that must still be asked, if none of them is positive."""
    assert state.audit is not None
    needed = state.audit.positions[: progress.needed_once_settled]
    return needed[waiting_rows(state, state.audit)[needed]]


def sheets_out(state: SearchState) -> list[Sample]:
    """The sheets of the audit under way that haven't come back."""
    assert state.audit is not None
    return [each for each in state.samples.values() if each.is_out and each.step > state.audit.step]


def progress_of(state: SearchState, goal: Goal) -> Progress | None:
    """That of the audit which is under way, if one is."""
    if (audit := state.audit) is None:
        return None
    read, outcomes, outside = (
        answered_rows(state, audit),
        state.outcomes,
        ~state.mask(audit.positions),
    )
    is_open, found = unvouched_rows(state, audit), int((state.is_found & outside).sum())
    doubtful = int((is_open | (state.in_conflict & outside)).sum()) + Overlooked.of(state).unseen[1]
    design = goal.design(len(audit.positions), found, doubtful, audit.attempt)
    hits, undecided = int((outcomes[read] == POSITIVE).sum()), read[outcomes[read] == UNKNOWN]
    all_hits = np.flatnonzero(outcomes[audit.positions] == POSITIVE)
    return Progress(design, len(read), hits, undecided, np.flatnonzero(is_open), all_hits[hits:])


def next_design(state: SearchState, goal: Goal) -> Design:
    """That of an audit which began now, once all conflicts are settled as negatives."""
    return goal.design(int(state.is_open.sum()), int(state.is_found.sum()), 0, _next_attempt(state))


def rows_until_due(state: SearchState, goal: Goal) -> int | None:
    """How many more rows without a hit make an audit due, or None if none would save much.

    While a sheet is out, the rows that were offered in place of its own say nothing of the yield.
    """
    since = max([state.grown_at, *(audit.ended_at or 0 for audit in state.audits)])
    if any(sheet.is_out for sheet in state.samples.values()):
        since = max([since, *(s.step for s in state.samples.values() if s.draw.beside_sheet)])
    offered = [p for p in state.answered_since(since) if state.answers[p].offer is not None]
    outcomes = state.outcomes[offered]
    population = int(state.rows.in_population.sum())
    return quiet_rows_needed(next_design(state, goal), outcomes == POSITIVE, population)


def quiet_rows_needed(design: Design, is_hit: np.ndarray, population: int) -> int | None:
    """`rows_until_due`, from the rows that were read by rank. `population` counts all rows."""
    length = design.rows_needed(0)
    if not design.rows or length is None or length > LONGEST_SHARE * design.rows:
        return None
    window = max(SHORTEST_WINDOW, min(int(LONGEST_WINDOW * population), length))
    allowed = int(FEW_LEFT * design.too_many(0) * window / design.rows)
    hits = np.flatnonzero(is_hit[::-1])
    quiet = hits[allowed] if len(hits) > allowed else len(is_hit)
    return max(0, window - int(quiet))


def advance(store: Store, goal: Goal) -> None:
    """Gives an audit up or begins one, if it is time for that. The store must be changing."""
    state = store.state
    if (progress := progress_of(state, goal)) is not None and (
        cause := _cause_to_end(state, progress)
    ):
        store.add(r.AuditEnd(r.now(), cause))
    if state.audit is None and rows_until_due(state, goal) == 0:
        random = np.random.default_rng([len(state.records), zlib.crc32(state.outcomes.tobytes())])
        keys = random.permutation(state.rows.keys[state.is_open]).astype("<i8")
        store.add(r.Audit(r.now(), _next_attempt(state), keys.tobytes()))


def _cause_to_end(state: SearchState, progress: Progress) -> str:
    design, audit = progress.design._replace(doubtful=0), state.audits[-1]
    if state.grown_at > audit.step and len(progress.outside) > (
        design.rows_needed(0) or design.rows
    ):
        return NEW_ROWS  # a few are read sooner than a new audit
    missed = has_missed_kind(design, progress.read, progress.hits, audit.attempt)
    return HITS if missed and not progress.passes else ""


def has_missed_kind(design: Design, read: int, hits: int, attempt: int) -> bool:
    """Whether an audit has so many `hits` that ranking again should find the rest sooner."""
    left = hits / max(1, read) * (design.rows - read)
    too_many = left > TOO_MANY_LEFT * (design.too_many(hits) - hits)
    return hits >= FEWEST_HITS and too_many and attempt < len(SHARES) - 1


def _next_attempt(state: SearchState) -> int:
    """A stop after new rows is a new statement, which has the whole error rate again."""
    if not state.audits or state.audits[-1].cause == NEW_ROWS:
        return 0
    return state.audits[-1].attempt + 1
