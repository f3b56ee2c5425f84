"""Runs a frozen backbone once for each input, and remembers the result on disk."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.backends import backend
from pu_keras.backends.steps import as_array
from pu_keras.data.inputs.rows import Rows, collect
from pu_keras.data.inputs.vector_cache import Batches, VectorCache, fingerprint
from pu_keras.utils import progress

BATCH = 32


def embed(embedder: keras.Model, chunks: Iterable[np.ndarray], total: int) -> Rows:
    """The embeddings of `total` uint8 images, which arrive in chunks."""
    # XLA speeds transformers up on a CPU, and slows deep convnets down.
    transformer = isinstance(embedder.layers[-1], keras.layers.Concatenate)
    run = backend.compiled(lambda x: embedder(ops.cast(x, "float32") / 255), xla=transformer)

    def compute(images: np.ndarray, new: list[int]) -> Batches:
        """Every batch is filled up to one size, so that XLA compiles once."""
        for start in range(0, len(new), BATCH):
            index = new[start : start + BATCH]
            yield index, as_array(run(images[np.resize(index, BATCH)]))[: len(index)]

    def vectors(images: np.ndarray) -> np.ndarray:
        found = cache.vectors(map(np.ndarray.tobytes, images), partial(compute, images), bar.update)
        assert found is not None
        return found

    identity = fingerprint(_settings(embedder), embedder.get_weights())
    with (
        closing(VectorCache(identity, embedder.output.shape[-1])) as cache,
        progress.bar("Embedding", total, "image") as bar,
    ):
        return collect(map(vectors, chunks))


def _settings(embedder: keras.Model) -> list[Any]:
    """What decides an image's embedding besides the weights: sizes, normalization and pooling."""
    configs = [layer.get_config() for layer in embedder.layers]
    names = ("batch_shape", "side", "mean", "deviation", "cropping")
    return [config[name] for config in configs for name in names if name in config]
