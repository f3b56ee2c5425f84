"""What works on JAX and PyTorch where everything is installed. test_backends.py runs it."""

import re
from dataclasses import replace
from pathlib import Path

import keras
import keras_tuner as kt
import numpy as np
import pytest
import toys
from keras import layers

import pu_keras as pu
from pu_keras.training.learners import registry

TABLE, TRUTH = toys.customers(1200)


@pytest.fixture(autouse=True)
def _short(monkeypatch, tmp_path):
    learners = {"network": replace(registry.LEARNERS["network"], steps=150)}
    learners["boosted trees"] = replace(registry.LEARNERS["boosted trees"], rounds=20)
    monkeypatch.setattr(registry, "LEARNERS", learners)
    monkeypatch.setattr(registry, "STUDENTS", {})
    monkeypatch.chdir(tmp_path)


def test_the_readme_example_runs_and_its_classifier_is_exported(capsys):
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    TABLE.drop(columns="id").to_csv("customers.csv", index=False)
    TABLE.drop(columns=["id", "fraud"]).to_csv("new.csv", index=False)
    found = {}
    for example in re.findall(r"```python\n(.*?)```", readme, re.DOTALL):
        exec(example, found)
    title = {"jax": "JAX", "torch": "PyTorch"}[keras.backend.backend()]
    assert f"Training on the CPU with {title}, in float32." in capsys.readouterr().err
    result = found["classifier"].export("model.tflite")
    assert result.path.exists() and result.largest_difference < 1e-4 and result.rows_checked > 99


def test_train_takes_a_named_method_and_its_folder_scores():
    data = pu.PUData.from_table(TABLE, label="fraud", id="id")
    trained = pu.train(data, method="tedn", epochs=3, learning_rate=0.01, out="model")
    assert np.mean(pu.Classifier.load("model").predict(TABLE) == TRUTH) > 0.85
    assert keras.backend.backend() in trained.page


def test_a_tuner_searches_and_a_tf_data_set_is_taken():
    train, valid = toys.case_control().split(0.25)
    space = pu.tuning.PUHyperModel(
        train, valid, "nnpu", network=lambda *_: toys.linear(), prior=0.4
    )
    tuner = kt.RandomSearch(
        space, pu.tuning.OBJECTIVE, max_trials=1, max_consecutive_failed_trials=1
    )
    tuner.search(epochs=1, verbose=0)
    assert space.best_classifier(tuner).predict([[2.0, 0.0], [-2.0, 0.0]]).tolist() == [1, 0]

    model = pu.VPU(toys.linear([0.0, 0.0]))
    model.compile(keras.optimizers.Adam(0.1))
    model.fit(toys.batches(20), validation_data=toys.batches(4), verbose=0)
    assert model.to_classifier().predict([[2.0, 0.0], [-2.0, 0.0]]).tolist() == [1, 0]


def test_an_id_past_an_embedding_is_refused():
    ids = keras.Input((), dtype="int32", name="shop")
    model = pu.UPU(keras.Model({"shop": ids}, layers.Embedding(5, 1)(ids)), prior=0.4)
    model.compile()
    with pytest.raises(pu.PUError, match="below the `input_dim`"):
        model.fit({"shop": np.array([1, 2, 3, 5], "int32")}, [1, 0, 0, 0], verbose=0)
    rows = {"shop": np.arange(40, dtype="int32") % 5}
    model.fit(rows, rows["shop"] == 0, validation_data=(rows, rows["shop"] == 0), verbose=0)
    with pytest.raises(pu.PUError, match=r"input_dim|index out of range"):
        model.to_classifier().predict({"shop": [5]})
    with pytest.raises(pu.PUError, match="Text needs TensorFlow"):
        pu.Classifier.load(Path(__file__).parents[1] / "fixtures" / "format-2" / "text")
