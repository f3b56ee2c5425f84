"""The part of a text classifier that a TFLite file can hold."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras.data.inputs.raw import Raw, named
from pu_keras.data.inputs.serving import Edge
from pu_keras.data.inputs.spec import InputSpec, Tensor
from pu_keras.data.inputs.text.documents import joined
from pu_keras.data.inputs.text.ngrams import NGrams
from pu_keras.data.inputs.text.sentences import SentenceVectors
from pu_keras.utils.errors import PUError

NGRAMS = "ngrams"
"""The name of a TFLite file's input, and of its part in the file's description."""


def after_ngrams(spec: InputSpec, model: keras.Model) -> Edge:
    """TFLite can't work on strings, so it gets the model from the n-grams on."""
    layers = list(_all_layers(model))
    if any(isinstance(layer, SentenceVectors) for layer in layers):
        raise PUError(
            "This classifier has a sentence encoder, whose tokenizer can't run as TFLite. Export a "
            "SavedModel, or train with --backbone none (backbone='none' in Python)."
        )
    # A table's blend may have dropped the text. The file then has a feature that nothing reads.
    ngrams = next((layer for layer in layers if isinstance(layer, NGrams)), NGrams.empty())
    numbers = {name: tensor for name, tensor in spec.tensors.items() if tensor.dtype != "string"}

    def score(features: tf.Tensor, *others: tf.Tensor) -> Any:
        count = tf.shape(features)[0]
        rows = {name: tf.fill((count, *shape), "") for name, (shape, _) in spec.tensors.items()}
        rows |= dict(zip(numbers, others, strict=True))
        with ngrams.returning(features):
            return model(spec.pack(rows), training=False)

    def arrays(rows: Raw) -> dict[str, np.ndarray]:
        others = {name: named(rows)[name] for name in numbers}
        return {NGRAMS: ngrams.matrix(joined(rows)).toarray(), **others}

    config = ngrams.get_config()
    inputs = {NGRAMS: Tensor((len(ngrams.keys),), "float32"), **numbers}
    return Edge(inputs, score, arrays, {NGRAMS: {n: config[n] for n in ("keys", "rarities")}})


def _all_layers(model: keras.Model) -> Iterator[keras.layers.Layer]:
    for layer in model.layers:
        yield layer
        if isinstance(layer, keras.Model):
            yield from _all_layers(layer)
