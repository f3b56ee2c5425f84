"""What a release stored opens whole, and gives the results that it gave then.

tests/fixtures/format-N has what the release of that format wrote. Those files never change.
"""

import json
import re
import tarfile
from pathlib import Path

import keras
import numpy as np
import polars as pl
import pytest
import stored_runs
import toys
from claims import gather

import pu_keras as pu
import pu_keras.keras_objects
from pu_keras.training.output import Output
from pu_keras.training.workspace import workspace

FIXTURES = Path(__file__).parent / "fixtures"
FIRST = json.loads((FIXTURES / "format-1" / "expected.json").read_text())
# Scores differ between AVX2 and AVX-512 by rounding, which training compounds.
SCORED, TRAINED = 1e-5, 1e-3
QUICK = ("arrays", "named_inputs", "european_table", "private", "known_negatives", "gan", "tuned")
SLOW = ("blend", "table_with_text", "text_folders", "image_folders", "backbone", "sentence_encoder")
FOLDERS = [*QUICK, "adjusted", *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)]


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    """Unpacks a fixture into the current folder, and returns what its release made of it."""
    monkeypatch.chdir(tmp_path)

    def unpack(name, version=2):
        if name in ("backbone", "sentence_encoder"):
            pytest.importorskip("keras_hub", exc_type=ImportError)
        with tarfile.open(FIXTURES / f"format-{version}" / f"{name}.tar.xz") as packed:
            packed.extractall()
        return FIRST[name] if version == 1 else json.loads(Path("stored.json").read_text())

    return unpack


def customers(**options):
    return pu.PUData.from_table("train.csv", label="fraud", **options)


def figures(table):
    rows = [line for line in table.splitlines() if line.startswith("|")]
    return re.findall(r"\d\.\d+", "".join(rows))


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_of_format_2_opens_whole_and_saves_anew(name, unpack):
    stored = unpack(name)
    source = dict(np.load("new.npz")) if name == "named_inputs" else stored["input"]
    pu.Classifier.load("model").save("again")
    classifier = pu.Classifier.load("again")
    found = classifier.predict_proba(source)
    np.testing.assert_allclose(found, stored["probability"], atol=SCORED)
    assert (found >= classifier.threshold).tolist() == stored["prediction"]
    assert classifier.prior == pytest.approx(stored["prior"])
    ranking = classifier.hidden_positives
    assert stored["ranked"] == (None if ranking is None else ranking["row"].to_list())
    assert 0 <= classifier.evaluate()["recall"].low <= 1
    if Path("model/report.json").exists():
        assert classifier.report == json.loads(Path("model/report.json").read_text())
    assert {path.name for path in Path("model").iterdir()} <= {
        path.name for path in Path("again").iterdir()
    }


@pytest.mark.slow
@pytest.mark.parametrize(("name", "source"), [("blend", "new.csv"), ("backbone", "new.npy")])
def test_a_folder_of_format_1_gives_its_old_scores_and_saves_anew(name, source, unpack):
    expected = unpack(name, 1)
    pu.Classifier.load("model").save("again")
    classifier = pu.Classifier.load("again")
    np.testing.assert_allclose(classifier.predict_proba(source), expected, atol=SCORED)
    assert classifier.evaluate()["prior"].estimate == pytest.approx(classifier.prior, abs=0.02)


@pytest.mark.parametrize("sheet", ["sheet.csv", "sheet.xlsx", "sheet-filled.csv"])
def test_a_filled_sheet_gives_its_verdicts_and_its_sample(sheet, unpack):
    stored = unpack("sheets")["verdicts"]
    verdicts = gather(sheet, customers(id="id"))[1]
    found = zip(pl.read_csv("train.csv")["id"], verdicts.values, strict=True)
    assert {name: value > 0 for name, value in found if value} == stored
    (sample,) = verdicts.rounds
    unlabeled = (pl.read_csv("train.csv")["fraud"] == 0).sum()
    assert len(sample.rows) == 60  # the five top suspects are no part of it
    assert sample.weights.sum() == pytest.approx(unlabeled - 5, rel=0.02)


def test_a_filled_sheet_without_ids_finds_its_rows(unpack):
    stored = unpack("sheet_without_ids")["verdicts"]
    verdicts = gather("sheet.csv", pu.PUData.from_arrays("p.npy", "u.npy"))[1]
    unlabeled = verdicts.values[len(np.load("p.npy")) :]
    assert {str(row): value > 0 for row, value in enumerate(unlabeled) if value} == stored
    assert len(verdicts.rounds[0].rows) == 40


def test_a_new_sheet_can_be_drawn_from_a_stored_folder_whose_table_has_moved(unpack):
    ranked = unpack("sheets")["ranked"]
    sheet = pu.review(pu.Classifier.load("model"), "new-sheet.csv", count=20, data="train.csv")
    rows = pl.read_csv(sheet)["row"]
    assert len(rows) == 20 and set(rows) <= set(ranked)


@pytest.mark.slow
@pytest.mark.usefixtures("short_training")
def test_a_stored_folder_and_its_sheet_are_taken_into_a_ledger(unpack):
    stored = unpack("sheets")["verdicts"]
    search = pu.Search("model")
    assert not search.status()["has_ledger"]
    with pytest.raises(pu.PUError, match="pu-keras update"):
        search.next()
    search.update("sheet.xlsx", "train.csv")
    assert (search.status()["reviewed"], search.status()["basis"]) == (len(stored), "review")
    assert not set(search.next(100)["id"]) & set(stored)


def test_a_search_of_format_4_opens_whole_and_takes_its_sheet(unpack):
    then, search = unpack("search", 4), pu.Search("model")
    search.write_found("found-now.csv")
    search.write_ledger("ledger-now.csv")
    for name in ("found", "ledger"):
        assert pl.read_csv(f"{name}-now.csv").equals(pl.read_csv(f"{name}.csv"))
    assert search.status()["conflicts"] == then["conflicts"] == 1
    search.record(pl.read_csv("out.csv").with_columns(verdict=pl.lit("no")))
    assert search.status()["reviewed"] == then["reviewed"] + 20


def test_a_stored_comparison_goes_on_without_repeating_a_run(unpack, capsys):
    stored = unpack("comparison")
    found = pu.compare(customers(id="id"), "nnpu", seeds=2, prior=0.35, epochs=1, out="comparison")
    assert "0 of 2 runs are still to do" in capsys.readouterr().err
    assert found.runs["pu_auc"].to_list() == stored["auc"]


def test_stored_results_are_found_by_their_run_ids(unpack):
    tables = unpack("results")
    assert len(tables) == 5
    for name, table in tables.items():
        assert figures(pu.zoo.table(Path(name).resolve())) == figures(table) != []


def test_the_results_of_the_first_release_are_found_too(unpack):
    unpack("results", 1)
    tables = sorted(Path().resolve().glob("*.md"))
    assert len(tables) == 14
    for table in tables:
        assert figures(pu.zoo.table(table.with_suffix(""))) == figures(table.read_text("utf-8"))
        assert figures(table.read_text("utf-8"))


def test_registered_keras_names_still_resolve():
    assert [n for n in FIRST["registered"] if not keras.saving.get_registered_object(n)] == []


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Skipping variable loading")  # the stock model was never fitted
def test_each_saved_method_loads_with_its_weights(unpack):
    for name, expected in unpack("methods").items():
        model = keras.saving.load_model(f"{name}.keras")
        assert type(model).__name__ == name
        np.testing.assert_allclose(stored_runs.outputs(model), expected, atol=SCORED)
    assert isinstance(model.loss, pu.losses.NNPU)  # the last is a stock model


def test_a_method_of_the_first_release_keeps_its_encoder_and_optimizer(unpack):
    expected = unpack("method", 1)
    model = keras.saving.load_model("method.keras")
    assert (type(model), model.prior, model.gamma) == (pu.NNPU, 0.35, 0.5)
    assert int(model.optimizer.iterations) == 20
    other = pu.PUData.from_table(toys.customers(300, seed=4)[0], label="fraud")  # other statistics
    found = model.to_classifier(other, calibrate=False).predict_proba("new.csv")
    np.testing.assert_allclose(found, expected, atol=SCORED)


def test_both_stages_of_a_gan_of_the_first_release_load(unpack):
    expected = unpack("gan", 1)
    stages = (keras.saving.load_model(f"{name}.keras") for name in ("gan", "second"))
    found = np.concatenate([stored_runs.outputs(stage) for stage in stages])
    np.testing.assert_allclose(found, expected, atol=SCORED)


@pytest.mark.slow
@pytest.mark.parametrize(("version", "name"), [(1, "vpu"), (2, "vpu"), (2, "gan")])
def test_a_stored_checkpoint_ends_where_an_unbroken_run_did(version, name, unpack, capsys):
    if version == 1:
        path, expected = "checkpoint.npz", unpack("checkpoint", 1)
    else:
        path, expected = f"{name}.npz", unpack("checkpoints")[name]
    model = stored_runs.FITS[name](3, pu.callbacks.Checkpoint(path))
    assert "Resuming after epoch 2" in capsys.readouterr().err
    np.testing.assert_allclose(stored_runs.outputs(model), expected, atol=TRAINED)


@pytest.mark.parametrize(
    ("name", "version"), [("unfinished_named", 1), ("unfinished_automatic", 1), ("unfinished", 2)]
)
def test_an_unfinished_run_of_another_release_starts_over(name, version, unpack, capsys):
    unpack(name, version)
    with workspace(Output(checkpoints=Path("model.partial")), customers(), {}) as folder:
        assert [path.name for path in folder.iterdir()] == ["run.npz"]
    assert "another release, so this starts over" in capsys.readouterr().err
