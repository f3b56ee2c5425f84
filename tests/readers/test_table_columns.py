"""Which columns become features, and how they are found again at prediction."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from reading import new_rows, training_rows

from pu_keras.data.inputs import rows
from pu_keras.utils.errors import PUError

N = 40
SCATTERED = [i * 7919 % 1009 for i in range(N)]


def train(options=None, **columns):
    frame = pl.DataFrame({"x": [i % 7 / 2 for i in range(N)], "y": [1, 0] * (N // 2), **columns})
    return training_rows(frame, label="y", **options or {})


@pytest.mark.parametrize(
    ("name", "values", "summary"),
    [
        ("ref", [f"u{i}" for i in SCATTERED], "left out: it is an identifier"),
        ("CustomerID", SCATTERED, "left out: it is an identifier"),
        ("n", list(range(5, N + 5)), "left out: it numbers the rows"),
        ("n", [i * 7 % N for i in range(N)], "left out: it numbers the rows"),
        ("note", [f"called about order {i} again" for i in range(N)], "left out: it is free text"),
        ("c", ["a", " A"] * 20, "left out: it is constant"),
        ("c", [None] * N, "left out: it is empty"),
        ("weight", SCATTERED, "(2 number)"),
        ("paid", SCATTERED, "(2 number)"),
        ("flag", [1, None] * 20, "(2 number)"),
        ("shop_id", [1, 2] * 20, "(number): If these are codes"),
        ("c", ["nil", "low", "NA", "1"] * 10, "(1 number, 1 category)"),
        ("c", ["pro", "pro."] * 20, "(category): 'pro' and 'pro.' look alike"),
    ],
)
def test_inference(name, values, summary, capsys):
    table = train(**{name: values})
    assert summary.replace("left out", f"Left out {name!r}") in capsys.readouterr().err
    features = [column.name for column in table.spec.columns]
    assert features == (["x"] if "left out" in summary else ["x", name])


def test_overrides_and_kept_text(decode):
    options = {"kinds": {"ID": "category", "x": "ignore"}, "keep": ["id"]}
    table = train(options, id=[f"{i:03}" for i in range(N)])
    assert decode(table) == {"id": [str(i) for i in range(N)]}
    assert table.kept["id"][:2].tolist() == ["000", "001"]
    with pytest.raises(PUError, match=r"no column 'z' \(--column.*'x', 'y'"):
        train({"kinds": {"z": "number"}})
    with pytest.raises(PUError, match="is the label column"):
        train({"kinds": {"y": "number"}})
    with pytest.raises(PUError, match="no column to learn from"):
        train({"kinds": {"x": "ignore"}})
    with pytest.raises(PUError, match="none of its cells is a number"):
        train({"kinds": {"c": "number"}}, c=["a"] * N)


def test_a_dirty_cell_stops_training_until_the_user_decides(decode):
    values = [*map(str, SCATTERED[:-1]), "about 5"]
    with pytest.raises(PUError, match=r"row 40: column 'w'.*'about 5'.*--column w=number"):
        train(w=values)
    table = train({"kinds": {"w": "number"}}, w=values)
    assert decode(table)["w"] == [*SCATTERED[:-1], None]
    later = new_rows(pl.DataFrame({"x": [1], "w": ["lots"]}), table.spec.columns)
    assert decode(*later) == {"x": [1], "w": [None]}


def test_too_many_categories(monkeypatch):
    monkeypatch.setattr("pu_keras.data.tables.columns.MAX_CATEGORIES", 3)
    with pytest.raises(PUError, match=r"more than 3 categories.*c=ignore"):
        train(c=list("abcd") * 10)


def test_two_tables_in_their_own_dialects(save, decode):
    positives = save("Pet Name;Weight\nCat;1,5\n", "p.csv")
    table = training_rows(positives, save("weight,pet_name\n2.5,dog\n3,cat\n"))
    assert decode(table) == {"pet name": ["cat", "dog", "cat"], "weight": [1.5, 2.5, 3]}
    assert table.labels.astype(bool).tolist() == [True, False, False]
    assert table.numbers.tolist() == [0, 0, 1]
    other = save("weight,kind\n2,dog\n")
    with pytest.raises(PUError, match=r"p.csv has 'Pet Name' and only .*table.csv has 'kind'"):
        training_rows(positives, other)
    options = {"kinds": {"kind": "ignore", "pet name": "ignore"}}
    table = training_rows(positives, other, **options)
    assert decode(table) == {"weight": [1.5, 2]}
    with pytest.raises(PUError, match="Give either"):
        training_rows(positives, other, label="weight")


def test_groups_and_times(save, decode):
    text = (
        "who,when,x,y\nAnn,1970-01-03,1,1\n,1970-01-02,2,0\n ann,1970-01-05,4,0\n,1970-01-02,1,0\n"
    )
    table = training_rows(save(text), label="y", group="who", time="when")
    assert table.groups.tolist() == [0, 1, 0, 2]
    assert table.times.tolist() == [2, 1, 4, 1]
    assert list(decode(table)) == ["x"]
    options = {"kinds": {"when": "date", "who": "ignore"}}
    table = training_rows(save(text), label="y", time="when", **options)
    assert list(decode(table)) == ["when", "x"]
    with pytest.raises(PUError, match="line 4: the time column 'when' has no value"):
        training_rows(save(text.replace("1970-01-05", "")), label="y", time="when")


def test_long_tables_stream_and_late_evidence_counts(save, decode, monkeypatch):
    monkeypatch.setattr(rows, "MEMORY_LIMIT", 1000)
    monkeypatch.setattr("pu_keras.data.tables.delimited.BLOCK_BYTES", 1)
    monkeypatch.setattr("pu_keras.data.tables.text.READ_BYTES", 20_000)
    path = save("x;c;y\n" + "1.234;a;0\n" * 30_000 + "0,5;b;1\n")
    table = training_rows(path, label="y")
    expected = {"x": [1234] * 30_000 + [0.5], "c": ["a"] * 30_000 + ["b"]}
    assert isinstance(table.rows, rows.FileRows)
    assert decode(table) == expected
    assert np.flatnonzero(table.labels).tolist() == [30_000]
    chunks = list(new_rows(path, table.spec.columns))
    assert len(chunks) > 1
    assert decode(*chunks) == expected


def test_prediction_by_name(save, decode):
    trained = save("pet,born,code,y\ncat,13/01/1970,3,1\ndog,14/01/1970,4,0\n", "train.csv")
    options = {"kinds": {"code": "category"}}
    columns = training_rows(trained, label="y", **options).spec.columns
    path = save("Ref,CODE, Born ,pet\n007,3.0,01/02/1970,Emu\n")
    (inputs,) = new_rows(path, columns, keep=["ref"])
    assert decode(inputs) == {"pet": ["emu"], "born": [31], "code": ["3"]}
    assert inputs.kept["Ref"].tolist() == ["007"]
    with pytest.raises(PUError, match="lacks the column 'born'"):
        list(new_rows(save("pet,code\ncat,3\n"), columns))
    with pytest.raises(PUError, match="training only"):
        list(new_rows(path, columns, **options))
    bare = save("cat,1970-01-02,3\n")
    with pytest.raises(PUError, match=r"has no header.*--no-header"):
        list(new_rows(bare, columns))
    chunks = new_rows(bare, columns, header=False)
    assert decode(*chunks) == {"pet": ["cat"], "born": [1], "code": ["3"]}


@pytest.mark.parametrize(
    ("trained", "label"), [("30,cat,5,1\n40,dog,6,0\n", 4), ("1,30,cat,5\n0,40,dog,6\n", 1)]
)
@pytest.mark.parametrize("later", ["50,dog,7\n", "50,dog,7,>50K.\n", "a,b,c\n50,dog,7\n"])
def test_prediction_by_position(trained, label, later, save, decode):
    inputs = training_rows(save(trained), label=label)
    columns = [
        replace(column, vocabulary=tuple(inputs.levels.get(column.name, ())))
        for column in inputs.spec.columns
    ]
    assert list(decode(*new_rows(save(later), columns)).values()) == [[50], ["dog"], [7]]


@pytest.mark.parametrize(("later", "message"), [("5\n", "no way"), ("5,6,9,8\n", "several ways")])
def test_unclear_positions_are_refused(later, message, save):
    columns = training_rows(save("3,5,1\n4,9,0\n"), label=3).spec.columns
    with pytest.raises(PUError, match=message):
        list(new_rows(save(later), columns))
