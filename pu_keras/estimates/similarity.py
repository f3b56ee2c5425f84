"""Similarity of documents or pictures, by which a few verdicts teach a new kind of positive."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pu_keras.data.pudata import PUData
from pu_keras.estimates.similarity_features import (
    COMPONENTS,
    centred,
    ngram_tfidf,
    picture_features,
    spectral_embedding,
    svd_components,
    title_of,
    unit,
)

MOST_FITTED = 1000
RIDGE, OFFSET = 0.2, 0.1
"""The ridge penalty and the intercept's prior variance, as shares of a row's squared length."""
LENGTHS = {"titles": 0.55, "components": 0.5, "spectral": 1.5, "vectors": 0.7}
"""Feature weights for learning a new kind of positive from about ten examples. N-grams have 1."""
GRAPH = 15, 30
"""How many neighbours a row has, and the dimension of the spectral embedding."""


@dataclass(frozen=True, eq=False)
class Similarity:
    """Compares the rows of `data`, with the help of a pretrained encoder's `vectors` if given."""

    data: PUData
    vectors: np.ndarray | None = None

    @property
    def applies(self) -> bool:
        """Whether the rows are documents or pictures."""
        spec, inputs, first = self.data.inputs.spec, self.data.inputs, self.data.index[:1]
        return spec.documents(inputs, first) is not None or spec.sketch(inputs, first) is not None

    def held_out_fit(self, known: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Predicts each column of `targets` for all rows, by ridge regression on the `known` rows.

        A known row gets its leave-one-out prediction.
        """
        known, targets = known[:MOST_FITTED], targets[:MOST_FITTED]
        x = self._features[known]
        gram = (x @ x.T).toarray() if sparse.issparse(x) else x @ x.T
        size = gram.diagonal().mean() or 1.0
        inverse = np.linalg.inv(gram + size * (OFFSET + RIDGE * np.eye(len(known))))
        weights = inverse @ targets
        found = self._features @ (x.T @ weights) + size * OFFSET * weights.sum(axis=0)
        found[known] = targets - weights / inverse.diagonal()[:, None]
        return found

    def most_like(self, rows: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
        """For each of the `rows`, the positions of its `count` nearest rows `among` others."""
        among = np.random.default_rng(0).permutation(among)[:2000]
        both = np.append(rows, among)
        plain = self.pixels(both) if self.vectors is None else self.vectors[both].astype(np.float32)
        own, theirs = np.split(centred(plain), [len(rows)])
        return among[np.argsort(-own @ theirs.T, axis=1, kind="stable")[:, :count]]

    def documents(self) -> Any:
        """Each row's text, or None if the rows are no documents."""
        return self.data.inputs.spec.documents(self.data.inputs, self.data.index)

    def pixels(self, positions: np.ndarray | None = None) -> np.ndarray:
        """Small copies of the pictures at some `positions`, or of all, with a row for each."""
        index = self.data.index if positions is None else self.data.index[positions]
        parts = np.array_split(index, len(index) // 500 + 1)
        return np.vstack([self.data.inputs.spec.sketch(self.data.inputs, i) for i in parts])  # type: ignore[misc]

    @cached_property
    def _features(self) -> Any:
        """A matrix with a row for each position."""
        documents, vectors = self.documents(), self.vectors
        if documents is None:
            pixels, block = (self.pixels(), "components") if vectors is None else (None, "vectors")
            return picture_features(pixels, vectors, LENGTHS[block], LENGTHS["spectral"], GRAPH)
        words = ngram_tfidf(documents)
        titles = LENGTHS["titles"] * ngram_tfidf([*map(title_of, documents)], stop_words="english")
        dense = LENGTHS["components"] * svd_components(words, COMPONENTS)
        if vectors is not None:
            dense = np.hstack([LENGTHS["vectors"] * centred(vectors.astype(np.float32)), dense])
        dense = np.hstack([dense, LENGTHS["spectral"] * spectral_embedding(unit(dense), *GRAPH)])
        return sparse.hstack([words, titles, sparse.csr_matrix(dense)], "csr", float)
