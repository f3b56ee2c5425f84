"""The features of an `NGrams` layer, in NumPy. inputs/text/ngrams.py describes them."""

import re
import unicodedata
from itertools import chain

import numpy as np
from scipy import sparse

from pu_keras.data.inputs.text.documents import MAX_CHARACTERS, UNSPACED
from pu_keras.data.inputs.text.keys import (
    HEADING,
    HEADING_WITHIN,
    LONGEST,
    MULTIPLIERS,
    RUN,
    chained,
)


class _Spellings(dict[int, str]):
    """What each character becomes, worked out when it first appears. See `spelling.spelled`."""

    def __missing__(self, code: int) -> str:
        folded = chr(code)
        if code < 0x30000:
            folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", folded).casefold())
        self[code] = "".join(map(_spaced, folded))
        return self[code]


def _spaced(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] == "Z" or category == "Cc" or character == "\u200b":
        return " "
    if category == "Cf":
        return ""
    alone = category[0] not in "LNM" or re.match(f"[{UNSPACED}]", character)
    return f" {character} " if alone else character


_SPELLINGS = _Spellings()


def ngrams(documents: np.ndarray, keys: np.ndarray, rarities: np.ndarray) -> sparse.csr_matrix:
    count = len(documents)
    headings = [re.sub(HEADING, r"\1", text[:HEADING_WITHIN], count=1) for text in documents]
    kinds = _in_text([*documents, *headings])
    rows, found = map(np.concatenate, zip(*kinds[:2], strict=True))
    kinds.append((rows - count, chained(np.zeros_like(found), found)))
    rows, found = map(np.concatenate, zip(*kinds, strict=True))
    columns = np.minimum(np.searchsorted(keys, found), len(keys) - 1)
    known = (keys[columns] == found) & (rows >= 0) & (rows < count)
    cells = np.ones(known.sum(), np.float32), (rows[known], columns[known])
    matrix = sparse.csr_matrix(cells, (count, len(keys)))
    matrix.data = (1 + np.log(matrix.data)) * rarities[matrix.indices]
    norms = np.sqrt(np.ravel(matrix.power(2).sum(axis=1)))
    matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
    return matrix


def _in_text(texts: list[str]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows and the keys of the words, the pairs, the triples and the runs."""
    spelled = (text[:MAX_CHARACTERS].translate(_SPELLINGS) for text in texts)
    split = [re.sub("[0-9]{5,}", "00000", text).split() for text in spelled]
    rows = np.repeat(np.arange(len(texts)), [len(words) for words in split])
    distinct: dict[str, int] = {}
    which = np.array([distinct.setdefault(word, len(distinct)) for word in chain(*split)], int)
    characters = np.array([f" {word} " for word in distinct], f"U{LONGEST}")
    codes = characters.view(np.uint32).reshape(-1, LONGEST).astype(np.int64)

    words = (codes @ MULTIPLIERS[:LONGEST])[which]
    pairs, is_pair = chained(words[:-1], words[1:]), rows[:-1] == rows[1:]
    single = (codes[:, 3] == 0)[which]
    is_triple = (rows[:-2] == rows[2:]) & single[:-2] & single[1:-1] & single[2:]
    runs = np.lib.stride_tricks.sliding_window_view(codes, RUN, axis=1) @ MULTIPLIERS[LONGEST:]
    word, place = np.nonzero((codes[:, RUN - 1 :] > 0)[which])
    return [
        (rows, words),
        (rows[1:][is_pair], pairs[is_pair]),
        (rows[2:][is_triple], chained(pairs[:-1], words[2:])[is_triple]),
        (rows[word], runs[which[word], place]),
    ]
