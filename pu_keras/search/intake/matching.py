"""Finds the rows that ids name, where exports may have numbered their cases anew."""

from collections.abc import Callable, Sequence

import numpy as np

from pu_keras.data.tables.cells import quote
from pu_keras.data.tables.ids import AMBIGUOUS, NOT_FOUND
from pu_keras.search.store.state import SearchState
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

SameCases = Callable[[np.ndarray, np.ndarray], bool]
"""Whether the search's rows at some positions are the cases at some places of an input."""


def numberings(state: SearchState, among: np.ndarray) -> list[np.ndarray]:
    """Splits the positions `among` into groups in which an id names one case, the newest first.

    A group begins with each input that brought new cases under ids that were in use.
    """
    batches = state.rows.first_batches[among]
    rows = pl.DataFrame({"id": state.rows.ids.gather(among), "batch": batches})
    repeats = rows.filter(pl.col("batch") > pl.col("batch").min().over("id"))
    groups = np.searchsorted(repeats["batch"].unique().sort(), batches, "right")
    return [among[groups == group] for group in np.unique(groups)[::-1]]


def match_cases(
    state: SearchState,
    ids: np.ndarray,
    groups: Sequence[np.ndarray],
    tests: Sequence[SameCases],
    source: str,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The position of each id's case or `NOT_FOUND`, and the same for each group in doubt.

    An id counts in the first group whose rows pass one of the `tests`, the strictest of which
    comes first. A group is in doubt if it has some of the other ids, and passes none.
    """
    known = np.full(len(ids), NOT_FOUND)
    doubted = [_positions(state, ids, group, source) for group in groups]
    for test in tests:
        candidates, doubted = doubted, []
        for found in candidates:
            places = np.flatnonzero((found >= 0) & (known < 0))
            if len(places) and test(found[places], places):
                known[places] = found[places]
            else:
                doubted.append(found)
    return known, [found for found in doubted if ((found >= 0) & (known < 0)).any()]


def _positions(state: SearchState, ids: np.ndarray, among: np.ndarray, source: str) -> np.ndarray:
    known = state.rows.with_ids(ids, among)
    if (known == AMBIGUOUS).any():
        raise PUError(
            f"{source}: the id {quote(str(ids[known == AMBIGUOUS][0]))} fits several of the "
            "search's ids that differ only in letter case or leading zeros. Write it exactly as it "
            "stands there."
        )
    # Where two different ids fit one row, the one that is spelled like it is its newer version.
    respelled = state.rows.ids.gather(known.clip(0)).to_numpy() != ids.astype(object)
    order = np.argsort(respelled, kind="stable")
    later = np.setdiff1d(order, order[np.unique(known[order], return_index=True)[1]])
    known[later[respelled[later]]] = NOT_FOUND
    return known
