"""Kills, power cuts, colleagues and damage lose no verdict, and what ships holds no row."""

import os
import shutil
import stat
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import toys
from claims import TABLE, claims, command, ranked, read

import pu_keras as pu
from pu_keras.search import updating

pytestmark = [pytest.mark.xdist_group("review"), pytest.mark.usefixtures("quick")]


@pytest.fixture
def search(first):
    shutil.copytree(first[1] / "model", "model")
    search = pu.Search("model", reviewer="a")
    search.record(search.next(5).with_columns(verdict=pl.lit("no")))
    return search


class Cut(BaseException):
    pass


def test_a_cut_at_any_step_leaves_the_old_model_or_the_new(search, monkeypatch):
    new = pu.Classifier.load("model").adjusted(threshold=0.123)
    shutil.copytree("model", "before")
    seen, calls = (
        set(),
        {name: getattr(os, name) for name in ("fsync", "rename", "replace", "unlink")},
    )
    for last in range(99):
        steps = []

        def cutting(call, last=last, steps=steps):
            def step(*given, **named):
                steps.append(call)
                if len(steps) > last:  # nothing reaches the disk from here on
                    raise Cut
                return call(*given, **named)

            return step

        shutil.rmtree("model")
        shutil.copytree("before", "model")
        with monkeypatch.context() as patch, pytest.raises((Cut, StopIteration)):
            for name, call in calls.items():
                patch.setattr(os, name, cutting(call))
            new.save("model", overwrite=True)
            raise StopIteration
        seen.add(pu.Classifier.load("model").threshold)
        assert pu.Search("model").status()["reviewed"] == 5
        if len(steps) <= last:
            break
    assert seen == {0.5, 0.123} and 10 < last < 98


@pytest.mark.slow
def test_two_updates_at_once_keep_both_months_and_an_interrupted_one_goes_on(search, monkeypatch):
    before, months = search.status()["open"], {}
    for seed in (2, 3, 4):
        months[seed] = claims(100, seed)[0].assign(fraud=0)
        months[seed].to_csv(f"{seed}.csv", index=False)
    train, is_training, errors = updating.train_classifier, threading.Event(), []

    def slowly(*given):
        is_training.set()
        return train(*given)

    def other():
        is_training.wait()
        try:
            pu.Search("model").update(data="3.csv", train=False)
        except Exception as error:
            errors.append(error)

    monkeypatch.setattr(updating, "train_classifier", slowly)
    (thread := threading.Thread(target=other)).start()
    search.update(data="2.csv")
    thread.join()
    assert errors == [] and search.status()["open"] == before + 200

    monkeypatch.setattr(updating, "train_classifier", lambda *_: (_ for _ in ()).throw(Cut))
    with pytest.raises(Cut):
        search.update(data="4.csv")
    assert "came or changed after the last training" in search.status()["warnings"][-1]
    monkeypatch.setattr(updating, "train_classifier", train)
    assert len(search.update(data="4.csv").hidden_positives) == before + 300
    assert search.history()["model"].to_list() == [1, 2, 3]


@pytest.mark.slow
def test_an_update_leaves_the_folder_its_permissions_and_other_files(search):
    for path in (Path("model"), *Path("model").rglob("*")):
        path.chmod(0o2770 if path.is_dir() else 0o660)
    Path("model/.ipynb_checkpoints").mkdir()
    Path("model/Thumbs.db").write_text("mine")
    ranking = pd.read_csv("model/hidden_positives.csv").assign(verdict="no")
    ranking.to_csv("model/hidden_positives.csv")
    inode, beside = Path("model").stat().st_ino, set(Path().iterdir())
    search.update(data=claims(50, seed=2)[0])
    assert Path("model").stat().st_ino == inode and set(Path().iterdir()) == beside
    assert Path("model/Thumbs.db").read_text() == "mine"
    assert len(pd.read_csv("model/hidden_positives-edited.csv")["verdict"]) == len(ranking)
    ours = [
        path
        for path in Path("model").rglob("*")
        if path.name not in ("Thumbs.db", ".ipynb_checkpoints")
    ]
    assert {stat.S_IMODE(path.stat().st_mode) for path in ours} == {0o2770, 0o660}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: Path("model/ledger.sqlite").unlink(), "ledger.sqlite is gone"),
        (lambda: Path("model/ledger.sqlite").write_bytes(b""), "ledger.sqlite is empty"),
        (lambda: Path("model/ledger.sqlite").write_bytes(b"x" * 9000), "can't be read"),
        (lambda: shutil.rmtree("model/rows"), "is missing or damaged"),
        (lambda: next(Path("model/rows").glob("*.cells.parquet")).write_text("x"), "damaged"),
    ],
)
def test_damage_is_named_and_never_counted_as_no_verdicts(search, damage, message):
    damage()
    with pytest.raises(pu.PUError, match=message):
        pu.Search("model").next()
    assert len(pu.Classifier.load("model").predict(TABLE)) == len(TABLE)


def test_text_that_is_no_unicode_is_refused(search):
    with pytest.raises(pu.PUError, match="valid Unicode"):
        pu.Search("model", reviewer="\ud800").next()
    assert search.status()["reviewed"] == 5


def test_an_open_search_follows_a_folder_that_starts_anew(first):
    search = pu.Search(ranked(read(TABLE[:300])))
    search.next(3)
    first[0].save(search.folder, overwrite=True)
    assert search.status()["open"] == (TABLE["fraud"] == 0).sum()
    assert len([*(search.folder / "rows").glob("batch-*")]) == 2


def test_the_copy_that_ships_scores_alike_and_holds_no_row(search, first):
    command("export model --format folder --out copy")
    np.testing.assert_array_equal(
        pu.Classifier.load("copy").predict_proba(TABLE), first[0].predict_proba(TABLE)
    )
    assert {path.name for path in Path("copy").iterdir()} == {
        "classifier.json",
        "scorer.keras",
        "scorer.npz",
        "held_out.npz",
        "profile.json",
    }
    assert "claims" not in Path("copy/classifier.json").read_text()
    with pytest.raises(pu.PUError, match="holds a search"):
        command("export model --format folder --out model --overwrite")


def test_evaluate_takes_the_held_out_scores_of_training_rows(first):
    classifier, truth = first[0], TABLE["fraud"].to_numpy()
    report = pu.evaluate(classifier, TABLE, truth=truth, verbose=False)
    held = classifier.labeling.held.positive
    assert report["recall"]["estimate"] == pytest.approx(np.mean(held >= classifier.cut), abs=1e-6)
    assert "trained on 1,500 of the rows" in report["verdict"]


def test_a_classifier_from_keras_draws_a_sheet_from_a_file(by_hand):
    x, y = toys.gaussians(300)
    np.save("x.npy", x)
    by_hand(toys.linear(), pu.PUData.simulate(x, y, labeled_share=0.5)).save("model")
    command("review model --data x.npy --count 20 --out s.csv")
    sheet = pd.read_csv("s.csv")
    np.testing.assert_allclose(sheet["number 0"], x[sheet["row"], 0], rtol=1e-6)
