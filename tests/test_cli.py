"""The command, as users run it."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toys

from pu_keras import cli
from pu_keras.cli.train import METHOD_HELP
from pu_keras.methods.registry import pu_methods

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "pu_keras"]
MODEL = Path(__file__).parent / "fixtures" / "format-1" / "table"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, and returns its exit status and its messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(line):
        monkeypatch.setattr(
            sys, "argv", ["pu-keras", *(w.format(model=MODEL) for w in line.split())]
        )
        with pytest.raises(SystemExit) as end:
            cli.main()
        printed = capsys.readouterr()
        assert printed.out == ""
        return end.value.code, printed.err

    return run


def test_a_table_prints_where_the_code_page_lacks_its_letters(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    printed = subprocess.check_output([*COMMAND, "zoo", "table", "dgan-table2-one"])
    assert "π = 0.5" in printed.decode("utf-8")


def test_help_lists_every_method():
    listed = METHOD_HELP.removeprefix("One of ").rstrip(".").split(", ")
    assert set(listed) == {"auto", *pu_methods()}


def test_help_does_not_import_tensorflow():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "train", "--help"],
        capture_output=True,
        text=True,
    )
    assert "--positive" in result.stdout
    assert "tensorflow" not in result.stderr


@pytest.mark.usefixtures("short_training")
def test_from_a_spreadsheet_to_scores_and_an_export(run):
    toys.customers(1200)[0].to_csv(
        "train.csv", sep=";", decimal=",", index=False, encoding="utf-16"
    )
    table, y = toys.customers(500, seed=1)
    table.drop(columns="fraud").to_parquet("new.parquet")
    status, messages = run("train train.csv --label fraud --out model --time-budget 0.001")
    assert status == 0
    assert "Assuming single-sample data" in messages and "1 date" in messages
    report = json.loads(Path("model/report.json").read_text())
    for name in ("prior", "accuracy", "precision", "recall", "auc"):
        assert report[name]["low"] <= report[name]["estimate"] <= report[name]["high"]

    assert run("predict model new.parquet --out scores.csv --keep id")[0] == 0
    scores = pd.read_csv("scores.csv")
    assert list(scores) == ["id", "probability", "prediction"]
    assert (scores["id"] == table["id"]).all()
    assert np.mean(scores["prediction"] == y) > 0.9
    for option in ("--prior 0.01", "--threshold 0.95", "--target-recall 0.3"):
        assert run(f"predict model new.parquet --out scores.csv --overwrite {option}")[0] == 0
        assert pd.read_csv("scores.csv")["prediction"].sum() < scores["prediction"].sum()
    assert (
        run("export model --format tflite --out m.tflite --threshold 0.7 --data new.parquet")[0]
        == 0
    )
    assert json.loads(Path("m.tflite.json").read_text())["threshold"] == 0.7


def test_a_killed_run_goes_on_and_its_model_loads_in_a_new_process(tmp_path):
    x, y = toys.gaussians(2000)
    np.save(tmp_path / "p.npy", toys.gaussians(400, prior=1, seed=1)[0])
    np.save(tmp_path / "u.npy", x)
    train = [
        *COMMAND,
        *[
            "train",
            "--positive",
            "p.npy",
            "--unlabeled",
            "u.npy",
            "--out",
            "m",
            "--method",
            "nnpu",
            "--set",
            "gamma=0.5",
        ],
    ]
    with subprocess.Popen(train, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while not (tmp_path / "m.partial" / "model.npz").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    messages = subprocess.run(
        train, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr
    assert "Resuming after epoch" in messages and "No prior was given" in messages
    assert "WARNING" not in messages and "tensorflow" not in messages
    assert json.loads((tmp_path / "m" / "report.json").read_text())["training"]["gamma"] == 0.5
    subprocess.run([*COMMAND, "predict", "m", "u.npy", "--out", "s.csv"], cwd=tmp_path, check=True)
    assert np.mean(pd.read_csv(tmp_path / "s.csv")["prediction"] == y) > 0.95


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --out m", "Give either TABLE"),
        ("train t.csv --label nothing --out m", "nothing"),
        ("train missing.csv --label fraud --out m", "missing.csv does not exist"),
        ("train t.csv --label fraud --out m --prior 1.5", "1.5"),
        ("train t.csv --label fraud --out m --method best", "'best'"),
        ("train t.csv --label fraud --out m --set weight", "NAME=VALUE"),
        ("train t.csv --label fraud --out t.csv", "must be a folder"),
        ("train --positive x.npy --unlabeled t.csv --out m", "t.csv is a table"),
        ("train --positive x.npy --unlabeled x.npy --group id --out m", "--group has no effect"),
        ("tune t.csv --label fraud --out m --tuner grid", "'grid'"),
        ("predict . t.csv --out s.csv", "not a model folder"),
        ("predict {model} x.npy --out s.csv", "reads a table"),
        ("predict {model} t.csv --out x.npy", "already exists"),
        ("predict {model} t.csv --out t.csv --overwrite", "must not be the input"),
        ("predict {model} t.csv --out s.csv --threshold 0.5 --target-recall 0.5", "only one"),
        ("predict {model} t.csv --out s.xlsx", "go to a CSV file"),
        ("predict {model} t.csv --out s.csv --target-precision 90", "--target-precision must lie"),
        ("train t.csv --label fraud --out m --method upu --set a=1", "--set must be one of"),
        ("train t.csv --label fraud --out m --method upu --time-budget=5", "--time-budget has no"),
        ("export {model} --out m.keras", "a .tflite or .onnx file, or a folder"),
        ("zoo run dgan-fig6 --only prior=0.9", "`split.prior` must be one of"),
        ("export {model} --format onnx --out m.tflite", "doesn't fit the --format"),
    ],
)
def test_a_mistake_ends_with_status_2_and_leaves_nothing(run, line, message, tmp_path):
    toys.customers(100)[0].to_csv("t.csv", index=False)
    np.save("x.npy", np.ones((9, 2)))
    status, messages = run(line)
    assert status == 2
    assert message in messages.splitlines()[-1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["t.csv", "x.npy"]


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("train a.csv --label x --out m --label y", "--label"),
        ("predict {model} a.csv --out=a --out b", "--out"),
        ("export {model} --out a.onnx --threshold 0.1 --threshold 0.1", "--threshold"),
        ("zoo run any --out a --out b", "--out"),
    ],
)
def test_an_option_that_takes_one_value_is_refused_twice(run, line, option):
    status, message = run(line)
    assert (
        status == 2 and f"{option} takes one value, but is given 2 times. Give it once." in message
    )
    assert ("several labels" in message) == (option == "--label")


def test_lists_and_switches_may_be_repeated_and_a_value_may_look_like_an_option(run):
    table = pd.read_csv(MODEL.with_suffix(".csv")).assign(**{"--out": 1, "other": 2})
    table.to_csv("a.csv", index=False)
    line = "predict {model} a.csv --keep --out --keep other --out s.csv --overwrite --overwrite"
    assert run(line)[0] == 0
    assert pd.read_csv("s.csv")["other"].eq(2).all()
