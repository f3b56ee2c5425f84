"""The sentence encoder in ONNX Runtime, against keras-hub, which a SavedModel holds."""

import copy
import io
import json
import string

import corpus
import numpy as np
import pytest
import tensorflow as tf
import tiny_encoder
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pu_keras.data.inputs.encoding import chained
from pu_keras.data.inputs.text import choice
from pu_keras.data.inputs.text.sentences import SentenceVectors
from pu_keras.data.inputs.text.spec import TextSpec
from pu_keras.data.inputs.text.vectors import sentence_vectors
from pu_keras.export.light.lowering import lowered
from pu_keras.export.light.program import Program

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("light encoder")]

pytest.importorskip("keras_hub", reason="needs the `pretrained` extra")
WORDS = [*" ".join(corpus.ENGLISH).split(), "ss", "##ss", "σ", "##σ", "μ", "é", "##é", "A", "好"]
DOCUMENTS = np.array(["", "Café", "refund " * 40, *corpus.tickets(30)[0], "Café"], object)
AWKWARD = "ßẞςΣµİıﬁ½²ÅÉé\u0301\u00a0\u00ad\u200b\u2009\u2028\u3000\x00\x85\t\n好\uf900“—#ＡA "


def as_a_saved_model_does(layer):
    """The layer's token ids for a document. keras-hub tokenizes in another way outside a graph."""
    traced = tf.function(layer.tokens, [tf.TensorSpec([None], "string")], autograph=False)

    def ids(document):
        tokens, lengths = traced([document])
        return tokens["token_ids"].numpy()[0, : lengths[0]].tolist()

    return ids


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_encoder.write(tmp_path_factory.mktemp("light") / "encoder", WORDS)


@pytest.fixture(scope="module", params=[(True, True), (True, False), (False, False)])
def word_piece(request, folder):
    """Folders of earlier releases may keep accents."""
    layer = SentenceVectors.from_preset(folder)
    tokenizer = layer.embedder.preprocessor.tokenizer
    tokenizer.lowercase, tokenizer.strip_accents = request.param
    return layer.light().tokenize, as_a_saved_model_does(layer)


@settings(max_examples=150)
@given(
    st.text(AWKWARD + string.ascii_letters)
    | st.text(st.characters(max_codepoint=0x30FF, exclude_categories=["Cs", "Cn"]))
)
@example(document="a" * 100 + " b")
@example(document="a" * 101 + " b")
@example(document="é" * 51 + " [SEP] ##a")
@example(document=" " * 400 + "unread")
def test_any_text_has_the_tokens_of_keras_hub(word_piece, document):
    ours, theirs = word_piece
    assert ours(document) == theirs(document)


@pytest.mark.parametrize("pooling", ["mean", "max", "cls"])
def test_a_stored_program_gives_the_vectors_of_keras_hub(pooling, tmp_path):
    layer = SentenceVectors.from_preset(tiny_encoder.write(tmp_path / "encoder", WORDS, pooling))
    lowered(chained(TextSpec(), layer, name="vectors")).write(tmp_path / "program.npz")
    program = Program.read(tmp_path / "program.npz")
    expected = layer(tf.constant(DOCUMENTS))
    np.testing.assert_allclose(program(DOCUMENTS), expected, atol=1e-5)
    np.testing.assert_allclose(copy.deepcopy(program)(DOCUMENTS[:1]), expected[:1], atol=1e-5)


def test_a_multilingual_encoder_reads_with_sentence_piece(tmp_path):
    from sentencepiece import SentencePieceTrainer

    name, model = tiny_encoder.write(tmp_path, WORDS), io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(corpus.tickets(50)[0]), model_writer=model, vocab_size=60
    )
    (tmp_path / "sentencepiece.bpe.model").write_bytes(model.getvalue())
    (tmp_path / "modules.json").write_text(json.dumps([{"type": "Pooling"}]))
    layer, documents = SentenceVectors.from_preset(name), np.append(DOCUMENTS, [AWKWARD + "."])
    expected = tf.function(layer, autograph=False)(tf.constant(documents))
    np.testing.assert_allclose(layer.light()(documents), expected, atol=1e-4)


def test_training_finds_the_vectors_of_a_search_in_the_cache(folder, monkeypatch):
    monkeypatch.setattr(choice, "DEFAULT", folder)
    monkeypatch.setattr(choice, "IN_INT8", [folder])
    layer = SentenceVectors.from_preset(folder)
    exact = layer.cached([DOCUMENTS], len(DOCUMENTS))
    assert sentence_vectors(DOCUMENTS, cached_only=True) is None
    rounded = layer.cached([DOCUMENTS], len(DOCUMENTS), int8=True)
    np.testing.assert_array_equal(sentence_vectors(DOCUMENTS, cached_only=True), rounded)
    assert 1e-5 < np.abs(rounded - exact).max() < 0.01


def test_a_tokenizer_with_other_rules_has_no_light_form(folder):
    layer = SentenceVectors.from_preset(folder)
    layer.embedder.preprocessor.tokenizer.special_tokens_in_strings = True
    assert lowered(chained(TextSpec(), layer, name="vectors")) is None
