"""Files that are easy to misread without noticing."""

import datetime
import decimal
import gzip
import io
import json
import tarfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import new_rows, training_rows

from pu_keras.data.inputs.spec import Column
from pu_keras.utils.errors import PUError

N = 60
X = [i % 7 / 2 for i in range(N)]
Y = [1, 0, 0] * (N // 3)
RECORDS = [{"x": 1.234, "c": "a", "y": True}, {"y": False, "x": 2}, {"x": None, "c": "é", "y": 0}]
VALUES = {"x": [1.234, 2, None], "c": ["a", "", "é"]}
CSV = "x,c,y\n1.234,a,1\n2,,0\n,é,0\n"


def train(options=None, **columns):
    frame = pl.DataFrame({"x": X, "y": Y, **columns})
    return training_rows(frame, label="y", **options or {})


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred():
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("d.csv"))
    return content.getvalue()


def sheet_of(rows, path, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_an_empty_row_is_a_row(save, decode, tmp_path):
    columns = [Column("a", "number"), Column("b", "category")]
    sources = [
        save("a,b\n1,u\n,\n\n3,v\n,\n,\n"),
        save("a\tb\n1\tu\n\t\n3\tv\n", "t.tsv"),
        sheet_of([["a", "b"], [1, "u"], [], [3, "v"], [None, None]], tmp_path / "t.xlsx"),
        pd.DataFrame({"a": [1, None, 3], "b": ["u", None, "v"]}),
    ]
    for source in sources:
        assert decode(*new_rows(source, columns)) == {"a": [1, None, 3], "b": ["u", "", "v"]}
    assert decode(*new_rows(save('a\n1\n""\n3\n""\n'), columns[:1])) == {"a": [1, None, 3, None]}
    (rows,) = new_rows(save("Note\nHi, you\nYes, me\nNo, sir\n"), [Column("note", "text")])
    assert rows.arrays["text"][:, 0].tolist() == ["Hi, you", "Yes, me", "No, sir"]


def test_an_empty_row_changes_nothing_else_in_training(save, capsys):
    lines = [f"{i},same,r{i},{X[i]},{Y[i]}" for i in range(N)]
    path = save("\n".join(["n,c,ref,x,y", *lines[:2], ",,,,", *lines[2:]]))
    table = training_rows(path, label="y")
    assert table.labels.tolist() == [*Y[:2], 0, *Y[2:]]
    assert [column.name for column in table.spec.columns] == ["x"]
    assert "empty rows count as unlabeled ones. Found: 1." in capsys.readouterr().err
    named = training_rows(path, label="y", id="ref")
    assert named.numbers[:3].tolist() == [0, 1, 3]
    both = training_rows(save("a,b\n1,2\n,\n3,4\n", "p.csv"), save("a,b\n5,6\n,\n7,8\n"))
    assert both.labels.tolist() == [1, 1, 0, 0, 0]


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("rows", [N, 1000])
def test_stray_quotes_swallow_no_rows(separator, rows, save, capsys):
    notes = ["ok"] * rows
    notes[4], notes[30], notes[40] = '"big', 'pipe 5"', f'"real{separator} and\nlong"'
    lines = [separator.join([f"{i}.5", note, str(i % 2)]) for i, note in enumerate(notes)]
    path = save("\n".join([separator.join(["x", "note", "y"]), *lines]))
    table = training_rows(path, label="y", keep=["note"])
    assert table.kept["note"].tolist() == [*notes[:40], notes[40][1:-1], *notes[41:]]
    assert "lines 6 and 32" in capsys.readouterr().err


@pytest.mark.parametrize("text", ["Dear Bob,\nthanks,\nAnn", "Sizes: 4,5\nor more", "a, b\nc"])
def test_cells_of_several_lines_stay_whole(text, save):
    path = save(f'note,y\nfirst,1\n"{text}",0\nlast,0\n')
    table = training_rows(path, label="y", keep=["note"])
    assert table.kept["note"].tolist() == ["first", text, "last"]


def dates(form, start=datetime.date(2023, 11, 1)):
    days = [start + datetime.timedelta(5 * i) for i in range(N)]
    return [day.strftime(form) for day in days], [day.toordinal() - 719163 for day in days]


@pytest.mark.parametrize("form", ["%y/%m/%d", "%y-%m-%d", "%y.%m.%d"])
def test_a_short_year_that_seems_to_be_first(form, decode):
    texts, days = dates(form)
    with pytest.raises(PUError, match=r"year could be first or last.*--date-order ymd"):
        train(day=texts)
    table = train({"date_order": "ymd"}, day=texts)
    assert decode(table)["day"] == days
    assert (
        decode(*new_rows(pl.DataFrame({"day": texts[:1]}), table.spec.columns[1:]))["day"]
        == days[:1]
    )
    (rows,) = new_rows(
        pl.DataFrame({"day": texts}), train(day=dates("%d/%m/%Y")[0]).spec.columns[1:]
    )
    assert "column 'day'" in rows.warnings[0]
    assert "--date-order ymd" in rows.warnings[0]


@pytest.mark.parametrize("form", ["%d/%m/%y", "%m/%d/%y", "%m-%d-%y", "%d.%m.%y"])
def test_a_short_year_that_is_last(form, decode):
    texts, days = dates(form)
    assert decode(train(day=texts))["day"] == days


def test_a_short_year_that_must_be_first(decode):
    texts, days = dates("%y/%m/%d", datetime.date(1999, 9, 1))
    assert decode(train(day=texts))["day"] == days


def test_a_point_among_numbers_that_were_whole(save):
    columns = train(amount=[1000 + 37 * (i % 9) for i in range(N)]).spec.columns
    (rows,) = new_rows(save("x\tamount\n1\t7.804\n2\t6.095\n"), columns)
    assert "'7.804' in column 'amount'" in rows.warnings[0]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "twice.csv", "reset.csv"])
def test_the_index_of_pandas_is_no_feature(name, tmp_path):
    frame, path = pd.DataFrame({"x": X, "y": Y}, index=[*range(N // 2)] * 2), tmp_path / name
    if name == "t.parquet":
        frame.rename_axis("when").to_parquet(path)
    else:
        frame.reset_index().to_csv(path, index=False) if "reset" in name else frame.to_csv(path)
    if name == "twice.csv":
        pd.read_csv(path).to_csv(path)
    assert [column.name for column in training_rows(path, label="y").spec.columns] == ["x"]
    if name != "reset.csv":
        assert len(training_rows(path, frame).spec.columns) == 2


def test_an_index_can_name_rows():
    frame = pd.DataFrame({"x": [1.5, 2.5], "y": [1, 0]}, index=pd.Index(["a", "b"], name="case"))
    table = training_rows(frame, label="y", id="case")
    (rows,) = new_rows(frame, table.spec.columns, id_name="case")
    assert table.kept[table.id_name].tolist() == rows.kept["case"].tolist() == ["a", "b"]


def test_values_that_float32_merges():
    serials = np.array([1_760_000_000 + i * 7 % 45 for i in range(N)])
    (warning,) = train(serial=serials).warnings
    assert "'serial'" in warning
    assert "45 different values become 1. Subtract 1760000000 " in warning
    assert not train(serial=serials - 1_760_000_000, seconds=serials * 7919 % 10**9).warnings
    assert "'when'" in train(when=(serials * 1000).astype("M8[ms]")).warnings[0]


def test_merged_cells_count_in_each_row(tmp_path):
    rows = [["My cases"], ["x", "y"], *([x, 1 if i in (0, 4) else None] for i, x in enumerate(X))]
    path = sheet_of(rows, tmp_path / "t.xlsx", merged=["A1:B1", "B3:B5", "B7:B8"])
    assert np.flatnonzero(training_rows(path, label="y").labels).tolist() == [0, 1, 2, 4, 5]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", "\n".join(map(json.dumps, RECORDS)) + "\n\n"),
        ("t.txt", gzip.compress("\r\n".join(map(json.dumps, RECORDS)).encode("utf-8-sig"))),
        ("t.json", json.dumps(RECORDS, indent=2)),
        ("t.json", json.dumps(RECORDS).encode("utf-16")),
        ("t.csv.zip", zipped(**{"a/t.csv": CSV, "__MACOSX/a/._t.csv": "?", "README.txt": "Hi"})),
        ("t.zip", zipped(**{"t.json": json.dumps(RECORDS)})),
    ],
    ids=lambda value: value if len(value) < 10 else "",
)
def test_json_and_zip(name, content, save, decode):
    table = training_rows(save(content, name), label="y")
    assert decode(table) == decode(*new_rows(save(content, name), table.spec.columns)) == VALUES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pd.DataFrame(RECORDS).to_json(), 'JSON.*orient="records"'),
        (pd.DataFrame(RECORDS).to_json(orient="split", indent=1), 'JSON.*orient="records"'),
        (json.dumps({"n": 3, "page": 1, "data": RECORDS}), 'JSON.*orient="records"'),
        ('{"x": 1}\n{"x": 2,\n', "line 2 is not valid JSON"),
        (zipped(**{"a.csv": CSV, "b.csv": CSV}), "zip archive of 'a.csv', 'b.csv'"),
        (tarred(), "tar archive"),
        (b"\x80\x04\x95 a pickle", "pickle"),
        ("<html><table>", "XML or HTML"),
    ],
    ids=lambda value: repr(value)[:16],
)
def test_other_forms_are_refused_by_name(content, message, save):
    with pytest.raises(PUError, match=message):
        training_rows(save(content), label="y")


def test_leading_zeros_make_codes(decode, capsys):
    codes = ["02134", "10001", "00501", "94105"] * 15
    table = train(place=codes, month=["01", "11"] * 30, cents=[f"{i * 37:06}" for i in range(N)])
    assert [column.kind for column in table.spec.columns] == [
        "number",
        "category",
        "number",
        "number",
    ]
    assert "place=number" in capsys.readouterr().err
    stripped = pl.DataFrame({"place": [2134]})
    assert (
        decode(*new_rows(stripped, table.spec.columns[1:2]))["place"] == decode(table)["place"][:1]
    )


def test_mixed_currencies():
    assert "'price' has amounts in '$', '¥'" in train(price=["$100", "¥100"] * 30).warnings[0]
    table = train(price=["$100", "5"] * 30)
    assert not table.warnings
    (rows,) = new_rows(pl.DataFrame({"x": [1], "price": ["5 €"]}), table.spec.columns)
    assert "'€', where training had '$'" in rows.warnings[0]


def test_types_that_polars_lacks(tmp_path, decode):
    columns = {
        "when": pa.array([0, 43_200], pa.timestamp("s", "+05:30")),
        "sum": pa.array([decimal.Decimal("1.234"), None], pa.decimal256(50, 3)),
        "half": pa.array(np.float16([0.5, 2])),
        "c": pa.array(["a", "b"]).dictionary_encode(),
        "y": [1, 0],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    expected = {"when": [0, 0.5], "sum": [1.234, None], "half": [0.5, 2], "c": ["a", "b"]}
    assert decode(training_rows(path, label="y")) == expected
    assert decode(training_rows(pd.read_parquet(path), label="y")) == expected


def test_one_option_settles_all_infinite_cells(decode):
    columns = {"a": [np.inf, *X[1:]], "b": [*map(str, X[:-1]), "-Infinity"]}
    message = r"row 1: column 'a'.*2 columns have such cells: 'a', 'b'.*--infinite missing"
    with pytest.raises(PUError, match=message):
        train(**columns)
    table = train({"infinite": "missing"}, **columns)
    expected = {"a": [None, *X[1:]], "b": [*X[:-1], None]}
    assert decode(table) == {"x": X, **expected}
    assert decode(*new_rows(pl.DataFrame(columns), table.spec.columns[1:])) == expected
    strict = train(a=X, b=X).spec.columns[1:]
    with pytest.raises(PUError, match=message):
        list(new_rows(pl.DataFrame(columns), strict))
    options = {"infinite": "missing"}
    assert decode(*new_rows(pl.DataFrame(columns), strict, **options)) == expected


def test_repeated_entities_are_noticed():
    customers = [1000 + i % 20 * 13 for i in range(N)]
    table = train(customer_id=customers, age=customers, shop_id=[1, 2] * 30)
    assert {name: groups.tolist() for name, groups in table.entities.items()} == {
        "customer_id": [*range(20)] * 3
    }


def test_an_accent_far_down_decides_the_encoding(save, decode, capsys, monkeypatch):
    monkeypatch.setattr("pu_keras.data.tables.text.READ_BYTES", 1000)
    for city, encoding in (("Köln", "cp1252"), ("★★★ 😀", "utf-8"), ("ÉÉ ½", "cp1252")):
        path = save("c,y\n" + "a,1\n" * 1000 + f"{city},0\n", encoding=encoding)
        assert decode(training_rows(path, label="y"))["c"][-1] == city.lower()
    assert "Windows-1252, in which it holds 'Köln'" in capsys.readouterr().err


def test_a_bad_byte_far_down_is_found(save, monkeypatch):
    monkeypatch.setattr("pu_keras.data.tables.text.READ_BYTES", 1000)
    path = save(("c,y\né,1\n" + "a,0\n" * 1000).encode() + b"\xe9,0\n")
    with pytest.raises(PUError, match=r"line 1003: the text is not valid utf_8.*--encoding"):
        training_rows(path, label="y")


def test_row_names_are_left_out_with_advice_that_works(save):
    path = save('"","x","y"\n"a",1,1\n"b",2,0\n')
    assert "--column column_1=category" in training_rows(path, label="y").left_out["column_1"]
    options = {"kinds": {"column_1": "category"}}
    assert len(training_rows(path, label="y", **options).spec.columns) == 2
