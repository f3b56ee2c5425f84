"""What `export` refuses, and that it then leaves nothing behind."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import pu_keras as pu
from pu_keras.data.inputs.array.spec import ArraySpec
from pu_keras.data.inputs.encoding import scorer_of
from pu_keras.export import agreement, tflite

SPEC = ArraySpec((5,))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m", {"format": "pickle"}, "`format` must be one of.*'pickle'"),
        ("m.tflite", {"quantize": "int4"}, "`quantize` must be one of.*'int4'"),
        ("m", {"quantize": "int8"}, "`quantize` is for TFLite"),
        ("m.tflite", {"version": 2}, "`version` is for a SavedModel"),
        ("m", {"version": -1}, "`version` must be a whole number.*-1"),
        ("m", {"version": 2**63}, "`version` must be below"),
    ],
)
def test_bad_options(array_classifier, tmp_path, name, options, message):
    with pytest.raises(pu.PUError, match=message):
        array_classifier.export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("taken", ["m.tflite", "m.tflite.json"])
def test_neither_file_is_overwritten_unasked(array_classifier, tmp_path, taken):
    (tmp_path / taken).write_text("old")
    with pytest.raises(pu.PUError, match=f"{taken} already exists"):
        array_classifier.export(tmp_path / "m.tflite")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    array_classifier.export(tmp_path / "m.tflite", overwrite=True)
    assert (tmp_path / taken).read_bytes() != b"old"


def test_a_private_classifier_needs_data_for_int8_only(
    array_classifier, array_rows, tmp_path, capsys
):
    array_classifier.save(tmp_path / "model", private=True)
    private = pu.Classifier.load(tmp_path / "model")
    with pytest.raises(pu.PUError, match="--data"):
        private.export(tmp_path / "int8.tflite", quantize="int8")
    private.export(tmp_path / "float.tflite")
    assert "on 64 synthetic rows" in capsys.readouterr().err
    private.export(tmp_path / "int8.tflite", quantize="int8", data=array_rows[:50])
    assert "on 50 real rows" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["m.tflite", "served"])
def test_a_network_whose_answer_depends_on_the_batch(assemble, array_rows, tmp_path, name):
    centred = keras.layers.Lambda(lambda x: x[:, :1] - tf.reduce_mean(x))
    classifier = assemble(SPEC, scorer_of(SPEC, centred), array_rows)
    with pytest.raises(pu.PUError, match=r"failed its check.*a probability differs"):
        classifier.export(tmp_path / "new" / name)
    assert not list(tmp_path.iterdir())


def test_a_file_that_does_not_run_replaces_nothing(array_classifier, tmp_path, monkeypatch):
    monkeypatch.setattr(tflite, "convert", lambda *_: b"broken")
    (tmp_path / "m.tflite").write_text("old")
    with pytest.raises(pu.PUError, match=r"doesn't run in a new process \(ValueError"):
        array_classifier.export(tmp_path / "m.tflite", overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_operation_that_tflite_lacks_is_named(assemble, array_rows, tmp_path):
    odd = keras.layers.Lambda(lambda x: tf.math.bessel_i0e(x[:, :1]))
    with pytest.raises(pu.PUError, match=r"no built-in operation for tf.BesselI0e"):
        assemble(SPEC, scorer_of(SPEC, odd), array_rows).export(tmp_path / "m.tflite")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("shift", "flipped", "message"),
    [(0.05, 0, "on average"), (0, 10, "of decisions change"), (np.nan, 0, "differs by nan")],
)
def test_each_tolerance_can_fail(tmp_path, monkeypatch, shift, flipped, message):
    probability = np.full(101, 0.49)
    found = {"probability": probability + shift, "prediction": np.arange(101) < flipped}
    monkeypatch.setattr(agreement, "_run", lambda *_: found)
    reference = agreement.Reference(probability[:100], np.zeros(100), 0.5)
    with pytest.raises(pu.PUError, match=message):
        reference.check(tmp_path, {"serving_default": {"input": np.zeros(100)}}, "int8", "tflite")
