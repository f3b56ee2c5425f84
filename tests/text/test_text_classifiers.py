"""Text from training to export."""

import csv
import importlib.util
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import corpus
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import pu_keras as pu
from pu_keras.data.inputs.text.ngrams import NGrams

pytestmark = pytest.mark.slow

RUNNER = Path(__file__).parents[2] / "export" / "edge_runner.py"
FRESH, TRUTH, _ = corpus.tickets(60, seed=1)


def write_folder(folder, documents):
    folder.mkdir()
    for i, document in enumerate(documents):
        (folder / f"{i:03}.txt").write_text(document, "utf-8")
    return folder


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def check_edge_runner(classifier, source, folder):
    classifier.export(folder / "model.tflite")
    arguments = [folder / "model.tflite", source, "--out", folder / "edge.csv"]
    subprocess.run([sys.executable, RUNNER, *arguments], check=True)
    found = [float(row["probability"]) for row in read(folder / "edge.csv")]
    np.testing.assert_allclose(found, classifier.predict_proba(source), atol=1e-4)


@pytest.fixture(scope="module")
def from_folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("text")
    documents, _, labeled = corpus.tickets(300)
    sides = {"p": np.array(documents)[labeled], "u": np.array(documents)[~labeled]}
    folders = [write_folder(root / name, texts) for name, texts in sides.items()]
    data = pu.PUData.from_folders(*folders, scenario="single-sample")
    pu.train(data, backbone="none", out=root / "model")
    return pu.Classifier.load(root / "model")


@pytest.fixture(scope="module")
def from_table():
    from pu_keras.training.learners import registry

    few = {name: registry.LEARNERS[name] for name in ("n-grams", "boosted trees")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "LEARNERS", few)
        data = pu.PUData.from_table(corpus.table(600)[0], label="y", text=True)
        return pu.train(data, backbone="none")


def test_strings_files_and_data_sets_get_the_same_scores(from_folders, tmp_path):
    expected = from_folders.predict_proba(FRESH)
    assert roc_auc_score(TRUTH, expected) > 0.97
    dataset = tf.data.Dataset.from_tensor_slices(FRESH)
    np.testing.assert_allclose(from_folders.predict_proba(dataset), expected, atol=1e-6)
    from_folders.write_scores(write_folder(tmp_path / "new", FRESH), tmp_path / "scores.csv")
    rows = read(tmp_path / "scores.csv")
    assert rows[1]["file"] == "001.txt"
    np.testing.assert_allclose([float(row["probability"]) for row in rows], expected, atol=1e-4)
    with pytest.raises(pu.PUError, match="reads documents"):
        from_folders.predict_proba(np.zeros((2, 3)))


def test_reasons_name_the_words_and_their_column(from_folders, from_table):
    assert from_folders.explain(["Please help with my REFUND today"])["reason_1"][0] == "refund"
    frame = corpus.table(1)[0].assign(amount=1.0, **{"ticket body": "my invoice again"})
    assert from_table.explain(frame)["reason_1"][0] == "ticket body has 'invoice'"


def test_documents_in_another_script_are_warned_of(from_folders):
    with pytest.warns(UserWarning) as caught:
        from_folders.predict_proba(corpus.tickets(60, language=corpus.CHINESE)[0])
    assert any("beyond ASCII" in str(warning.message) for warning in caught)


def test_no_word_of_a_document_is_in_an_export_or_a_private_folder(from_folders, tmp_path):
    from_folders.save(tmp_path / "private", private=True)
    from_folders.export(tmp_path / "served")
    check_edge_runner(from_folders, write_folder(tmp_path / "new", FRESH), tmp_path)
    with zipfile.ZipFile(tmp_path / "private" / "scorer.keras") as archive:
        archive.extractall(tmp_path / "private" / "unpacked")
    files = [
        *tmp_path.glob("private/**/*"),
        *tmp_path.glob("served/**/*"),
        *tmp_path.glob("model.*"),
    ]
    content = b"".join(file.read_bytes() for file in files if file.is_file())
    rare = {word for text in corpus.tickets(300)[0] for word in text.split() if word[:2] == "zq"}
    assert not [word for word in rare | {"refund"} if word.encode() in content]

    graph = SavedModel.FromString((tmp_path / "served/1/saved_model.pb").read_bytes())
    operations = {op.name for op in graph.meta_graphs[0].meta_info_def.stripped_op_list.op}
    assert "StringSplitV2" in operations
    assert all(hasattr(tf.raw_ops, name) and "PyFunc" not in name for name in operations)


def test_a_table_needs_both_its_text_and_its_numbers(from_table, tmp_path):
    frame, truth = corpus.table(200, seed=5)
    assert roc_auc_score(truth, from_table.predict_proba(frame)) > 0.95
    frame.loc[0, "ticket body"], frame.loc[1, "ticket body"] = "N/A", 'two\n"refund" lines'
    frame.to_csv(tmp_path / "new.csv", index=False)
    check_edge_runner(from_table, tmp_path / "new.csv", tmp_path)

    expected = from_table.predict_proba(frame[:3])
    served = tf.saved_model.load(str(from_table.export(tmp_path / "served").path))
    found = served.signatures["serving_default"](
        amount=tf.constant(frame["amount"][:3], "float32"),
        channel=tf.constant(frame["channel"][:3].tolist()),
        ticket_body=tf.constant(frame["ticket body"][:3].tolist()),
    )
    np.testing.assert_allclose(found["probability"], expected, atol=1e-5)


def test_the_server_reads_text_columns(from_table, tmp_path):
    pytest.importorskip("fastapi", reason="needs the `serve` extra")
    from pu_keras.serving.model import Version

    from_table.save(tmp_path / "model")
    frame = corpus.table(3, seed=5)[0].drop(columns="y")
    body = json.dumps({"instances": frame.to_dict("records")}).encode()
    answers = json.loads(Version(tmp_path / "model", 1, None).predict(body)[0])["predictions"]
    found = [answer["probability"] for answer in answers]
    np.testing.assert_allclose(found, from_table.predict_proba(frame), atol=1e-5)


def test_a_named_method_learns_from_one_text_column_and_scores_strings(tmp_path):
    import pandas as pd

    documents, _, labeled = corpus.tickets(300)
    data = pu.PUData.from_table(pd.DataFrame({"body": documents, "y": labeled}), label="y")
    classifier = pu.train(data, method="nnpu", prior=0.3, epochs=3)
    assert roc_auc_score(TRUTH, classifier.predict_proba(FRESH)) > 0.9
    pd.DataFrame({"body": FRESH}).to_csv(tmp_path / "new.csv", index=False)
    check_edge_runner(classifier, tmp_path / "new.csv", tmp_path)


@pytest.fixture(scope="module")
def runner():
    location = importlib.util.spec_from_file_location("edge_runner", RUNNER)
    module = importlib.util.module_from_spec(location)
    location.loader.exec_module(module)
    return module


@given(st.text("aB İßς你がｶﾞ한สั्\u200b\xad\n\x00\x85e\u030101😀\ufe0f!ﬁ½", max_size=80))
def test_the_edge_runner_finds_the_same_ngrams_in_any_script(runner, document):
    layer = NGrams.fitted(np.array([f"{document} {end}" for end in "xyz"], object))
    columns = {key: i for i, key in enumerate(layer.keys.tolist())}
    found = runner.ngram_features(document, columns, layer.rarities.tolist())
    np.testing.assert_allclose(
        found, layer.matrix(np.array([document], object)).toarray()[0], atol=1e-5
    )
