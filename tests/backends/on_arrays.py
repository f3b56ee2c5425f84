"""What works without TensorFlow, polars and LightGBM. test_backends.py runs it."""

import json
import os
import sys

sys.modules.update(dict.fromkeys(["tensorflow", "polars", "lightgbm"]))

import keras  # noqa: E402
import numpy as np  # noqa: E402
import pytest  # noqa: E402
import several_labels  # noqa: E402
import steps  # noqa: E402
from keras import layers  # noqa: E402

import pu_keras as pu  # noqa: E402
from pu_keras.backends import backend  # noqa: E402
from pu_keras.training.fitting import training_policy  # noqa: E402

RANDOM = np.random.default_rng(0)
Y = RANDOM.random(2000) < 0.4
X = (RANDOM.normal(size=(2000, 2)) + np.where(Y, 2, -2)[:, None] * [1, 0]).astype("float32")
LABELS = Y & (RANDOM.random(2000) < 0.5)
TRAIN, VALID = pu.PUData.from_labels(X, LABELS).split(0.25)


def small(*more):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input((2,)), layers.Dense(8, "relu"), *more, layers.Dense(1)])


def accuracy(probabilities):
    return np.mean((np.ravel(probabilities) > 0.5) == Y)


def test_every_method_takes_its_steps(monkeypatch):
    for name, draw in steps.fixed_noise().items():
        monkeypatch.setattr(backend, name, draw)
    np.savez(os.environ["OUTCOMES"], **steps.outcomes())


def test_noise_follows_the_stream_and_the_step():
    places = [(1, 2), (1, 2), (2, 1), (1, 3)]
    draws = [backend.normal([4000], backend.stream(*place)) for place in places]
    first, again, *others = map(keras.ops.convert_to_numpy, draws)
    assert np.array_equal(first, again) and abs(first.std() - 1) < 0.05
    assert all(abs(np.corrcoef(first, other)[0, 1]) < 0.06 for other in others)


def test_fit_on_arrays_with_metrics_a_saved_file_and_a_classifier(tmp_path):
    model = pu.NNPU(small(), prior=0.4)
    model.compile(keras.optimizers.Adam(0.03), metrics=[pu.metrics.PUAUC()])
    history = model.fit(X, LABELS, batch_size=64, epochs=2, validation_split=0.2, verbose=0).history
    assert 0.75 < history["val_pu_auc"][-1] < 0.85  # a perfect ranking has 1 − 0.4/2
    assert accuracy(model.predict(X, batch_size=2000, verbose=0)) > 0.95
    classifier = model.to_classifier()
    assert accuracy(classifier.predict_proba(X)) > 0.95
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert int(loaded.optimizer.iterations.numpy()) == int(loaded.step.numpy()) == 50
    with pytest.raises(pu.PUError, match="needs TensorFlow, which isn't installed"):
        classifier.export(tmp_path / "model.tflite")


def test_a_resumed_gan_with_several_steps_in_a_call_ends_as_an_unbroken_one(tmp_path):
    def fitted(epochs, at_once, *callbacks):
        generator = keras.Sequential([keras.Input((2,)), layers.Dense(2)])
        generator.set_weights([np.eye(2), np.zeros(2)])
        gan = pu.DGAN(generator, small(layers.Dropout(0.3)))
        gan.compile(steps_per_execution=at_once)
        gan.fit(TRAIN.batches(32, steps=4), epochs=epochs, callbacks=list(callbacks), verbose=0)
        return np.concatenate([*map(np.ravel, gan.get_weights())])

    pictures = pu.callbacks.GeneratedSamples(tmp_path)
    half = fitted(1, 1, pu.callbacks.Checkpoint(tmp_path / "state.npz"), pictures)
    resumed = fitted(2, 1, pu.callbacks.Checkpoint(tmp_path / "state.npz"))
    np.testing.assert_allclose(resumed, fitted(2, 2), atol=1e-5)
    assert np.abs(resumed - half)[2:].max() > 1e-3 and (tmp_path / "samples-0001.png").exists()


@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_learns(precision):
    with training_policy(precision):
        model = pu.VPU(small())
    model.compile(keras.optimizers.Adam(0.05))
    model.fit(TRAIN.batches(64, steps=60), verbose=0)
    assert model.network.layers[0].compute_dtype == precision[6:]
    assert hasattr(model.optimizer, "inner_optimizer") == (precision == "mixed_float16")
    assert accuracy(model.to_classifier(VALID).predict_proba(X)) > 0.93


def test_a_stock_model_learns_with_a_loss_and_refuses_other_labels():
    model = small()
    model.compile(keras.optimizers.Adam(0.03), pu.losses.NNPU(prior=0.4))
    model.fit(X, LABELS, batch_size=100, epochs=3, verbose=0)
    assert accuracy(model.predict(X, batch_size=2000, verbose=0) + 0.5) > 0.95
    with pytest.raises(Exception, match="must be 1, 0 or -1"):
        model.evaluate(X[:100], 2 * LABELS[:100], batch_size=100, verbose=0)


@pytest.mark.parametrize("activation", ["sigmoid", "softmax"])
def test_a_loss_refuses_probabilities(activation):
    model = keras.Sequential([keras.Input((2,)), layers.Dense(2, activation)])
    model.compile("adam", pu.losses.VPU())
    with pytest.raises(Exception, match="needs logits"):
        model.fit(X, np.stack([LABELS, LABELS], 1), verbose=0)


@pytest.mark.parametrize("wrong", [2, 0.9, np.nan])
def test_other_labels_make_a_metric_nan(wrong):
    for metric in pu.metrics.PUAUC(), pu.metrics.EstimatedAUC(0.4), pu.metrics.EstimatedF1(0.4):
        metric.update_state([1, 0, -1, wrong], [0.9, 0.1, 0.2, 0.8])
        assert np.isnan(float(metric.result()))
        metric.reset_state()
        metric.update_state([1, 0, -1, 1], [0.9, 0.1, 0.2, 0.8])
        assert float(metric.result()) == pytest.approx(1)


def test_a_stock_model_learns_several_labels(tmp_path):
    several_labels.check_tagger(tmp_path)


def test_a_probability_is_refused_behind_layers_that_make_no_logit_of_it():
    several_labels.check_probabilities_are_refused()


def test_a_zoo_network_is_fine_tuned():
    network = pu.networks.backbone((14, 14, 3), "vpu-fashion")
    images = RANDOM.random((40, 14, 14, 3), np.float32)
    data = pu.PUData.from_labels(images, np.arange(40) < 10)
    model = pu.NNPU(network, 0.4)
    model.compile("adam", jit_compile=False)
    model.fit(data.batches(8, steps=2), verbose=0)
    logits = keras.ops.convert_to_numpy(model.to_classifier(data).network(images))
    assert logits.shape == (40, 1) and logits.std() > 0


def test_a_recipe_runs_and_records_its_back_end(tmp_path):
    pu.zoo.run("dgan-fig8", out=tmp_path, steps=2, only={"shape": "rings"})
    (file,) = tmp_path.glob("*/records-*.jsonl")
    record = json.loads(file.read_text())
    assert keras.backend.backend() in record["versions"] and record["metrics"]


def test_what_needs_tensorflow_says_so():
    with pytest.raises(pu.PUError, match=r"Text needs TensorFlow.*KERAS_BACKEND=tensorflow"):
        pu.PUData.from_labels({"word": ["a", "b"]}, [1, 0]).batches()
    with pytest.raises(pu.PUError, match="`map` on batches needs KERAS_BACKEND=tensorflow"):
        TRAIN.batches().map(abs)


@pytest.mark.skipif(keras.backend.backend() != "torch", reason="only PyTorch has global generators")
def test_a_step_on_the_cpu_starts_no_gpu(monkeypatch):
    import torch

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for name in ("get_rng_state", "manual_seed_all"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: pytest.fail("a GPU was touched"))
    x = np.random.default_rng(0).normal(size=(60, 3)).astype("f")
    model = pu.UPU(pu.networks.mlp((3,), [8], dropout=0.5), 0.4)
    model.compile("sgd")
    batches = pu.PUData.from_arrays(x[:20], x[20:]).batches(steps=2)
    assert np.isfinite(model.fit(batches, verbose=0).history["loss"]).all()
