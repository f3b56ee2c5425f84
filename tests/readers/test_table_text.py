"""Which columns are free text, and when they are used."""

import uuid

import polars as pl
import pytest
from reading import new_rows, training_rows

from pu_keras.utils.errors import PUError

N = 40
NOTES = [f"Called about order {i} again" for i in range(N - 2)] + [None, " N/A"]
X = [i % 7 / 2 for i in range(N)]


def train(options=None, **columns):
    frame = pl.DataFrame({"y": [1, 0] * (N // 2), **columns})
    return training_rows(frame, label="y", **options or {})


@pytest.mark.parametrize(
    "pattern",
    [
        "Клиент звонил по заказу {}",
        "客户再次来电询问订单{}的情况",
        "お客様から注文{}について電話がありました",
        "ลูกค้าโทรมาสอบถามเรื่องคำสั่งซื้อ{}",
        "ग्राहक ने आदेश {} के बारे में पूछा",
        "lovely summer dress {}",
    ],
)
def test_text_in_any_language(pattern):
    notes = [pattern.format(i) for i in range(N)]
    assert train(note=notes).arrays["text"][:, 0].tolist() == notes
    assert "free text. To use it, pass --text" in train(x=X, note=notes).left_out["note"]


@pytest.mark.parametrize(
    "values",
    [
        [str(uuid.UUID(int=7919**9 + i * 31**20)) for i in range(N)],
        [f"DE89 3704 0044 0532 {i:04}" for i in range(N)],
        [f"https://example.org/a/long/path/{i}" for i in range(N)],
        [f"Ann Smith{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in range(N)],
    ],
)
def test_ids_and_codes_are_not_text(values):
    assert "identifier" in train(x=X, ref=values).left_out["ref"]
    with pytest.raises(PUError, match=r"finds no column of free text.*NAME=text"):
        train({"text": True}, x=X, ref=values)


@pytest.mark.parametrize("options", [{"text": True}, {"kinds": {"note": "text"}}])
def test_text_when_asked(options):
    table = train(options, note=NOTES, x=X)
    assert [(c.name, c.kind) for c in table.spec.texts] == [("note", "text")]
    assert table.arrays["text"][:, 0].tolist() == [*NOTES[:-2], "", ""]
    assert table.rows.tolist() == [[x] for x in X]
    new = pl.DataFrame({"x": [3], "Note": [" Hello"]})
    (rows,) = new_rows(new, table.spec.columns + table.spec.texts)
    assert (rows.rows.tolist(), rows.arrays["text"][:, 0].tolist()) == ([[3]], [" Hello"])


def test_text_alone(capsys):
    table = train(note=NOTES)
    assert (table.spec.columns, list(table.arrays)) == ((), ["text"])
    assert "'note' as text, since there is nothing else" in capsys.readouterr().err
    (rows,) = new_rows(pl.DataFrame({"note": ["a", None]}), table.spec.texts)
    assert rows.arrays["text"].tolist() == [["a"], [""]]


def test_the_overview_is_short(capsys):
    train(**{f"x{i}": X for i in range(50)}, note=NOTES, shop_id=[1, 2] * 20)
    first, absent, note = capsys.readouterr().err.splitlines()
    assert first == "Read 40 rows with 51 columns (51 number)."
    assert "Left out 'note': it is free text" in absent
    assert "shop_id=category" in note
