import csv

import numpy as np
import pytest

from pu_keras.data.inputs import rows
from pu_keras.data.inputs.array.files import read_array
from pu_keras.utils.csv_out import csv_writer
from pu_keras.utils.errors import PUError

ARRAY = np.arange(12.0).reshape(4, 3)


@pytest.mark.parametrize("limit", [10, 1000])
@pytest.mark.parametrize("array", [ARRAY, np.asfortranarray(ARRAY), ARRAY.astype(">i2")])
def test_read_array(array, limit, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "MEMORY_LIMIT", limit)
    np.save(tmp_path / "a.npy", array)
    found = read_array(tmp_path / "a.npy")
    assert isinstance(found, rows.FileRows) == (limit == 10)
    assert found[np.array([3, 0])].tolist() == [[9, 10, 11], [0, 1, 2]]


@pytest.mark.parametrize(
    ("array", "end", "message"),
    [
        (np.array([{}]), None, "never unpickled"),
        (np.array(["a"]), None, "real numbers"),
        (np.empty((0, 3)), None, "at least one row"),
        (ARRAY, -1, "truncated"),
        (ARRAY, 20, "damaged"),
        (ARRAY, 0, "damaged"),
    ],
)
def test_bad_arrays(array, end, message, tmp_path):
    np.save(path := tmp_path / "a.npy", array)
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(PUError, match=message):
        read_array(path)


def written(path, header, *chunks):
    with csv_writer(path / "out.csv", header) as write:
        for chunk in chunks:
            write(chunk)
    with (path / "out.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_chunks_and_types(tmp_path):
    first = [np.array(['é,"\n']), np.float32([0.1]), np.array([True])]
    second = [np.array([""]), np.float32([np.nan]), np.array([-3])]
    expected = [["a", "a", "c"], ['é,"\n', "0.1", "1"], ["", "", "-3"]]
    assert written(tmp_path, ["a", "a", "c"], first, second) == expected


def test_floats_round_trip(tmp_path):
    values = np.exp(np.random.default_rng(0).normal(0, 15, 200)).astype(np.float32)
    values[0] = np.nan
    found = written(tmp_path, ["x"], [values])[1:]
    np.testing.assert_array_equal(np.float32([cell or "nan" for (cell,) in found]), values)


def test_no_cell_is_a_formula(tmp_path):
    risky = ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =1", "＝1"]
    cells = np.array([*risky, "a;=1", "\t=1", "-1.5", "a-b"])
    found = [cell for (cell,) in written(tmp_path, ["=x"], [cells])]
    assert found == ["'=x", *("'" + cell for cell in risky), "a;'=1", "'\t'=1", "-1.5", "a-b"]


def test_a_failure_leaves_no_file(tmp_path):
    with pytest.raises(PUError, match="2 columns of one length"):
        written(tmp_path, ["a", "b"], [np.zeros(1), np.zeros(2)])
    assert not list(tmp_path.iterdir())
