"""Scoring a table in a child process."""

import subprocess
import sys
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
PROGRAM = """
import multiprocessing, sys
import pu_keras as pu

def score(table):
    try:
        return len(pu.Classifier.load(sys.argv[1]).predict_proba(table))
    except pu.PUError as error:
        return str(error)

def in_child(method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        return pool.apply_async(score, [sys.argv[2]]).get(120)

if __name__ == "__main__":
    print(in_child("fork"), score(sys.argv[2]), in_child("fork"), in_child("spawn"), sep="\\n")
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_a_forked_child_scores_a_table_or_says_to_spawn(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    folder, table = STORED.with_name("format-3") / "table", STORED / "table.csv"
    command = [sys.executable, tmp_path / "program.py", folder, table]
    early, parent, late, spawned = subprocess.check_output(command, text=True).splitlines()
    assert early == parent == spawned == str(len(table.read_text().splitlines()) - 1)
    assert 'get_context("spawn")' in late
