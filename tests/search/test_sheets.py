"""What a filled sheet says, however it comes back."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from claims import TABLE, claims, filled, gather, ranked, read

import pu_keras as pu


def by_id(data, verdicts, *_):
    return dict(
        zip(data.ids[verdicts.values != 0], verdicts.values[verdicts.values != 0], strict=True)
    )


def test_a_sheet_may_come_back_sorted_respelled_and_as_a_workbook(sheet):
    expected = gather("filled.csv", read())[1]
    assert sum(expected.rounds[0].weights) == pytest.approx(read().n_unlabeled - 10)
    changed = sheet.sort_values("amount").drop(columns=["plan"]).iloc[:, ::-1]
    changed = changed.assign(verdict=changed["verdict"] == "yes", id=changed["id"].str.lower())
    changed.rename(columns=str.upper).to_excel("Final (2).xlsx", index=False)
    changed.assign(verdict=changed["verdict"] * 1.0).to_csv(
        "b.csv", sep=";", decimal=",", encoding="utf-16"
    )
    for name in ("Final (2).xlsx", "b.csv"):
        found = gather(name, read())[1]
        np.testing.assert_array_equal(found.values, expected.values)
        assert sorted(found.rounds[0].weights) == sorted(expected.rounds[0].weights)
        assert found.warnings == ()


def test_with_ids_the_table_may_have_been_reordered_and_grown(sheet):
    grown = pd.concat([claims(300, seed=2)[0], TABLE.iloc[::-1]]).drop(columns="age")
    data, verdicts = gather("filled.csv", read(grown))
    assert by_id(data, verdicts) == by_id(*gather("filled.csv", read()))
    assert "300 rows were added" in verdicts.warnings[0] and "never sampled" in verdicts.warnings[0]
    with pytest.raises(pu.PUError, match=r"drawn from other data.*--id"):
        gather("filled.csv", read(grown, id=None))


def test_verdicts_that_were_written_back_as_labels_still_count_as_the_sample(sheet):
    confirmed = TABLE["id"].isin(sheet["id"][sheet["verdict"] == "yes"])
    data, verdicts = gather("filled.csv", read(TABLE.assign(fraud=TABLE["fraud"] | confirmed)))
    assert data.n_positive == TABLE["fraud"].sum()
    assert (verdicts.values > 0).sum() == confirmed.sum() and verdicts.rounds[0].labeled_since == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.assign(verdict=""), "holds no verdict"),
        (lambda s: s.replace({"verdict": {"no": "nope"}}), r"row \d+: a verdict must be.*'nope'"),
        (lambda s: s.assign(id=["nobody", *s["id"][1:]]), "row 1: the data has no id 'nobody'"),
        (
            lambda s: pd.concat([s.assign(verdict="no"), s.assign(verdict="yes")]),
            "conflict: .* row 131",
        ),
        (lambda s: s.assign(draw=s["draw"][::-1].to_numpy()), "sorted without the others"),
        (lambda s: s.assign(draw=s["draw"].str[:30]), "has been changed"),
        (lambda s: s.drop(columns="verdict"), "no column 'verdict'"),
        (lambda s: TABLE[TABLE["fraud"] == 1].assign(verdict="no"), "the data has it as positive"),
    ],
)
def test_a_faulty_sheet_is_refused(sheet, change, message):
    with pytest.raises(pu.PUError, match=message):
        gather(change(sheet), read())


@pytest.mark.parametrize("options", [{}, {"id": None}])
def test_a_sheet_for_other_data_is_refused(sheet, options):
    other = claims(1500, seed=5)[0].assign(id=TABLE["id"], fraud=TABLE["fraud"])
    with pytest.raises(pu.PUError, match="drawn from other data"):
        gather("filled.csv", read(other, **options))


def test_ids_that_a_spreadsheet_rounded_are_found_by_their_tickets():
    long = TABLE.assign(id=[str(7 * 10**17 + i) for i in range(len(TABLE))])
    sheet = pd.read_csv(pu.review(ranked(read(long)), "s.csv", count=20, data=read(long)))
    verdicts = gather(sheet.assign(id="7E+17", verdict=0), read(long))[1]
    assert set(np.flatnonzero(verdicts.values)) == set(sheet["row"])


def no_sample(sheet, data=None):
    """The warning about a sheet whose verdicts all count as picked."""
    verdicts = gather(sheet, data or read())[1]
    assert verdicts.rounds == () and not verdicts.drawn.any() and verdicts.values.any()
    return verdicts.warnings[0]


def test_stopping_early_or_skipping_a_few_leaves_a_sample(sheet):
    early = gather(sheet.assign(verdict=sheet["verdict"].where(sheet.index < 50)), read())[1]
    assert early.warnings == () and 40 <= len(early.rounds[0].rows) <= 50
    some = gather(sheet.assign(verdict=sheet["verdict"].where(sheet.index % 10 > 0)), read())[1]
    assert len(some.rounds[0].rows) == 120 and "13 of the first 130" in some.warnings[0]


@pytest.mark.parametrize("left_empty", ["no", "yes"])
def test_a_sheet_with_one_kind_of_answer_is_no_sample(sheet, left_empty):
    assert "no random sample" in no_sample(sheet.replace({"verdict": {left_empty: ""}}))


def test_a_sorted_sheet_that_is_half_done_is_no_sample(sheet):
    ordered = sheet.sort_values("amount", ignore_index=True)
    half = ordered.assign(verdict=ordered["verdict"].where(ordered.index >= 60))
    assert "answer those rows too" in no_sample(half)


def test_deleted_lines_leave_no_sample_until_the_written_sheet_comes_too(sheet):
    fewer = sheet.drop(sheet.index[sheet["verdict"] == "yes"][:4])
    assert "4 of the first 130" in no_sample(fewer) and "as it was written" in no_sample(fewer)
    verdicts = gather([fewer, "sheet.csv"], read())[1]
    assert np.count_nonzero(verdicts.values) == 126 and len(verdicts.rounds[0].rows) == 120


def test_rows_that_have_left_the_table_need_not_leave_the_sheet(sheet):
    whole = gather(sheet, read())[1].rounds[0]
    stays = (TABLE["amount"] < 180).to_numpy()
    data, verdicts = gather(sheet, read(TABLE[stays]))
    weights = dict(zip(data.ids[verdicts.rounds[0].rows], verdicts.rounds[0].weights, strict=True))
    pairs = zip(whole.rows, whole.weights, strict=True)
    assert weights == {TABLE["id"][row]: weight for row, weight in pairs if stays[row]}
    assert len(weights) < 115 and verdicts.warnings == ()


@pytest.mark.parametrize("in_a_file", [True, False])
@pytest.mark.parametrize(
    ("labels", "verdicts", "expected"),
    [
        (("fraud", "open", "cleared"), ["fraud", "cleared"], [1, -1]),
        ((2, 0, 3), [2.0, 3.0], [1, -1]),
        ((2, 1, 3), [1, 0], [1, -1]),
        ((-1, 1, 3), ["yes", "no"], [1, -1]),
        (("no", "yes", "x"), ["positive", "negative"], [1, -1]),
        ((-1, 1, 3), [-1, 1], "yes or no"),
        ((-1, 1, 3), [1, 1], "yes or no"),
        ((0, 1, 3), [0, 1], "yes or no"),
        ((2, 1, 3), [2, 1], "yes or no"),
        (("no", "yes", "x"), ["no", "yes"], "positive or negative"),
    ],
)
def test_verdicts_in_the_own_labels_are_read_or_refused(labels, verdicts, expected, in_a_file):
    table = TABLE[:60].assign(fraud=np.repeat(labels, [10, 45, 5]))
    table.to_csv("own.csv", index=False)
    spelled = {"positive_value": labels[0], "negative_value": labels[2]}
    data = read("own.csv" if in_a_file else table, **spelled)
    picked = pl.DataFrame({"id": table["id"][20:22].tolist(), "verdict": verdicts})
    if isinstance(expected, str):
        with pytest.raises(pu.PUError, match=f"ambiguous.*as {expected}"):
            gather(picked, data)
    else:
        assert gather(picked, data)[1].values[20:22].tolist() == expected


def test_the_labels_of_arrays_are_verdicts_too():
    data = pu.PUData.from_labels(
        np.eye(6), ["spam", "", "", "", "spam", "spam"], positive_value="spam"
    )
    picked = pl.DataFrame({"row": [1, 2], "verdict": ["spam", "no"]})
    assert gather(picked, data)[1].values.tolist() == [0, 1, -1, 0, 0, 0]


def test_picked_numbers_count_only_where_the_order_is_shown_to_be_the_same():
    table = TABLE.drop(columns="id")
    picked = table[table["fraud"] == 0][:20].rename_axis("row").reset_index().assign(verdict="no")
    data, reordered = read(table, id=None), read(table.sort_values("amount"), id=None)
    bare, vague = picked[["row", "verdict"]], picked[["row", "verdict", "note"]]
    for given, into in ((picked, reordered), (bare, reordered), (vague, reordered), (bare, data)):
        with pytest.raises(pu.PUError, match=r"still has the order|are not those of the search"):
            gather(given, into)
    assert np.flatnonzero(gather(picked, data)[1].values).tolist() == picked["row"].tolist()


def test_a_sheet_with_accents_tells_excel_its_encoding():
    data = read(TABLE.replace({"plan": {"Plus": "Négoce"}}))
    path = pu.review(ranked(data), "s.csv", count=20, data=data)
    assert path.read_bytes().startswith(b"\xef\xbb\xbfrow,id,verdict")
    assert len(gather(filled(path), data)[1].rounds) == 1
