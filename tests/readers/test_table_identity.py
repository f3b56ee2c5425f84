"""Known negatives, ids, and lists of ids that label a table."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from reading import new_rows, training_rows

from pu_keras.data.inputs.table.labels import parse_signed_labels
from pu_keras.data.tables.ids import AMBIGUOUS, NOT_FOUND, match_ids
from pu_keras.data.tables.verbatim import read_verbatim
from pu_keras.utils.csv_out import csv_writer
from pu_keras.utils.errors import PUError

CASES = "x,Case,y\n1.5,007,1\n2.5,B 2,0\n3.5,c3,\n4.5,d4,\n"
GENES = "mag,gene\n" + "".join(f"{i % 7}.5,G{i}X\n" for i in range(30))


@pytest.mark.parametrize(
    ("values", "positive", "negative", "expected"),
    [
        ([1, 0, None], None, 0, [1, -1, 0]),
        ([1, 0, -1], None, "-1", [1, 0, -1]),
        ([1, -1, -1], None, None, [1, 0, 0]),
        (["yes", "No", ""], None, 0, [1, -1, 0]),
        (["1", "no", "0"], None, "no", [1, -1, 0]),
        (["fraud", "ok", "Cleared", "open"], "fraud", ["OK", "cleared"], [1, -1, -1, 0]),
    ],
)
def test_signed_labels(values, positive, negative, expected):
    labels = parse_signed_labels(values, positive, negative)
    assert (labels.dtype, labels.tolist()) == (np.int8, expected)


@pytest.mark.parametrize(
    ("values", "positive", "negative", "message"),
    [
        ([1, 0, None], None, None, "--positive-value.*--negative-value"),
        ([1, 0], None, 2, "no label 2 .--negative-value"),
        ([1, 0], None, 0, "no unlabeled row"),
        ([1, 0, 2], 1, 1.0, "must differ"),
    ],
)
def test_unclear_signed_labels(values, positive, negative, message):
    with pytest.raises(PUError, match=message):
        parse_signed_labels(values, positive, negative)


def test_a_third_label_gets_a_hint(save, capsys):
    table = training_rows(save(CASES), label="y", positive_value=1)
    assert table.labels.tolist() == [1, 0, 0, 0]
    assert "--negative-value" in capsys.readouterr().err
    table = training_rows(save(CASES), label="y", negative_value="0")
    assert table.labels.tolist() == [1, -1, 0, 0]
    assert "--negative-value" not in capsys.readouterr().err


def test_a_table_of_negatives_comes_last(save, decode):
    negative = save("X;c\n9,5;b\n", "n.csv")
    table = training_rows(save("c,y,x\na,1,1\nb,0,2\n"), label="y", negative=negative)
    assert decode(table) == {"c": ["a", "b", "b"], "x": [1, 2, 9.5]}
    assert (table.labels.tolist(), table.extra_negatives) == ([1, 0, -1], 1)
    sources = save("c,x\na,1\n", "p.csv"), save("c,x\nb,2\n", "u.csv")
    table = training_rows(*sources, negative=negative)
    assert (table.labels.tolist(), table.numbers.tolist()) == ([1, 0, -1], [0, 0, 0])
    bare = training_rows(save("1,1.5\n0,2.5\n"), label=1, negative=save("7.5\n", "n.csv"))
    assert decode(bare) == {"column_2": [1.5, 2.5, 7.5]}


@pytest.mark.parametrize(
    ("negative", "labels"),
    [("case,x\nc3,3.5\ne5,6\n", [1, 0, -1, 0, -1]), ("case\nC3\n", [1, 0, -1, 0])],
)
def test_a_negative_marks_the_unlabeled_row_with_its_id(negative, labels, save):
    arguments = {"label": "y", "positive_value": 1, "id": "case"}
    table = training_rows(save(CASES), negative=save(negative, "n.csv"), **arguments)
    assert table.labels.tolist() == labels
    assert len(table.rows) == len(table.kept[table.id_name]) == len(labels)
    with pytest.raises(PUError, match=r"'007' is labeled positive, but .*n.csv"):
        training_rows(save(CASES), negative=save("case,x\n007,1\n", "n.csv"), **arguments)


def test_ids_name_rows(save):
    options = {"keep": ["x", "case"]}
    table = training_rows(save(CASES), label="y", negative_value=0, id="case", **options)
    assert (table.id_name, table.kept[table.id_name].tolist()) == (
        "Case",
        ["007", "B 2", "c3", "d4"],
    )
    assert list(table.kept) == ["Case", "x"]
    assert [column.name for column in table.spec.columns] == ["x"]
    for text, kept in ((CASES, ["Case"]), ("x\n1\n", [])):
        (rows,) = new_rows(save(text), table.spec.columns, id_name=table.id_name)
        assert list(rows.kept) == kept
    both = training_rows(save("k,x\na,1\n", "p.csv"), save("k,x\na,1\nb,2\n"), id="k")
    assert both.kept["k"].tolist() == ["a", "a", "b"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [(" ", "line 5: the id column 'Case' is empty"), ("c3 ", "line 5.*line 4.*--group and --keep")],
)
def test_empty_and_repeated_ids_are_refused(cell, message, save):
    with pytest.raises(PUError, match=message):
        training_rows(save(CASES.replace("d4", cell)), label="y", id="case")


def test_ids_survive_a_spreadsheet(tmp_path):
    known = np.array(["007", "07", "Ab", "=x", "12", "+49301", "a;=b", "0042"])
    with csv_writer(tmp_path / "ids.csv", ["id", "n"]) as write:
        write([known, np.arange(8)])
    assert match_ids(known, read_verbatim(tmp_path / "ids.csv").column("ID")).tolist() == [
        *range(8)
    ]
    found = match_ids(known, ["7", " AB", 12.0, 49301, "42.00", "13", ""])
    assert found.tolist() == [AMBIGUOUS, 2, 4, 5, 7, NOT_FOUND, NOT_FOUND]


@pytest.mark.parametrize(
    "ids",
    [
        "gene\nG2X\ng5x\n",
        "G2X\r\nG5X\r\nG2X",
        "Known genes\n\nGene\nG2X\nG5X\n",
        "ID\nG2X\nG5X\n",
        "G2X, G5X\n",
        "source;gene\nlab;G2X\npaper;G5X\n",
        ["G2X", "G5X"],
        pd.Series(["G2X", "G5X", None]),
        pd.DataFrame({"symbol": ["G2X", "G5X"]}),
    ],
    ids=lambda ids: repr(ids)[:20],
)
@pytest.mark.parametrize("column", [None, "gene"])
def test_positive_ids(ids, column, save):
    ids = save(ids, "known.txt") if isinstance(ids, str) else ids
    table = training_rows(save(GENES), positive_ids=ids, id=column)
    assert np.flatnonzero(table.labels).tolist() == [2, 5]
    assert (table.id_name, table.warnings) == ("gene", ())


def test_positive_ids_that_do_not_fit(save):
    table = training_rows(save(GENES), positive_ids=["G1X", "G2X", "G99X"])
    assert "1 of the 3 ids" in table.warnings[0]
    assert "'G99X'" in table.warnings[0]
    with pytest.raises(PUError, match="None of the ids"):
        training_rows(save(GENES), positive_ids=["a"], id="gene")
    with pytest.raises(PUError, match=r"could be from the columns 'a', 'b'.*--id"):
        training_rows(save("a,b\n1,2\n2,1\n3,5\n"), positive_ids=[1, 2])
    with pytest.raises(PUError, match=r"column 'gene'.*--positive-ids .*known.csv"):
        training_rows(save("gene\nG1X\nG2X\n", "known.csv"), save(GENES))


def test_verbatim_cells_and_their_lines(save, tmp_path):
    book = openpyxl.Workbook()
    for row in (["My review"], ["Row", "Verdict"], ["007", "Yes"], [], [12.0, None]):
        book.active.append(row)
    book.save(tmp_path / "sheet.xlsx")
    for path in (tmp_path / "sheet.xlsx", save("My review;\nRow;Verdict\n007;Yes\n;\n12;\n")):
        sheet = read_verbatim(path, ["row", "verdict"])
        assert (sheet.column("row"), sheet.column("verdict")) == (["007", "12"], ["Yes", ""])
        assert (sheet.lines, sheet.column("id")) == ([3, 5], None)


@pytest.mark.parametrize("ids", ["G2X\nG5X\n", "gene\nG2X\nG5X\n"])
def test_listed_ids_may_name_groups(ids, save):
    path, ids = save(GENES + "9.5,G2X\n8.5,G2X\n"), save(ids, "known.txt")
    with pytest.raises(PUError, match="--group and --keep"):
        training_rows(path, positive_ids=ids, id="gene")
    table = training_rows(path, positive_ids=ids, group="gene", keep=["gene"])
    assert np.flatnonzero(table.labels).tolist() == [2, 5, 30, 31]
    assert (table.id_name, len(set(table.groups[[2, 30, 31]]))) == (None, 1)
