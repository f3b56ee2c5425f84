"""Markers of no data, the user's own missing values, and columns with stray cells."""

import numpy as np
import polars as pl
import pytest
from reading import new_rows, training_rows

from pu_keras.data.inputs.table.requests import RequestReader, documents
from pu_keras.utils.errors import PUError

N = 90
X = [f"{20 + i * 7 % 31}.5" for i in range(N)]
FLOAT32, FLOAT64 = "-3.4028234663852886e+38", "-1.7976931348623157e+308"


def train(x, **options):
    return training_rows(pl.DataFrame({"x": x, "y": [1, 0, 0] * (N // 3)}), label="y", **options)


def marked(marker, cells=X):
    return [marker if i % 9 == 4 else cell for i, cell in enumerate(cells)]


@pytest.mark.parametrize(
    "marker",
    ["-9999", "-9999.0", "-999.25", "-99", "9999", "-32768", "-3.4028235e38", FLOAT32, FLOAT64],
)
def test_a_plain_marker_is_an_empty_cell(marker, capsys):
    table, clean = train(marked(marker)), train(marked(""))
    np.testing.assert_array_equal(table.rows, clean.rows)
    assert table.spec == clean.spec
    assert "mark no data" in capsys.readouterr().err
    columns = train(X).spec.columns  # training need not have seen it
    assert np.isnan(next(new_rows(pl.DataFrame({"x": [marker]}), columns)).rows).all()
    assert np.isnan(RequestReader(columns)([[marker, float(marker)]])).all()


@pytest.mark.parametrize(
    ("value", "others"),
    [
        ("-9999", ["-8000", "5", "12000"]),
        ("-99", ["-20", "30", "7"]),
        ("99999", ["0", "594", "41310"]),
        ("999", ["9", "99", "9999"]),
        ("-5000", ["1", "2", "3"]),
    ],
)
def test_a_number_that_could_be_real_stays(value, others):
    assert not np.isnan(train(marked(value, others * (N // 3))).rows).any()


def test_markers_can_be_switched_off():
    table = train(marked("-9999"), markers=False)
    assert table.rows[4, 0] == -9999
    assert next(new_rows(pl.DataFrame({"x": [-9999]}), table.spec.columns)).rows[0, 0] == -9999


def test_the_users_missing_values_are_remembered(decode):
    frame = pl.DataFrame({"x": marked("-1.0"), "z": marked("Unknown"), "c": ["a", "unknown"] * 45})
    table = training_rows(frame, missing_value=[-1, "unknown"])
    expected = marked(None, list(map(float, X)))
    assert decode(table) == {"x": expected, "z": expected, "c": ["a", ""] * 45}
    assert decode(*new_rows(frame, table.spec.columns)) == decode(table)
    assert np.isnan(RequestReader(table.spec.columns[:2])([[-1], ["UNKNOWN"]])).all()


def test_one_message_names_all_mixed_columns_and_its_advice_works():
    frame = pl.DataFrame({"volume": marked("1 Suppl"), "x": X, "pages": marked("e12")})
    with pytest.raises(PUError, match="--column volume=number --column pages=number") as error:
        training_rows(frame)
    assert "'1 Suppl'" in str(error.value) and "'e12'" in str(error.value)
    assert training_rows(frame, kinds={"volume": "number", "pages": "number"}).rows.shape == (N, 3)


def test_years_months_and_ranges_among_dates(decode):
    days = ["1970-01-05", "1971", "1970-02", "1970-03-01/1970-03-20", "1970-01-09"] * 18
    assert decode(train(days))["x"][:5] == [4, 365, 31, 59, 8]


@pytest.mark.parametrize("trained", ["None", None])
def test_none_among_categories_is_missing(trained):
    table = train(["a", "b", trained] * 30)
    spec = table.spec.fitted(table, np.arange(N))
    new = next(new_rows(pl.DataFrame({"x": ["None", None, "new"]}), spec.columns))
    missing = spec.columns[0].vocabulary.index("") + 1
    assert spec.raw(new, np.arange(3)).ravel().tolist() == [missing, missing, 0]


@pytest.mark.parametrize(("trained", "value"), [("2.5", 1.234), ("2,5", 1234), ("2", 1.234)])
def test_a_request_is_spelled_as_training_was(trained, value):
    read = RequestReader(train([trained, "7", "11"] * 30).spec.columns)
    for company in ("2,5", "2.5", 3):
        assert read([["1.234", company]])[0, 0] == np.float32(value)


def test_a_requests_dates_are_not_read_by_their_company():
    with pytest.raises(PUError, match=r"Row 1: column 'x' has '01/02/1970', which is ambiguous"):
        RequestReader(train(["1970-01-05", "1970-03-01"] * 45).spec.columns)(
            [["01/02/1970", "13/02/1970"]]
        )
    read = RequestReader(train(["01/13/1970", "02/01/1970"] * 45).spec.columns)
    assert read([["01/02/1970", "1970-01-03"]]).ravel().tolist() == [1, 2]
    with pytest.raises(PUError, match="at most 1,000,000"):
        read([["x" * 1_000_001]])


@pytest.mark.parametrize("copies", [1, 40])
def test_only_a_whole_cell_of_text_means_missing(copies):
    texts = ["Null results", "NaN   values", "n.a. means no", "NA\u00a0\u00a0\u00a0x", "<NA> too"]
    cells, expected = [*texts, " NULL ", "n/a"] * copies, [*texts, "", ""] * copies
    frame = pl.DataFrame({"x": cells, "y": [1, 0, 0, 1, 0, 0, 0] * copies})
    trained = training_rows(frame, label="y", kinds={"x": "text"})
    column = trained.spec.texts[0]
    assert trained.arrays["text"][:, 0].tolist() == expected
    assert next(new_rows(frame, [column])).arrays["text"][:, 0].tolist() == expected
    assert documents(column, cells).tolist() == expected
