"""A frozen sentence encoder from keras-hub, as a layer from raw strings to vectors."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from pu_keras.backends import backend
from pu_keras.data.inputs.text.documents import MOST_CHARACTERS_PER_TOKEN
from pu_keras.data.inputs.vector_cache import Batches, VectorCache, fingerprint
from pu_keras.networks import presets
from pu_keras.utils import progress
from pu_keras.utils.deferred import tf
from pu_keras.utils.hub import has_light_runtime

if TYPE_CHECKING:
    from pu_keras.data.inputs.text.bert import Bert

BATCH = 16

Tokens = dict[str, Any]


@keras.saving.register_keras_serializable("pu_keras")
class SentenceVectors(keras.layers.Layer):
    """One vector for each document.

    Any number of documents may come at once. They run through the network a few at a time, sorted
    by length and padded only to the longest of those few, which bounds both time and memory.

    Args:
        embedder: A `keras_hub.models.TextEmbedder`, which brings its tokenizer, its number of
            tokens, its pooling and its normalization.
    """

    def __init__(self, embedder: keras.Model, **kwargs: Any):
        super().__init__(**kwargs)
        self.embedder = embedder
        self.trainable = False
        self.built = True

    @classmethod
    def from_preset(cls, name: str) -> SentenceVectors:
        """The encoder of a keras-hub preset, or of a folder that holds one."""
        hub = presets.import_keras_hub()
        with presets.loading(name) as preset:
            embedder = hub.models.TextEmbedder.from_preset(preset, **_preprocessor(hub, preset))
            stated = presets.settings(preset, "tokenizer_config.json")
        tokenizer = embedder.preprocessor.tokenizer
        if isinstance(tokenizer, hub.models.BertTokenizer) and stated:
            # keras-hub never strips accents, so "café" would be an unknown word to an uncased BERT.
            strip = stated.get("strip_accents")
            tokenizer.strip_accents = tokenizer.lowercase if strip is None else strip
        return cls(embedder, dtype="float32", name="sentence_vectors")

    @property
    def length(self) -> int:
        """How many tokens of a document are read."""
        return self.embedder.preprocessor.sequence_length

    def tokens(self, documents: tf.Tensor) -> tuple[Tokens, tf.Tensor]:
        """The network's padded input, and each document's number of tokens."""
        documents = tf.strings.unicode_transcode(documents, "UTF-8", "UTF-8")  # mends bad bytes
        read = MOST_CHARACTERS_PER_TOKEN * self.length
        start = tf.strings.substr(documents, 0, read, "UTF8_CHAR")
        tokens = {
            name: tf.cast(values, "int32")
            for name, values in self.embedder.preprocessor(start).items()
        }
        return tokens, tf.reduce_max(tokens["padding_mask"] * tf.range(1, self.length + 1), axis=1)

    def _vectors(self, tokens: Tokens, lengths: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
        longest = tf.reduce_max(tf.gather(lengths, index))
        batch = {name: tf.gather(values, index)[:, :longest] for name, values in tokens.items()}
        return self.embedder(batch, training=False)

    def call(self, documents: tf.Tensor) -> tf.Tensor:
        distinct, which = tf.unique(documents)
        tokens, lengths = self.tokens(distinct)
        order = tf.argsort(lengths)
        width = self.embedder.output.shape[-1]

        def step(start: tf.Tensor, done: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            index = order[start : start + BATCH]
            vectors = self._vectors(tokens, lengths, index)
            return start + BATCH, tf.tensor_scatter_nd_update(done, index[:, None], vectors)

        count = tf.size(order)
        start = (0, tf.zeros((count, width)))
        _, vectors = tf.while_loop(lambda at, _: at < count, step, start, parallel_iterations=4)
        return tf.gather(vectors, which)

    def light(self, int8: bool = False) -> Bert | None:
        """The same encoder in ONNX Runtime, if it has such a form."""
        if not has_light_runtime():
            return None
        from pu_keras.data.inputs.text.bert import Bert

        return Bert.from_keras(self.embedder, int8)

    def cached(self, chunks: Iterable[np.ndarray], total: int, int8: bool = False) -> np.ndarray:
        """The vectors of `total` documents, each of which is computed once and kept on disk.

        Without a GPU they come from the `light` form, which takes `int8`.
        """
        light = None if backend.accelerator() else self.light(int8)
        vectors = light.cached if light else self._cached_by_keras()
        with progress.bar("Embedding", total, "document") as bar:
            return np.concatenate([vectors(chunk, advance=bar.update) for chunk in chunks])

    def _cached_by_keras(self) -> Callable[..., Any]:
        """The counterpart of `Bert.cached`."""
        settings = [getattr(self.embedder, name, None) for name in ("pooling_mode", "normalize")]
        identity = fingerprint(settings, self.embedder.get_weights())
        tokenize = tf.function(self.tokens, [tf.TensorSpec([None], "string")], autograph=False)
        signature = [*_specs(tokenize), tf.TensorSpec([None], "int32")]
        run = tf.function(self._vectors, signature, autograph=False)

        def vectors(documents: np.ndarray, advance: Callable[[int], object]) -> Any:
            tokens, lengths = tokenize(documents)
            rows = zip(tokens["token_ids"].numpy(), lengths.numpy(), strict=True)
            inputs = [ids[:length].tobytes() for ids, length in rows]

            def compute(new: list[int]) -> Batches:
                order = sorted(new, key=lambda i: len(inputs[i]))
                for start in range(0, len(order), BATCH):
                    index = order[start : start + BATCH]
                    yield index, run(tokens, lengths, index)

            with closing(VectorCache(identity, self.embedder.output.shape[-1])) as cache:
                return cache.vectors(inputs, compute, advance)

        return vectors

    def compute_output_spec(self, documents: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((documents.shape[0], self.embedder.output.shape[-1]))

    def get_config(self) -> dict[str, Any]:
        embedder = keras.layers.serialize(self.embedder)
        embedder.pop("compile_config", None)  # keras-hub compiles a task, which Keras can't restore
        return {**super().get_config(), "embedder": embedder}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> SentenceVectors:
        presets.import_keras_hub()
        return cls(**{**config, "embedder": keras.layers.deserialize(config["embedder"])})


def _specs(function: Any) -> Any:
    """The shapes and types of what a traced function returns."""
    outputs = function.get_concrete_function().structured_outputs
    return tf.nest.map_structure(lambda tensor: tf.TensorSpec(tensor.shape, tensor.dtype), outputs)


def _preprocessor(hub: Any, preset: str) -> dict[str, Any]:
    """The preprocessor of a BERT that has XLM-R's vocabulary, as multilingual encoders often do.

    keras-hub would look for a WordPiece vocabulary.
    """
    is_bert = presets.settings(preset, "config.json").get("model_type") == "bert"
    pieces = Path(preset, "sentencepiece.bpe.model")
    if not (is_bert and pieces.is_file()):
        return {}
    tokenizer = hub.models.XLMRobertaTokenizer(pieces.read_bytes())
    length = presets.settings(preset, "sentence_bert_config.json").get("max_seq_length", 256)
    return {"preprocessor": hub.models.BertTextEmbedderPreprocessor(tokenizer, length)}
