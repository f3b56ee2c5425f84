"""What every registered method must do."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import keras
import numpy as np
import pytest
import tensorflow as tf
import toys
from ai_edge_litert.interpreter import Interpreter

import pu_keras as pu
from pu_keras.export import saved_model
from pu_keras.methods.registry import METHODS
from pu_keras.training.fitting import training_policy

pytestmark = pytest.mark.slow

TRAIN, VALID = toys.case_control().split(0.25)
X, Y = toys.gaussians(500, seed=1)
NEGATIVES = toys.gaussians(300, prior=0.0, seed=2)[0]
EPOCHS = 3
AFTER_TWO_EPOCHS = {}


def sharing_a_model(names):
    """Tracing and compiling take most of the time, so a method's tests share one trained model."""
    params = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in names]
    return pytest.mark.parametrize("name", params)


def small(*more):
    return keras.Sequential(
        [keras.Input((2,)), keras.layers.Dense(16, "relu"), *more, keras.layers.Dense(1)]
    )


def first_model(name, network=None, **how):
    """A method with dropout, or a GAN with dropout and spectral normalization too."""
    entry = METHODS[name]
    keras.utils.set_random_seed(0)
    arguments = entry.defaults.get("options", {}) | entry.fixed
    arguments |= {"prior": 0.4} if entry.needs_prior else {}
    arguments |= {key: 1 for key in ("warmup_epochs", "fold_epochs") if key in entry.arguments}
    if not entry.two_stage:
        model = entry.cls(network or small(keras.layers.Dropout(0.1)), **arguments)
        model.compile(keras.optimizers.Adam(0.03), **how)
        return model
    generator = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
    spectral = keras.layers.SpectralNormalization(keras.layers.Dense(16, "relu"))
    stack = [keras.Input((2,)), spectral, keras.layers.Dropout(0.1), keras.layers.Dense(1)]
    model = entry.cls(generator, network or keras.Sequential(stack), **arguments)
    model.compile(keras.optimizers.SGD(0.1, 0.5), keras.optimizers.SGD(0.1, 0.5), **how)
    return model


@cache
def batches(negative):
    return TRAIN.batches(64, steps=15, negative=NEGATIVES if negative else None)


def fit(name, model, epochs=EPOCHS, **options):
    return model.fit(batches(METHODS[name].needs_negatives), epochs=epochs, verbose=0, **options)


def second_stage(gan):
    keras.utils.set_random_seed(1)
    model = gan.second_stage(toys.linear([0.0, 0.0]), warmup_epochs=1)
    model.compile(keras.optimizers.SGD(0.5, 0.5), jit_compile=False)
    return model


def fit_and_keep(name, model):
    """Trains, and keeps the checkpoint from before the last epoch."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "state.npz"

        def keep(epoch, logs):
            if epoch == 2:
                AFTER_TWO_EPOCHS[id(model)] = path.read_bytes()

        keeper = keras.callbacks.LambdaCallback(on_epoch_begin=keep)
        fit(name, model, callbacks=[pu.callbacks.Checkpoint(path), keeper])
    return model


@cache
def trained(name):
    """The first model, and the one that classifies."""
    first = fit_and_keep(name, first_model(name))
    return first, fit_and_keep(name, second_stage(first)) if METHODS[name].two_stage else first


def variables(model):
    return [*model.weights, *(v for each, _ in model._optimized() for v in each.variables)]


def state(model):
    return [variable.numpy() for variable in variables(model)]


def assert_same(model, expected):
    for a, b in zip(state(model), expected, strict=True):
        np.testing.assert_array_equal(a, b)


def assert_resumes(name, model, unbroken, path):
    expected = state(unbroken)
    path.write_bytes(AFTER_TWO_EPOCHS[id(unbroken)])
    history = fit(name, model, callbacks=[pu.callbacks.Checkpoint(path)])
    assert_same(model, expected)
    assert len(history.history["loss"]) == EPOCHS


@sharing_a_model(METHODS)
def test_learns_under_xla_and_scores_each_row_alone_within_0_and_1(name):
    first, last = trained(name)
    assert first.jit_compile
    classifier, rows = last.to_classifier(VALID), np.concatenate([X, 1e4 * X[:20]])
    for predict in (first, last, classifier.predict_proba):
        together = np.ravel(predict(rows))
        assert ((together >= 0) & (together <= 1)).all()
        np.testing.assert_allclose(np.ravel(predict(rows[3:4])), together[3], atol=1e-5)
    assert np.mean((together[: len(X)] >= 0.5) == Y) > 0.93


@sharing_a_model(METHODS)
def test_keras_file_round_trips_with_its_optimizers(name, tmp_path):
    for model in dict.fromkeys(trained(name)):
        model.save(tmp_path / "model.keras")
        loaded = keras.saving.load_model(tmp_path / "model.keras")
        assert type(loaded) is type(model)
        assert_same(loaded, state(model))
        np.testing.assert_array_equal(loaded(X), model(X))


@sharing_a_model(METHODS)
def test_the_last_epoch_ends_the_same_when_it_runs_again_from_a_checkpoint(name, tmp_path):
    model = trained(name)[0]
    assert_resumes(name, model, model, tmp_path / "state.npz")


@sharing_a_model(["rank-pruning", "tedn", "dgan"])
def test_a_new_model_resumes_past_its_warm_up(name, tmp_path):
    first, last = trained(name)
    new = first_model(name) if first is last else second_stage(first)
    assert_resumes(name, new, last, tmp_path / "state.npz")
    assert name == "rank-pruning" or new.discarded.numpy() > 0


@sharing_a_model(["dgan", "vpu"])
def test_the_same_seed_gives_the_same_model_even_across_an_interruption(name, tmp_path):
    def stop(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    expected, model = state(trained(name)[0]), first_model(name)
    checkpoint = pu.callbacks.Checkpoint(tmp_path / "state.npz")
    with pytest.raises(KeyboardInterrupt):
        fit(name, model, callbacks=[checkpoint, keras.callbacks.LambdaCallback(stop)])
    fit(name, model, callbacks=[checkpoint])
    assert_same(model, expected)


@sharing_a_model(["dgan", "discriminator", "pusb"])
def test_exports_agree(name, tmp_path):
    """Methods' classifiers differ only in the score's sign, and in what calibrates them."""
    classifier = trained(name)[1].to_classifier(VALID)
    expected = classifier.predict_proba(X)
    lite = Interpreter(
        str(classifier.export(tmp_path / "model.tflite").path)
    ).get_signature_runner()
    (key,) = lite.get_input_details()
    np.testing.assert_allclose(lite(**{key: X})["probability"], expected, atol=1e-4)
    # Written directly, since importing TensorFlow in a new process would take most of the time.
    saved_model.write(classifier, tmp_path / "1")
    served = tf.saved_model.load(tmp_path / "1")
    found = served.signatures["serving_default"](input=X)["probability"]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def step_eagerly(name, model, names=None):
    """A step before and after any warm-up, which takes less time than tracing them."""
    data = toys.batches(1, negative=METHODS[name].needs_negatives, names=names)
    model.fit(data, epochs=1 + (model._warmup or 0), verbose=0)


POLICIES = ["mixed_float16", "mixed_bfloat16"]


@pytest.mark.parametrize(
    ("name", "policy"),
    [
        (name, policy)
        for i, name in enumerate(METHODS)
        for policy in (POLICIES if name in ("dgan", "vpu") else [POLICIES[i % 2]])
    ],
)
def test_mixed_precision_trains_and_keeps_float32_weights(name, policy):
    with training_policy(policy):
        model = first_model(name, run_eagerly=True)
        before = {id(variable): variable.numpy() for variable in model.trainable_weights}
        step_eagerly(name, model)
    for optimizer, _ in model._optimized():
        scaled = isinstance(optimizer, keras.optimizers.LossScaleOptimizer)
        assert scaled == (policy == "mixed_float16")
    half = tf.as_dtype(policy.removeprefix("mixed_"))
    for variable in model.trainable_weights:
        if variable.name == "kernel":
            value = variable.numpy()
            start = before.get(id(variable), 0)  # fit builds LBE's linear model, from zeros
            assert value.dtype == np.float32
            assert (value != start).any()
            assert np.mean(value == tf.cast(tf.cast(value, half), "float32")) < 0.2


@pytest.mark.parametrize("name", METHODS)
def test_named_inputs_train_or_are_refused_first(name):
    inputs = {key: keras.Input((1,)) for key in "ab"}
    network = keras.Model(inputs, keras.layers.Dense(1)(inputs["a"] - inputs["b"]))
    model, before = first_model(name, network, run_eagerly=True), network.get_weights()[0]
    if METHODS[name].two_stage:
        with pytest.raises(pu.PUError, match="one tensor of floats"):
            step_eagerly(name, model, "ab")
    else:
        step_eagerly(name, model, "ab")
        assert network.get_weights()[0] != before
