"""Replaces single characters in TensorFlow's graph, which has no Unicode normalization."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from pu_keras.utils.deferred import tf


def replaced(characters: tf.RaggedTensor, rule: Callable[[str], str]) -> tf.RaggedTensor:
    """Rows of code points, with what the `rule` makes of each character in its place."""
    changed, bounds, replacements = _table(rule)
    codes = characters.values
    entry = tf.minimum(tf.searchsorted(changed, codes), len(changed) - 1)
    found = tf.gather(changed, entry) == codes
    itself = len(replacements) + tf.range(tf.size(codes))
    starts = tf.where(found, tf.gather(bounds, entry), itself)
    ends = tf.where(found, tf.gather(bounds, entry + 1), itself + 1)
    parts = tf.gather(tf.concat([replacements, codes], 0), tf.ragged.range(starts, ends))
    return characters.with_values(parts).merge_dims(1, 2)


@cache
def _table(rule: Callable[[str], str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The characters that change, the bounds of their replacements, and those in a row."""
    table = {code: new for code in range(0x30000) if (new := rule(chr(code))) != chr(code)}
    bounds = np.cumsum([0, *map(len, table.values())])
    replacements = list(map(ord, "".join(table.values())))
    return (
        np.array(list(table), np.int32),
        bounds.astype(np.int32),
        np.array(replacements, np.int32),
    )
