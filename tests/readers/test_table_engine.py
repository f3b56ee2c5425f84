"""The CSV engine agrees with Python's `csv`, and the quick ways agree with the cell parser."""

import csv
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import new_rows, training_rows

from pu_keras.data.inputs.column import Column
from pu_keras.data.tables import values
from pu_keras.data.tables.cells import Cells
from pu_keras.data.tables.csv_engine import Splitter
from pu_keras.utils.errors import PUError

PLAIN = ["a", "b c", "", "Köln", "NA", "#", "x ", " a", '5" nail', "\0"]
QUOTED = ['"a"', '""', '"a,b;c"', '"say ""hi"""', '"two\nlines"', '"a\r\n\nb, c"', '" a"', ' "a,b"']
ROWS = st.lists(st.lists(st.sampled_from(PLAIN + QUOTED), min_size=3, max_size=3), max_size=9)
ODD_ROWS = st.lists(st.lists(st.sampled_from(PLAIN + QUOTED), max_size=5), max_size=9)


@settings(max_examples=80)
@given(
    ROWS | ODD_ROWS,
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(",|§"),
    st.integers(1, 9),
)
def test_cells_and_lines_are_those_of_pythons_csv(rows, end, separator, step):
    text = "".join(separator.join(row) + end for row in rows)
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    expected, line = [], 1
    for cells in reader:
        expected += [(line, cells)] if lines[line - 1].strip("\0\r\n ") else []
        line = reader.line_num + 1
    blocks = ["".join(lines[i : i + step]).encode() for i in range(0, len(lines), step)]
    parts = Splitter("t", separator, 3).split(blocks)
    assert [r for chunk, others in parts for r in sorted(chunk.records() + others)] == expected


@settings(max_examples=60)
@given(st.lists(st.text("0123456789.,-+e ", max_size=8) | st.sampled_from(["1.234", "-12,345"])))
def test_many_numbers_read_as_each_does_alone(texts):
    texts += [f"{i}.5" for i in range(100)] + [f"{i},125" for i in range(100)] + ["inf", "nan"]
    expected = np.array([values.number(text) for text in texts]).T
    np.testing.assert_allclose(values.numbers(Cells(pl.Series(texts))), expected, rtol=1e-12)


def test_many_times_read_as_each_does_alone():
    texts = [f"2024-02-{i % 28 + 1:02}T{i % 24:02}:30:{i % 60:02}Z" for i in range(99)] + [
        "3.2.2024"
    ]
    expected = np.array([values.date(text) for text in texts]).T
    np.testing.assert_allclose(values.dates(Cells(pl.Series(texts))), expected, rtol=1e-14)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("pu_keras.data.tables.text.READ_BYTES", 1000)
    monkeypatch.setattr("pu_keras.data.tables.delimited.BLOCK_BYTES", 4000)


@pytest.mark.parametrize("tail", ["", ",,\n" * 3000, "4500000.0,Total,1500\n", "\nMade by us\n"])
def test_a_table_past_the_memory_limit_is_read_again(tail, save, decode, monkeypatch, small_blocks):
    monkeypatch.setattr("pu_keras.data.tables.table.MEMORY_LIMIT", 3000)
    path = save("x,c,y\n" + "".join(f"{i}.5,{'abc'[i % 3]},{i % 2}\n" for i in range(3000)) + tail)
    table = training_rows(path, label="y")
    assert decode(table) == {"x": [i + 0.5 for i in range(3000)], "c": list("abc") * 1000}
    assert table.numbers.tolist() == list(range(3000))


def test_new_rows_come_before_the_end_of_the_file_is_read(save, small_blocks):
    path = save("x,c\n" + "0.5,a\n1.234,b\n" * 2000 + "1,2,3\n")
    chunks = new_rows(path, [Column("x", "number")])
    np.testing.assert_array_equal(next(chunks).rows[:2, 0], [0.5, 1.234])
    with pytest.raises(PUError, match="line 4002 has 3 cells"):
        list(chunks)
