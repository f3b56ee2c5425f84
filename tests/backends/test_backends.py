"""Keras picks its back end as it is imported, so each other one is tested in its own process."""

import importlib.util
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import keras
import numpy as np
import pytest
import steps

import pu_keras as pu
from pu_keras.backends import backend, devices

OTHERS = ["jax", "torch"]


def passes(file, name, **settings):
    if importlib.util.find_spec(name) is None:
        pytest.skip(f"needs the `{name}` extra")
    flags = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
    settings |= {"KERAS_BACKEND": name, "XLA_FLAGS": f"{flags} --xla_cpu_use_fusion_emitters=false"}
    command = [sys.executable, "-m", "pytest", "-q", "--noconftest", "--tb=short", "-W", "ignore"]
    command.append(Path(__file__).with_name(file))
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]


@cache
def on_tensorflow():
    with pytest.MonkeyPatch.context() as patch:
        for name, draw in steps.fixed_noise().items():
            patch.setattr(backend, name, draw)
        return steps.outcomes()


@pytest.mark.slow
@pytest.mark.xdist_group("back ends")
@pytest.mark.parametrize("name", OTHERS)
def test_methods_work_on_arrays_and_agree_with_tensorflow(name, tmp_path):
    passes("on_arrays.py", name, OUTCOMES=str(tmp_path / "outcomes.npz"))
    with np.load(tmp_path / "outcomes.npz") as found:
        assert set(found) == set(on_tensorflow())
        for method, expected in on_tensorflow().items():
            np.testing.assert_allclose(found[method], expected, atol=2e-5, err_msg=method)


@pytest.mark.slow
@pytest.mark.parametrize("name", OTHERS)
def test_tables_are_trained_on_tuned_and_exported(name):
    passes("on_tables.py", name)


def test_a_gpu_is_named_and_one_that_goes_unused_is_noticed(monkeypatch, tmp_path, capsys):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices, "DRIVER", tmp_path)
    monkeypatch.setattr(backend, "accelerator", lambda: None)
    devices.announce("float32")
    assert "a GPU that TensorFlow can't use" in capsys.readouterr().err

    asked = []
    monkeypatch.setattr(backend, "accelerator", lambda: "NVIDIA T4")
    monkeypatch.setattr(backend, "repeatably", lambda: asked.append(True))
    devices.announce("mixed_float16")
    assert capsys.readouterr().err == "Training on NVIDIA T4 with TensorFlow, in mixed_float16.\n"
    assert asked


def test_an_id_past_an_embedding_is_refused_though_xla_would_read_it():
    ids = keras.Input((), dtype="int32", name="shop")
    model = pu.UPU(keras.Model({"shop": ids}, keras.layers.Embedding(5, 1)(ids)), prior=0.4)
    model.compile()
    with pytest.raises(pu.PUError, match=r"below the `input_dim`.*5 is not in \[0, 5\)"):
        model.fit({"shop": np.array([1, 2, 3, 5], "int32")}, [1, 0, 0, 0], verbose=0)
