"""Similarity features of documents and pictures, on which a linear model learns in milliseconds.

A row's features are the TF-IDF of its n-grams, the SVD components of those or of its pixels, a
pretrained encoder's vector if there is one, and a spectral embedding of the graph of nearest
neighbours.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

MOST_NGRAMS, COMPONENTS = 50_000, 100
LANDMARKS = 8000
"""The SVD and the graph are fitted on at most this many rows, and extended to the others."""


class FeatureWeights(NamedTuple):
    """The length of each block of features, where the n-grams of the whole text have 1.

    Attributes:
        titles: The n-grams of a document's first line.
        components: The SVD components.
        spectral: The spectral embedding.
        vectors: A pretrained encoder's vector.
        graph: How many neighbours a row has, and the dimension of the spectral embedding.
    """

    titles: float
    components: float
    spectral: float
    vectors: float
    graph: tuple[int, int]


def document_features(
    documents: Sequence[str], vectors: np.ndarray | None, weights: FeatureWeights
) -> sparse.csr_matrix:
    """The features of documents, whose first line is their title if they have several lines."""
    words = ngram_tfidf(documents)
    dense = [] if vectors is None else [weights.vectors * centred(vectors.astype(np.float32))]
    dense.append(weights.components * svd_components(words, COMPONENTS))
    dense.append(weights.spectral * spectral_embedding(unit(np.hstack(dense)), *weights.graph))
    titles = weights.titles * ngram_tfidf([*map(title_of, documents)], stop_words="english")
    return sparse.hstack([words, titles, sparse.csr_matrix(np.hstack(dense))], "csr", float)


def picture_features(
    pixels: np.ndarray | None, vectors: np.ndarray | None, weights: FeatureWeights
) -> np.ndarray:
    """The features of pictures, from an encoder's `vectors` or else from their `pixels`."""
    if vectors is None:
        dense = weights.components * svd_components(pixels, COMPONENTS // 2)
    else:
        dense = weights.vectors * centred(vectors.astype(np.float32))
    spectral = weights.spectral * spectral_embedding(unit(dense), *weights.graph)
    return np.hstack([dense, spectral], dtype=float)


def title_of(document: str) -> str:
    """The first line of a document that has several, or else nothing."""
    return document.partition("\n")[0][:300] * ("\n" in document)


def ngram_tfidf(documents: Sequence[str], **options: Any) -> sparse.csr_matrix:
    """TF-IDF of the commonest words and pairs of words that at least two documents share."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

    hashing = HashingVectorizer(
        ngram_range=(1, 2), alternate_sign=False, norm=None, dtype=np.float32, **options
    )
    counts = hashing.transform(documents)
    spread = np.bincount(counts.indices, minlength=2)
    common = np.argsort(-spread, kind="stable")[: np.clip((spread > 1).sum(), 2, MOST_NGRAMS)]
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, np.sort(common)])


def svd_components(x: Any, count: int) -> np.ndarray:
    """The rows of `x` along its first `count` singular vectors, centred and of length 1."""
    from sklearn.utils.extmath import randomized_svd

    some = x[np.random.default_rng(0).permutation(x.shape[0])[:LANDMARKS]]
    found = randomized_svd(some, min(count, *some.shape), n_iter=3, random_state=0)[2]
    return centred(x @ found.T)


def spectral_embedding(x: np.ndarray, neighbours: int, dimension: int) -> np.ndarray:
    """The leading eigenvectors of the graph of nearest neighbours, which a cluster's rows share."""
    from sklearn.utils.extmath import randomized_svd

    landmarks = np.random.default_rng(0).permutation(len(x))[:LANDMARKS]
    count = min(neighbours, len(landmarks) - 1)
    parts = np.array_split(x, len(x) // 2000 + 1)
    near = np.vstack([np.argpartition(-part @ x[landmarks].T, count)[:, :count] for part in parts])
    cells = np.ones(near.size, np.float32), near.ravel(), np.arange(len(x) + 1) * count
    links = sparse.csr_matrix(cells, (len(x), len(landmarks)))
    graph = links[landmarks] + links[landmarks].T
    scale = sparse.diags(1 / np.sqrt(np.ravel(graph.sum(axis=1)) + 1e-9))
    graph = scale @ graph @ scale
    dimension = min(dimension, max(2, len(landmarks) // 30))
    smooth, sizes, _ = randomized_svd(graph @ graph, dimension, n_iter=15, random_state=0)
    return unit(links @ (smooth * sizes**2))


def centred(x: np.ndarray) -> np.ndarray:
    """The rows without their mean, scaled to length 1."""
    return unit(x - x.mean(axis=0))


def unit(x: np.ndarray) -> np.ndarray:
    """The rows scaled to length 1."""
    return (x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-9)).astype(np.float32)
