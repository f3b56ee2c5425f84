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

TRAIN, VALID = toys.case_control().split(0.25)
X, Y = toys.gaussians(500, seed=1)
NEGATIVES = toys.gaussians(300, prior=0.0, seed=2)[0]
EPOCHS = 4
# Compiling is slow, so most methods resume from a checkpoint of the run that all their tests share.
FROM_THE_START = ("dgan", "vpu", "rank-pruning")
AFTER_THREE_EPOCHS = {}

every_method = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in METHODS]
)


class Stop(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        if epoch == 3:
            raise KeyboardInterrupt


def small(*more):
    return keras.Sequential(
        [keras.Input((2,)), keras.layers.Dense(16, "relu"), *more, keras.layers.Dense(1)]
    )


def first_model(name, xla):
    """A method with dropout, or a GAN with dropout and spectral normalization too."""
    entry = METHODS[name]
    keras.utils.set_random_seed(0)
    arguments = entry.defaults.get("options", {}) | entry.fixed
    arguments |= {"prior": 0.4} if entry.needs_prior else {}
    arguments |= {key: 2 for key in ("warmup_epochs", "fold_epochs") if key in entry.arguments}
    if not entry.two_stage:
        model = entry.cls(small(keras.layers.Dropout(0.1)), **arguments)
        model.compile(keras.optimizers.Adam(0.01), jit_compile=xla)
        return model
    generator = keras.Sequential(
        [keras.Input((4,)), keras.layers.Dense(16, "relu"), keras.layers.Dense(2)]
    )
    spectral = keras.layers.SpectralNormalization(keras.layers.Dense(16, "relu"))
    model = entry.cls(generator, small(spectral, keras.layers.Dropout(0.1)), **arguments)
    model.compile(
        keras.optimizers.Adam(0.01, 0.5), keras.optimizers.Adam(0.005, 0.5), jit_compile=xla
    )
    return model


def fit(name, model, epochs=EPOCHS, steps=40, **options):
    negative = NEGATIVES if METHODS[name].needs_negatives else None
    return model.fit(
        TRAIN.batches(64, steps=steps, negative=negative), epochs=epochs, verbose=0, **options
    )


def second_stage(gan, xla):
    model = gan.second_stage(small(), warmup_epochs=1)
    model.compile(keras.optimizers.Adam(0.01), jit_compile=xla)
    return model


@cache
def trained(name):
    """The first model, and the one that classifies."""
    first = last = first_model(name, xla=True)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "state.npz"

        def keep(epoch, logs):
            if epoch == 3:
                AFTER_THREE_EPOCHS[name] = path.read_bytes()

        keeper = keras.callbacks.LambdaCallback(on_epoch_begin=keep)
        fit(name, first, callbacks=[pu.callbacks.Checkpoint(path), keeper])
    if METHODS[name].two_stage:
        last = second_stage(first, xla=False)
        fit(name, last, epochs=2)
    return first, last


def state(model):
    optimizers = [v for optimizer, _ in model._optimized() for v in optimizer.variables]
    return [variable.numpy() for variable in (*model.weights, *optimizers)]


def assert_same(first, second):
    for a, b in zip(state(first), state(second), strict=True):
        np.testing.assert_array_equal(a, b)


@every_method
def test_learns_and_scores_each_row_alone_within_0_and_1(name):
    first, last = trained(name)
    classifier = last.to_classifier(VALID)
    assert np.mean(classifier.predict(X) == Y) > 0.93
    rows = np.concatenate([X, 1e4 * X[:20]])
    for predict in (classifier.predict_proba, first, last):
        together = np.ravel(predict(rows))
        assert ((together >= 0) & (together <= 1)).all()
        np.testing.assert_allclose(np.ravel(predict(rows[3:4])), together[3], atol=1e-5)


@every_method
def test_keras_file_round_trips_with_its_optimizers(name, tmp_path):
    for model in dict.fromkeys(trained(name)):
        model.save(tmp_path / "model.keras")
        loaded = keras.saving.load_model(tmp_path / "model.keras")
        assert type(loaded) is type(model)
        assert_same(loaded, model)
        np.testing.assert_array_equal(loaded(X), model(X))


@every_method
def test_the_same_seed_gives_the_same_model_even_across_a_resume(name, tmp_path):
    unbroken, path = trained(name)[0], tmp_path / "state.npz"
    checkpoint = pu.callbacks.Checkpoint(path)
    if name in FROM_THE_START:
        with pytest.raises(KeyboardInterrupt):
            fit(name, first_model(name, xla=True), callbacks=[checkpoint, Stop()])
    else:
        path.write_bytes(AFTER_THREE_EPOCHS[name])
    resumed = first_model(name, xla=True)
    history = fit(name, resumed, callbacks=[checkpoint])
    assert_same(resumed, unbroken)
    assert len(history.history["loss"]) == EPOCHS


@every_method
def test_mixed_precision_trains_and_keeps_float32_weights(name):
    policy = ("mixed_float16", "mixed_bfloat16")[list(METHODS).index(name) % 2]
    policies = [policy] if name not in ("dgan", "vpu") else ["mixed_float16", "mixed_bfloat16"]
    for policy in policies:
        with training_policy(policy):
            model = first_model(name, xla=False)
            before = {id(variable): variable.numpy() for variable in model.trainable_weights}
            fit(name, model, epochs=3, steps=3)
        for optimizer, _ in model._optimized():
            assert isinstance(optimizer, keras.optimizers.LossScaleOptimizer) == (
                policy == "mixed_float16"
            )
        half = tf.as_dtype(policy.removeprefix("mixed_"))
        for variable in model.trainable_weights:
            if variable.name == "kernel":
                value = variable.numpy()
                start = before.get(id(variable), 0)  # fit builds LBE's linear model, from zeros
                assert value.dtype == np.float32
                assert (value != start).any()
                assert np.mean(value == tf.cast(tf.cast(value, half), "float32")) < 0.2


@every_method
def test_exports_agree(name, tmp_path):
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


@every_method
def test_named_inputs_train_or_are_refused_first(name):
    """Two steps in each phase, run eagerly, which takes less time than tracing them."""
    entry, inputs = METHODS[name], {key: keras.Input((1,)) for key in "ab"}
    network = keras.Model(inputs, keras.layers.Dense(1)(inputs["a"] - inputs["b"]))
    rows = [{"a": x[:, :1], "b": x[:, 1:]} for x in (X[Y], X, NEGATIVES)]
    data = pu.PUData.from_arrays(*rows[:2], negative=rows[2] if entry.needs_negatives else None)
    arguments = entry.fixed | ({"prior": 0.4} if entry.needs_prior else {})
    arguments |= {k: 1 for k in ("warmup_epochs", "fold_epochs") if k in entry.arguments}
    model = entry.cls(*[small()] * entry.two_stage, network, **arguments)
    model.compile(run_eagerly=True)
    if entry.two_stage:
        with pytest.raises(pu.PUError, match="one tensor of floats"):
            model.fit(data, verbose=0)
        return
    before = network.get_weights()[0]
    model.fit(data, batch_size=250, epochs=2, verbose=0)
    assert network.get_weights()[0] != before


@pytest.mark.xdist_group("dgan")
def test_a_second_stage_resumes_into_its_refinement(tmp_path):
    gan = trained("dgan")[0]  # before the seed is set, since training it sets another

    def stage():
        keras.utils.set_random_seed(1)
        return second_stage(gan, xla=False)

    unbroken, resumed = stage(), stage()
    fit("dgan", unbroken, steps=5)
    checkpoint = pu.callbacks.Checkpoint(tmp_path / "state.npz")
    with pytest.raises(KeyboardInterrupt):
        fit("dgan", stage(), steps=5, callbacks=[checkpoint, Stop()])
    fit("dgan", resumed, steps=5, callbacks=[checkpoint])
    assert resumed.discarded.numpy() > 0
    assert_same(resumed, unbroken)
