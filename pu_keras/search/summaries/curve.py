"""The positives found against the rows read."""

from __future__ import annotations

import numpy as np

from pu_keras.search.store import records as r
from pu_keras.search.store.answers import Answer, RowAnswers
from pu_keras.search.store.state import SearchState
from pu_keras.search.summaries.flow import read_rows
from pu_keras.utils.deferred import pl


def curve_frame(state: SearchState) -> pl.DataFrame:
    """A line for each read row, in the order of reading, with the running counts.

    `found` starts from the labeled positives that nobody read, and so ends at the status's count.
    `how` says how the row came up, and `time` when it got its first yes or no.
    """
    is_read, is_found = read_rows(state), state.is_found
    firsts = sorted(
        (_first_reading(answers), position)
        for position, answers in state.answers.items()
        if is_read[position]
    )
    positions = np.array([position for _, position in firsts], int)
    return pl.DataFrame(
        [
            pl.Series("read", np.arange(len(positions)) + 1),
            pl.Series("found", (is_found & ~is_read).sum() + np.cumsum(is_found[positions])),
            pl.Series("row", state.rows.keys[positions]),
            pl.Series("how", [answer.chosen for answer, _ in firsts], pl.String),
            pl.Series("time", [answer.record.time for answer, _ in firsts], pl.String),
        ]
    )


def _first_reading(answers: RowAnswers) -> Answer:
    return next(answer for answer in answers.history if answer.record.verdict in r.SIGNS)
