"""Several replicas in one process, and two real workers on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import toys

import pu_keras as pu

CHECKS = [sys.executable, str(Path(__file__).with_name("replica_checks.py"))]


@pytest.mark.parametrize("checks", [["updates", "streams"], ["methods"]], ids=lambda c: c[0])
def test_mirrored_strategy(checks):
    result = subprocess.run([*CHECKS, *checks], capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr[-4000:]


def two_workers(root, *fates):
    """Each worker has a folder of its own, as on machines that share no disk."""
    with socket.socket() as first, socket.socket() as second:
        for free in (first, second):
            free.bind(("127.0.0.1", 0))
        cluster = {"worker": [f"127.0.0.1:{free.getsockname()[1]}" for free in (first, second)]}
    workers = []
    for i, fate in enumerate(fates):
        (root / str(i)).mkdir(exist_ok=True)
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}})
        with (root / f"{i}.log").open("w") as log:
            command = [*CHECKS, "worker", str(root / str(i)), fate]
            workers.append(
                subprocess.Popen(command, env={**os.environ, "TF_CONFIG": config}, stderr=log)
            )
    try:
        return [(w.wait(300), (root / f"{i}.log").read_text()) for i, w in enumerate(workers)]
    finally:
        for worker in workers:
            worker.kill()


def test_two_workers_reach_equal_weights_and_resume_after_a_kill(tmp_path):
    np.save(tmp_path / "p.npy", toys.gaussians(300, prior=1)[0])
    np.save(tmp_path / "u.npy", toys.gaussians(800, seed=1)[0])
    (status, said), (killed, _) = two_workers(tmp_path, "live", "die")
    assert killed == -9 and status != 0, said
    assert (tmp_path / "0" / "model.partial" / "model.npz").exists()

    for status, said in two_workers(tmp_path, "live", "live"):
        assert status == 0 and "Resuming after epoch 2" in said, said
    stages = {"First stage.npz": 2 * 30, "Training.npz": 4 * 30}
    assert {path.name for path in (tmp_path / "1").iterdir()} == set(stages)  # and no output
    for stage, steps in stages.items():
        chief, other = (np.load(tmp_path / name / stage) for name in "01")
        assert chief["arr_0"] == steps
        for name in chief.files:
            np.testing.assert_array_equal(chief[name], other[name])
    classifier = pu.Classifier.load(tmp_path / "0" / "model")
    x, y = toys.gaussians(500, seed=2)
    assert np.mean(classifier.predict(x) == y) > 0.9
    assert classifier.report["training"]["replicas"] == 2


TWO = {
    "cluster": {"worker": ["127.0.0.1:1", "127.0.0.1:2"]},
    "task": {"type": "worker", "index": 0},
}


@pytest.mark.parametrize(
    ("config", "call", "message"),
    [
        (json.dumps(TWO), pu.train, "automatic method runs in one process"),
        (json.dumps(TWO), pu.tune, "Tuning runs in one process"),
        ("{worker", pu.train, "TF_CONFIG must be JSON"),
        (json.dumps(TWO | {"task": {"type": "worker", "index": 2}}), pu.train, "index.: 2"),
    ],
)
def test_a_cluster_that_cannot_be_followed_is_refused(config, call, message, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(pu.PUError, match=message):
        call(toys.case_control())
