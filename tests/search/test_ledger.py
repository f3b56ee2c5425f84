"""A search through its folder: what the ledger keeps, and what each command makes of it."""

import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import corpus
import numpy as np
import pandas as pd
import polars as pl
import pytest
from claims import TABLE, TRUTH, claims, command, filled

import pu_keras as pu
from pu_keras.search import updating

pytestmark = [pytest.mark.xdist_group("review"), pytest.mark.usefixtures("quick")]
FIXTURES = Path(__file__).parents[1] / "fixtures"
MONTH, MONTH_TRUTH = claims(700, seed=2)
ALL = TRUTH | MONTH_TRUTH


@pytest.fixture
def search(first):
    shutil.copytree(first[1] / "model", "model")
    return pu.Search("model", reviewer="a")


def answer(search, count):
    rows = search.next(count)
    search.record(rows.with_columns(verdict=np.array([ALL[name] for name in rows["id"]])))
    return rows["id"].to_list()


def history(search):
    search.write_ledger("history.csv", overwrite=True)
    return pd.read_csv("history.csv")


def holds(interval, value):
    return interval["low"] <= value <= interval["high"]


def test_a_search_starts_from_the_report_and_ends_where_the_rule_lets_it(search):
    report, status = json.loads(Path("model/report.json").read_text()), search.status()
    assert status["hidden"] == report["hidden"] and status["found"] == TABLE["fraud"].sum()
    seen, misses = [], 0
    while not (status := search.status())["may_stop"]:
        misses += not holds(status["hidden"], sum(TRUTH.values()) - status["found"])
        seen += answer(search, 100)
    assert misses <= 1  # each look is a 95% interval
    assert len(set(seen)) == len(seen) == status["reviewed"] < 0.8 * (TABLE["fraud"] == 0).sum()
    assert status["found"] >= 0.95 * sum(TRUTH.values()) and status["more_to_review"] == 0
    assert not search.status(recall=1, confidence=0.999)["may_stop"]
    command("status model --found found.csv")
    assert len(found := pd.read_csv("found.csv")) == status["found"]
    assert all(TRUTH[name] for name in found["id"]) and "note" in found


def test_a_correction_counts_and_the_history_stays(search):
    rows = search.next(3)
    search.record(rows.with_columns(verdict=pl.Series(["yes", "pending", "skip"])))
    assert not set(search.next(50)["id"]) & set(rows["id"])
    assert [search.status()[key] for key in ("reviewed", "pending", "skipped")] == [1, 1, 1]
    search.record(rows[:2].select("id", verdict=pl.lit("no")))
    status = search.status()
    assert (status["reviewed"], status["pending"]) == (2, 0)
    assert status["found"] == TABLE["fraud"].sum()
    own = history(search).query(f"id == '{rows['id'][0]}'")
    assert own["event"].tolist() == ["offered", "yes", "no"] and set(own["reviewer"]) == {"a"}
    assert own["time"].is_monotonic_increasing and own["chosen"].nunique() == 1


def test_reviewers_at_once_get_different_rows_and_a_share_twice(search):
    def work(name):
        own = pu.Search("model", reviewer=name, second_share=0)
        return [row for _ in range(4) for row in answer(own, 5)]

    with ThreadPoolExecutor(3) as pool:
        seen = [row for rows in pool.map(work, "bcd") for row in rows]
    assert len(set(seen)) == 60 == search.status()["reviewed"]
    rows = pu.Search("model", reviewer="a", second_share=0.5).next(200)
    again = rows.filter(pl.col("id").is_in(seen))
    assert 18 < len(again) < 42
    search.record(again.with_columns(verdict=np.array([not TRUTH[name] for name in again["id"]])))
    status = search.status()
    assert status["second_opinions"] == {"rows": len(again), "differing": len(again)}
    agreed = set(seen) - set(again["id"])
    assert status["found"] == TABLE["fraud"].sum() + sum(TRUTH[name] for name in agreed)
    assert status["conflicts"] == len(again) and set(search.conflicts()["id"]) == set(again["id"])


def test_a_no_that_a_colleague_picks_and_overturns_says_nothing_of_the_other_noes(search):
    rows = search.next(30)
    search.record(rows.with_columns(verdict=pl.lit("no")))
    other, doubted = pu.Search("model", reviewer="b"), rows[:1].with_columns(verdict=pl.lit("yes"))
    other.record(doubted)
    other.decide(doubted)
    status = search.status()
    assert status["overlooked"]["high"] == 0 and status["second_opinions"]["differing"] == 1


def test_positives_that_a_second_reviewer_finds_among_the_noes_count_as_not_found(search):
    missed = set([name for name in TRUTH if TRUTH[name]][::2])
    while not search.status()["may_stop"]:
        rows = search.next(300)
        said = [TRUTH[name] and name not in missed for name in rows["id"]]
        search.record(rows.with_columns(verdict=np.array(said)))
    other = pu.Search("model", reviewer="b", second_share=0.2)
    contested = [name for name in answer(other, 400) if name in missed]
    status = search.status()
    assert holds(status["found_share"], status["found"] / sum(TRUTH.values()))
    assert not status["may_stop"] and any(
        name in status["stop"]["blockers"][0] for name in contested
    )

    while len(other.next(3000)):  # it now offers all the noes
        answer(other, 3000)
    noes = history(search).query("reviewer == 'a' and event == 'no'")["id"]
    search.record(pl.DataFrame({"id": [name for name in noes if TRUTH[name]], "verdict": "yes"}))
    status = search.status()
    assert status["may_stop"] and status["overlooked"]["high"] == 0
    assert status["found"] == sum(TRUTH.values())


@pytest.mark.slow
def test_newer_forms_of_many_rows_are_taken_and_train_keeps_the_added_files(search, first):
    pd.concat([TABLE.assign(amount=TABLE["amount"] + 7), MONTH]).to_csv("may.csv", index=False)
    answer(search, 5)
    search.update(data="may.csv")
    command(f"train {first[1] / 'claims.csv'} --label fraud --id id --out model --overwrite")
    status = search.status()
    assert status["reviewed"] == 5
    assert status["open"] == (TABLE["fraud"] == 0).sum() + (MONTH["fraud"] == 0).sum() - 5


@pytest.mark.slow
def test_an_answer_outlives_a_kill_and_no_training_library_loads(search):
    code = """
import os, sys, polars as pl, pu_keras as pu
from pu_keras.search.store import ledger, records
search = pu.Search("model")
search.record(search.next(4).with_columns(verdict=pl.lit("no")))
assert search.status() and not {"tensorflow", "keras"} & set(sys.modules)
with ledger.transaction(search.folder / "ledger.sqlite", write=True) as file:
    file.append(len(search.store.state.records), [records.Verdict(records.now(), 1, "yes")] * 9999)
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    assert len(history(search)) == 8 and len(answer(search, 2)) == 2


def test_a_full_disk_acknowledges_nothing(search, monkeypatch):
    rows, connect = search.next(300), sqlite3.connect

    def small(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 1")  # it may not grow
        return database

    monkeypatch.setattr(sqlite3, "connect", small)
    with pytest.raises(pu.PUError, match=r"ledger\.sqlite can't be written.*full"):
        search.record(rows.with_columns(verdict=pl.lit("no")))
    assert search.status()["reviewed"] == 0


@pytest.mark.slow
def test_months_and_sheets_go_in_by_update(search, monkeypatch):
    command("review model --count 60 --top 10 --out sheet.csv")
    judged = set(filled("sheet.csv", "sheet.csv")["id"]) | set(answer(search, 5))
    confirmed = next(n for n in TABLE["id"][TABLE["fraud"] == 0] if TRUTH[n] and n not in judged)
    newer = TABLE[TABLE["id"] == confirmed].assign(fraud=1)
    pd.concat([newer, MONTH]).assign(more=1).iloc[:, ::-1].to_csv("may.csv", sep=";", index=False)

    train, meanwhile = updating.train_classifier, []
    with monkeypatch.context() as patch:
        patch.setattr(
            updating,
            "train_classifier",
            lambda *given: (meanwhile.extend(answer(search, 2)), train(*given))[1],
        )
        command("update model --verdicts sheet.csv --data may.csv")
    Path("sheet.csv").unlink()
    status, labeled = search.status(), TABLE["fraud"].sum() + MONTH["fraud"].sum()
    judged |= {confirmed, *meanwhile}
    assert status["reviewed"] == len(judged) - 1 and status["open"] == 2200 - labeled - len(judged)
    assert holds(status["hidden"], sum(ALL.values()) - status["found"])
    assert "newer rows have not been sampled" in " ".join(status["warnings"])

    command("predict model may.csv --open --out open.csv")
    assert set(pd.read_csv("open.csv")["id"]) == set(MONTH["id"][MONTH["fraud"] == 0]) - judged
    others = claims(len(MONTH), seed=77)[0].assign(id=MONTH["id"].to_numpy()).drop(columns="fraud")
    others.to_csv("others.csv", index=False)
    command("predict model others.csv --open --out open.csv --overwrite")
    assert len(pd.read_csv("open.csv")) == len(others)
    command("review model --count 40 --out june.csv")
    sheet = pd.read_csv("june.csv")
    assert not set(sheet["id"]) & judged and sheet["id"].isin(MONTH["id"]).mean() > 0.6
    assert sheet["row"].is_unique and (sheet["row"][sheet["id"].isin(MONTH["id"])] >= 1500).all()
    sheet.assign(verdict=sheet["id"].map(ALL)).to_csv("june.csv", index=False)
    report, status = search.update("june.csv").report, search.status()
    assert report["hidden"] == status["hidden"] and status["warnings"] == []
    assert holds(status["hidden"], sum(ALL.values()) - status["found"])


def test_bad_input_leaves_the_ledger_as_it_was(search, first):
    rows = search.next(12)
    MONTH.drop(columns="age").to_csv("short.csv", index=False)
    shutil.copy(first[1] / "claims.csv", "copy.csv")
    MONTH.assign(id=TABLE["id"][: len(MONTH)]).to_csv("restarted.csv", index=False)
    twice = pl.concat([rows.with_columns(verdict=pl.lit(word)) for word in ("yes", "no")])
    before = Path("model/ledger.sqlite").read_bytes()
    for arguments, message in [
        ({"data": "short.csv"}, r"short\.csv lacks 'age'"),
        ({"data": "copy.csv"}, r"copy\.csv adds nothing"),
        ({"data": first[1] / "claims.csv"}, "adds nothing"),
        ({"data": "restarted.csv"}, r"restarted\.csv has 700 ids that the search knows"),
        ({"data": "nowhere.csv"}, "does not exist"),
        ({"verdicts": twice}, "conflict"),
        ({"verdicts": MONTH.assign(verdict="no")}, "the data has no id"),
    ]:
        with pytest.raises(pu.PUError, match=message):
            search.update(**arguments)
    with pytest.raises(pu.PUError, match="conflict"):
        search.record(twice)
    assert Path("model/ledger.sqlite").read_bytes() == before


def test_a_sheet_that_comes_again_undoes_no_correction(search):
    command("review model --count 0 --top 12 --out top.csv")
    sheet = filled("top.csv", "top.csv")
    search.record("top.csv")
    other = "no" if sheet["verdict"][0] == "yes" else "yes"
    search.record(pl.DataFrame({"id": [sheet["id"][0]], "verdict": [other]}))
    before = history(search)
    search.record("top.csv")
    search.update(shutil.copy("top.csv", "renamed.csv"), train=False)
    assert history(search).equals(before) and before["event"].iloc[-1] == other


@pytest.mark.slow
def test_value_ranks_and_is_estimated():
    TABLE.to_csv("claims.csv", index=False)
    command("train claims.csv --label fraud --id id --value amount --out model")
    command("review model --count 100 --out sheet.csv")
    assert filled("sheet.csv")["amount"].mean() > 1.1 * TABLE["amount"].mean()
    command("update model --verdicts filled.csv")
    ranking = pd.read_csv("model/hidden_positives.csv")
    expected = ranking["probability"] * ranking["amount"]
    assert (np.diff(expected) < 1e-3).all()
    value = pu.Search("model").status()["hidden_value"]
    assert value == json.loads(Path("model/report.json").read_text())["hidden_value"]
    assert value["estimate"] == pytest.approx(expected.sum(), rel=1e-3)
    assert holds(value, ranking["amount"][ranking["id"].map(TRUTH)].sum())
    command("predict model claims.csv --open --top 50 --out top.csv")
    top = pd.read_csv("top.csv")
    assert (np.diff(top["probability"] * top["amount"]) < 1e-3).all()
    assert set(top["id"]) <= set(ranking["id"])
    with pytest.raises(pu.PUError, match="'plan' is a category column"):
        command("train claims.csv --label fraud --value plan --out other")


def test_a_private_folder_says_that_it_has_no_ledger(first):
    first[0].save("private", private=True)
    assert not list(Path("private").glob("ledger*"))
    search = pu.Search("private")
    assert search.status()["hidden"] == first[0].report["hidden"]
    for call in (search.next, search.update):
        with pytest.raises(pu.PUError, match=r"private.*no ledger"):
            call()


@pytest.mark.slow
@pytest.mark.parametrize("in_library", [3, 2])
def test_screening_goes_from_three_references_to_a_file_of_the_found(in_library):
    documents, y, _ = corpus.tickets(240)
    kept = ~y | (np.cumsum(y) <= 25)
    documents, y = np.array(documents)[kept], y[kept]
    records = [f"TY  - JOUR\nTI  - {text}\nVL  - {i}\nER  - \n" for i, text in enumerate(documents)]
    library = np.delete(np.arange(len(y)), np.flatnonzero(y)[in_library:3])
    Path("library.ris").write_text("\n".join(records[i] for i in library))
    Path("known.ris").write_text("\n".join(records[i] for i in np.flatnonzero(y)[:3]))
    command("train --positive known.ris --unlabeled library.ris --question Relevant? --out model")
    search = pu.Search("model")
    for _ in range(5):
        rows = search.next(8)
        search.record(rows.with_columns(verdict=y[library[rows["row"]]]))
    assert search.status()["found"] == 25
    command("status model --found found.ris")
    volumes = [line[6:] for line in Path("found.ris").read_text().splitlines() if line[:2] == "VL"]
    assert sorted(map(int, volumes)) == np.flatnonzero(y).tolist()
    if in_library == 3:
        assert search.update().report["rows"]["found_by_verdicts"] == 22
