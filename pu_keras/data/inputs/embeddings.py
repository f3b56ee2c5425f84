"""Runs a frozen backbone once for each input, and remembers the result on disk."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.backends import backend
from pu_keras.backends.steps import as_array
from pu_keras.data.inputs.rows import Rows, collect
from pu_keras.utils import progress

BATCH = 32


def cache_folder() -> Path:
    """`$PU_KERAS_CACHE`, or `pu-keras` in the user's cache folder."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("PU_KERAS_CACHE") or Path(home) / "pu-keras")


class Cache:
    """The vectors of one network, each under a hash of its weights, its settings and one input.

    So the cache can't go stale, and an interrupted run keeps what it had done.
    """

    def __init__(self, network: keras.Model, settings: object):
        self._identity = hashlib.sha256(repr(settings).encode())
        for weight in network.get_weights():
            self._identity.update(weight.tobytes())
        self._width = network.output.shape[-1]
        self._database = _open_cache()

    def close(self) -> None:
        self._database.close()

    def vectors(
        self,
        inputs: Sequence[np.ndarray] | np.ndarray,
        compute: Callable[[list[int]], np.ndarray],
        batch: int,
        bar: progress.tqdm,
    ) -> np.ndarray:
        """A vector for each input.

        `compute` gets the positions of those that are new, `batch` at a time, and the shortest
        first, so that a batch needs little padding. Equal inputs are computed once.
        """
        prefix = self._identity.digest()
        keys = [hashlib.sha256(prefix + row.tobytes()).digest() for row in inputs]
        positions = {key: position for position, key in enumerate(keys)}
        result = np.empty((len(keys), self._width), np.float32)
        missing = []
        for key, position in positions.items():
            query = "SELECT vector FROM embeddings WHERE key = ?"
            if found := self._database.execute(query, (key,)).fetchone():
                result[position] = np.frombuffer(found[0], np.float32)
            else:
                missing.append(position)
        bar.update(len(keys) - len(missing))
        missing.sort(key=lambda position: len(inputs[position]))
        for start in range(0, len(missing), batch):
            index = missing[start : start + batch]
            result[index] = compute(index)
            with self._database:
                new = [(keys[i], result[i].tobytes()) for i in index]
                self._database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", new)
            bar.update(len(index))
        return result[[positions[key] for key in keys]]


def embed(embedder: keras.Model, chunks: Iterable[np.ndarray], total: int) -> Rows:
    """The embeddings of `total` uint8 images, which arrive in chunks."""
    # XLA speeds transformers up on a CPU, and slows deep convnets down.
    transformer = isinstance(embedder.layers[-1], keras.layers.Concatenate)
    run = backend.compiled(lambda x: embedder(ops.cast(x, "float32") / 255), xla=transformer)

    def compute(images: np.ndarray, index: list[int]) -> np.ndarray:
        """Every batch is filled up to one size, so that XLA compiles once."""
        return as_array(run(images[np.resize(index, BATCH)]))[: len(index)]

    with (
        closing(Cache(embedder, _settings(embedder))) as cache,
        progress.bar("Embedding", total, "image") as bar,
    ):
        return collect(cache.vectors(x, partial(compute, x), BATCH, bar) for x in chunks)


def _settings(embedder: keras.Model) -> list[Any]:
    """What decides an image's embedding besides the weights: sizes, normalization and pooling."""
    configs = [layer.get_config() for layer in embedder.layers]
    names = ("batch_shape", "side", "mean", "deviation", "cropping")
    return [config[name] for config in configs for name in names if name in config]


def _open_cache() -> sqlite3.Connection:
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
