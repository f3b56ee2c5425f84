"""Every export reads a category's cell as `predict` does, however it is written."""

import runpy
import unicodedata
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import pu_keras as pu
from pu_keras.data.inputs.column import Column
from pu_keras.data.inputs.table import graph
from pu_keras.data.tables.cells import normal_form
from pu_keras.export import runner
from pu_keras.export.onnx import cells as onnx_cells
from pu_keras.export.onnx.graph import Graph

edge_code = runpy.run_path(str(Path(__file__).parents[2] / "export" / "edge_runner.py"))["code"]
MICRO, MU = "5 \u00b5g", "5 \u03bcg"
LETTERS = "aAiIıİsSſßẞkK\u212aσςΣ\u00b5\u03bcΜéÉå\u212bǆǅǄệ한が07. "


def codes_in_each_format(column, cells):
    codes = {
        "predict": [column.code(normal_form(cell)) for cell in cells],
        "SavedModel": graph.to_rows([column], [tf.constant(cells)]).numpy()[:, 0].tolist(),
        "edge runner": [edge_code(cell, asdict(column), None) for cell in cells],
    }
    if not column.keyed:
        onnx = Graph()
        onnx("Squeeze", onnx_cells.rows(onnx, [column]), np.array([1]), output="code")
        session = onnxruntime.InferenceSession(onnx.model({"code": "float32"}, ""))
        codes["ONNX"] = session.run(None, {column.name: np.array(cells, object)})[0].tolist()
    return codes


@pytest.mark.parametrize("keyed", [False, True])
def test_letters_whose_case_is_unusual(keyed):
    known = ["İzmir", MICRO, MU, "Straße", "ΟΔΟΣ", "", "izmir"]
    column = Column("c", "category", tuple(map(normal_form, known)))
    expected = {"İzmir": 1, "İZMİR": 0, "I\u0307ZMIR": 1, "IZMIR": 7, "ızmir": 0, MICRO: 2, MU: 3}
    expected |= {MICRO.upper(): 3, "STRAẞE": 4, "STRASSE": 0, "οδος": 5, "οδοσ": 0, "ΟΔΟΣ": 5}
    expected |= {"N/A": 6, "None": 6}
    found = codes_in_each_format(column.with_keys() if keyed else column, [*expected])
    assert found == {name: [*expected.values()] for name in found}


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.text(LETTERS, max_size=3), min_size=1, max_size=20), st.booleans())
def test_any_cell_has_the_code_of_its_normal_form(values, keyed):
    vocabulary = tuple(dict.fromkeys(map(normal_form, values)))
    cells = [case(v) for v in values for case in (str, str.upper, str.lower, str.swapcase)]
    cells += [unicodedata.normalize("NFD", cell) for cell in cells]
    places = {value: place for place, value in enumerate(vocabulary, 1)}
    column = Column("c", "category", vocabulary)
    found = codes_in_each_format(column.with_keys() if keyed else column, cells)
    assert found == {name: [places.get(normal_form(cell), 0) for cell in cells] for name in found}


def test_stored_keys_never_change():
    assert Column("c", "category", ("", "zoë")).with_keys().vocabulary == ("", "18fd49354ad6c798")


def test_values_with_the_same_letters_have_other_keys():
    values = tuple(f"{number:04}" + "x" * 70 for number in range(3000))
    assert len(set(Column("c", "category", values).with_keys().vocabulary)) == 3000


@pytest.mark.slow
@pytest.mark.parametrize("name", ["served", "model.onnx", "model.tflite"])
def test_the_check_fails_an_export_that_misses_capitals(
    name, table_classifier, tmp_path, monkeypatch
):
    lower = tf.strings.lower
    monkeypatch.setattr(tf.strings, "lower", lambda text, encoding: lower(text))  # ASCII only
    monkeypatch.setattr(onnx_cells, "_pattern", onnx_cells._escaped)
    broken = tmp_path / "runner.py"
    broken.write_text(runner._SOURCE.read_text("utf-8").replace(".lower()", ""), "utf-8")
    monkeypatch.setattr(runner, "_SOURCE", broken)
    with pytest.raises(pu.PUError, match=r"failed its check.*(probability differs|misreads)"):
        table_classifier.export(tmp_path / name)
