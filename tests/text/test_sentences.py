"""The sentence encoder. All tests but the last use a tiny one with random weights."""

import subprocess
import sys

import corpus
import keras
import numpy as np
import pytest
import tensorflow as tf

import pu_keras as pu
from pu_keras.backends import backend
from pu_keras.data.inputs.text import choice
from pu_keras.data.inputs.text.sentences import SentenceVectors
from pu_keras.networks.presets import BackboneUnavailable
from pu_keras.utils.limits import Limits

pytestmark = pytest.mark.slow

hub = pytest.importorskip("keras_hub", reason="needs the `pretrained` extra")
DOCUMENTS = np.array(["", "refund " * 40, *corpus.tickets(30)[0], "refund", "refund"], object)
SERVING_TEXT_OPERATIONS = {  # tensorflow_text:ops_lib, which TensorFlow Serving links
    "CaseFoldUTF8",
    "FastWordpieceTokenizeWithOffsets",
    "NormalizeUTF8",
    "RegexSplitWithOffsets",
    "TFText>RoundRobinTrim",
}


@pytest.fixture(scope="module")
def embedder():
    keras.utils.set_random_seed(0)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *" ".join(corpus.ENGLISH).split()]
    tokenizer = hub.models.BertTokenizer(vocabulary, lowercase=True)
    preprocessor = hub.models.BertTextEmbedderPreprocessor(tokenizer, sequence_length=12)
    backbone = hub.models.BertBackbone(len(vocabulary), 1, 1, 32, 8, max_sequence_length=12)
    return hub.models.BertTextEmbedder(backbone, preprocessor, normalize=False)


@pytest.fixture(scope="module")
def preset(embedder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("preset")
    embedder.save_to_preset(folder)
    return str(folder)


@pytest.mark.parametrize("accelerator", [None, "a GPU"])
def test_vectors_are_the_presets_own_and_are_computed_once(
    accelerator, embedder, preset, monkeypatch
):
    monkeypatch.setattr(backend, "accelerator", lambda: accelerator)
    from pu_keras.data.inputs.text.bert import Bert

    expected = embedder(embedder.preprocessor(tf.constant(DOCUMENTS)))
    layer = SentenceVectors.from_preset(preset)
    np.testing.assert_allclose(layer(tf.constant(DOCUMENTS)), expected, atol=1e-5)
    np.testing.assert_allclose(layer.cached([DOCUMENTS], len(DOCUMENTS)), expected, atol=1e-5)
    monkeypatch.setattr(SentenceVectors, "_vectors", lambda *_: 1 / 0)
    monkeypatch.setattr(Bert, "_vectors", lambda *_: 1 / 0)
    np.testing.assert_allclose(layer.cached([DOCUMENTS[::-1]], 34), expected[::-1], atol=1e-5)


def test_a_classifier_with_an_encoder_is_saved_and_exported(preset, tmp_path, monkeypatch):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    from pu_keras.training.learners import registry

    monkeypatch.setattr(registry, "LEARNERS", {"only": registry.LEARNERS["sentence encoder"]})
    documents, truth, labeled = corpus.tickets(200)
    trained = pu.train(pu.PUData.from_labels(documents, labeled), backbone=preset)
    trained.save(tmp_path / "model")
    classifier = pu.Classifier.load(tmp_path / "model")
    probability = classifier.predict_proba(documents)
    np.testing.assert_allclose(probability, trained.predict_proba(documents), atol=1e-6)
    assert probability[truth].mean() > probability[~truth].mean() + 0.1

    program = (
        "import sys, pu_keras as pu;"
        "print(pu.Classifier.load(sys.argv[1]).predict_proba(sys.argv[2:])[0],"
        "{'keras', 'tensorflow'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, tmp_path / "model", documents[0]]
    first, imported = subprocess.check_output(command, text=True).split()
    assert (float(first), imported) == (pytest.approx(probability[0], abs=1e-6), "set()")

    result = classifier.export(tmp_path / "served")
    (serve,) = tf.saved_model.load(result.path).signatures.values()
    served = serve(tf.constant(documents))["probability"]
    np.testing.assert_allclose(served, probability, atol=1e-4)
    assert result.largest_difference < 1e-4
    graph = SavedModel.FromString((result.path / "saved_model.pb").read_bytes()).meta_graphs[0]
    names = {operation.name for operation in graph.meta_info_def.stripped_op_list.op}
    assert {name for name in names if not hasattr(tf.raw_ops, name)} <= SERVING_TEXT_OPERATIONS
    assert not [name for name in names if "PyFunc" in name or "Xla" in name]
    with pytest.raises(pu.PUError, match="--backbone none"):
        classifier.export(tmp_path / "model.tflite")


def test_the_reports_reasons_read_about_as_many_documents_as_the_training(preset, monkeypatch):
    from pu_keras.data.inputs.text.bert import Bert
    from pu_keras.training.learners import registry

    monkeypatch.setattr(registry, "LEARNERS", {"only": registry.LEARNERS["sentence encoder"]})
    scored, vectors = [], Bert.__call__
    monkeypatch.setattr(Bert, "__call__", lambda self, x: scored.extend(x) or vectors(self, x))
    documents, _, labeled = corpus.tickets(400)
    documents = [document + " -" * 600 for document in documents]
    trained = pu.train(pu.PUData.from_labels(documents, labeled), backbone=preset)
    assert trained.hidden_positives["reason_1"][:10].str.len_chars().min() > 0
    assert 10 <= trained.report["rows"]["explained"] < 40
    assert 140 < sum(len(document) > 1000 for document in scored) <= 400


@pytest.mark.parametrize(
    ("total", "limits", "reason"),
    [
        (34, Limits(max_size=50), "above `max_size`"),
        (10**5, Limits(time_budget=10), "needs a `time_budget` of"),
        (34, Limits(), "download"),
    ],
)
def test_without_the_default_encoder_the_reason_is_said(total, limits, reason, monkeypatch, capsys):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(choice, "DEFAULT", "hf://pu-keras/never-cached")
    assert choice.sentence_encoder(DOCUMENTS, total, limits) is None
    assert reason in capsys.readouterr().err


def test_the_default_is_used_unasked_and_names_another_for_chinese(preset, monkeypatch, capsys):
    monkeypatch.setattr(choice, "DEFAULT", preset)
    chinese = np.array(corpus.tickets(9, language=corpus.CHINESE)[0], object)
    assert choice.sentence_encoder(chinese, 9, Limits())[0] == preset
    assert choice.MULTILINGUAL in capsys.readouterr().err


def test_minilm_gives_its_published_vector_and_ignores_accents():
    try:
        layer = SentenceVectors.from_preset("hf://sentence-transformers/all-MiniLM-L6-v2")
    except BackboneUnavailable as error:
        pytest.skip(f"needs the encoder from its hub: {error}")
    vectors = layer(tf.constant(["This is an example sentence", "Café", "cafe"])).numpy()
    np.testing.assert_allclose(vectors[0, :4], [0.0677, 0.0635, 0.0487, 0.0793], atol=1e-3)
    np.testing.assert_allclose(vectors[1], vectors[2], atol=1e-5)
    assert layer.length == 256
