"""What documents and pictures look like, so that a few verdicts can teach a new kind of positive.

A row's features are its n-grams, the main directions of those or of its pixels, a pretrained
network's vector if there is one, and its place in the graph of nearest neighbours. A linear
model on those learns in a fraction of a second.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pu_keras.data.pudata import PUData

ANCHORS, MOST_NGRAMS, DIRECTIONS = 8000, 50_000, 100
MOST_FITTED = 1000
RIDGE, OFFSET = 0.2, 0.1
"""The regression's penalty, and the room for its offset, against a row's mean squared length."""
COST, EMPHASIS = 0.05, 5
"""The ranking's cost of an error, and how much all positives weigh against all negatives."""


class Model(NamedTuple):
    """How the features are mixed.

    Attributes:
        headings, directions, places, vectors: The length of each part of the features, where the
            n-grams have 1.
        graph: How many neighbours a row has, and how many numbers give its place.
    """

    headings: float
    directions: float
    places: float
    vectors: float
    graph: tuple[int, int]


FOR_RANKING = Model(headings=0.55, directions=0.4, places=0.3, vectors=0.45, graph=(8, 60))
"""It must find the last positives, and so reaches far from the known ones."""
FOR_NEW_KINDS = Model(headings=0.55, directions=0.5, places=1.5, vectors=0.7, graph=(15, 30))
"""It must draw a border around a dozen examples."""


@dataclass(frozen=True, eq=False)
class Similarity:
    """The rows of `data`, with a pretrained network's `vectors` if there are any."""

    data: PUData
    vectors: np.ndarray | None = None
    model: Model = FOR_NEW_KINDS

    @property
    def applies(self) -> bool:
        """Whether the rows are documents or pictures."""
        spec, inputs, first = self.data.inputs.spec, self.data.inputs, self.data.index[:1]
        return spec.documents(inputs, first) is not None or spec.sketch(inputs, first) is not None

    def scores(self, known: np.ndarray, positive: np.ndarray) -> np.ndarray:
        """How much each row is like those of the `known` ones that are `positive`."""
        from sklearn.svm import LinearSVC

        x = self._features
        if positive.all() or not positive.any():
            return np.zeros(x.shape[0])
        weights = np.where(positive, EMPHASIS * (~positive).sum() / positive.sum(), 1)
        machine = LinearSVC(C=COST, dual=True, tol=0.05, random_state=0)
        machine.fit(x[known], positive, weights / weights.mean())
        return x @ machine.coef_[0] + machine.intercept_[0]

    def held_out_fit(self, known: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Predicts each column of `targets` for all rows, by ridge regression on the `known`.

        Each of those gets the prediction of a model without it.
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
        """For each of the `rows`, the positions of the `count` most similar of those `among`."""
        among = np.random.default_rng(0).permutation(among)[:2000]
        own, theirs = np.split(_centred(self._plain(np.append(rows, among))), [len(rows)])
        return among[np.argsort(-own @ theirs.T, axis=1, kind="stable")[:, :count]]

    @cached_property
    def _features(self) -> Any:
        """A matrix with a row for each position."""
        documents, model = (
            self.data.inputs.spec.documents(self.data.inputs, self.data.index),
            self.model,
        )
        parts = [] if self.vectors is None else [model.vectors * _centred(self._plain(None))]
        if documents is None:
            parts = parts or [model.directions * _directions(self._plain(None), DIRECTIONS // 2)]
            return np.hstack(
                [*parts, model.places * _places(_unit(parts[0]), *model.graph)], dtype=float
            )
        words = _ngrams(documents)
        parts.append(model.directions * _directions(words, DIRECTIONS))
        parts.append(model.places * _places(_unit(np.hstack(parts)), *model.graph))
        firsts = [text.partition("\n")[0][:300] * ("\n" in text) for text in documents]
        headings = model.headings * _ngrams(firsts, stop_words="english")
        return sparse.hstack([words, headings, sparse.csr_matrix(np.hstack(parts))], "csr", float)

    def _plain(self, positions: np.ndarray | None) -> np.ndarray:
        """The vectors, or else small copies of the pictures."""
        positions = np.arange(len(self.data)) if positions is None else positions
        if self.vectors is not None:
            return self.vectors[positions].astype(np.float32)
        parts = np.array_split(self.data.index[positions], len(positions) // 500 + 1)
        return np.vstack([self.data.inputs.spec.sketch(self.data.inputs, i) for i in parts])  # type: ignore[misc]


def _ngrams(documents: Any, **options: Any) -> sparse.csr_matrix:
    """TF-IDF of the commonest words and pairs of words that two documents share."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

    hashing = HashingVectorizer(
        ngram_range=(1, 2), alternate_sign=False, norm=None, dtype=np.float32, **options
    )
    counts = hashing.transform(documents)
    spread = np.bincount(counts.indices, minlength=2)
    common = np.argsort(-spread, kind="stable")[: np.clip((spread > 1).sum(), 2, MOST_NGRAMS)]
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, np.sort(common)])


def _directions(x: Any, count: int) -> np.ndarray:
    """The rows along their main directions."""
    from sklearn.utils.extmath import randomized_svd

    some = x[np.random.default_rng(0).permutation(x.shape[0])[:ANCHORS]]
    found = randomized_svd(some, min(count, *some.shape), n_iter=3, random_state=0)[2]
    return _centred(x @ found.T)


def _centred(x: np.ndarray) -> np.ndarray:
    return _unit(x - x.mean(axis=0))


def _unit(x: np.ndarray) -> np.ndarray:
    return (x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-9)).astype(np.float32)


def _places(x: np.ndarray, neighbours: int, harmonics: int) -> np.ndarray:
    """The smoothest functions on the graph of nearest neighbours. A cluster's rows share them."""
    from sklearn.utils.extmath import randomized_svd

    anchors = np.random.default_rng(0).permutation(len(x))[:ANCHORS]
    count = min(neighbours, len(anchors) - 1)
    parts = np.array_split(x, len(x) // 2000 + 1)
    near = np.vstack([np.argpartition(-part @ x[anchors].T, count)[:, :count] for part in parts])
    cells = np.ones(near.size, np.float32), near.ravel(), np.arange(0, near.size + 1, count)
    links = sparse.csr_matrix(cells, (len(x), len(anchors)))
    graph = links[anchors] + links[anchors].T
    scale = sparse.diags(1 / np.sqrt(np.ravel(graph.sum(axis=1)) + 1e-9))
    graph = scale @ graph @ scale
    harmonics = min(harmonics, max(2, len(anchors) // 30))
    smooth, sizes, _ = randomized_svd(graph @ graph, harmonics, n_iter=15, random_state=0)
    return _unit(links @ (smooth * sizes**2))
