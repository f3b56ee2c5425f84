"""One small table, saved in many ways, always reads as the same values."""

import datetime
import gzip
import io
import unicodedata

import openpyxl
import pandas as pd
import polars as pl
import pytest
from reading import new_rows, training_rows

from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.sources import is_table
from pu_keras.utils.errors import PUError

HEADER = "size,city,member,joined,label\n"
BODY = "1.5,Köln,true,1970-01-14,1\n-2,Oslo,false,1970-02-01,0\n,Köln,true,1971-01-01,0\n"
BODY += "1200.25,,false,1970-01-02,1\n"
CLEAN = HEADER + BODY
VALUES = {
    "size": [1.5, -2, None, 1200.25],
    "city": ["köln", "oslo", "köln", ""],
    "member": [1, 0, 1, 0],
    "joined": [13, 31, 365, 1],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.25", '"$1,200.25"'),
    "sep line": "sep=;\n" + GERMAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank lines": CLEAN.replace("\n", "\n\n  \n"),
    "empty rows around": ",,,,\n" + CLEAN + ",,,,\n" * 500,
    "joined, with marks": "\ufeff" + CLEAN.replace("-2,", '\ufeff"size"' + HEADER[4:] + "-2,"),
    "utf-32": CLEAN.encode("utf-32"),
    "title": "Members, 2024\n\n" + CLEAN,
    "padded title": "Members,,,,\nExported,2024-01-01,,,\n" + CLEAN,
    "units": HEADER + "kg,,,day,\n" + BODY,
    "total": CLEAN + "1199.75,Total,,,2\n",
    "note": CLEAN + "\nMade by the sales team\n",
    "repeated header": CLEAN.replace("-2,", HEADER + "-2,"),
    "spaces and case": CLEAN.replace(",", " , ").upper(),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + BODY.replace("\n", ",\n"),
    "missing words": CLEAN.replace("\n,", "\nN/A,").replace(",,", ",?,"),
    "day first": CLEAN.replace("1970-01-14", "14/1/1970").replace("1970-02-01", "01/02/1970"),
    "month first": CLEAN.replace("1970-01-14", "1/14/70").replace("1970-02-01", "2/1/70"),
    "yes and no": CLEAN.replace("true", "Yes").replace("false", "No"),
    "minus one": CLEAN.replace(",0\n", ",−1\n"),
    "empty label": CLEAN.replace(",0\n", ",\n"),
}


@pytest.fixture
def check(save, decode):
    columns = training_rows(save(CLEAN, "clean.csv"), label="label").spec.columns

    def check(source, **options):
        table = training_rows(source, label="label", **options)
        assert decode(table) == VALUES
        assert table.labels.astype(bool).tolist() == [True, False, False, True]
        assert table.numbers.tolist() == [0, 1, 2, 3]
        assert decode(*new_rows(source, columns, **options)) == VALUES

    return check


@pytest.mark.parametrize("way", SAVED)
def test_text_files(way, save, check):
    check(save(SAVED[way]))


def test_frames_and_parquet(tmp_path, check):
    frame = pl.read_csv(io.StringIO(CLEAN), try_parse_dates=True)
    frame.write_parquet(tmp_path / "t.PARQUET")
    check(frame)
    check(tmp_path / "t.PARQUET")
    pandas = pd.read_csv(io.StringIO(CLEAN), parse_dates=["joined"])
    check(pandas)
    check(pandas.astype(object))
    check(pandas.convert_dtypes().astype({"city": "category"}))
    check(pandas.assign(joined=pandas.joined.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")))


def test_workbook_with_notes_and_an_offset_table(tmp_path, check):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    sheet.append(["Members"])
    sheet.append([None, *HEADER.strip().split(",")])
    sheet.append([None, 1.5, "Köln", True, datetime.date(1970, 1, 14), 1])
    sheet.append([None, "-2", "Oslo", False, "1 Feb 1970", None])
    sheet.append([None, "#N/A", "Köln", True, datetime.date(1971, 1, 1), None])
    sheet.append([None, "1.200,25", None, False, datetime.date(1970, 1, 2), 1])
    book.save(path := tmp_path / "t.XLSX")
    check(path)
    check(path, sheet="data")
    with pytest.raises(PUError, match=r"no sheet 'x'.*'Data'"):
        check(path, sheet="x")


def test_stored_numbers_never_take_a_thousands_point(decode):
    frame = pd.DataFrame({"x": [1.234, "2,5", "1.234"], "y": [1, 0, 0]})
    assert decode(training_rows(frame, label="y")) == {"x": [1.234, 2.5, 1234]}


@pytest.mark.parametrize(
    ("content", "label", "expected"),
    [
        ("1.5,a,1\n2,b,0\n", 3, {"column_1": [1.5, 2], "column_2": ["a", "b"]}),
        ("My data\n1.5,a,1\n2,b,0\n", "3", {"column_1": [1.5, 2], "column_2": ["a", "b"]}),
        ("1,5;1\n2,5;0\n", "column_2", {"column_1": [1.5, 2.5]}),
        (" 1.5   1\n12.5\t0\n", 2, {"column_1": [1.5, 12.5]}),
        (",,1\n2,b,0\n3,a,0\n", 3, {"column_1": [None, 2, 3], "column_2": ["", "b", "a"]}),
        ("0,1,2\n.5,1.5,1\n2.5,3.5,0\n", 2, {"0": [0.5, 2.5], "1": [1.5, 3.5]}),
        ("2019,2020,y\n5,6,1\n7,8,0\n", "y", {"2019": [5, 7], "2020": [6, 8]}),
        ('a,y\n"two\nlines",1\n5" nail,0\n', "y", {"a": ["two\nlines", '5" nail']}),
    ],
)
def test_layouts(content, label, expected, save, decode):
    assert decode(training_rows(save(content), label=label)) == expected


def test_one_column_with_decimal_commas(save, decode):
    table = training_rows(save("x\n1,5\n2,5\n"), save("x\n3\n4,25\n", "u.csv"))
    assert decode(table) == {"x": [1.5, 2.5, 3, 4.25]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no data rows"),
        (CLEAN + "1,Oslo\n", "line 6 has 2 cells, but the header has 5"),
        (CLEAN + "1,Oslo,NO,true,1970-01-01,1\n", "line 6 has 6 cells"),
        (CLEAN.replace("Oslo", '"Oslo'), "line 3: a quote"),
        (CLEAN.replace("member", "city"), "columns 2 and 3 are both named 'city'"),
        (CLEAN.replace("Köln", "東京、大阪").encode("shift_jis"), "--encoding"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged or incomplete gzip"),
        (b"PK\x03\x04 cut short", "not an .xlsx workbook"),
        (b"PAR1\x15 cut short", "not a Parquet file"),
        (b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
        (bytes(range(128)), "binary data"),
        ("0,1,2\n5,6,1\n7,8,0\n", "--header or --no-header"),
        ("x," * 25_000 + "label\n", "25,001 columns. The limit is 25,000"),
        (HEADER + "x" * 1_000_001, "line 2: a cell may hold at most 1,000,000"),
    ],
    ids=lambda value: repr(value)[-25:],
)
def test_refusals(content, message, save):
    with pytest.raises(PUError, match=message):
        training_rows(save(content), label="label")


def test_options_settle_what_detection_cannot(save, check):
    check(save(CLEAN.replace(",", "~")), separator="~")
    check(save(CLEAN.encode("mac_roman")), encoding="mac_roman")


@pytest.mark.parametrize("option", [{"sheet": "a"}, {"separator": ";"}, {"header": False}])
def test_an_option_that_cannot_apply_is_refused(option, check):
    with pytest.raises(PUError, match="applies to"):
        check(pl.read_csv(io.StringIO(CLEAN)), **option)


@pytest.mark.parametrize(
    "option",
    [{"decimal": ";"}, {"kinds": {"a": "prose"}}, {"separator": ";;"}, {"encoding": "zip"}],
)
def test_bad_options(option):
    with pytest.raises(PUError, match="Received"):
        TableOptions(**option)


def test_is_table(tmp_path):
    assert all(map(is_table, ["a.CSV", "a.tsv.gz", "a.xlsx", pd.DataFrame(), pl.DataFrame()]))
    assert not any(map(is_table, ["a.npy", "a.png", tmp_path, [[1]], None]))
