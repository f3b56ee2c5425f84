"""Finds the documents that differ only in case, punctuation or a few words.

Two documents are alike if most of their words and pairs of words are the same. Comparing all
documents would take quadratic time, so they are sorted by MinHash values (Broder 1997) in several
ways, and only neighbours in such an order are compared.
"""

from __future__ import annotations

import zlib

import numpy as np

from pu_keras.data import splits
from pu_keras.data.inputs.spec import Inputs
from pu_keras.data.inputs.text.documents import UNSPACED, in_chunks
from pu_keras.utils.deferred import pl

LIKENESS = 0.5
"""The share of two documents' words and pairs that both must have. One word in six may differ."""
ORDERS, HASHES_PER_ORDER = 32, 4
MOST_SHARE = 0.02
"""Documents that are written from one form, as a log's lines are, may all be alike. No fold could
hold them. So where more than this share are alike, only those with the same words stay together."""
FEW = 20
FEWEST_WORDS_IN_A_TABLE = 5
"""Beside other columns, a shorter text that repeats is a category, such as a shop's name."""

_WORD = rf"[{UNSPACED}]|[\w--[_{UNSPACED}]]+"


def widened(units: np.ndarray, inputs: Inputs, index: np.ndarray) -> np.ndarray:
    """The `units` of the rows at `index`, with those joined whose documents are alike."""
    documents = inputs.spec.documents(inputs, index)
    if documents is None:
        return units
    fewest_words = FEWEST_WORDS_IN_A_TABLE if len(inputs.arrays) > 1 else 1
    wide = splits.units(units, alike(documents, fewest_words))
    # Stock phrases can chain most groups together, and then no fold could hold them.
    chained = np.bincount(wide)[wide] > max(FEW, len(wide) / 5)
    return splits.units(np.where(chained, -1 - units, wide))


def alike(documents: np.ndarray, fewest_words: int = 1) -> np.ndarray:
    """A number for each document, which its near-duplicates share. Too short ones are alone.

    >>> alike(np.array(["Red tea, please", "blue ink", "RED TEA please!", "", ""])).tolist()
    [0, 1, 0, 3, 4]
    """
    parts = [_signatures(chunk) for chunk in in_chunks(documents)]
    signatures, sizes = (np.concatenate(part) for part in zip(*parts, strict=True))
    worded, leaders = np.flatnonzero(sizes >= fewest_words), np.arange(len(documents))
    signatures = signatures[worded]
    wholes = signatures.view(f"V{signatures.itemsize * signatures.shape[1]}").ravel()
    _, first, place = np.unique(wholes, return_index=True, return_inverse=True)
    for found in (first[place], first[_clusters(signatures[first])][place]):
        small = np.bincount(found)[found] <= max(FEW, MOST_SHARE * len(documents))
        leaders[worded[small]] = worded[found[small]]
    return leaders


def _signatures(documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each document's least word or pair under every hash function, and its number of words."""
    texts = pl.Series(documents, dtype=pl.String).str.normalize("NFKC").str.to_lowercase()
    words = texts.str.extract_all(_WORD)
    sizes = words.list.len().to_numpy().astype(int)
    distinct = (flat := words.explode().drop_nulls()).unique()
    # Polars' own hash differs between its versions, and folds must not.
    sums = [zlib.crc32(word.encode()) for word in distinct]
    keys = flat.replace_strict(distinct, sums, return_dtype=pl.UInt64).to_numpy()
    starts = (np.cumsum(sizes) - sizes)[sizes > 0]
    before = np.roll(keys, 1)
    before[starts] = keys[starts + sizes[sizes > 0] - 1]  # the last word goes before the first
    terms = _mixed(np.stack([keys, before << np.uint64(32) | keys], axis=1).ravel())
    factors = _mixed(np.arange(1, 1 + ORDERS * HASHES_PER_ORDER, dtype=np.uint64)) | np.uint64(1)
    signatures = np.zeros((len(documents), len(factors)), np.uint16)
    for column, factor in enumerate(factors):
        least = np.minimum.reduceat(terms * factor, 2 * starts)
        signatures[sizes > 0, column] = least >> np.uint64(24)  # the top bits of a least are 0
    return signatures, sizes


def _clusters(signatures: np.ndarray) -> np.ndarray:
    """For each document, the first one to which a chain of like documents leads."""
    links = []
    for keys in signatures.view(np.uint64).T:
        order = np.argsort(keys, kind="stable")
        same = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
        first, second = order[same], order[same + 1]
        close = (signatures[first] == signatures[second]).mean(axis=1) >= LIKENESS
        links.append((first[close], second[close]))
    return splits.joined(len(signatures), *map(np.concatenate, zip(*links, strict=True)))


def _mixed(values: np.ndarray) -> np.ndarray:
    """The last step of SplitMix64, after which each bit depends on all that were given."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return values ^ values >> np.uint64(31)
