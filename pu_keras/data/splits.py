"""Which rows must stay together, and how they are dealt into parts."""

import hashlib

import numpy as np

from pu_keras.data.inputs.raw import Raw, named
from pu_keras.data.inputs.rows import chunk_length
from pu_keras.data.inputs.spec import Inputs
from pu_keras.utils.errors import PUError

RARELY = 0.1
"""Where at most this share of the rows repeats, two equal rows are no coincidence."""


def fingerprints(inputs: Inputs, only: np.ndarray | None = None) -> np.ndarray:
    """A 64-bit number for each row, or `only` for some, the same for identical rows."""
    step = min(map(chunk_length, inputs.arrays.values()))
    only = np.arange(len(inputs)) if only is None else only
    parts = (only[start : start + step] for start in range(0, len(only), step))
    chunks = ({name: rows[part] for name, rows in inputs.arrays.items()} for part in parts)
    return np.concatenate([np.empty(0, np.int64), *map(hashes_of, chunks)])


def hashes_of(rows: Raw) -> np.ndarray:
    """A 64-bit hash of each of the raw `rows`."""
    parts = [_row_bytes(array) for array in named(rows).values()]
    joined = parts[0] if len(parts) == 1 else map(b"".join, zip(*parts, strict=True))
    return np.frombuffer(b"".join([hashlib.sha256(row).digest()[:8] for row in joined]), np.int64)


def _row_bytes(chunk: np.ndarray) -> list[bytes]:
    if chunk.dtype.kind in "OTU":
        return [repr(row).encode(errors="replace") for row in chunk.tolist()]
    if chunk.dtype.kind == "f":
        with np.errstate(over="ignore"):  # as a network sees it, with one NaN and no -0.0
            chunk = np.where(np.isnan(chunk), np.nan, chunk.astype(np.float32) + 0.0)
    data, size = chunk.tobytes(), chunk[:1].nbytes
    return [data[i * size : (i + 1) * size] for i in range(len(chunk))]


def copies_in_u(contents: np.ndarray, labeled: np.ndarray) -> np.ndarray | None:
    """Where each labeled row stands among the others, if all do and that is no coincidence."""
    others = contents[~labeled]
    copies = matched(contents[labeled], others)
    if (copies < 0).any() or len(copies) == len(others):
        return None
    return copies if repeat_rate(others) <= RARELY else None


def repeat_rate(contents: np.ndarray) -> float:
    """The share of the rows that equal an earlier one."""
    return 1 - len(np.unique(contents)) / max(1, len(contents))


def repeat_by_chance(values: np.ndarray, total: int) -> bool:
    """Whether columns with such `values` allow fewer different rows than `total`."""
    levels = np.array([len(np.unique(column)) for column in np.nan_to_num(values, nan=np.inf).T])
    return bool(levels.max() <= 50 and np.log(levels).sum() <= np.log(total))


def matched(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """A place of its own in `among` for each value in `wanted`, or -1 where none is left.

    >>> matched(np.array([7, 5, 7, 7]), np.array([7, 7, 5])).tolist()
    [0, 2, 1, -1]
    """
    by_value, order = np.argsort(wanted, kind="stable"), np.argsort(among, kind="stable")
    values = wanted[by_value]
    earlier_twins = np.arange(len(values)) - np.searchsorted(values, values)
    place = np.searchsorted(among[order], values) + earlier_twins
    fits = place < np.searchsorted(among[order], values, "right")
    return np.where(fits, np.append(order, -1)[place.clip(max=len(order))], -1)[by_value.argsort()]


def units(*ties: np.ndarray | None) -> np.ndarray:
    """Numbers the sets of rows that the same value in any of the `ties` holds together."""
    first, *others = (np.unique(tie, return_inverse=True)[1] for tie in ties if tie is not None)
    if not others:
        return first
    leaders = [first[np.unique(other, return_index=True)[1][other]] for other in others]
    found = joined(first.max() + 1, np.tile(first, len(others)), np.concatenate(leaders))
    return np.unique(found[first], return_inverse=True)[1]


def joined(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each of `count` items, the lowest one that links from `first` to `second` lead to."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    component = connected_components(links, directed=False)[1]
    return np.unique(component, return_index=True)[1][component]


def order(unit: np.ndarray, labeled: np.ndarray, times: np.ndarray | None, seed: int) -> np.ndarray:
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
        shuffled = random.permutation(np.flatnonzero(stratum))
        place[shuffled] = _midpoints(weights[shuffled])
    return place[unit]


def held_out(places: np.ndarray, labeled: np.ndarray, fraction: float) -> np.ndarray:
    """Which rows to hold out, given their `places` from `order`. Both parts get both labels."""
    # Coarse times or large groups may need more than `fraction` to hold out both kinds of rows.
    last = min(places[labeled].max(), places[~labeled].max())
    held = (places > 1 - fraction) | (places >= last)
    for name, part in (("training", labeled[~held]), ("held-out", labeled[held])):
        if part.all() or not part.any():
            raise PUError(
                f"Holding out {fraction:.0%} leaves {part.sum()} labeled and {(~part).sum()} "
                f"unlabeled rows in the {name} part, which needs both. Identical rows, like "
                "documents and rows of one group stay together, and a split by time holds out the "
                "latest rows. Use more data or another fraction."
            )
    return held


def _midpoints(weights: np.ndarray) -> np.ndarray:
    return (np.cumsum(weights) - weights / 2) / max(1, weights.sum())
