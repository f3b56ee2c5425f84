"""Runs a frozen backbone once for each image, and remembers the result on disk."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from pu_keras import progress
from pu_keras.inputs.rows import Rows, collect

BATCH = 32


def cache_folder() -> Path:
    """`$PU_KERAS_CACHE`, or `pu-keras` in the user's cache folder."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("PU_KERAS_CACHE") or Path(home) / "pu-keras")


def embed(embedder: keras.Model, chunks: Iterable[np.ndarray], total: int) -> Rows:
    """The embeddings of `total` uint8 images, which arrive in chunks.

    The cache is keyed by the backbone's weights, the sizes and the pixels, so it can't go stale,
    and an interrupted run keeps what it had done.
    """
    with closing(_open_cache()) as cache, progress.bar("Embedding", total, "image") as bar:
        return collect(_embed(embedder, chunks, cache, bar))


def _embed(
    embedder: keras.Model,
    chunks: Iterable[np.ndarray],
    cache: sqlite3.Connection,
    bar: progress.tqdm,
) -> Iterator[np.ndarray]:
    shapes = [layer.output.shape for layer in embedder.layers[:2]]
    identity = hashlib.sha256(repr([tuple(shape) for shape in shapes]).encode())
    for weight in embedder.get_weights():
        identity.update(weight.tobytes())
    # XLA speeds transformers up on a CPU, and slows deep convnets down.
    transformer = isinstance(embedder.layers[-1], keras.layers.Concatenate)
    run = tf.function(
        lambda x: embedder(tf.cast(x, "float32") / 255), jit_compile=transformer, autograph=False
    )

    for chunk in chunks:
        keys = [hashlib.sha256(identity.digest() + image.tobytes()).digest() for image in chunk]
        result = np.empty((len(chunk), embedder.output.shape[-1]), np.float32)
        missing = []
        for i, key in enumerate(keys):
            found = cache.execute("SELECT vector FROM embeddings WHERE key = ?", (key,)).fetchone()
            if found:
                result[i] = np.frombuffer(found[0], np.float32)
            else:
                missing.append(i)
        bar.update(len(chunk) - len(missing))
        for start in range(0, len(missing), BATCH):
            index = missing[start : start + BATCH]
            result[index] = run(chunk[np.resize(index, BATCH)])[: len(index)]
            with cache:
                new = [(keys[i], result[i].tobytes()) for i in index]
                cache.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", new)
            bar.update(len(index))
        yield result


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
