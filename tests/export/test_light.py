"""Scoring without Keras, and ONNX files, against Keras and LightGBM themselves."""

import keras
import lightgbm
import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import pu_keras as pu
from pu_keras.classifier.scorer import Scorer
from pu_keras.data.inputs.array.spec import ArraySpec
from pu_keras.data.inputs.encoding import scorer_of
from pu_keras.data.inputs.text.ngrams import NGrams
from pu_keras.export.light import program
from pu_keras.export.light.litert import LiteRT
from pu_keras.export.light.lowering import lowered
from pu_keras.export.light.ngrams import ngrams
from pu_keras.export.onnx import trees
from pu_keras.export.onnx.graph import Graph
from pu_keras.networks.rules import Rules
from pu_keras.training.learners.boosting import forest_of

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("light")]


@settings(max_examples=6)
@given(st.integers(0, 999), st.integers(2, 40), st.integers(1, 50))
def test_trees_give_lightgbms_scores_in_numpy_and_in_onnx(seed, leaves, rows):
    random = np.random.default_rng(seed)
    x = np.column_stack([random.normal(size=(600, 3)), random.integers(0, 30, (600, 2))]).astype(
        "f"
    )
    y = x[:, 0] * x[:, 1] + np.sin(x[:, 3]) + x[:, 4] % 3 + random.normal(size=600)
    x[:, :2][random.random((600, 2)) < 0.1] = np.nan
    options = {"num_leaves": leaves, "min_data_per_group": 5, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(options, lightgbm.Dataset(x, y, categorical_feature=[3, 4]), 12)
    new = np.vstack([x[:rows], [[np.nan, 1e30, np.nan, 99, 0]]], dtype="f")
    light = lowered(scorer_of(ArraySpec((5,)), Rules.of([forest_of(booster)])))
    np.testing.assert_allclose(light(new)[:, 0], booster.predict(new), atol=1e-4)

    graph = Graph()
    score = trees.rules(graph, graph.input("x", (5,), "float32"), **light.steps[0].arguments)
    graph("Squeeze", score, np.array([1]), output="score")
    session = onnxruntime.InferenceSession(graph.model({"score": "float32"}, ""))
    np.testing.assert_allclose(session.run(None, {"x": new})[0], booster.predict(new), atol=1e-4)


@settings(max_examples=12)
@given(
    st.lists(
        st.text(st.characters(max_codepoint=0x5000, exclude_categories=["Cs", "Cn"])),
        min_size=1,
        max_size=4,
    )
)
@example(["Ｃall 0123456,now\n\nStraße İ café\u00ad s", "你好世界 " + "long" * 12, "", "a b c"])
def test_ngrams_are_those_of_the_layer(texts):
    documents = np.array([f"{text}{end}" for text in texts for end in ("", " x", " y z")], object)
    layer = NGrams.fitted(documents)
    found = ngrams(documents, layer.keys, layer.rarities)
    np.testing.assert_allclose(found.toarray(), layer.matrix(documents).toarray(), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "runtime"),
    [("table", program.Program), ("array", program.Program), ("image", LiteRT)],
)
def test_a_saved_folder_scores_lightly_and_exports_to_onnx(name, runtime, request, tmp_path):
    classifier = request.getfixturevalue(f"{name}_classifier")
    classifier.save(tmp_path / "model")
    scorer = pu.Classifier.load(tmp_path / "model").scorer
    assert isinstance(scorer.light, runtime)
    expected = np.ravel(classifier.scorer.model(classifier.rows))
    np.testing.assert_allclose(scorer(classifier.rows), expected, atol=1e-4)
    assert scorer._model is None

    result = classifier.export(tmp_path / "model.onnx")
    assert result.format == "onnx" and result.largest_difference < 1e-4
    onnx.checker.check_model(model := onnx.load(result.path), full_check=True)
    has_trees = any(node.op_type == "TreeEnsembleRegressor" for node in model.graph.node)
    assert has_trees == (name == "table")


def test_gelu_in_a_convnet_reaches_onnx(assemble, image_classifier, tmp_path):
    spec, layers = image_classifier.spec, keras.layers
    network = [layers.Conv2D(4, 3, activation="gelu"), layers.Flatten(), layers.Dense(1)]
    scorer = scorer_of(spec, layers.Rescaling(1 / 255), *network)
    result = assemble(spec, scorer, image_classifier.rows).export(tmp_path / "model.onnx")
    assert result.largest_difference < 1e-4


def test_a_light_form_that_disagrees_with_keras_is_not_used(array_classifier, monkeypatch):
    monkeypatch.setitem(program.ACTIVATIONS, "relu", np.abs)
    model, rows = array_classifier.scorer.model, array_classifier.rows
    scorer = Scorer(model, array_classifier.spec, rows)
    assert scorer.light is None
    np.testing.assert_allclose(scorer(rows), np.ravel(model(rows)), atol=1e-5)
