"""Recognizes a classifier's training rows in other input, by a hash of each row."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pu_keras.data.pudata import PUData
from pu_keras.data.splits import hashes_of

MOST_COPIES = 3
"""A row that training had more often is a common kind of row, and no single case."""


class SeenRows(NamedTuple):
    """The sorted hashes of the training rows, and each one's held-out score or NaN."""

    hashes: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, data: PUData, scores: np.ndarray) -> "SeenRows":
        hashes = np.concatenate([*map(hashes_of, data.chunks())])
        hashes, first, counts = np.unique(hashes, return_index=True, return_counts=True)
        rare = counts <= MOST_COPIES
        return cls(hashes[rare], scores[first[rare]].astype(np.float32))

    @classmethod
    def read(cls, path: Path) -> "SeenRows":
        with np.load(path, allow_pickle=False) as arrays:
            return cls(**arrays)

    def write(self, path: Path) -> None:
        np.savez(path, allow_pickle=False, **self._asdict())

    def held_out(self, hashes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which `hashes` are training rows', and the `scores` with their held-out ones put in."""
        places = np.searchsorted(self.hashes, hashes)
        seen = np.append(self.hashes, 0)[places] == hashes
        return seen, np.where(seen, np.append(self.scores, 0)[places], scores)
