"""Similarity features of documents and pictures, on which a linear model learns in milliseconds.

A row's features are the TF-IDF of its n-grams, the SVD components of those or of its pixels, a
pretrained encoder's vector if there is one, and a spectral embedding of the graph of nearest
neighbours.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from pu_keras.data.inputs.text.documents import UNSPACED

MOST_NGRAMS, COMPONENTS = 50_000, 100
LANDMARKS = 8000
"""The SVD and the graph are fitted on at most this many rows, and extended to the others."""

_LETTER = rf"[^\W{UNSPACED}]"
_STEM = re.compile(rf"(?<!{_LETTER}){_LETTER}{{2,6}}|[{UNSPACED}]")
_PAIR_BUCKETS, _HASH_MULTIPLIER = 2**22, 2_654_435_761


def picture_features(
    pixels: np.ndarray | None,
    vectors: np.ndarray | None,
    length: float,
    spectral_length: float,
    graph: tuple[int, int],
) -> np.ndarray:
    """An encoder's `vectors` or else the SVD components of `pixels`, and their spectral embedding.

    The two blocks get the given lengths. `graph` is as in `spectral_embedding`.
    """
    if vectors is None:
        dense = svd_components(pixels, COMPONENTS // 2)
    else:
        dense = centred(vectors.astype(np.float32))
    spectral = spectral_embedding(dense, *graph)
    return np.hstack([length * dense, spectral_length * spectral], dtype=float)


def title_of(document: str) -> str:
    """The first line of a document that has several, or else nothing."""
    return document.partition("\n")[0][:300] * ("\n" in document)


def ngram_tfidf(documents: Sequence[str], **options: Any) -> sparse.csr_matrix:
    """TF-IDF of words and pairs of words. The `options` are those of `HashingVectorizer`."""
    from sklearn.feature_extraction.text import HashingVectorizer

    options = {"ngram_range": (1, 2)} | options
    hashing = HashingVectorizer(alternate_sign=False, norm=None, dtype=np.float32, **options)
    return tfidf(hashing.transform(documents))


def stem_counts(documents: Sequence[str]) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    """How often each document has each stem, and each pair of consecutive stems.

    A stem is a word's first six letters, or one character of a script without spaces. Pairing
    their numbers takes a third of the time that scikit-learn takes to join and hash the strings.

    >>> [counts.data.tolist() for counts in stem_counts(["Screens screened, screening"])]
    [[3.0], [2.0]]
    """
    numbers: dict[str, int] = defaultdict(itertools.count().__next__)
    found = (_STEM.findall(document.lower()) for document in documents)
    stems = [np.fromiter(map(numbers.__getitem__, each), np.int64) for each in found]
    pairs = [(each[:-1] * _HASH_MULTIPLIER + each[1:]) % _PAIR_BUCKETS for each in stems]
    return _counted(stems, len(numbers) + 1), _counted(pairs, _PAIR_BUCKETS)


def _counted(rows: list[np.ndarray], width: int) -> sparse.csr_matrix:
    ends = np.cumsum([0, *map(len, rows)])
    cells = np.ones(ends[-1], np.float32), np.concatenate(rows), ends
    counts = sparse.csr_matrix(cells, (len(rows), width))
    counts.sum_duplicates()
    return counts


def tfidf(counts: sparse.csr_matrix) -> sparse.csr_matrix:
    """Sublinear TF-IDF of the commonest terms that at least two documents share."""
    from sklearn.feature_extraction.text import TfidfTransformer

    spread = np.bincount(counts.indices, minlength=2)
    shared = np.flatnonzero(spread > 1)
    common = shared[np.argsort(-spread[shared], kind="stable")[:MOST_NGRAMS]]
    if not len(common):
        return sparse.csr_matrix((counts.shape[0], 1), dtype=np.float32)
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
