"""Several replicas in one process, and two real workers on loopback."""

import json
import multiprocessing
import socket

import numpy as np
import pytest
import replica_checks
import toys

import pu_keras as pu

# Devices and clusters are set before TensorFlow starts, so each check needs a process of its own.
# They are forked from one that has imported it, which takes longer than most of them.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["pu_keras.training.routes", "pu_keras.keras_objects"])
in_processes = pytest.mark.xdist_group("replicas")


def run(*calls):
    """Runs each function with its arguments, side by side, and returns their exit codes."""
    processes = [PROCESSES.Process(target=call[0], args=call[1:]) for call in calls]
    for process in processes:
        process.start()
    try:
        for process in processes:
            process.join(600)
        return [process.exitcode for process in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.slow
@in_processes
@pytest.mark.parametrize("check", ["updates", "streams", "methods"])
def test_mirrored_strategy(check):
    assert run((replica_checks.mirrored, check)) == [0]


def two_workers(root, *fates):
    """Each worker has a folder of its own, as on machines that share no disk."""
    with socket.socket() as first, socket.socket() as second:
        for free in (first, second):
            free.bind(("127.0.0.1", 0))
        cluster = {"worker": [f"127.0.0.1:{free.getsockname()[1]}" for free in (first, second)]}
    calls = []
    for i, fate in enumerate(fates):
        (root / str(i)).mkdir(exist_ok=True)
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}})
        calls.append((replica_checks.worker, root / str(i), config, fate))
    return [(status, (root / f"{i}.log").read_text()) for i, status in enumerate(run(*calls))]


@pytest.mark.slow
@in_processes
def test_two_workers_reach_equal_weights_and_resume_after_a_kill(tmp_path):
    np.save(tmp_path / "p.npy", toys.gaussians(300, prior=1)[0])
    np.save(tmp_path / "u.npy", toys.gaussians(800, seed=1)[0])
    (status, said), (killed, _) = two_workers(tmp_path, "live", "die")
    assert killed == -9 and status != 0, said
    assert (tmp_path / "0" / "model.partial" / "model.npz").exists()

    for status, said in two_workers(tmp_path, "live", "live"):
        assert status == 0 and "Resuming after epoch 1" in said, said
    stages = {"First stage.npz": 30, "Training.npz": 2 * 30}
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
