"""Commands show their own messages and real errors, and nothing else, on every processor."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

STORED = Path(__file__).parent / "fixtures" / "format-1"
NOTE = "I0000 00:00:1798268624.068315    8285 port.cc:153] oneDNN custom operations are on."
FAILURE = "F0000 00:00:1798268624.068315    8285 cpu_feature_guard.cc:38] AVX is missing."


def python(*arguments, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "TF_CPP_MIN_LOG_LEVEL"} | variables
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, env=environment
    )


def silenced(code, **variables):
    start = "import os, sys; from pu_keras.cli.quiet import silence_libraries; silence_libraries()"
    return python("-c", f"{start}\n{code}", **variables)


def test_a_command_is_quiet_with_onednn_on(tmp_path):
    out = tmp_path / "scores.csv"
    arguments = ["predict", STORED / "images", STORED / "images.npy", "--out", out]
    result = python("-m", "pu_keras", *arguments, TF_ENABLE_ONEDNN_OPTS="1")
    lines = [line for line in result.stderr.splitlines() if line and "Scoring" not in line]
    assert (result.returncode, lines[2:]) == (0, [f"Wrote {out}."])
    assert lines[0].startswith("Flagged") and lines[1].startswith("All rows together should")


def test_only_notes_are_dropped_and_a_crash_keeps_its_last_words():
    native = f"{NOTE}\nlibcuda.so: cannot open\n{FAILURE}\n".encode()
    result = silenced(f"print({NOTE!r}, file=sys.stderr); os.write(2, {native!r}); os._exit(1)")
    assert result.stderr.splitlines() == [NOTE, "libcuda.so: cannot open", FAILURE]


def test_a_traceback_shows():
    assert silenced("1 / 0").stderr.endswith("ZeroDivisionError: division by zero\n")


def test_the_log_level_brings_the_notes_back():
    result = silenced(f"os.write(2, {NOTE.encode()!r})", TF_CPP_MIN_LOG_LEVEL="0")
    assert result.stderr == NOTE


@pytest.mark.parametrize("command", ["", "train", "zoo run"])
def test_help_shows_no_type_for_flags(command):
    printed = python("-m", "pu_keras", *command.split(), "--help").stdout
    assert "--help" in printed and "<bool>" not in printed
