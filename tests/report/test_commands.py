"""`predict` and `evaluate`, as whole processes."""

import json
import subprocess
import sys

import pandas as pd
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("report")]
SCRIPT = """
import atexit, sys
from pu_keras.cli import main
atexit.register(lambda: print("tensorflow" in sys.modules))
main()
"""


@pytest.fixture(scope="module")
def run(trained, claims, tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    trained.save(folder / "model")
    table, y = claims(300, seed=7)
    table.assign(outcome=y).to_csv(folder / "new.csv", index=False)
    table.assign(age=None).to_csv(folder / "changed.csv", index=False)
    table.drop(columns="age").to_csv(folder / "short.csv", index=False)

    def run(line):
        command = [sys.executable, "-c", SCRIPT, *line.split()]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)

    run.folder = folder
    return run


def test_predict_warns_of_a_changed_column_and_writes_the_top(run):
    done = run("predict model changed.csv --top 5 --explain --out top.csv")
    assert done.returncode == 0
    assert "Warning: In changed.csv, 'age' is empty" in done.stderr
    assert " of 300 rows, at a threshold of 0.5" in done.stderr
    assert pd.read_csv(run.folder / "top.csv")["reason_1"].str.match("plan|amount").sum() == 5


def test_strict_ends_with_status_2_and_writes_nothing(run):
    done = run("predict model changed.csv --strict --out strict.csv")
    assert done.returncode == 2 and "'age'" in done.stderr and "leave out --strict" in done.stderr
    assert not (run.folder / "strict.csv").exists()


def test_evaluate_writes_its_report(run):
    assert run("evaluate model new.csv --truth outcome --out checked").returncode == 0
    report = json.loads((run.folder / "checked" / "report.json").read_text())
    assert report["prior"]["estimate"] == pytest.approx(
        pd.read_csv(run.folder / "new.csv")["outcome"].mean()
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict nowhere new.csv --out s.csv", "not a model folder"),
        ("predict model short.csv --out s.csv", "lacks the column 'age'"),
        ("predict model new.csv --out s.csv --top 0", "--top must be"),
        ("evaluate model new.csv --truth result", "no column 'result' (--truth"),
    ],
)
def test_a_mistake_is_reported_before_tensorflow_loads(run, line, message):
    done = run(line)
    assert (done.returncode, done.stdout.strip()) == (2, "False")
    assert message in done.stderr
