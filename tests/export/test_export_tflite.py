import json

import keras
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from pu_keras.data.inputs.array.spec import ArraySpec
from pu_keras.data.inputs.encoding import scorer_of
from pu_keras.data.inputs.registry import spec_from_json

pytestmark = pytest.mark.slow


def run(path, rows):
    return Interpreter(str(path)).get_signature_runner("serving_default")(input=rows)


def operations(path):
    """Each operation's name, and the type that it returns."""
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(path), experimental_op_resolver_type=plain)
    types = {tensor["index"]: tensor["dtype"] for tensor in interpreter.get_tensor_details()}
    return [(op["op_name"], types[op["outputs"][0]]) for op in interpreter._get_ops_details()]


@pytest.fixture(scope="module")
def image_files(image_classifier, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tflite")
    return {
        quantize: image_classifier.export(folder / f"{quantize}.tflite", quantize=quantize)
        for quantize in (None, "float16", "int8")
    }


def test_float32_agrees_at_any_batch_size(image_files, image_classifier, image_rows):
    expected = image_classifier.predict_proba(image_rows)
    signature = Interpreter(str(image_files[None].path)).get_signature_runner("serving_default")
    for count in (70, 1, 3):
        found = signature(input=image_rows[:count])
        np.testing.assert_allclose(found["probability"], expected[:count], atol=1e-4)
        np.testing.assert_array_equal(found["prediction"], expected[:count] >= 0.5)


def test_quantized_convnets_are_small(image_files):
    assert [result.precision for result in image_files.values()] == ["float32", "float16", "int8"]
    assert image_files["float16"].size < 0.55 * image_files[None].size
    assert image_files["int8"].size < image_files[None].size / 3


def test_int8_convolutions_compute_in_int8_and_the_decision_does_not(image_files):
    found = operations(image_files["int8"].path)
    assert {kind for name, kind in found if name in ("CONV_2D", "MAX_POOL_2D")} == {np.int8}
    assert ("FULLY_CONNECTED", np.int8) in found
    assert {kind for name, kind in found if name == "LOGISTIC"} == {np.float32}


def test_the_result_holds_what_a_user_would_measure(image_files, image_classifier, image_rows):
    result = image_files["int8"]
    found = run(result.path, image_rows)
    difference = np.abs(found["probability"] - image_classifier.predict_proba(image_rows))
    assert result.largest_difference == pytest.approx(difference.max(), abs=1e-4)
    changed = found["prediction"] != image_classifier.predict(image_rows)
    assert result.decisions_changed == changed.mean()
    assert (result.format, result.rows_checked) == ("tflite", 70)
    assert result.size == result.path.stat().st_size


def test_no_file_holds_a_training_image(image_files, image_rows):
    for result in image_files.values():
        content = result.path.read_bytes()
        assert not any(image[0].tobytes() in content for image in image_rows)


@pytest.mark.parametrize(("quantize", "limit"), [(None, 1e-4), ("float16", 2e-3), ("int8", 0.05)])
def test_tables_keep_their_encodings_and_trees_exact(
    table_classifier, table_file, table_rows, tmp_path, capfd, quantize, limit
):
    expected = table_classifier.predict_proba(table_file)
    capfd.readouterr()
    result = table_classifier.export(tmp_path / "m.tflite", quantize=quantize)
    printed = capfd.readouterr()
    assert printed.out == ""
    first_words = {line.split()[0] for line in printed.err.splitlines()}
    assert first_words - {"Calibrating"} == {"Converting", "Wrote", "Checked"}
    assert result.precision == (quantize or "float32")
    _, rows = table_rows
    np.testing.assert_allclose(run(result.path, rows)["probability"], expected, atol=limit)

    content = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not any(row.tobytes() in content for row in rows)
    assert b"hamlet" not in content.lower()


def test_the_sidecar_describes_the_input_and_the_adjusted_decision(
    table_classifier, table_file, table_rows, tmp_path
):
    adjusted = table_classifier.adjusted(prior=0.2, threshold=0.3)
    found = run(adjusted.export(tmp_path / "m.tflite").path, table_rows[1])
    np.testing.assert_array_equal(found["prediction"], adjusted.predict(table_file))
    assert (found["prediction"] != table_classifier.predict(table_file)).any()

    sidecar = json.loads((tmp_path / "m.tflite.json").read_text())
    assert (sidecar["format_version"], sidecar["prior"], sidecar["threshold"]) == (2, 0.2, 0.3)
    assert spec_from_json(sidecar["input"]) == table_rows[0]


def test_trees_alone_stay_float32_and_say_so(assemble, table_rows, forest, tmp_path, capsys):
    spec, rows = table_rows
    classifier = assemble(spec, scorer_of(spec, *forest), rows)
    assert classifier.export(tmp_path / "m.tflite", quantize="int8").precision == "float32"
    assert "so the file is float32" in capsys.readouterr().err


def test_a_network_that_int8_activations_break_gets_int8_weights(assemble, tmp_path, capsys):
    """The score hangs on a small feature, which int8 steps sized for the large one erase."""
    spec = ArraySpec((2,))
    rows = (np.random.default_rng(0).normal(size=(64, 2)) * [1, 1000]).astype(np.float32)
    hidden, last = keras.layers.Dense(2, "relu"), keras.layers.Dense(1)
    scorer = scorer_of(spec, hidden, last)
    hidden.set_weights([np.eye(2), np.array([4.0, 0.0])])
    last.set_weights([np.array([[1.0], [0.0]]), np.zeros(1)])
    result = assemble(spec, scorer, rows).export(tmp_path / "m.tflite", quantize="int8")
    assert result.precision == "int8 weights"
    assert result.largest_difference < 1e-3
    assert "Only its weights will be int8" in capsys.readouterr().err
