"""Keeps on disk the vector that a frozen encoder gave each input."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from pu_keras.utils import progress

Batches = Iterable[tuple[Sequence[int], np.ndarray]]
"""The positions of some inputs and their vectors, a few at a time."""


def cache_folder() -> Path:
    """`$PU_KERAS_CACHE`, or `pu-keras` in the user's cache folder."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("PU_KERAS_CACHE") or Path(home) / "pu-keras")


def fingerprint(settings: object, weights: Iterable[np.ndarray]) -> bytes:
    """A hash of all that decides an encoder's vectors."""
    digest = hashlib.sha256(repr(settings).encode())
    for weight in weights:
        digest.update(np.ascontiguousarray(weight).data)
    return digest.digest()


class VectorCache:
    """The vectors of one encoder, each under a hash of the encoder's `fingerprint` and one input.

    So the cache can't go stale, and an interrupted run keeps what it had done. Each thread opens
    its own.
    """

    def __init__(self, encoder: bytes, width: int):
        self._encoder, self._width = encoder, width
        self._database = _open_database()

    def close(self) -> None:
        self._database.close()

    def vectors(
        self,
        inputs: Iterable[bytes],
        compute: Callable[[list[int]], Batches],
        advance: Callable[[int], object] = lambda count: None,
    ) -> np.ndarray | None:
        """A vector for each input, or None if `compute` ends before it has given all.

        Args:
            inputs: The bytes of each input.
            compute: Gets the positions of the inputs that are new. Equal inputs count once.
            advance: Is told how many more inputs are done.
        """
        keys = [hashlib.sha256(self._encoder + content).digest() for content in inputs]
        positions = {key: position for position, key in enumerate(keys)}
        result = np.empty((len(keys), self._width), np.float32)
        missing = []
        for key, position in positions.items():
            query = "SELECT vector FROM embeddings WHERE key = ?"
            if found := self._database.execute(query, (key,)).fetchone():
                result[position] = np.frombuffer(found[0], np.float32)
            else:
                missing.append(position)
        advance(len(keys) - len(missing))
        left = len(missing)
        for index, vectors in compute(missing) if missing else ():
            result[index] = vectors
            with self._database:
                new = [(keys[i], result[i].tobytes()) for i in index]
                self._database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", new)
            advance(len(index))
            left -= len(index)
        return None if left else result[[positions[key] for key in keys]]


def _open_database() -> sqlite3.Connection:
    schema = "CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)"
    path = cache_folder() / "embeddings-1.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        cache = sqlite3.connect(path, timeout=60)
        cache.execute(schema)
    except (OSError, sqlite3.Error) as error:
        progress.say(f"Embeddings won't be cached, since {path} can't be used: {error}")
        cache = sqlite3.connect("")  # a temporary database
        cache.execute(schema)
    return cache
