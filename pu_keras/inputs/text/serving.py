"""How exports take text. A SavedModel takes raw strings, and a TFLite file their n-grams."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras.errors import PUError
from pu_keras.inputs.raw import Raw, named
from pu_keras.inputs.serving import Edge, Serving, raw_inputs
from pu_keras.inputs.spec import InputSpec
from pu_keras.inputs.text.documents import joined
from pu_keras.inputs.text.ngrams import NGrams
from pu_keras.inputs.text.sentences import SentenceVectors

NGRAMS = "ngrams"
"""The name of a TFLite file's input, and of its part in the file's description."""

_WORDS = (
    "the of and to a in is it you that for on with this not was are have be at but we all can "
    "new more one time good please call now , . ! ? 1 2 Café 你 好"
)


class TextServing(Serving):
    """A client sends a string for each document."""

    def edge(self, model: keras.Model) -> Edge:
        return after_ngrams(self.spec, model)

    def synthetic_rows(self, count: int) -> Raw:
        return synthetic_documents(count)


def synthetic_documents(count: int) -> np.ndarray:
    """Everyday words at random."""
    random = np.random.default_rng(0)
    lengths = random.integers(1, 20, count)
    return np.array([" ".join(random.choice(_WORDS.split(), n)) for n in lengths], object)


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
    numbers = [tensor for tensor in raw_inputs(spec) if tensor.dtype != tf.string]

    def score(features: tf.Tensor, *others: tf.Tensor) -> Any:
        count = tf.shape(features)[0]
        rows = {name: tf.fill((count, *shape), "") for name, (shape, _) in spec.tensors.items()}
        rows |= {tensor.name: values for tensor, values in zip(numbers, others, strict=True)}
        with ngrams.returning(features):
            return model(spec.pack(rows), training=False)

    def arrays(rows: Raw) -> dict[str, np.ndarray]:
        others = {tensor.name: named(rows)[tensor.name] for tensor in numbers}
        return {NGRAMS: ngrams.matrix(joined(rows)).toarray(), **others}

    config = ngrams.get_config()
    inputs = [tf.TensorSpec((None, len(ngrams.keys)), "float32", NGRAMS), *numbers]
    return Edge(inputs, score, arrays, {NGRAMS: {n: config[n] for n in ("keys", "rarities")}})


def _all_layers(model: keras.Model) -> Iterator[keras.layers.Layer]:
    for layer in model.layers:
        yield layer
        if isinstance(layer, keras.Model):
            yield from _all_layers(layer)
