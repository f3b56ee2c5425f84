"""Ranks documents or pictures by their content, anew after each verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pu_keras.estimates.similarity_features import (
    FeatureWeights,
    document_features,
    picture_features,
)
from pu_keras.utils.deferred import pl

WEIGHTS = FeatureWeights(titles=0.55, components=0.4, spectral=0.3, vectors=0.45, graph=(8, 60))
"""Feature weights for finding the last positives, which lie far from the known ones."""
COST, EMPHASIS = 0.05, 5
"""The SVM's C, and the total weight of the positives over that of the negatives."""
MOST_KNOWN, LEAST_NEGATIVES = 3000, 100


@dataclass(frozen=True, eq=False)
class ContentRanker:
    """A linear SVM on similarity features, which are built once and when first needed.

    Attributes:
        documents: Each row's text. A first line is its title.
        pictures: Each row's pixels, if the rows are pictures.
        vectors: Each row's vector from a pretrained encoder.
        references: The columns of references, such as their keywords and journal.
        criteria: What a positive is, in words. It counts as one more positive document.
        criteria_vector: The encoder's vector of the criteria.
    """

    documents: Sequence[str] | None = None
    pictures: np.ndarray | None = None
    vectors: np.ndarray | None = None
    references: pl.DataFrame | None = None
    criteria: str = ""
    criteria_vector: np.ndarray | None = None

    def scores(self, known: np.ndarray) -> np.ndarray:
        """A score for each row, highest first. `known` is 1 or -1 for a known row, and else 0."""
        from sklearn.svm import LinearSVC

        x, count = self._features, len(known)
        known = np.append(known, np.ones(x.shape[0] - count, int))
        order = np.random.default_rng(0).permutation(len(known))
        positive, negative, others = (order[known[order] == sign] for sign in (1, -1, 0))
        # Until enough rows are known to be negative, some open ones stand in.
        stand_ins = others[: max(0, LEAST_NEGATIVES - len(negative))]
        positive, negative = positive[:MOST_KNOWN], np.append(negative[:MOST_KNOWN], stand_ins)
        if not len(positive) or not len(negative):
            return np.zeros(count)
        rows = np.append(positive, negative)
        weights = np.where(known[rows] > 0, EMPHASIS * len(negative) / len(positive), 1)
        machine = LinearSVC(C=COST, dual=True, tol=0.05, random_state=0)
        machine.fit(x[rows], known[rows] > 0, weights / weights.mean())
        return (x @ machine.coef_[0] + machine.intercept_[0])[:count]

    @cached_property
    def _features(self) -> Any:
        """A matrix with a row for each row, and a last one for the criteria if there are any."""
        if self.documents is None:
            return picture_features(self.pictures, self.vectors, WEIGHTS)
        documents, vectors = list(self.documents), self.vectors
        if self.criteria.strip():
            documents.append(f"{self.criteria}\n")
            if vectors is not None:
                own = vectors.mean(axis=0) if self.criteria_vector is None else self.criteria_vector
                vectors = np.vstack([vectors, own])
        return document_features(documents, vectors, WEIGHTS)
