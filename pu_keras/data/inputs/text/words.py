"""The words of a document as the units that a reason can name."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from pu_keras.data.inputs.text.documents import UNSPACED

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


def pieces(document: str, words: list[str]) -> list[tuple[int | None, str]]:
    """The document cut at these lower-case words, each with its place among them.

    >>> pieces("Free tea, free!", ["free"])
    [(None, ''), (0, 'Free'), (None, ' tea, '), (0, 'free'), (None, '!')]
    """
    found: list[tuple[int | None, str]] = []
    start = 0
    for match in _word().finditer(document):
        if (word := match[0].lower()) in words:
            found += [(None, document[start : match.start()]), (words.index(word), match[0])]
            start = match.end()
    return [*found, (None, document[start:])]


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

    @cached_property
    def _pieces(self) -> list[list[list[tuple[int | None, str]]]]:
        """Those of each text of each row. Cutting takes far longer than joining."""
        rows = zip(self.texts, self.words, strict=True)
        return [[pieces(cell, words) for cell in np.array(row, object).flat] for row, words in rows]

    def mixed(self, rows: np.ndarray, reference: int, present: np.ndarray) -> np.ndarray:
        texts = self.texts[rows].reshape(len(rows), -1)
        for cells, row, kept in zip(texts, rows, present.tolist(), strict=True):
            cells[:] = [
                "".join(piece for unit, piece in cell if unit is None or kept[unit])
                for cell in self._pieces[row]
            ]
        return texts.reshape(len(rows), *self.texts.shape[1:])

    def column(self, row: int, unit: int) -> int:
        """The first of a row's texts that holds the word."""
        return next(i for i, cell in enumerate(self._pieces[row]) if unit in dict(cell))

    def name(self, row: int, unit: int) -> str:
        return self.words[row][unit]

    def reason(self, row: int, unit: int) -> str:
        return self.name(row, unit)
