"""Recognizes a classifier's training rows in other input, by a hash of each row."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pu_keras.data.pudata import PUData
from pu_keras.data.splits import hashes_of

BEYOND_CHANCE, FEW = 4, 0.01
"""A new row equals some training row about twice as often as a training row equals an earlier one.
Input holds training rows if so many times that rate, and a small share more, are equal."""


class SeenRows(NamedTuple):
    """The sorted hashes of the training rows, and each one's held-out score or NaN.

    `repeat_rate` is the share of the training rows that equal an earlier one.
    """

    hashes: np.ndarray
    scores: np.ndarray
    repeat_rate: float

    @classmethod
    def of(cls, data: PUData, scores: np.ndarray) -> "SeenRows":
        hashes = np.concatenate([*map(hashes_of, data.chunks())])
        distinct, first = np.unique(hashes, return_index=True)
        return cls(distinct, scores[first].astype(np.float32), 1 - len(distinct) / len(hashes))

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
        seen &= seen.mean() > BEYOND_CHANCE * self.repeat_rate + FEW
        return seen, np.where(seen, np.append(self.scores, 0)[places], scores)
