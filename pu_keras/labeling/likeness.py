"""What documents and pictures look like, so that a few verdicts can teach a new kind of positive.

A row's features are its n-grams, a pretrained network's vector if there is one, and its place in
the graph of nearest neighbours. A linear model on those learns in a fraction of a second.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pu_keras.data.pudata import PUData

PENALTY = 0.1
MOST_LABELED, WEAK_NEGATIVES = 500, 500
ANCHORS, NEIGHBOURS, HARMONICS = 8000, 8, 60
SKETCH = 50
"""Without a pretrained network, so many main directions of the pixels or n-grams stand in."""
WORDS, VECTORS, PLACES = 1.0, 1.0, 1.0
"""The lengths of the three parts."""


@dataclass(frozen=True, eq=False)
class Likeness:
    """The rows of `data`, with a pretrained network's `vectors` if there are any."""

    data: PUData
    vectors: np.ndarray | None = None

    @property
    def applies(self) -> bool:
        """Whether the rows are documents or pictures."""
        spec, inputs, first = self.data.inputs.spec, self.data.inputs, self.data.index[:1]
        return spec.documents(inputs, first) is not None or spec.sketch(inputs, first) is not None

    def scores(
        self, known: np.ndarray, positive: np.ndarray, rows: Any = slice(None)
    ) -> np.ndarray:
        """How much the `rows` are like those of the `known` ones that are `positive`."""
        from sklearn.svm import LinearSVC

        if positive.all() or not positive.any():
            return np.zeros(len(self.data))[rows]
        model = LinearSVC(C=PENALTY, class_weight="balanced", dual=True, tol=0.01, random_state=0)
        return model.fit(self.features[known], positive).decision_function(self.features)[rows]

    def held_out_scores(self, known: np.ndarray, positive: np.ndarray) -> np.ndarray:
        """`scores` of all rows, where each of the `known` gets that of a model without it."""
        scores, folds = self.scores(known, positive), np.argsort(np.argsort(positive)) % 5
        for held in (folds == k for k in range(5)):
            scores[known[held]] = self.scores(known[~held], positive[~held], known[held])
        return scores

    def most_like(self, rows: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
        """For each of the `rows`, the positions of the `count` most similar of those `among`."""
        among = np.random.default_rng(0).permutation(among)[:2000]
        own, theirs = np.split(_centred(self._plain(np.append(rows, among))), [len(rows)])
        return among[np.argsort(-own @ theirs.T, axis=1, kind="stable")[:, :count]]

    @cached_property
    def features(self) -> Any:
        """A matrix with a row for each position."""
        from sklearn.utils.extmath import randomized_svd

        words = self._words
        dense = words if words is not None and self.vectors is None else self._plain(None)
        if self.vectors is None:
            some = np.random.default_rng(0).permutation(len(self.data))[:ANCHORS]
            count = min(SKETCH * (1 if words is None else 2), *dense[some].shape)
            dense = dense if words is not None else dense - dense.mean(axis=0)
            dense = dense @ randomized_svd(dense[some], count, n_iter=3, random_state=0)[2].T
        dense = _centred(dense)
        parts = [PLACES * _places(dense)]
        if words is None or self.vectors is not None:
            parts.append(VECTORS * dense)
        if words is None:
            return np.hstack(parts, dtype=float)
        return sparse.hstack([WORDS * words, *map(sparse.csr_matrix, parts)], "csr", float)

    @cached_property
    def _words(self) -> Any:
        from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

        documents = self.data.inputs.spec.documents(self.data.inputs, self.data.index)
        if documents is None:
            return None
        counts = HashingVectorizer(ngram_range=(1, 2), alternate_sign=False, norm=None)
        counts = counts.transform(documents)
        shared = np.flatnonzero(np.bincount(counts.indices, minlength=2) > 1)
        counts = counts[:, shared if len(shared) > 1 else [0, 1]]
        return TfidfTransformer(sublinear_tf=True).fit_transform(counts)

    def _plain(self, positions: np.ndarray | None) -> np.ndarray:
        """The vectors, or else small copies of the pictures."""
        positions = np.arange(len(self.data)) if positions is None else positions
        if self.vectors is not None:
            return self.vectors[positions].astype(np.float32)
        parts = np.array_split(self.data.index[positions], len(positions) // 500 + 1)
        return np.vstack([self.data.inputs.spec.sketch(self.data.inputs, i) for i in parts])  # type: ignore[misc]


def _centred(x: np.ndarray) -> np.ndarray:
    return _unit(x - x.mean(axis=0))


def _unit(x: np.ndarray) -> np.ndarray:
    return (x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-9)).astype(np.float32)


def _places(x: np.ndarray) -> np.ndarray:
    """The smoothest functions on the graph of nearest neighbours. A cluster's rows share them."""
    from sklearn.utils.extmath import randomized_svd

    anchors = np.random.default_rng(0).permutation(len(x))[:ANCHORS]
    count = min(NEIGHBOURS, len(anchors) - 1)
    parts = np.array_split(x, len(x) // 2000 + 1)
    near = np.vstack([np.argpartition(-part @ x[anchors].T, count)[:, :count] for part in parts])
    cells = np.ones(near.size, np.float32), near.ravel(), np.arange(0, near.size + 1, count)
    links = sparse.csr_matrix(cells, (len(x), len(anchors)))
    graph = links[anchors] + links[anchors].T
    scale = sparse.diags(1 / np.sqrt(np.ravel(graph.sum(axis=1)) + 1e-9))
    graph = scale @ graph @ scale
    harmonics = min(HARMONICS, max(2, len(anchors) // 30))
    smooth, sizes, _ = randomized_svd(graph @ graph, harmonics, n_iter=15, random_state=0)
    return _unit(links @ (smooth * sizes**2))
