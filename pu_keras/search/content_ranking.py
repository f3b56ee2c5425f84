"""Ranks documents or pictures by their content, anew after each verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pu_keras.estimates.similarity_features import (
    COMPONENTS,
    centred,
    ngram_tfidf,
    picture_features,
    spectral_embedding,
    stem_counts,
    svd_components,
    tfidf,
    title_of,
    unit,
)
from pu_keras.utils.deferred import pl

MOST_KNOWN = 3000
"""The SVM learns from at most this many rows of each class."""
GRAPH = 8, 60
"""How many neighbours a row has, and the dimension of the spectral embedding."""


@dataclass(frozen=True)
class RankerSettings:
    """The defaults are those that `benchmarks/screening.py choose` compares with others.

    The first six give the length of a block of features. The TF-IDF of a document's stems and
    pairs of stems has length 1.

    Attributes:
        stems: The TF-IDF of the stems alone, which the many pairs would otherwise outweigh.
        titles: The TF-IDF of the runs of four characters in the title.
        keywords: The TF-IDF of a reference's keywords.
        components: The SVD components of the stems or the pixels.
        spectral: The spectral embedding of the graph of nearest neighbours.
        vectors: A pretrained encoder's vector.
        cost: The SVM's C.
        emphasis: The total weight of the positives over that of the negatives.
        least_negatives: Open rows stand in for negatives until there are this many, or as many as
            there are positives.
    """

    stems: float = 0.5
    titles: float = 0.4
    keywords: float = 0.4
    components: float = 0.4
    spectral: float = 0.3
    vectors: float = 0.45
    cost: float = 0.07
    emphasis: float = 8
    least_negatives: int = 10


@dataclass(frozen=True, eq=False)
class ContentRanker:
    """A linear SVM on similarity features, which are built once and when first needed.

    Attributes:
        documents: Each row's text. A first line is its title.
        pictures: Each row's pixels, if the rows are pictures.
        vectors: Each row's vector from a pretrained encoder.
        references: The columns of references, of which the keywords are used.
        criteria: What a positive is, in words. It counts as one more positive document
            (Cormack and Grossman 2015).
        criteria_vector: The encoder's vector of the criteria.

    >>> ranker = ContentRanker(["tax law", "river otters", "the law of tax"], criteria="Otters")
    >>> int(ranker.scores(np.zeros(3)).argmax())
    1
    """

    documents: Sequence[str] | None = None
    pictures: np.ndarray | None = None
    vectors: np.ndarray | None = None
    references: pl.DataFrame | None = None
    criteria: str = ""
    criteria_vector: np.ndarray | None = None
    settings: RankerSettings = field(default_factory=RankerSettings)

    def scores(self, known: np.ndarray) -> np.ndarray:
        """A score for each row, highest first. `known` is 1 or -1 for a known row, and else 0.

        All scores are 0 while there is neither a positive nor criteria, or no other row.
        """
        from sklearn.svm import LinearSVC

        count, settings = len(known), self.settings
        known = np.append(known, np.ones(len(self._criteria), int))
        order = np.random.default_rng(0).permutation(len(known))
        positive, negative, others = (order[known[order] == s][:MOST_KNOWN] for s in (1, -1, 0))
        lacking = max(settings.least_negatives, len(positive)) - len(negative)
        negative = np.append(negative, others[: max(0, lacking)])
        if not len(positive) or not len(negative):
            return np.zeros(count)
        x, rows = self._features, np.append(positive, negative)
        weights = np.where(known[rows] > 0, settings.emphasis * len(negative) / len(positive), 1)
        machine = LinearSVC(C=settings.cost, dual=True, tol=0.05, random_state=0)
        machine.fit(x[rows], known[rows] > 0, weights / weights.mean())
        return (x @ machine.coef_[0] + machine.intercept_[0])[:count]

    @property
    def _criteria(self) -> list[str]:
        """The criteria as a document that is all title, if there are any."""
        given = self.documents is not None and self.criteria.strip()
        return [" ".join(self.criteria.split()) + "\n"] if given else []

    @cached_property
    def _features(self) -> Any:
        """A matrix with a row for each row, and a last one for the criteria if there are any."""
        weights = self.settings
        if self.documents is None:
            blocks = weights.components if self.vectors is None else weights.vectors
            return picture_features(self.pictures, self.vectors, blocks, weights.spectral, GRAPH)
        documents = [*self.documents, *self._criteria]
        titles = [*map(title_of, documents)]
        counts, pair_counts = stem_counts(documents)
        stems = tfidf(counts)
        parts = [
            tfidf(sparse.hstack([counts, pair_counts], "csr")),
            weights.stems * stems,
            weights.titles * ngram_tfidf(titles, analyzer="char_wb", ngram_range=(4, 4)),
        ]
        if self.references is not None and "keywords" in self.references.columns:
            keywords = self.references["keywords"].cast(pl.String).fill_null("").to_list()
            parts.append(weights.keywords * ngram_tfidf(keywords + [""] * len(self._criteria)))
        dense = weights.components * svd_components(stems, COMPONENTS)
        if self.vectors is not None:
            dense = np.hstack([dense, weights.vectors * self._centred_vectors(self.vectors)])
        dense = np.hstack([dense, weights.spectral * spectral_embedding(unit(dense), *GRAPH)])
        return sparse.hstack([*parts, sparse.csr_matrix(dense)], "csr", float)

    def _centred_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """With a last row for any criteria, which is zero if they have no vector."""
        vectors = vectors.astype(np.float32)
        if self._criteria and self.criteria_vector is not None:
            return centred(np.vstack([vectors, self.criteria_vector]))
        return np.pad(centred(vectors), [(0, len(self._criteria)), (0, 0)])
