"""Which rows must stay together, and how they are dealt into parts."""

import hashlib

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pu_keras.inputs.rows import Rows, in_chunks


def fingerprints(rows: Rows) -> np.ndarray:
    """A 64-bit number for each row, the same for identical rows."""
    digests = bytearray()
    for chunk in in_chunks(rows):
        if chunk.dtype.kind == "f":
            with np.errstate(over="ignore"):  # as a network sees it, with one NaN and no -0.0
                chunk = np.where(np.isnan(chunk), np.nan, chunk.astype(np.float32) + 0.0)
        for row in chunk:
            digests += hashlib.sha256(row.tobytes()).digest()[:8]
    return np.frombuffer(digests, np.int64)


def match(wanted: np.ndarray, among: np.ndarray) -> np.ndarray | None:
    """A place of its own in `among` for each value in `wanted`, or None if one has none."""
    by_value, order = np.argsort(wanted, kind="stable"), np.argsort(among, kind="stable")
    values = wanted[by_value]
    place = (
        np.searchsorted(among[order], values)
        + np.arange(len(values))
        - np.searchsorted(values, values)
    )
    if place.max() >= len(among) or (among[order[place]] != values).any():
        return None
    return order[place][np.argsort(by_value)]


def units(contents: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Numbers the sets of rows that are tied by the same content or the same group."""
    ids = np.unique(contents, return_inverse=True)[1]
    if groups is None:
        return ids
    other = ids.max() + 1 + np.unique(groups, return_inverse=True)[1]
    links = sparse.coo_array((np.ones(len(ids)), (ids, other)), shape=(other.max() + 1,) * 2)
    return np.unique(connected_components(links, directed=False)[1][ids], return_inverse=True)[1]


def places(
    unit: np.ndarray, labeled: np.ndarray, times: np.ndarray | None, seed: int
) -> np.ndarray:
    """Puts each row at a place in (0, 1), the same for all rows of a unit.

    Any stretch of the interval then holds about its share of the rows. Without `times`, the order
    is random and the stretch also holds its share of the labeled rows. With them, units stand in
    the order of their first time.
    """
    sizes = np.bincount(unit)
    place = np.empty(len(sizes))
    if times is not None:
        first = np.full(len(sizes), np.inf)
        np.minimum.at(first, unit, times)
        moment = np.unique(first, return_inverse=True)[1]
        return _midpoints(np.bincount(moment, sizes))[moment][unit]
    positives = np.bincount(unit, labeled)
    random = np.random.default_rng(seed)
    for stratum, weights in ((positives > 0, positives), (positives == 0, sizes)):
        order = random.permutation(np.flatnonzero(stratum))
        place[order] = _midpoints(weights[order])
    return place[unit]


def _midpoints(weights: np.ndarray) -> np.ndarray:
    return (np.cumsum(weights) - weights / 2) / max(1, weights.sum())
