"""Numbers, dates, categories and labels in their many spellings."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import new_rows

from pu_keras.data.inputs.spec import Column
from pu_keras.data.inputs.table.labels import parse_labels
from pu_keras.data.tables.cells import normal_form
from pu_keras.utils.errors import PUError

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def read(kind, texts, **options):
    (inputs,) = new_rows(pl.DataFrame({"x": texts}), [Column("x", kind)], **options)
    return inputs.rows[:, 0].tolist()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("+1.5E3", 1500),
        ("−2,5", -2.5),
        ("(1,234.50)", -1234.5),
        ("12-", -12),
        ("1\xa0234,5 €", 1234.5),
        ("1'234.5", 1234.5),
        ("12,34,567", 1234567),
        ("1.234.567", 1234567),
        ("0,123", 0.123),
        ("12.5%", 0.125),
        ("１２", 12),
    ],
)
def test_numbers(text, value):
    assert read("number", [text]) == [value]


@pytest.mark.parametrize("text", ["1,2,3", "1.2.3", "1 2", "10-12", "5 kg", "inf", "1e39", "0x1"])
def test_not_numbers(text):
    with pytest.raises(PUError, match=r"row 2: column 'x' .* is not a finite number"):
        read("number", ["1", text])


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("1970-02-03", 33),
        ("1970/2/3", 33),
        ("03.02.1970", 33),
        ("3-Feb-70", 33),
        ("Tuesday, February 3rd, 1970", 33),
        ("Feb 1970", 31),
        ("1970-02", 31),
        ("19700203", 33),
        ("1971", 365),
        ("1970-02-03/1970-02-28", 33),
        ("1970-02-03/15", 33),
        ("1971/1973", 365),
        ("25602.5", 33.5),
        ("1970-02-03T06:00:00Z", 33.25),
        ("1970-02-03 08:00+02:00", 33.25),
        ("1/13/1970 6:00 PM", 12.75),
        ("1/13/1970 12:00 AM", 12),
    ],
)
def test_dates(text, days):
    assert read("date", [text]) == [days]


@pytest.mark.parametrize("text", ["2023-02-29", "2023-13-01", "2023-01-01 25:00", "203", "soon"])
def test_not_dates(text):
    with pytest.raises(PUError, match="is not a date"):
        read("date", [text])


def test_ambiguous_values_need_evidence_or_an_option(save):
    with pytest.raises(PUError, match=r"'1,234' in column 'x' is ambiguous.*--decimal"):
        read("number", ["1,234"])
    assert read("number", ["1,234"], decimal=",") == [1.234]
    assert read("number", ["1,234", "2.5"]) == [1234, 2.5]
    with pytest.raises(PUError, match=r"line 2: '1\.234'"):
        list(new_rows(save("x;y\n1.234;a\n"), [Column("x", "number")]))
    with pytest.raises(PUError, match="--date-order"):
        read("date", ["01/02/1970"])
    assert read("date", ["01/02/1970"], date_order="mdy") == [1]
    with pytest.raises(PUError, match="day first, but '1/13/1970'"):
        read("date", ["13/1/1970", "1/13/1970"])
    with pytest.raises(PUError, match="year could be first or last"):
        read("date", ["24-01-31"])


@quick
@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_any_amount_in_any_convention(cents, marks):
    texts = [f"{c / 100:,.2f}".translate(str.maketrans(",.", marks)) for c in cents]
    assert read("number", texts) == [c / 100 for c in cents]


@quick
@given(
    st.lists(st.dates(datetime.date(1000, 1, 1)), min_size=1),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%d %b %Y", "%B %d, %Y"]),
)
def test_any_date_in_any_spelling(dates, form):
    expected = [(date - datetime.date(1970, 1, 1)).days for date in dates]
    assert read("date", [date.strftime(form) for date in dates], date_order="dmy") == expected


def test_normal_form():
    texts = [" Café\xa0", "Cafe\u0301", "N/A", "None", "3.0", "003", "-3.00", "3.50", "-"]
    assert list(map(normal_form, texts)) == [
        "café",
        "café",
        "",
        "none",
        "3",
        "3",
        "-3",
        "3.50",
        "-",
    ]


@pytest.mark.parametrize(
    "values",
    [
        [1, 0],
        [1.0, -1.0],
        [1, None],
        np.array([1, np.nan]),
        np.array([[True], [False]]),
        [" YES", "no"],
        ["+1", "0.0"],
        pd.Series([True, pd.NA], dtype="boolean"),
        pl.Series(["True", None]),
    ],
)
def test_labels(values):
    assert parse_labels(values).tolist() == [True, False]


@pytest.mark.parametrize("values", [[1, 0, -1], [1, 0, None], [1, 2, 2], ["1", "cat", "cat"]])
def test_unclear_labels_need_a_positive_value(values):
    with pytest.raises(PUError, match=r"`y` must hold .* Found: .*'1'.*--positive-value"):
        parse_labels(values, name="y")
    assert parse_labels(values, 1.0).tolist() == [True, False, False]


def test_positive_value():
    assert parse_labels([">50K.", "<=50K", " >50k"], ">50K").tolist() == [True, False, True]
    with pytest.raises(PUError, match="no label 'dog'"):
        parse_labels(["cat"], "dog")
    with pytest.raises(PUError, match="one label for each row"):
        parse_labels([[1, 0], [0, 1]])
