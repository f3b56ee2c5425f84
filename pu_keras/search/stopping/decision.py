"""Whether a search may stop, on what evidence, and if not, what stands in the way."""

from typing import NamedTuple

import numpy as np

from pu_keras.data.tables.cells import listing
from pu_keras.estimates.scores import Estimate
from pu_keras.search.stopping import audit
from pu_keras.search.stopping.audit import Goal, Progress
from pu_keras.search.stopping.overlooked import Overlooked
from pu_keras.search.store import records as r
from pu_keras.search.store.state import SearchState
from pu_keras.utils.wording import counted

BY_AUDIT, BY_COUNT = "audit", "count"
MOST_SKIPS = 2
"""A reviewer is asked about a row until they have skipped it so many times."""


class Stop(NamedTuple):
    """The decision.

    Attributes:
        evidence: `BY_AUDIT`, or `BY_COUNT` if the goal holds even if every row that is left is
            positive. It is None if the search may not stop.
        more: About how many more rows it takes, of those that the search will offer.
        audit_rows: The length of the next audit if it has no hit, where none is under way.
        blockers: Sentences on what else must be settled.
    """

    evidence: str | None
    progress: Progress | None
    more: int = 0
    audit_rows: int | None = None
    blockers: tuple[str, ...] = ()

    def spanning(self, hidden: Estimate, open_rows: int) -> Estimate:
        """The range, widened to all that an audit doesn't rule out, once that has read enough.

        So at a stop the range rests on no model of the ranking. An audit that is long enough for
        the default goal counts whatever is asked, so that another goal doesn't narrow the range.
        """
        if self.progress is None:
            return hidden
        design, read, hits, undecided, outside, _ = self.progress
        usual = Goal().design(design.rows, design.found, 0, 0).rows_needed(hits)
        is_outdated = len(outside) >= Goal().too_many(design.found)
        if self.evidence != BY_AUDIT and (usual is None or read < usual or is_outdated):
            return hidden
        fewest, most = design.left_after(read, hits, 1 - Goal().confidence)
        most = min(most + len(undecided) + len(outside), open_rows)
        return Estimate(hidden.estimate, min(hidden.low, fewest), max(hidden.high, most))


def decide_stop(state: SearchState, goal: Goal, chances: np.ndarray) -> Stop:
    """`chances` are those of the open rows, from the highest down. They only forecast `more`."""
    progress, overlooked = audit.progress_of(state, goal), Overlooked.of(state)
    found, open_rows = int(state.is_found.sum()), int(state.is_open.sum())
    if open_rows + state.in_conflict.sum() + overlooked.unseen[1] < goal.too_many(found):
        return Stop(BY_COUNT, progress)
    if progress is not None and progress.passes:
        return Stop(BY_AUDIT, progress)

    audit_rows = None
    if progress is None:
        more, audit_rows = _forecast(state, goal, chances)
    else:
        skipped = [p for p in progress.undecided if skips(state, p) == 1]
        more = len({*audit.still_needed(state, progress), *progress.outside, *skipped})
    stuck = [
        p for p, v in state.undecided().items() if v == r.PENDING or skips(state, p) >= MOST_SKIPS
    ]
    blockers = _blockers(state, stuck, overlooked)
    if progress is not None:
        if blockers and not more and (needed := progress.needed):
            instead = counted(needed - progress.read, "more row")
            blockers += (f"Or else read {instead} of the audit, which allows for those.",)
        blockers += _awaited_sheets(state, audit.still_needed(state, progress))
    more = min(max(more, not blockers), open_rows - len(stuck))
    return Stop(None, progress, int(more), audit_rows, blockers)


def skips(state: SearchState, position: int) -> int:
    """How many times a row has been skipped."""
    return sum(answer.record.verdict == r.SKIPPED for answer in state.answers[position].history)


def _forecast(state: SearchState, goal: Goal, chances: np.ndarray) -> tuple[int, int | None]:
    """The rows to read by rank until few are left, with those of an audit; and the latter."""
    design, wait = audit.next_design(state, goal), audit.rows_until_due(state, goal)
    if wait is None and not chances.any():
        return design.rows, None
    left = np.cumsum(chances[::-1])[::-1]
    found = design.found + round(chances.sum()) * (wait != 0)
    by_rank = 0 if wait == 0 else max(wait or 0, int((left > goal.too_many(found) / 3).sum()))
    later = design._replace(rows=max(0, design.rows - by_rank), found=found)
    length = later.rows_needed(0) if later.rows else 0
    by_count = design.rows + 1 - goal.too_many(found)
    return min(by_count, by_rank + (length or later.rows)), length if wait == 0 else None


def _blockers(state: SearchState, stuck: list[int], overlooked: Overlooked) -> tuple[str, ...]:
    found, conflicts = [], np.flatnonzero(state.in_conflict).tolist()
    for positions, problem, remedy in (
        (stuck, "pending or skipped twice", "a yes or a no"),
        (conflicts, "in conflict", "a final decision or a correction"),
    ):
        if positions:
            names = listing([state.rows.name(position) for position in positions], 5)
            found.append(
                f"{counted(len(positions), 'row is', 'rows are')} {problem}: {names}. Each counts "
                f"as a positive that isn't found, until it has {remedy}."
            )
    return (*found, *overlooked.warnings()[: bool(overlooked.unseen[1])])


def _awaited_sheets(state: SearchState, needed: np.ndarray) -> tuple[str, ...]:
    """A sentence on the `needed` rows of the audit that are on sheets which are still out."""
    keys = set(state.rows.keys[needed].tolist())
    names = [
        sheet.draw.source for sheet in audit.sheets_out(state) if not keys.isdisjoint(sheet.keys)
    ]
    if not names:
        return ()
    return (
        f"The audit needs rows of {listing(list(dict.fromkeys(names)))}, whose verdicts haven't "
        "come back. Later answers count once those rows have theirs. The search offers them again "
        "when the audit needs no others.",
    )
