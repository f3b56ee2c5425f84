"""The classifier's decisions, its folder, and the promises about formats."""

import json
import shutil
from functools import cache
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import toys
from PIL import Image

import pu_keras as pu
from pu_keras.classifier import manifest
from pu_keras.utils import archive
from pu_keras.utils.files import atomic

FIXTURES = Path(__file__).parent / "fixtures"
X, Y = toys.gaussians(20_000, gap=2, seed=1)


def classifier_of(network, data):
    model = pu.UPU(network, 0.4)
    model.compile(keras.optimizers.SGD(0.0), jit_compile=False)
    model.fit(data.batches(steps=1), verbose=0)
    return model.to_classifier(data)


@cache
def ideal():
    """Its score is the first feature, which is all that the posterior depends on."""
    return classifier_of(toys.linear(), toys.case_control(5000, 20_000, gap=2))


@pytest.mark.parametrize(("prior", "error"), [(None, 0.025), (0.05, 0.04)])
def test_probabilities_are_the_posterior_under_any_prior(prior, error):
    found = ideal().adjusted(prior=prior).predict_proba(X)
    assert np.abs(found - toys.posterior(X, prior or 0.4, gap=2)).mean() < error


def test_thresholds_reach_the_wanted_precision_and_recall():
    called = ideal().adjusted(threshold=ideal().threshold_for(precision=0.9)).predict(X) == 1
    assert Y[called].mean() == pytest.approx(0.9, abs=0.04)
    eager = ideal().adjusted(threshold=ideal().threshold_for(recall=0.95))
    assert eager.predict(X)[Y].mean() == pytest.approx(0.95, abs=0.01)
    assert eager.evaluate()["recall"].estimate >= 0.95
    assert ideal().threshold == 0.5


def test_every_form_of_an_array_gives_the_same_scores(tmp_path):
    np.save(tmp_path / "x.npy", X[:300].astype(float))
    for source in (
        tmp_path / "x.npy",
        tf.data.Dataset.from_tensor_slices(X[:300]),
        X[:300].tolist(),
    ):
        np.testing.assert_allclose(
            ideal().predict_proba(source), ideal().predict_proba(X[:300]), atol=1e-6
        )
    for bad, message in ((X[:, :1], r"shape \(2,\)"), (X * np.nan, "NaN"), (X[:0], "empty")):
        with pytest.raises(pu.PUError, match=message):
            ideal().write_scores(bad, tmp_path / "scores.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["x.npy"]


def test_image_scores_name_each_file_and_the_unreadable_one(tmp_path):
    images, y = toys.bars(60)
    classifier = classifier_of(
        pu.networks.mlp((12, 12, 1), ()), pu.PUData.simulate(images, y, n_labeled=9)
    )
    Image.fromarray(images[0, ..., 0]).save(tmp_path / "a.PNG")
    (tmp_path / "b.jpg").write_bytes(b"not an image")
    classifier.write_scores(tmp_path, tmp_path / "scores.csv")
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert scores["file"].tolist() == ["a.PNG", "b.jpg"]
    expected = classifier.predict_proba(images[:1])[0]
    assert scores["probability"][0] == pytest.approx(expected, abs=1e-5)
    assert scores[["probability", "prediction"]].iloc[1].isna().all()
    with pytest.raises(pu.PUError, match=r"b\.jpg"):
        classifier.predict(tmp_path)
    with pytest.raises(pu.PUError, match="uint8 images"):
        classifier.predict(images / 255)
    with pytest.raises(pu.PUError, match="batch of images"):
        classifier.predict(images[0])


def test_saving_keeps_adjustments_and_replaces_nothing_unasked(tmp_path):
    adjusted = ideal().adjusted(prior=0.1, threshold=0.3)
    adjusted.save(tmp_path / "model")
    loaded = pu.Classifier.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X), adjusted.predict_proba(X))
    assert (loaded.prior, loaded.threshold, loaded.evaluate()) == (0.1, 0.3, adjusted.evaluate())
    with pytest.raises(pu.PUError, match="already exists"):
        ideal().save(tmp_path / "model")
    ideal().save(tmp_path / "model", overwrite=True)
    (tmp_path / "model" / ".notes").write_text("mine")
    ideal().save(tmp_path / "model", overwrite=True)
    assert (tmp_path / "model" / ".notes").read_text() == "mine"


def test_a_failed_write_leaves_what_was_there(tmp_path):
    (tmp_path / "old").write_text("old")
    for path in (tmp_path / "old", tmp_path / "new" / "file"):
        with pytest.raises(KeyboardInterrupt), atomic(path, overwrite=True) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_own_layers_load_with_custom_objects_and_lambdas_are_refused(tmp_path):
    class Double(keras.layers.Layer):
        def call(self, x):
            return 2 * x

    def with_layer(layer):
        return classifier_of(
            keras.Sequential([keras.Input((2,)), layer, toys.linear()]), toys.case_control()
        )

    with_layer(Double()).save(tmp_path / "model")
    loaded = pu.Classifier.load(tmp_path / "model")
    assert loaded.predict([[3.0, 0.0]]) == 1  # LiteRT needs no class
    with pytest.raises(pu.PUError, match="custom_objects"):
        loaded.export(tmp_path / "served")
    loaded = pu.Classifier.load(tmp_path / "model", custom_objects={"Double": Double})
    assert loaded.model(np.float32([[3, 0]]))["prediction"] == 1
    with pytest.raises(pu.PUError, match="lambda"):
        with_layer(keras.layers.Lambda(lambda x: 2 * x)).save(tmp_path / "other")


def rewrite(**changes):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("classifier.json", Path.unlink, "not a model folder"),
        ("classifier.json", lambda path: path.write_text("{"), "damaged"),
        ("classifier.json", rewrite(prior=7), "damaged"),
        ("classifier.json", rewrite(format_version=99), "version 99, from a newer pu-keras"),
        (
            "scorer.keras",
            lambda path: path.write_bytes(path.read_bytes()[:-9]),
            "damaged: scorer.keras",
        ),
        ("held_out.npz", Path.unlink, "damaged: held_out.npz"),
    ],
)
def test_a_damaged_or_newer_folder_is_named(name, damage, message, tmp_path):
    shutil.copytree(FIXTURES / "format-1" / "table", tmp_path / "model")
    damage(tmp_path / "model" / name)
    with pytest.raises(pu.PUError, match=message):
        pu.Classifier.load(tmp_path / "model")


@pytest.mark.parametrize("version", range(1, manifest.FORMAT_VERSION + 1))
@pytest.mark.parametrize(("name", "source"), [("table", "table.csv"), ("images", "images.npy")])
def test_every_released_model_format_loads(version, name, source):
    stored = FIXTURES / f"format-{version}"
    classifier = pu.Classifier.load(stored / name)
    expected = pd.read_csv(stored / f"{name}-scores.csv")
    np.testing.assert_allclose(
        classifier.predict_proba(stored / source), expected["probability"], atol=1e-5
    )
    assert classifier.report["format_version"] and len(classifier.hidden_positives)


@pytest.mark.parametrize("name", ["reviewed", "text"])
def test_what_only_format_2_stores_loads_and_is_saved_again(name, tmp_path):
    stored = FIXTURES / "format-2"
    pu.Classifier.load(stored / name).save(tmp_path / "again")
    classifier = pu.Classifier.load(tmp_path / "again")
    expected = pd.read_csv(stored / f"{name}-scores.csv")
    found = classifier.predict_proba(stored / f"{name}.csv", strict=True)
    np.testing.assert_allclose(found, expected["probability"], atol=1e-5)
    assert classifier.explain(stored / f"{name}.csv")["reason_1"][0] == expected["reason_1"][0]
    assert classifier.report["basis"] == ("review" if name == "reviewed" else "assumption")
    recall = classifier.evaluate()["recall"].estimate
    assert recall == pytest.approx(classifier.report["recall"]["estimate"], abs=0.01)


@pytest.mark.parametrize("version", range(1, archive.FORMAT_VERSION + 1))
def test_every_released_checkpoint_format_resumes(version, tmp_path):
    shutil.copy(FIXTURES / f"format-{version}" / "checkpoint.npz", tmp_path)
    model = pu.VPU(toys.linear())
    model.compile(jit_compile=False)
    callback = pu.callbacks.Checkpoint(tmp_path / "checkpoint.npz")
    model.fit(toys.case_control().batches(steps=2), epochs=3, callbacks=[callback], verbose=0)
    assert int(model.step.numpy()) == 2 * 5 + 2  # two stored epochs of five steps, and one more


def test_misplaced_and_misspelt_table_options_are_refused():
    stored = FIXTURES / "format-1"
    classifier, table = pu.Classifier.load(stored / "table"), toys.customers(9)[0]
    with pytest.raises(pu.PUError, match="Use `write_scores`"):
        classifier.predict_proba(table, keep=["id"])
    with pytest.raises(pu.PUError, match="Received: 'seperator'"):
        classifier.predict(table, seperator=",")
    with pytest.raises(pu.PUError, match="use label='fraud'"):
        pu.PUData.from_table(table, "fraud")
