"""Checks that need several devices or workers, so `test_replicas.py` runs them as processes."""

import os
import signal
import sys

import hurry
import keras
import numpy as np
import tensorflow as tf
import toys

import pu_keras as pu
from pu_keras.methods import replicas
from pu_keras.methods.registry import METHODS
from pu_keras.training.fitting import training_policy

TRAIN, VALID = toys.case_control().split(0.25)
NEGATIVES = toys.gaussians(300, prior=0.0, seed=2)[0]
EXACT = ("nnpu", "vpu-prior", "dgan", "tedn", "rank-pruning")
OTHERS = ("vpu", "pgan", "dgan-ls", "dist-pu", "upu", "genpu", "lbe", "pnu")
"""With `EXACT`, every way in which a step draws, gathers or updates."""


def small(*more):
    layers = keras.Input((2,)), keras.layers.Dense(8, "tanh"), *more, keras.layers.Dense(1)
    return keras.Sequential(layers)


def make(name, *more, optimizer=lambda: keras.optimizers.SGD(0.5), **options):
    """Without `more` layers, a step has no randomness: the generator ignores its noise."""
    entry = METHODS[name]
    keras.utils.set_random_seed(0)
    options = {**entry.fixed, **({"prior": 0.4} if entry.needs_prior else {}), **options}
    options |= {k: 1 for k in ("warmup_epochs", "fold_epochs") if k in entry.arguments}
    if not entry.two_stage:
        model = entry.cls(small(*more), **options)
        metrics = [pu.metrics.PUAUC()] if name in ("nnpu", "vpu") else None
        model.compile(optimizer(), metrics=metrics, jit_compile=False)
        return model
    noise = [keras.Input((3,)), keras.layers.Rescaling(float(bool(more)), 1.0)]
    model = entry.cls(keras.Sequential([*noise, keras.layers.Dense(2)]), small(*more), **options)
    model.compile(optimizer(), optimizer(), jit_compile=False)
    return model


def batches(name):
    return toys.batches(1, 16, negative=METHODS[name].needs_negatives)


def assert_mirrored(strategy, model):
    for variable in model.weights:
        first, second = strategy.experimental_local_results(variable.value)
        np.testing.assert_array_equal(first, second, variable.path)


def same_update(strategy, build, data):
    one = build()
    one.run_eagerly = True  # which takes less time than tracing
    start = one.get_weights()
    with strategy.scope():
        two = build()
    two.set_weights(start)
    logs = [m.fit(data, epochs=2, verbose=0).history for m in (one, two)]
    assert (
        max(abs(a - b).max() for a, b in zip(start[2:], one.get_weights()[2:], strict=True)) > 1e-3
    )
    for a, b in zip(one.get_weights(), two.get_weights(), strict=True):
        np.testing.assert_allclose(a, b, atol=2e-5)
    for key in logs[0]:
        np.testing.assert_allclose(logs[0][key], logs[1][key], atol=2e-5)
    assert_mirrored(strategy, two)


class Spread(pu.Method):
    """A user's objective that is no sum over rows."""

    def objective(self, positive, unlabeled):
        return tf.math.reduce_std(unlabeled) - tf.reduce_min(positive)


def compiled(model, **options):
    model.compile(keras.optimizers.SGD(0.5, **options), jit_compile=False)
    return model


def updates(strategy):
    """Two replicas make one replica's updates."""
    for name in EXACT:
        same_update(strategy, lambda name=name: make(name), batches(name))
    clipped = lambda: compiled(Spread(small()), global_clipnorm=0.05)  # noqa: E731
    same_update(strategy, clipped, TRAIN.batches(16, steps=2))

    # A user's own pipeline, on which nnPU's sign test fails for the first half alone.
    rows = {"positive": [[3.0, 0], [3, 1], [-2, 0], [-2, 1]], "unlabeled": [[-3.0, 0], [2, 1]]}
    data = tf.data.Dataset.from_tensors({key: np.float32(x) for key, x in rows.items()})
    same_update(strategy, lambda: compiled(pu.NNPU(toys.linear(), 0.4)), data)


def methods(strategy):
    """The other methods train too, and replicas stay equal with dropout, norms and loss scaling."""
    spectral = lambda: keras.layers.SpectralNormalization(keras.layers.Dense(4))  # noqa: E731
    extras = {"vpu": keras.layers.BatchNormalization, "pgan": keras.layers.BatchNormalization}
    extras |= {"dgan-ls": spectral, "dist-pu": lambda: keras.layers.Dropout(0.2)}
    for name in OTHERS:
        with strategy.scope(), training_policy("mixed_float16" if name == "upu" else "float32"):
            model = make(name, *([extras[name]()] if name in extras else []))
        epochs = 2 if name == "dist-pu" else 1
        held = VALID.batches(32, steps=2) if name == "vpu" else None
        model.fit(batches(name), validation_data=held, epochs=epochs, verbose=0)
        assert model.step.numpy() == epochs
        assert_mirrored(strategy, model)
        if name == "dgan-ls":
            with strategy.scope():
                model = model.second_stage(small(), warmup_epochs=1)
            model.compile("sgd")
            model.fit(batches(name), epochs=2, verbose=0)
            assert_mirrored(strategy, model)
            assert model.to_classifier(VALID).predict(NEGATIVES).shape == (300,)
            assert model.predict(NEGATIVES[:6], verbose=0).shape == (6, 1)


def streams(strategy):
    """Replicas get different rows and different noise, and mistakes are refused."""
    with strategy.scope():
        model = make("vpu")
    first, second = strategy.experimental_local_results(strategy.run(lambda: model._seed(0)))
    assert first[0] != second[0]
    whole = TRAIN.batches(9).changed(reshuffled=False)
    halves = next(iter(replicas.sharded(strategy, whole, None)[0]))["unlabeled"].values
    np.testing.assert_array_equal(np.concatenate(halves), next(iter(whole))["unlabeled"][:8])
    outside = small()
    for call, message in (
        (lambda: model.fit(TRAIN.batches(1)), "each of the 2 replicas"),
        (lambda: compiled(pu.VPU(outside)).fit(TRAIN.batches(4)), "from outside"),
        (lambda: pu.train(TRAIN, method="vpu"), "outside a strategy's scope"),
    ):
        with strategy.scope(), np.testing.assert_raises_regex(pu.PUError, message):
            call()


def worker(folder, config, die):
    """Runs `pu-keras train` in `folder`, saves each stage's weights, and may be killed."""
    from pu_keras.cli import main
    from pu_keras.training import fitting, named, trainer

    hurry.in_graphs()
    fit = fitting.fit

    def watched(model, batches, epochs, title, checkpoint, held=None, callbacks=()):
        def kill(epoch, logs):
            if die == "die" and title == "Training" and epoch == 1:
                os.kill(os.getpid(), signal.SIGKILL)

        killer = keras.callbacks.LambdaCallback(on_epoch_begin=kill)
        history = fit(model, batches, epochs, title, checkpoint, held, (*callbacks, killer))
        np.savez(f"{title}.npz", *model.get_weights())
        return history

    fitting.fit = watched
    trainer.NETWORKS["compact"] = lambda shape: pu.networks.mlp(shape, [32], batch_norm=True)
    named.quick_scores = lambda sample, *_: sample.raw(np.arange(len(sample)))[:, 0]
    os.chdir(folder)
    os.dup2(os.open(f"{folder}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    os.environ["TF_CONFIG"] = config
    sys.argv[1:] = ["train", "--positive", "../p.npy", "--unlabeled", "../u.npy", "--out", "model"]
    sys.argv += ["--method", "dgan", "--set", "gan_epochs=1", "--epochs", "2"]
    sys.argv += ["--learning-rate", "0.02"]
    main()


def mirrored(check):
    """Runs one of the checks above on two devices."""
    device = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(device, [tf.config.LogicalDeviceConfiguration()] * 2)
    hurry.in_graphs()
    globals()[check](tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]))
