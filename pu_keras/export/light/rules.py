"""Sums of decision trees in NumPy, from the tables of a `Rules` layer."""

import numpy as np

BYTES_AT_ONCE = 2**21
"""So many outcomes of one level are worked out at a time, so that they stay in the cache."""
_HUGE = np.finfo(np.float32).max


def rules(
    x: np.ndarray,
    number: np.ndarray,
    threshold: np.ndarray,
    category: np.ndarray,
    first_code: np.ndarray,
    highest_code: np.ndarray,
    passes: np.ndarray,
    parent: np.ndarray,
    test: np.ndarray,
    value: np.ndarray,
    bias: np.ndarray,
    levels: list[int],
) -> np.ndarray:
    """Rows lie along the last axis, eight to a byte, so that one operation serves many of them."""
    columns = np.ascontiguousarray(x.T)
    missing = np.isnan(columns)
    doubled = np.stack([np.where(missing, fill, columns) for fill in (-_HUGE, _HUGE)], axis=1)
    doubled, step = doubled.reshape(-1, len(x)), max(1, BYTES_AT_ONCE // 4 // len(x))
    passed = [
        np.packbits(doubled[number[i : i + step]] > threshold[i : i + step], axis=1)
        for i in range(0, len(number), step)
    ]
    if len(category):
        codes, highest = columns[category], highest_code[:, None]
        codes = np.where((codes >= 0) & (codes < highest), codes, highest).astype(np.intp)
        words = np.packbits(passes, axis=1, bitorder="little").view("<u2").ravel()
        bits = np.uint16(1) << np.arange(passes.shape[1], dtype=np.uint16)
        found = words[codes + first_code[:, None]][:, None] & bits[:, None]
        passed.append(np.packbits(found != 0, axis=2).reshape(-1, passed[0].shape[1]))
    outcomes = np.vstack(passed)
    outcomes = np.vstack([outcomes, ~outcomes])

    holds, ends = outcomes[test], np.cumsum(levels)
    for above, start, end in zip([0, *ends], ends, ends[1:], strict=False):
        holds[start:end] &= holds[above + parent[start:end]]
    total = np.zeros(len(x)) + bias
    for i in range(0, len(value), step):
        held = np.unpackbits(holds[i : i + step], axis=1, count=len(x))
        total += value[i : i + step] @ held.astype(np.float32)
    return total.astype(np.float32)[:, None]
