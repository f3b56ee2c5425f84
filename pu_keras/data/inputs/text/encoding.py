"""The encodings of text, for documents alone and for a table's text columns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
from scipy import sparse

from pu_keras.data.inputs.encoding import Encoder, chained
from pu_keras.data.inputs.raw import INPUT, Raw
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.data.inputs.text import choice
from pu_keras.data.inputs.text.documents import TEXT, Authors, joined
from pu_keras.data.inputs.text.ngrams import MAX_NGRAMS, NGrams
from pu_keras.data.inputs.text.sentences import SentenceVectors
from pu_keras.networks.copying import dtype_policy
from pu_keras.utils import progress
from pu_keras.utils.deferred import tf
from pu_keras.utils.limits import Limits

BYTES_PER_NGRAM = 100
"""What an n-gram may come to in a model: its key and rarity as JSON, and every fold's weights."""

ROW_VALUES = 200
"""What an encoded document counts as, when the number of training rows is set."""

TOPICS, TOPIC_NGRAMS = 64, 20_000


@keras.saving.register_keras_serializable("pu_keras")
class Documents(keras.layers.Layer):
    """One document for each raw row, as `documents.joined` makes them."""

    def call(self, raw: Raw) -> tf.Tensor:
        if not isinstance(raw, dict):
            return raw
        return tf.strings.reduce_join(raw[TEXT], axis=1, separator="\n")

    def compute_output_spec(self, raw: Raw) -> keras.KerasTensor:
        return keras.KerasTensor((None,), "string")


@keras.saving.register_keras_serializable("pu_keras")
class OtherColumns(keras.layers.Layer):
    """The columns of a table's rows that aren't text."""

    def call(self, raw: Raw) -> tf.Tensor:
        return raw[INPUT]


@dataclass(frozen=True, kw_only=True)
class NGramView(Encoder):
    """TF-IDF, which learners get as a sparse matrix."""

    ngrams: NGrams

    def encode(self, chunks: Iterable[Raw], total: int) -> sparse.csr_matrix:
        return sparse.vstack([self.ngrams.matrix(joined(chunk)) for chunk in chunks], format="csr")


@dataclass(frozen=True, kw_only=True)
class SentenceView(Encoder):
    """A sentence encoder's vectors. For training, each is computed once and cached."""

    vectors: SentenceVectors
    int8: bool

    def encode(self, chunks: Iterable[Raw], total: int) -> np.ndarray:
        return self.vectors.cached(map(joined, chunks), total, self.int8)


def views(
    spec: InputSpec, raw: Raw, authors: Authors, total: int, limits: Limits
) -> dict[str, Encoder]:
    """The view "ngrams", and "sentences" if an encoder is installed and fits the limits."""
    documents, found, room = joined(raw), {}, limits.bytes
    if chosen := choice.sentence_encoder(documents, total, limits):
        name, vectors = chosen
        progress.say(f"Using the sentence encoder {name} on the first {vectors.length} tokens.")
        layer = chained(spec, Documents(), vectors, name="sentences")
        notes: dict[str, Any] = {"backbone": f"{name} on {vectors.length} tokens"}
        int8 = name in choice.IN_INT8
        found["sentences"] = SentenceView(
            spec, layer, choice.BUDGET, notes, values=ROW_VALUES, vectors=vectors, int8=int8
        )
        room -= 4 * vectors.count_params()
    most = int(np.clip(room / BYTES_PER_NGRAM, 1, MAX_NGRAMS))
    ngrams = NGrams.fitted(documents, most, authors)
    layer = chained(spec, Documents(), ngrams, name="ngrams")
    return {"ngrams": NGramView(spec, layer, values=ROW_VALUES, ngrams=ngrams), **found}


def main_directions(matrix: sparse.csr_matrix) -> np.ndarray:
    """The leading right singular vectors of TF-IDF rows, as columns."""
    from sklearn.utils.extmath import randomized_svd  # scoring shouldn't wait for this import

    return randomized_svd(matrix, TOPICS, n_iter=3, random_state=0)[2].T


@dtype_policy("float32")
def topics(spec: InputSpec, raw: Raw, authors: Authors) -> keras.Model:
    """A few dense features for a method's network: latent semantic analysis of the n-grams."""
    ngrams = NGrams.fitted(joined(raw), TOPIC_NGRAMS, authors)
    matrix = ngrams.matrix(joined(raw))
    directions = main_directions(matrix)
    projection = keras.layers.Dense(directions.shape[1], use_bias=False, trainable=False)
    unit = keras.layers.UnitNormalization()
    vectors = np.asarray(unit(matrix @ directions))
    # One scale for all keeps the main topics the largest, which a network then learns first.
    scale = 1 / (float(np.sqrt(vectors.var(axis=0).mean())) or 1.0)
    scaling = keras.layers.Rescaling(scale, (-scale * vectors.mean(axis=0)).tolist())
    model = chained(spec, Documents(), ngrams, projection, unit, scaling, name="topics")
    projection.set_weights([directions])
    return model


def topics_beside(spec: InputSpec, raw: Raw, authors: Authors, others: Encoder | None) -> Encoder:
    """The `topics` of a table's text, after the features of its `others` columns."""
    text = topics(spec, raw, authors)
    if others is None:
        return Encoder(spec, text)

    def both(rows: Raw) -> keras.KerasTensor:
        return keras.layers.Concatenate()([others.layer(rows[INPUT]), text(rows)])

    return Encoder(spec, chained(spec, both, name="encoding"))


def beside_text(spec: InputSpec, others: Encoder) -> Encoder:
    """An encoder of a table's `others` columns, made to take the rows that also hold text."""
    layer = chained(spec, OtherColumns(), others.layer, name=f"{others.layer.name}_beside_text")
    return replace(others, spec=spec, layer=layer)
