"""What those who deploy an export rely on: Serving's defaults, names, and no side effects."""

import json
import logging
import sys
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from keras import layers
from test_edge_runner import RUNNER, edge, read

import pu_keras as pu
from pu_keras.data.inputs.encoding import keras_inputs
from pu_keras.data.inputs.named.spec import NamedSpec
from pu_keras.data.inputs.spec import Tensor


def test_a_grouped_convolution_is_exported_without_xla(assemble, image_classifier, tmp_path):
    keras.utils.set_random_seed(0)
    pixels = keras.Input(image_classifier.spec.shape, dtype="uint8")
    grouped = layers.Conv2D(6, 3, groups=3)(layers.Rescaling(1 / 255)(pixels))
    scorer = keras.Model(pixels, layers.Dense(1)(layers.Flatten()(grouped)))
    path = assemble(image_classifier.spec, scorer, image_classifier.rows).export(tmp_path).path
    assert b"_XlaMustCompile" not in (path / "saved_model.pb").read_bytes()

    request = json.loads((path / "assets.extra" / "request.json").read_text())
    files = [row["image_bytes"]["b64"] for row in request["instances"]]
    files = tf.io.decode_base64([file.replace("+", "-").replace("/", "_") for file in files])
    found = tf.saved_model.load(path).signatures[request["signature_name"]](image_bytes=files)
    assert found["probability"].shape == (2,)


def test_an_operation_that_only_xla_has_is_refused(assemble, array_classifier, tmp_path):
    from tensorflow.compiler.tf2xla.python import xla

    rows = keras.Input((5,))
    lowest = tf.function(lambda x: xla.sort(x)[:, :1], jit_compile=True)
    scorer = keras.Model(rows, layers.Lambda(lambda x: lowest(x), output_shape=(1,))(rows))
    classifier = assemble(array_classifier.spec, scorer, array_classifier.rows)
    with pytest.raises(pu.PUError, match=r"XlaSort.*--xla_cpu_compilation_enabled"):
        classifier.export(tmp_path / "served")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def named(assemble):
    keras.utils.set_random_seed(0)
    spec = NamedSpec({"Size": Tensor((2,), "float32"), "shop": Tensor((), "int64")})
    inputs, random = keras_inputs(spec, "raw"), np.random.default_rng(0)
    features = layers.Concatenate()([inputs["Size"], layers.Embedding(5, 3)(inputs["shop"])])
    scorer = keras.Model(inputs, layers.Dense(1)(layers.Dense(16, "relu")(features)))
    rows = {"Size": random.normal(size=(40, 2)).astype("f"), "shop": random.integers(0, 5, 40)}
    return assemble(spec, scorer, rows)


def test_named_inputs_keep_their_names_and_types_in_a_saved_model(named, tmp_path):
    loaded = tf.saved_model.load(named.export(tmp_path).path)
    signature = loaded.signatures["serving_default"]
    types = {name: t.dtype.name for name, t in signature.structured_input_signature[1].items()}
    assert types == {"Size": "float32", "shop": "int64"}
    found = signature(**{name: tf.constant(rows) for name, rows in named.rows.items()})
    np.testing.assert_allclose(found["probability"], named.predict_proba(named.rows), atol=1e-5)


def test_a_lookup_table_for_strings_is_saved_with_the_model(assemble, tmp_path):
    spec = NamedSpec({"town": Tensor((), "string")})
    inputs = keras_inputs(spec, "raw")
    codes = layers.StringLookup(vocabulary=["Oslo", "Zürich"])(inputs["town"])
    scores = layers.Embedding(3, 1, weights=[np.array([[0.0], [1.0], [3.0]])])(codes)
    towns = ["Oslo", "Zürich", "Lima"] * 4
    classifier = assemble(spec, keras.Model(inputs, scores), {"town": tf.constant(towns)})
    classifier = replace(classifier, rows={"town": np.array(towns, object)})
    assert classifier.export(tmp_path).largest_difference < 1e-6


def test_named_inputs_run_on_a_device_and_logging_is_untouched(named, tmp_path, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])  # as in a program that hasn't logged yet
    model = named.export(tmp_path / "m.tflite", edge_runner=True).path
    assert logging.root.handlers == []
    inputs = Interpreter(str(model)).get_signature_runner().get_input_details()
    assert {name: inputs[name]["dtype"] for name in inputs} == {
        "Size": np.float32,
        "shop": np.int64,
    }
    assert (tmp_path / "edge_runner.py").read_bytes() == RUNNER.read_bytes()

    np.savez(tmp_path / "rows.npz", **named.rows)
    assert edge(model, tmp_path / "rows.npz", "--out", tmp_path / "s.csv").returncode == 0
    found = [float(row[0]) for row in read(tmp_path / "s.csv")[1:]]
    np.testing.assert_allclose(found, named.predict_proba(named.rows), atol=1e-5)
    np.savez(tmp_path / "bad.npz", **named.rows | {"shop": named.rows["shop"] + 0.5})
    refused = edge(model, tmp_path / "bad.npz", "--out", tmp_path / "bad.csv")
    assert (refused.returncode, "'shop' must hold finite int64" in refused.stderr) == (2, True)


def test_the_edge_runner_replaces_no_other_file_unasked(named, tmp_path):
    (tmp_path / "edge_runner.py").write_text("mine")
    with pytest.raises(pu.PUError, match=r"edge_runner\.py already exists"):
        named.export(tmp_path / "m.tflite", edge_runner=True)
    with pytest.raises(pu.PUError, match="`edge_runner` is for TFLite"):
        named.export(tmp_path / "served", edge_runner=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_int8_falls_back_if_tensorflow_drops_its_private_quantizer(named, tmp_path, monkeypatch):
    monkeypatch.delattr(sys.modules["tensorflow.lite.python.convert"], "mlir_quantize")
    assert named.export(tmp_path / "m.tflite", quantize="int8").precision == "int8 weights"
