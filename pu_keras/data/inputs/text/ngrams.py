"""TF-IDF of n-grams, as a layer from raw strings.

The n-grams are words, pairs of words, and runs of five characters within a word. Scripts without
spaces have words of one character, so three such words in a row are an n-gram too. The words and
pairs of a heading also count as n-grams of their own.

The layer holds no word. It knows a number for each n-gram that several training documents share.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
from scipy import sparse

from pu_keras.data.inputs.text.documents import Authors, in_chunks, lengths
from pu_keras.data.inputs.text.keys import (
    HEADING,
    HEADING_WITHIN,
    LONGEST,
    MULTIPLIERS,
    RUN,
    chained,
)
from pu_keras.data.inputs.text.spelling import spelled
from pu_keras.utils.deferred import tf

MIN_DOCUMENTS = 3
"""A rarer n-gram teaches nothing, and would put one person's data into exported files."""

MAX_NGRAMS = 100_000
MOST_CHARACTERS = 30_000_000
"""How much text the n-grams are learned from. More documents are thinned evenly."""

KIND_WEIGHTS = (1.0, 0.7, 0.7, 0.5, 1.2)
"""How much a word, a pair, a triple, a run and an n-gram of the heading count."""


@keras.saving.register_keras_serializable("pu_keras")
class NGrams(keras.layers.Layer):
    """A sparse vector of length 1 for each document, or of zeros if it has no known n-gram.

    Args:
        keys: The keys of the known n-grams, in rising order.
        rarities: For each, the factor on one plus the logarithm of its count.

    >>> layer = NGrams.fitted(np.array(["red tea", "red wine", "red ink", "blue ink"], object))
    >>> layer.matrix(np.array(["RED", "ink"], object)).getnnz(axis=1).tolist()
    [2, 0]
    """

    def __init__(self, keys: Sequence[int], rarities: Sequence[float], **kwargs: Any):
        super().__init__(**kwargs)
        # Arrays, since Keras walks through lists on every save and every look at weights.
        self.keys, self.rarities = np.array(keys, np.int64), np.array(rarities, np.float32)
        self._given: Callable[[], tf.Tensor] | None = None
        self.built = True

    @classmethod
    def empty(cls) -> NGrams:
        """A layer that knows no n-gram. It needs a width, and no n-gram has the key 0."""
        return cls([0], [1.0], dtype="float32")

    @classmethod
    def fitted(
        cls, documents: np.ndarray, most: int = MAX_NGRAMS, authors: Authors | None = None
    ) -> NGrams:
        """Learns the `most` common n-grams. Documents that are spelled alike count once.

        With `authors`, an n-gram must also come from several of them, or from all.
        """
        if authors:
            documents = documents[[document in authors for document in documents]]
        documents = documents[:: math.ceil((1 + lengths(documents).sum()) / MOST_CHARACTERS)]
        texts = (text for chunk in in_chunks(documents) for text in spelled(chunk).numpy())
        by_spelling = {b" ".join(t.split()): d for t, d in zip(texts, documents, strict=True)}
        distinct = np.array(list(by_spelling.values()), object)
        chunks = list(in_chunks(distinct))
        found = map(_once_a_document, chunks, np.cumsum([0, *map(len, chunks)]))
        kinds = [
            [*map(np.concatenate, zip(*kind, strict=True))] for kind in zip(*found, strict=True)
        ]
        tallies = [np.unique(keys, return_counts=True) for keys, _ in kinds]
        keys, counts = map(np.concatenate, zip(*tallies, strict=True))
        weights = np.repeat(KIND_WEIGHTS, [len(kind) for kind, _ in tallies])
        rarities = weights * (1 + np.log((1 + len(distinct)) / (1 + counts))) ** 1.5
        if authors:
            groups = np.unique([authors[d] for d in distinct], return_inverse=True)[1]
            spread = np.concatenate([_spread(keys, groups[rows]) for keys, rows in kinds])
            counts *= spread >= min(MIN_DOCUMENTS, groups.max() + 1)
        common = np.argsort(-counts, kind="stable")[: min(most, (counts >= MIN_DOCUMENTS).sum())]
        common = common[np.argsort(keys[common])]
        if not len(common):
            return cls.empty()
        return cls(keys[common].tolist(), rarities[common].round(3).tolist(), dtype="float32")

    def call(self, documents: tf.Tensor) -> tf.SparseTensor | tf.Tensor:
        return self._given() if self._given else self._features(documents)

    @contextmanager
    def returning(self, features: tf.Tensor) -> Iterator[None]:
        """Inside the block the layer returns `features`, so that the rest can be traced alone."""
        self._given = lambda: features
        try:
            yield
        finally:
            self._given = None

    def _features(self, documents: tf.Tensor) -> tf.SparseTensor:
        found = zip(*_ngrams(documents), strict=True)
        rows, keys = (tf.concat(parts, 0) for parts in found)
        width, count = len(self.keys), tf.size(documents, tf.int64)
        columns = tf.minimum(tf.searchsorted(self.keys, keys, out_type=tf.int64), width - 1)
        cells = (rows * width + columns)[tf.gather(self.keys, columns) == keys]
        cells, _, counts = tf.unique_with_counts(cells)
        rows, columns = cells // width, cells % width
        values = (1 + tf.math.log(tf.cast(counts, "float32"))) * tf.gather(self.rarities, columns)
        norms = tf.sqrt(tf.math.unsorted_segment_sum(values**2, rows, count))
        places = tf.stack([rows, columns], axis=1)
        return tf.SparseTensor(places, values / tf.gather(norms, rows), (count, width))

    def matrix(self, documents: np.ndarray) -> sparse.csr_matrix:
        """The features of any number of documents."""
        parts = []
        for chunk in in_chunks(documents):
            features = self._features(tf.constant(chunk, "string"))
            cells = features.values.numpy(), features.indices.numpy().T
            parts.append(sparse.csr_matrix(cells, shape=features.dense_shape.numpy()))
        return sparse.vstack(parts, format="csr")

    def compute_output_spec(self, documents: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((documents.shape[0], len(self.keys)), sparse=True)

    def get_config(self) -> dict[str, Any]:
        rarities = self.rarities.astype(float).round(3).tolist()
        return {**super().get_config(), "keys": self.keys.tolist(), "rarities": rarities}


def _once_a_document(documents: np.ndarray, first_row: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each kind of n-gram, the keys in the `documents` and their rows, each such pair once."""
    kinds = []
    for rows, keys in _ngrams(tf.constant(documents)):
        distinct, numbers = np.unique(keys, return_inverse=True)
        number, row = np.divmod(np.unique(numbers * len(documents) + rows.numpy()), len(documents))
        kinds.append((distinct[number], (first_row + row).astype(np.int32)))
    return kinds


def _spread(keys: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each of the distinct `keys`, in rising order, the number of groups that have it."""
    size = groups.max(initial=0) + 1
    return np.bincount(np.unique(np.unique(keys, return_inverse=True)[1] * size + groups) // size)


def _ngrams(documents: tf.Tensor) -> list[tuple[tf.Tensor, tf.Tensor]]:
    """For each kind of n-gram, the row and the key of every one in the `documents`."""
    documents = tf.strings.unicode_transcode(documents, "UTF-8", "UTF-8")  # mends bad bytes
    starts = tf.strings.substr(documents, 0, HEADING_WITHIN, unit="UTF8_CHAR")
    headings = tf.strings.regex_replace(starts, HEADING, r"\1", replace_global=False)
    count = tf.size(documents, tf.int64)
    kinds = _in_text(spelled(tf.concat([documents, headings], 0)))  # the headings are further rows
    rows, keys = (tf.concat(parts, 0) for parts in zip(*kinds[:2], strict=True))
    in_headings = rows[rows >= count] - count, chained(tf.zeros_like(keys), keys)[rows >= count]
    return [*((row[row < count], key[row < count]) for row, key in kinds), in_headings]


def _in_text(text: tf.Tensor) -> list[tuple[tf.Tensor, tf.Tensor]]:
    """The rows and the keys of the words, the pairs, the triples and the runs in spelled text."""
    split = tf.strings.split(text)
    rows = split.value_rowids()
    distinct, which = tf.unique(split.values)
    characters = tf.strings.unicode_decode(" " + distinct + " ", "UTF-8")
    codes = tf.cast(characters.to_tensor(shape=(None, LONGEST)), tf.int64)

    words = tf.gather(tf.reduce_sum(codes * MULTIPLIERS[:LONGEST], axis=1), which)
    pairs = chained(words[:-1], words[1:])
    is_pair = rows[:-1] == rows[1:]
    single = tf.gather(characters.row_lengths() == 3, which)
    is_triple = (rows[:-2] == rows[2:]) & single[:-2] & single[1:-1] & single[2:]
    places = LONGEST - RUN + 1
    runs = tf.add_n([codes[:, i : i + places] * MULTIPLIERS[LONGEST + i] for i in range(RUN)])
    runs = tf.gather(tf.ragged.boolean_mask(runs, codes[:, RUN - 1 :] > 0), which)
    return [
        (rows, words),
        (rows[1:][is_pair], pairs[is_pair]),
        (rows[2:][is_triple], chained(pairs[:-1], words[2:])[is_triple]),
        (tf.gather(rows, runs.value_rowids()), runs.values),
    ]
