"""What makes commands start sooner."""

import subprocess
import sys
import threading

import pytest

from pu_keras.cli.startup import CHUNKS_AHEAD, read_ahead


def test_reading_ahead_starts_at_once_is_bounded_and_passes_errors_on():
    read, ahead = [], threading.Event()

    def chunks():
        for i in range(20):
            read.append(i)
            if len(read) == CHUNKS_AHEAD:
                ahead.set()
            yield i
        raise ValueError("a bad row")

    results, found = read_ahead(chunks()), []
    assert ahead.wait(60) and len(read) == CHUNKS_AHEAD
    with pytest.raises(ValueError, match="a bad row"):
        found.extend(results)
    assert found == list(range(20))


def test_a_large_package_loads_without_the_extras_which_stay_available():
    program = """
import gc, sys
from pu_keras.cli.startup import quicken_imports
quicken_imports()
import lightgbm
assert "pandas" not in sys.modules and gc.isenabled()
import pandas
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_obvious_positives_can_be_labeled_after_lightgbm_has_loaded_without_its_extras():
    program = """
from pu_keras.cli.startup import quicken_imports
quicken_imports()
import lightgbm, numpy as np, pu_keras as pu
x = np.random.default_rng(0).normal(size=(300, 2))
assert 20 < pu.PUData.simulate(x, x[:, 0] > 0, bias="obvious").n_positive < 70
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_users_own_file_gets_lightgbm_with_its_extras(tmp_path):
    (tmp_path / "own.py").write_text(
        "import lightgbm\n"
        "lightgbm.LGBMClassifier(verbose=-1).fit([[0], [1]], [0, 1])\n"
        "print('fitted')\n"
    )
    command = [sys.executable, "-m", "pu_keras", "zoo", "run", "dgan-fig6", "--add", "own.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "fitted" in result.stdout and "must define a subclass" in result.stderr
