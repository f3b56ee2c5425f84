"""`compare`: shared splits, one prior, the truth kept apart, and resuming."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tensorflow as tf
import toys

import pu_keras as pu
from pu_keras.cli.commands import app
from pu_keras.training.comparing import runs
from pu_keras.training.comparing.results import Comparison
from pu_keras.utils.errors import Diverged

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("short_training")]
X, Y = toys.gaussians(1200, seed=1)
LABELED = Y & (np.arange(1200) % 2 == 0)
DATA = pu.PUData.from_labels(X, LABELED)
HINGE = """import tensorflow as tf
import pu_keras as pu

class Hinge(pu.Method):
    def objective(self, positive, unlabeled):
        on_p = tf.reduce_mean(tf.nn.relu(1 - positive))
        return on_p + tf.reduce_mean(tf.nn.relu(1 + unlabeled))
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = {"a": X[:, 0], "b": X[:, 1], "y": LABELED, "Real": np.where(Y, "yes", "no")}
    pl.DataFrame(columns).write_csv("rows.csv")
    Path("hinge.py").write_text(HINGE)


@pytest.fixture
def pretend(monkeypatch):
    """Runs that train nothing. Returns each one's method, seed and training rows."""
    seen = []

    def train(self, contestant, data, seed, key):
        seen.append((contestant.name, seed, data))
        if contestant.name == "upu":
            raise Diverged("the loss had become nan")
        return seed, ""

    monkeypatch.setattr(runs.Runs, "_train", train)
    monkeypatch.setattr(Comparison, "write_plot", lambda *_: None)
    monkeypatch.setattr("keras.utils.clear_session", lambda: None)
    monkeypatch.setattr(runs.Runs, "rehearse", lambda *_: None)
    monkeypatch.setattr(runs, "quick_scores", lambda *_: None)
    monkeypatch.setattr(runs, "measure", lambda seed, *_: {"estimated_accuracy": 0.6 + 0.2 * seed})
    return seen


def command(*more):
    app(["compare", "rows.csv", "--label", "y", "--out", "out", *more], standalone_mode=False)


def test_the_command_with_an_own_method_and_the_truth(capsys):
    methods = ["--method", "auto", "--method", "hinge.py", "--epochs", "2", "--time-budget", "0.01"]
    command(*methods, "--seeds", "1", "--truth", "real")
    found = pl.read_csv("out/runs.csv")
    assert found.select("method", "seed").rows() == [("auto", 0), ("Hinge", 0)]
    assert found["prior"].n_unique() == 1 and found["prior"][0] == pytest.approx(0.4, abs=0.06)
    assert found["true_accuracy"].min() > 0.9
    np.testing.assert_allclose(found["estimated_accuracy"], found["true_accuracy"], atol=0.08)
    assert capsys.readouterr().out == Path("out/table.md").read_text("utf-8")
    assert Path("out/plot.png").read_bytes().startswith(b"\x89PNG")
    assert not Path("out/.checkpoints").exists()


def test_a_run_is_what_train_gives_on_the_shared_split():
    found = pu.compare(DATA, "nnpu", seeds=1, truth=Y, prior=0.4, epochs=1).runs
    rest, test = DATA.split(0.25, seed=0)
    called = pu.train(rest, method="nnpu", prior=0.4, epochs=1).predict(X[test.index]) == 1
    assert found["true_accuracy"][0] == pytest.approx(np.mean(called == Y[test.index]), abs=1e-5)
    recall = called[test.labeled].mean()
    assert found["estimated_recall"][0] == pytest.approx(recall, abs=1e-5)


def test_methods_share_each_seeds_split_and_never_get_the_truth(pretend):
    command(
        "--method", "vpu", "--method", "nnpu", "--seeds", "2", "--truth", "Real", "--prior", "0.4"
    )
    first, second, other_seed, _ = (data for _, _, data in pretend)
    assert first.index.tolist() == second.index.tolist() != other_seed.index.tolist()
    assert len(first) == pytest.approx(900, abs=2)
    assert [column.name for column in first.spec.columns] == ["a", "b"] and not first.inputs.kept


def test_a_comparison_resumes_and_grows(pretend):
    options = {"prior": 0.4, "out": "out"}
    pu.compare(DATA, ["vpu", "hinge.py"], seeds=1, **options)
    table = pu.compare(DATA, ["vpu", "hinge.py:Hinge", "upu"], seeds=2, **options).table()
    assert len(pretend) == 6
    # The mean of 0.6 and 0.8 has a standard error of 0.1.
    assert "| `vpu` | 0.700 ± 0.100 |" in table and "`upu` failed in 2 of 2 runs" in table
    Path("hinge.py").write_text(HINGE.replace("1 -", "2 -"))
    pu.compare(DATA, ["vpu", "hinge.py"], seeds=1, **options)
    assert [run[:2] for run in pretend[6:]] == [("Hinge", 0)]
    with pytest.raises(pu.PUError, match="another epochs"):
        pu.compare(DATA, "vpu", epochs=3, **options)
    with pytest.raises(pu.PUError, match="another data"):
        pu.compare(toys.case_control(), "vpu", **options)
    assert isinstance(pu.compare(DATA, "vpu", seeds=1, overwrite=True, **options), Comparison)
    assert len(pretend) == 8


def test_a_changed_class_runs_anew(pretend):
    for scale in (1, 1, 2):

        class Own(pu.Method):
            factor = scale

            def objective(self, positive, unlabeled):
                return self.factor * tf.reduce_mean(unlabeled)

        pu.compare(DATA, Own, seeds=1, prior=0.4, out="out")
    assert len(pretend) == 2


def test_the_truth_follows_simulated_rows(pretend, monkeypatch):
    def measure(seed, test, prior, truth):
        np.testing.assert_array_equal(truth, Y[test.index])
        return {"estimated_accuracy": 1.0}

    monkeypatch.setattr(runs, "measure", measure)
    found = pu.compare(pu.PUData.simulate(X, Y, n_labeled=100), "vpu", truth=Y, prior=0.4)
    assert len(found.runs) == 3


def test_a_damaged_newer_or_foreign_folder_is_refused(pretend):
    pu.compare(DATA, "vpu", seeds=1, prior=0.4, out="out")
    ledger = Path("out/comparison.json")
    for text, message in (("{", "damaged"), (json.dumps({"format_version": 2}), "newer")):
        ledger.write_text(text)
        with pytest.raises(pu.PUError, match=message):
            pu.compare(DATA, "vpu", prior=0.4, out="out")
    ledger.unlink()
    with pytest.raises(pu.PUError, match="something other than a comparison"):
        pu.compare(DATA, "vpu", prior=0.4, out="out", overwrite=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "nnup"}, "`method` must be one of.*'nnup'"),
        ({"method": []}, "`method` must be one of"),
        ({"method": "absent.py"}, "absent.py does not exist"),
        ({"method": "hinge.py:Other"}, "no method 'Other'"),
        ({"method": ["hinge.py", "hinge.py:Hinge"]}, "a name of its own"),
        ({"method": ["vpu", "pnu"]}, "pnu: The data has no known negatives"),
        ({"method": "auto", "epochs": 2}, "`epochs` has no effect"),
        ({"seeds": 0}, "`seeds` must be"),
        ({"truth": Y[:5]}, "each of the 1,200 rows"),
        ({"truth": ~Y}, "labeled rows negative"),
        ({"truth": LABELED}, "Is it the label column"),
        ({"truth": X[:, 0]}, "must hold 1/0"),
        ({"truth": "real"}, "give `truth` as an array"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(arguments, message):
    with pytest.raises(pu.PUError, match=message):
        pu.compare(DATA, **{"method": "vpu", "out": "out"} | arguments)
    assert not Path("out").exists()


def test_a_truth_that_is_a_feature_is_refused():
    data = pu.PUData.from_table("rows.csv", label="y", keep=["Real"])
    with pytest.raises(pu.PUError, match="must be read as no feature"):
        pu.compare(data, "vpu", truth="Real")


@pytest.mark.parametrize(
    ("truth", "message"), [("absent", r"'absent' \(--truth\)"), ("Y", "must be different columns")]
)
def test_the_command_names_its_own_flag_for_a_wrong_truth(truth, message):
    with pytest.raises(pu.PUError, match=message):
        command("--method", "vpu", "--truth", truth)
