"""Rows come in once: newer versions, other cases, changed labels, and rows without ids."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import toys
from claims import TABLE, claims, command, ranked, read, scored
from PIL import Image

import pu_keras as pu

MARCH = TABLE[:400].drop(columns="note")
OTHERS = claims(400, seed=5)[0].drop(columns="note")


def started(table=MARCH, **options):
    table.to_csv("month.csv", index=False)
    data = read("month.csv", **options)
    return pu.Search(
        scored(data, np.linspace(1, 0, len(data)) + data.labeled, "model"), reviewer="a"
    )


def add(search, table, **options):
    table.to_csv("month.csv", index=False)
    search.update(data="month.csv", train=False, **options)
    return search.status()


def found(search):
    search.write_found("found.csv", overwrite=True)
    return pd.read_csv("found.csv")


def say_yes(search, count=5):
    rows = search.next(count)
    search.record(rows.select("row", verdict=pl.lit("yes")))
    return rows


def test_newer_cells_replace_the_older_and_the_verdicts_stay():
    rows = say_yes(search := started())
    april = MARCH.assign(amount=(MARCH["amount"] * 1.3 + 5).round(2), age=MARCH["age"] + 1)
    assert add(search, april.sort_values("amount"))["reviewed"] == 5
    now = found(search).set_index("id").loc[rows["id"]]
    assert now["row"].tolist() == rows["row"].to_list()
    assert now["amount"].tolist() == april["amount"][rows["row"]].tolist()


@pytest.mark.parametrize("count", [3, 400])
def test_a_file_that_numbers_other_cases_anew_is_refused_until_the_user_says_which(count):
    search, anew = started(), OTHERS.assign(id=MARCH["id"], fraud=0)[:count].drop(columns="fraud")
    rows, before = say_yes(search), search.status()
    with pytest.raises(pu.PUError, match=f"month.csv has {count} ids.*--same-cases.*--new-cases"):
        add(search, anew)
    assert search.status() == before
    shutil.copytree("model", "same")
    command("update same --data month.csv --same-cases --no-train")
    assert pu.Search("same").status()["open"] == before["open"]
    command("update model --data month.csv --new-cases --no-train")
    assert search.status()["open"] == before["open"] + count
    assert (
        found(search).set_index("row")["amount"][rows["row"]].tolist()
        == rows["amount"].cast(float).to_list()
    )
    with pytest.raises(pu.PUError, match="several rows of the data have the id"):
        search.record(pl.DataFrame({"id": [MARCH["id"][1]], "verdict": "no"}))
    search.record(pl.DataFrame({"row": [401], "id": [MARCH["id"][1]], "verdict": "yes"}))
    assert found(search).set_index("row")["amount"][401] == anew["amount"][1]


def test_exports_that_are_sorted_alike_are_not_taken_for_the_same_cases():
    def export(table):
        return table.sort_values("amount").assign(id=range(400)).drop(columns="fraud")

    search = started(export(MARCH).assign(fraud=MARCH["fraud"]))
    with pytest.raises(pu.PUError, match="--new-cases"):
        add(search, export(OTHERS))


def test_after_ids_have_restarted_a_corrected_month_finds_its_own_cases():
    search, april = started(), OTHERS[:150].assign(id=MARCH["id"][:150]).drop(columns="fraud")
    before = add(search, april, cases="new")["open"]
    march = MARCH.assign(amount=MARCH["amount"] + 0.5).drop(columns="fraud")
    april = april.assign(amount=april["amount"] + 0.25)
    assert add(search, march)["open"] == add(search, april)["open"] == before
    amounts = search.find()["amount"].cast(float)
    np.testing.assert_allclose(amounts, [*march["amount"], *april["amount"]])
    with pytest.raises(pu.PUError, match="Several earlier files have used these ids"):
        add(search, claims(99, seed=8)[0].assign(id=MARCH["id"][:99]), cases="same")


def test_a_later_file_knows_the_rows_of_separate_positives_and_negatives():
    table = MARCH.drop(columns="fraud")
    data = pu.PUData.from_table(table[:40], table[60:], negative=table[40:60], id="id")
    search = pu.Search(scored(data, np.linspace(1, 0, len(data)), "model"))
    status = add(search, table.assign(amount=table["amount"] + 1))
    assert (status["found"], status["open"]) == (40, 340)
    assert found(search)["amount"].tolist() == pytest.approx(table["amount"][:40] + 1)


@pytest.mark.parametrize("ids", ["id", None])
def test_further_positives_label_the_known_rows_and_add_the_others(ids):
    table = TABLE[:420].drop(columns=["note", *["id"] * (not ids)])
    search, unlabeled = started(table[:400], id=ids), table[table["fraud"] == 0]
    before = search.status()
    pd.concat([unlabeled[:3], table[400:]]).drop(columns="fraud").to_csv("p.csv", index=False)
    unlabeled[3:8].drop(columns="fraud").to_csv("n.csv", index=False)
    for _ in range(2):
        command("update model --positive p.csv --negative n.csv --no-train")
        status = search.status()
        assert (status["found"], status["open"]) == (before["found"] + 23, before["open"] - 8)


def test_a_label_column_under_another_heading_is_named(capsys):
    add(started(), TABLE[400:450].drop(columns="note").rename(columns={"fraud": "is_fraud"}))
    assert "no column 'fraud', so it brings no label. It has 'is_fraud'" in capsys.readouterr().err


def test_the_found_value_is_that_of_the_newest_cells_before_any_training():
    search, later = started(value="amount"), TABLE[:500].assign(amount=TABLE["amount"] * 3)
    empty, negative = later.index[later["fraud"] == 1][:2]
    later.loc[[empty, negative], "amount"] = [np.nan, -500]
    worth = later["amount"][later["fraud"] == 1].sum()
    assert add(search, later)["found_value"] == pytest.approx(worth, rel=1e-5)


def test_verdicts_beside_the_cells_of_other_cases_or_from_predict_are_refused():
    search, other = started(), OTHERS.assign(id=MARCH["id"])[MARCH["fraud"] == 0][:10]
    with pytest.raises(pu.PUError, match="cells beside its ids are not those"):
        search.record(other.assign(verdict="yes"))
    scores = pd.DataFrame({"row": other.index, "probability": 0.9, "prediction": 1})
    with pytest.raises(pu.PUError, match="seems to come from `predict`"):
        search.record(scores.assign(verdict="yes"))
    search.record(scores.assign(verdict="yes", amount=MARCH["amount"][other.index].to_numpy()))
    assert search.status()["reviewed"] == 10


def test_a_sheet_without_a_name_does_not_overwrite_a_colleagues_vote():
    search = started()
    sheet = pd.read_csv(pu.review("model", "sheet.csv", count=10))
    sheet.assign(verdict="no").to_csv("sheet.csv", index=False)
    search.record(pl.DataFrame({"id": sheet["id"][:2].tolist(), "verdict": "yes"}))
    shutil.copytree("model", "own")
    for _ in range(2):
        command("update model --verdicts sheet.csv --no-train")
        assert search.conflicts().select("a", "(no name)").rows() == [("yes", "no")] * 2
    command("update own --verdicts sheet.csv --reviewer A --no-train")
    assert pu.Search("own").flow()["excluded"].sum() == 10


def test_a_name_that_stays_shows_the_same_cases_where_all_features_have_changed():
    names = [f"Customer {n}x" for n in range(400)]
    search = started(MARCH.assign(name=names))
    before = search.status()["open"]
    assert (
        add(search, OTHERS.assign(id=MARCH["id"], name=names).drop(columns="fraud"))["open"]
        == before
    )


def test_labels_are_withdrawn_and_the_ledger_says_when(capsys):
    search, labeled = started(), MARCH[MARCH["fraud"] == 1]
    assert add(search, labeled[:4].assign(fraud=0))["found"] == len(labeled) - 4
    search.write_ledger("ledger.csv")
    lines = pd.read_csv("ledger.csv").query("event == 'label withdrawn'")
    assert lines["id"].tolist() == labeled["id"][:4].tolist() and lines["time"].notna().all()
    with pytest.raises(pu.PUError, match="seems to answer another question"):
        add(search, MARCH.assign(fraud=0))
    with pytest.raises(pu.PUError, match=r"month\.csv: the label column 'fraud' must hold"):
        add(search, MARCH.assign(fraud=MARCH["fraud"].replace(1, "Fraud")))
    assert add(search, MARCH.assign(fraud="", age=30))["found"] == len(labeled) - 4


def test_an_earlier_file_again_undoes_nothing(capsys):
    rows = say_yes(search := started())
    add(search, MARCH.assign(amount=MARCH["amount"] + 1000))
    for again in (MARCH, MARCH.sort_values("amount")):
        add(search, again)
        assert "month.csv adds nothing" in capsys.readouterr().err
    assert (found(search).set_index("row")["amount"][rows["row"]] > 1000).all()


def test_without_ids_a_grown_and_sorted_file_adds_only_its_new_rows():
    march, april = MARCH.drop(columns="id").assign(shop="north"), OTHERS.drop(columns="id")[:50]
    search = started(march, id=None)
    rows, before = say_yes(search), search.status()
    status = add(search, pd.concat([march, april.assign(shop="south")]).sort_values("amount"))
    assert status["open"] == before["open"] + (april["fraud"] == 0).sum()
    assert (
        found(search).set_index("row")["amount"][rows["row"]].tolist()
        == rows["amount"].cast(float).to_list()
    )
    assert len(search.next(30)) == 30
    with pytest.raises(pu.PUError, match="the rows have no ids"):
        add(search, april.assign(shop="west"), cases="same")


def test_rows_that_are_equal_by_chance_are_all_new():
    def month(seed):
        return pd.DataFrame(
            np.random.default_rng(seed).integers(0, 2, (300, 4)), columns=[*"abc", "fraud"]
        )

    search = started(month(0), id=None)
    assert add(search, month(1))["open"] == sum(
        (month(seed)["fraud"] == 0).sum() for seed in (0, 1)
    )


def test_numbers_from_a_sorted_copy_are_refused_where_their_cells_show_it():
    search = started(MARCH.drop(columns="id"), id=None)
    copy = MARCH.drop(columns="id").sort_values("amount", ignore_index=True)
    with pytest.raises(pu.PUError, match="are not those of the search's rows"):
        search.record(
            copy[copy["fraud"] == 0][:10].rename_axis("row").reset_index().assign(verdict="yes")
        )


def test_several_inputs_and_a_folder_of_parts_are_numbered_on():
    Path("parts").mkdir()
    for i in range(2):
        MARCH[i * 200 : i * 200 + 200].to_parquet(f"parts/part-{i}.parquet", index=False)
    Path("parts/_SUCCESS").touch()
    search = pu.Search(ranked(read("parts")))
    assert found(search)["row"].tolist() == np.flatnonzero(MARCH["fraud"]).tolist()
    assert set(found(search)["review_source"]) == {"part-0.parquet", "part-1.parquet"}


def test_arrays_and_strings_are_kept_and_go_on_without_their_data():
    texts = [f"=note {n}\ud7ff" for n in range(40)]
    for rows, more in (
        (toys.gaussians(40)[0], toys.gaussians(5, seed=1)[0]),
        (texts, np.array(["a", "b c"])),
    ):
        search = pu.Search(ranked(pu.PUData.from_labels(rows, np.arange(40) < 5)))
        search.update(data=more, train=False)
        shown = search.next(99).sort("row")
        assert shown["row"].to_list() == list(range(5, 40 + len(more)))
        expected = [row if isinstance(row, str) else f"{row[0]:.7g}" for row in (*rows[5:], *more)]
        assert shown.to_series(1).to_list() == expected


def test_pictures_are_kept_and_a_folder_that_has_grown_adds_its_new_ones():
    images, y = toys.bars(40)
    for i, image in enumerate(images[:30]):
        (folder := Path("p" if y[i] and i < 15 else "u")).mkdir(exist_ok=True)
        Image.fromarray(image[..., 0]).save(folder / f"{i}.png")
    search = pu.Search(ranked(pu.PUData.from_folders("p", "u")))
    before = search.status()["open"]
    for i in (20, 35, 36):  # the first replaces a picture of that name
        Image.fromarray(images[i + 1 if i > 30 else 39][..., 0]).save(f"u/{i}.png")
    search.update(data="u", train=False)
    shutil.rmtree("u")
    names = search.next(99)["file"]
    assert len(names) == names.n_unique() == before + 3 and {"20.png", "u/20.png"} <= set(names)
