"""The words of a document as the units that a reason can name."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from pu_keras.inputs.text.documents import UNSPACED

CANDIDATES = 6
"""How many words of a document are weighed in their context, which takes the model many calls."""


@cache
def _word() -> re.Pattern[str]:
    """A word, a symbol such as £, or up to two characters of a script without spaces."""
    marks = "".join(c for c in map(chr, range(0x20000)) if unicodedata.category(c)[0] == "M")
    symbols = "".join(
        c for c in map(chr, range(0x80, 0x20000)) if unicodedata.category(c)[0] == "S"
    )
    letter = rf"(?![{UNSPACED}])[\w{marks}]"
    unspaced = rf"(?=\w)[{UNSPACED}][{marks}]*"
    return re.compile(rf"(?:{unspaced}){{1,2}}|(?:{letter})+(?:['’](?:{letter})+)*|[${symbols}]")


def candidates(
    documents: Sequence[str], score: Callable[[np.ndarray], np.ndarray]
) -> list[list[str]]:
    """For each document, those of its words that `score` highest as documents of their own."""
    found = [dict.fromkeys(word.lower() for word in _word().findall(text)) for text in documents]
    words = sorted(set().union(*found))
    alone = dict(zip(words, score(np.array(words, object)) if words else (), strict=True))
    return [sorted(own, key=lambda word: -alone[word])[:CANDIDATES] for own in found]


def without(document: str, words: set[str]) -> str:
    """The document less every occurrence of these lower-case words.

    >>> without("Free tea, free!", {"free"})
    ' tea, !'
    """
    return _word().sub(lambda word: "" if word[0].lower() in words else word[0], document)


@dataclass(frozen=True)
class WordUnits:
    """Documents whose units are their `candidates`. Every reference lacks those words.

    Attributes:
        texts: The strings, of shape (rows,) or (rows, columns).
        words: Each row's candidates.
    """

    texts: np.ndarray
    words: list[list[str]]
    most_walks = 2

    def differing(self, reference: int) -> np.ndarray:
        return np.arange(CANDIDATES) < np.array([len(words) for words in self.words])[:, None]

    def mixed(self, rows: np.ndarray, reference: int, present: np.ndarray) -> np.ndarray:
        texts = self.texts[rows].reshape(len(rows), -1)
        for cells, row, kept in zip(texts, rows, present, strict=True):
            absent = {word for word, stays in zip(self.words[row], kept, strict=False) if not stays}
            cells[:] = [without(cell, absent) for cell in cells]
        return texts.reshape(len(rows), *self.texts.shape[1:])

    def column(self, row: int, unit: int) -> int:
        """The first of a row's texts that holds the word."""
        word = self.words[row][unit]
        return next(i for i, cell in enumerate(self.texts[row]) if without(cell, {word}) != cell)

    def name(self, row: int, unit: int) -> str:
        return self.words[row][unit]

    def reason(self, row: int, unit: int) -> str:
        return self.name(row, unit)
