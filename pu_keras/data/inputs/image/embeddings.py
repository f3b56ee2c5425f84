"""Runs a frozen backbone once for each image, and remembers the result on disk."""

from collections.abc import Callable, Iterable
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
from pu_keras.utils import hub, progress
from pu_keras.utils.limits import cores

BATCH = 32
"""The images that Keras takes at once, and that each core takes between two writes to the cache."""

Network = Callable[[np.ndarray], np.ndarray]


def embed(
    embedder: keras.Model, chunks: Iterable[np.ndarray], total: int, int8: bool = False
) -> Rows:
    """The embeddings of `total` uint8 images, which arrive in chunks.

    Without a GPU, the architectures that `backbone_graph` knows run in ONNX Runtime, which takes
    `int8`.
    """
    light = _light(embedder, int8)
    network, step = (light, BATCH * cores()) if light else (_in_keras(embedder), BATCH)

    def compute(images: np.ndarray, new: list[int]) -> Batches:
        for start in range(0, len(new), step):
            yield new[start : start + step], network(images[new[start : start + step]])

    def vectors(images: np.ndarray) -> np.ndarray:
        found = cache.vectors(map(np.ndarray.tobytes, images), partial(compute, images), bar.update)
        assert found is not None
        return found

    settings = _settings(embedder) + (["int8"] if light and int8 else [])
    identity = fingerprint(settings, embedder.get_weights())
    with (
        closing(VectorCache(identity, embedder.output.shape[-1])) as cache,
        progress.bar("Embedding", total, "image") as bar,
    ):
        return collect(map(vectors, chunks))


def _light(embedder: keras.Model, int8: bool) -> Network | None:
    if backend.accelerator() or not hub.has_light_runtime():
        return None
    from pu_keras.data.inputs.image import backbone_graph

    return backbone_graph.network(embedder, int8)


def _in_keras(embedder: keras.Model) -> Network:
    """Every batch is filled up to one size, so that XLA compiles once."""
    # XLA speeds transformers up on a CPU, and slows deep convnets down.
    transformer = isinstance(embedder.layers[-1], keras.layers.Concatenate)
    run = backend.compiled(lambda x: embedder(ops.cast(x, "float32") / 255), xla=transformer)
    return lambda images: as_array(run(images[np.arange(BATCH) % len(images)]))[: len(images)]


def _settings(embedder: keras.Model) -> list[Any]:
    """What decides the embeddings besides the weights: the shape, the preprocessing, the tokens."""
    configs = [layer.get_config() for layer in embedder.layers]
    names = ("batch_shape", "side", "mean", "deviation", "cropping")
    return [config[name] for config in configs for name in names if name in config]
