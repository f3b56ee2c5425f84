"""Brings text of any language to one spelling, with spaces between its words.

Only operations of TensorFlow itself are used, so that a server needs nothing else. The edge runner
repeats these rules in plain Python.
"""

from __future__ import annotations

import unicodedata
from functools import cache

import numpy as np

from pu_keras.data.inputs.text.documents import MAX_CHARACTERS, UNSPACED
from pu_keras.utils.deferred import tf

_RULES = (
    (r"[^\PZ ]|[\p{Cc}\x{200b}]", " "),
    (r"\p{Cf}", ""),  # soft hyphens, joiners and marks of direction
    (rf"[^\pL\pN\pM ]|[{UNSPACED}]", r" \0 "),
    (r"[0-9]{5,}", "00000"),  # a long number says little but whose it is
)


def spelled(documents: tf.Tensor) -> tf.Tensor:
    """Each document in lower case and normal form, with spaces between its words.

    A punctuation mark or a symbol is a word, and so is each character of a script without spaces.

    >>> spelled(tf.constant(["Ｃall 0123456,now"])).numpy()[0]
    b'call 00000 , now'
    """
    text = _folded(tf.strings.unicode_decode(documents, "UTF-8")[:, :MAX_CHARACTERS])
    for pattern, replacement in _RULES:
        text = tf.strings.regex_replace(text, pattern, replacement)
    return text


def _folded(characters: tf.RaggedTensor) -> tf.Tensor:
    """TensorFlow can't normalize Unicode, so each character is looked up in a table."""
    changed, bounds, replacements = _folding()
    codes = characters.values
    entry = tf.minimum(tf.searchsorted(changed, codes), len(changed) - 1)
    found = tf.gather(changed, entry) == codes
    itself = len(replacements) + tf.range(tf.size(codes))
    starts = tf.where(found, tf.gather(bounds, entry), itself)
    ends = tf.where(found, tf.gather(bounds, entry + 1), itself + 1)
    folded = tf.gather(tf.concat([replacements, codes], 0), tf.ragged.range(starts, ends))
    return tf.strings.unicode_encode(characters.with_values(folded).merge_dims(1, 2), "UTF-8")


@cache
def _folding() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The characters that folding changes, the bounds of their replacements, and those in a row."""
    table = {}
    for code in range(0x30000):
        folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", chr(code)).casefold())
        if folded != chr(code):
            table[code] = folded
    bounds = np.cumsum([0, *map(len, table.values())])
    replacements = list(map(ord, "".join(table.values())))
    return (
        np.array(list(table), np.int32),
        bounds.astype(np.int32),
        np.array(replacements, np.int32),
    )
