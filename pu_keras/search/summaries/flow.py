"""Where each input's rows have gone, as in the screening part of a PRISMA 2020 flow diagram."""

from __future__ import annotations

from collections import Counter

import numpy as np

from pu_keras.data.inputs.kind import NEGATIVE, POSITIVE, UNKNOWN
from pu_keras.search.store import records as r
from pu_keras.search.store.state import SearchState
from pu_keras.search.summaries.team import reason_key, reasons_of
from pu_keras.utils.deferred import pl


def read_rows(state: SearchState) -> np.ndarray:
    """Which rows have a yes or a no from a reviewer, duplicates aside."""
    return state.is_reviewed & ~state.is_duplicate


def flow_frame(state: SearchState) -> pl.DataFrame:
    """A line for each input. A row counts for the input in which it first came.

    `rows` is the sum of `duplicates`, `labeled_positive`, `labeled_negative`, `unread` and `read`.
    And `read` is the sum of `excluded`, `conflicts` and `found`.
    """
    outcomes, read = state.outcomes, read_rows(state)
    batches, counts_at_all = _inputs_that_count(state)
    others = ~read & ~state.is_duplicate
    stages = {
        "rows": np.full(len(outcomes), True),
        "duplicates": state.is_duplicate,
        "labeled_positive": others & (outcomes == POSITIVE),
        "labeled_negative": others & (outcomes == NEGATIVE),
        "unread": others & (outcomes == UNKNOWN),
        "read": read,
        "excluded": read & (outcomes == NEGATIVE),
        "conflicts": read & (outcomes == UNKNOWN),
        "found": read & (outcomes == POSITIVE),
    }
    counts = {
        name: np.bincount(batches[mask & counts_at_all], minlength=len(state.batches))
        for name, mask in stages.items()
    }
    inputs = {
        "source": state.input_names,
        "time": [batch.time for batch in state.batches],
    }
    return pl.DataFrame({**inputs, **counts}).filter(pl.col("rows") > 0)


def _inputs_that_count(state: SearchState) -> tuple[np.ndarray, np.ndarray]:
    """The input for which each row counts, and whether it counts at all.

    A known case that also stands in an unlabeled input counts once, for that input. The databases
    returned it once, and so its copy among the known ones is no duplicate of theirs.
    """
    batches, is_known = state.rows.first_batches.copy(), state.rows.keys < 0
    counts = ~(state.is_duplicate & is_known)
    copies = np.flatnonzero(state.is_duplicate & ~is_known & is_known[state.originals])
    known, first = np.unique(state.originals[copies], return_index=True)
    batches[known], counts[copies[first]] = batches[copies[first]], False
    return batches, counts


def reasons_frame(state: SearchState) -> pl.DataFrame:
    """The team's reasons, oldest first, with how many read rows each has `excluded`.

    A row counts once: for its final decision's reason, or else for the first that a no gave.
    """
    excluded = Counter[str]()
    for position in np.flatnonzero(read_rows(state) & (state.outcomes == NEGATIVE)).tolist():
        answers = state.answers[position]
        votes = [answers.decision] if answers.decision else answers.decided.values()
        keys = (reason_key(vote.record.reason) for vote in votes if vote.record.verdict == r.NO)
        excluded[next(filter(None, keys), "")] += 1
    lines = [(reason, excluded[key]) for key, reason in reasons_of(state).items()]
    return pl.DataFrame(lines, {"reason": pl.String, "excluded": pl.Int64}, orient="row")
