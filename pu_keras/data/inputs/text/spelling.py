"""Brings text of any language to one spelling, with spaces between its words.

Only operations of TensorFlow itself are used, so that a server needs nothing else. The edge runner
repeats these rules in plain Python.
"""

from __future__ import annotations

import unicodedata

from pu_keras.data.inputs.code_points import replaced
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
    characters = tf.strings.unicode_decode(documents, "UTF-8")[:, :MAX_CHARACTERS]
    text = tf.strings.unicode_encode(replaced(characters, _folded), "UTF-8")
    for pattern, replacement in _RULES:
        text = tf.strings.regex_replace(text, pattern, replacement)
    return text


def _folded(character: str) -> str:
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
