"""Outputs survive a killed run and a full disk."""

import errno
import subprocess
import sys

import pytest

from pu_keras.utils.errors import PUError
from pu_keras.utils.files import atomic, check_free

KILLED_SAVE = """
import os, pathlib, sys
from pu_keras.utils.files import atomic

pathlib.Path.replace = lambda *_: os._exit(9)
with atomic(sys.argv[1], overwrite=True, folder=True) as draft:
    (draft / "rows").write_text("new")
    if sys.argv[2] == "while writing":
        os._exit(9)
"""


@pytest.mark.parametrize("moment", ["while writing", "between the renames"])
def test_the_next_run_undoes_a_killed_one(moment, tmp_path):
    model = tmp_path / "model [1]"
    model.mkdir()
    (model / "rows").write_text("old")
    assert subprocess.run([sys.executable, "-c", KILLED_SAVE, model, moment]).returncode == 9
    assert model.exists() == (moment == "while writing")
    with pytest.raises(PUError, match="already exists"):
        check_free(model, overwrite=False, folder=True)
    assert list(tmp_path.iterdir()) == [model]
    assert (model / "rows").read_text() == "old"


def test_a_running_save_and_a_users_folder_are_left_alone(tmp_path):
    (own := tmp_path / ".out.backup01").mkdir()
    (own / "notes").write_text("mine")
    with atomic(tmp_path / "out") as draft:
        draft.write_text("whole")
        check_free(tmp_path / "out", overwrite=False)
    assert (tmp_path / "out").read_text() == "whole"
    assert (own / "notes").exists()


def test_a_full_disk_is_named(tmp_path):
    message = r"^Can't write .*scores.csv: No space left"
    with pytest.raises(OSError, match=message) as caught, atomic(tmp_path / "a" / "scores.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.errno == errno.ENOSPC
    assert not list(tmp_path.iterdir())
