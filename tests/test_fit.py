"""Methods as Keras models: callbacks, pipelines, compiling and mistakes."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import toys

import pu_keras as pu
from pu_keras.training.fitting import training_policy
from pu_keras.utils import archive
from pu_keras.utils.internals import sublayers

TRAIN, VALID = toys.case_control().split(0.25)
X, Y = toys.gaussians(300, seed=1)


def compiled(model, **options):
    """A few eager steps take less time than tracing one."""
    model.compile(**{"run_eagerly": True, **options})
    return model


def gan(method=pu.DGAN, **options):
    keras.utils.set_random_seed(0)
    generator = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    return compiled(method(generator, pu.networks.mlp((2,), (4,)), **options))


def test_stock_callbacks(tmp_path):
    model = pu.NNPU(toys.linear(), 0.4)
    model.compile(metrics=[pu.metrics.EstimatedAccuracy(0.4)], jit_compile=False)
    callbacks = [
        keras.callbacks.EarlyStopping(
            "val_estimated_accuracy", min_delta=0.5, restore_best_weights=True
        ),
        keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras"),
        keras.callbacks.TensorBoard(tmp_path / "logs"),
    ]
    history = model.fit(
        TRAIN.batches(), validation_data=VALID.batches(), epochs=9, callbacks=callbacks, verbose=0
    )
    assert history.epoch == [0, 1]
    assert history.history["val_estimated_accuracy"][0] > 0.9
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "1.keras")(X), model(X))
    assert list((tmp_path / "logs" / "validation").glob("events.*"))


def test_a_stock_accuracy_warns_unless_the_method_has_true_negatives(recwarn):
    compiled(pu.PN(toys.linear()), metrics=["accuracy"])
    compiled(pu.VPU(toys.linear()), metrics=[pu.metrics.EstimatedAccuracy(0.4), "auc"])
    assert not [w for w in recwarn if "for a negative" in str(w.message)]
    for metric in ("accuracy", keras.metrics.Precision()):
        with pytest.warns(UserWarning, match="every unlabeled row for a negative"):
            compiled(pu.VPU(toys.linear()), metrics=[metric])


def test_an_own_pipeline_and_an_unbuilt_network():
    keras.utils.set_random_seed(0)
    sides = {"positive": X[Y], "unlabeled": X}
    sets = {
        key: tf.data.Dataset.from_tensor_slices(x).repeat().batch(32) for key, x in sides.items()
    }
    model = compiled(
        pu.VPU(keras.Sequential([keras.layers.Dense(1)])), optimizer=keras.optimizers.SGD(2.0)
    )
    model.fit(tf.data.Dataset.zip(sets), steps_per_epoch=8, verbose=0)
    assert np.mean(model.to_classifier(VALID).predict(X) == Y) > 0.9


def test_steps_per_execution_changes_no_weight():
    models = [compiled(pu.UPU(toys.linear(), 0.4), steps_per_execution=n) for n in (1, 3)]
    for model in models:
        model.fit(toys.batches(6), verbose=0)
    assert int(models[1].step.numpy()) == 6
    np.testing.assert_array_equal(models[0](X), models[1](X))


def test_a_networks_own_regularizer_counts():
    kernels = []
    for regularizer in (None, keras.regularizers.L2(100)):
        network = keras.Sequential(
            [keras.layers.Dense(1, None, False, "ones", kernel_regularizer=regularizer)]
        )
        compiled(pu.UPU(network, 0.4), optimizer="sgd").fit(toys.batches(1), verbose=0)
        kernels.append(network.get_weights()[0])
    np.testing.assert_allclose(kernels[0] - kernels[1], 0.01 * 200, rtol=1e-5)


def test_xla_is_on_by_default_and_falls_back_with_a_warning():
    class Outside(keras.layers.Layer):
        def call(self, x):
            return tf.ensure_shape(tf.numpy_function(np.tanh, [x], "float32"), x.shape)

    model = pu.VPU(keras.Sequential([Outside(), keras.layers.Dense(1)]))
    model.compile()
    assert model.jit_compile
    with pytest.warns(UserWarning, match="XLA can't compile"):
        model.fit(toys.batches(3), verbose=0)
    assert int(model.step.numpy()) == 3


def test_a_nan_loss_stops_before_any_checkpoint(tmp_path):
    model = compiled(pu.VPU(toys.linear([np.nan, 0])))
    with pytest.raises(pu.PUError, match="loss had become nan"):
        model.fit(toys.batches(2), callbacks=[pu.callbacks.Checkpoint(tmp_path / "c.npz")])
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_of_another_model_or_version_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "c.npz"

    def fit(prior):
        model = compiled(pu.UPU(toys.linear(), prior))
        model.fit(toys.batches(1), callbacks=[pu.callbacks.Checkpoint(path)], verbose=0)

    fit(0.4)
    with pytest.raises(pu.PUError, match=r"prior was 0\.4 and is 0\.5"):
        fit(0.5)
    monkeypatch.setattr(archive, "FORMAT_VERSION", 0)
    with pytest.raises(pu.PUError, match="newer pu-keras"):
        fit(0.4)
    path.write_bytes(path.read_bytes()[:99])
    with pytest.raises(pu.PUError, match="damaged"):
        fit(0.4)


@pytest.mark.parametrize("option", [{"fresh_noise": True}, {"seed": 1}])
def test_gan_options_change_the_generator(option):
    samples = []
    for model in (gan(), gan(**option)):
        model.fit(toys.batches(3), verbose=0)
        samples.append(model.generate(5))
    assert (samples[0] != samples[1]).any()


def test_a_generator_ends_as_its_moving_average_with_fitting_batch_statistics():
    dense, norm = keras.layers.Dense(2), keras.layers.BatchNormalization(momentum=0.9)
    model = pu.DGAN(keras.Sequential([keras.Input((3,)), dense, norm]), toys.linear())
    optimizer = keras.optimizers.Adam(0.5, use_ema=True, ema_momentum=0.9)
    compiled(model, generator_optimizer=optimizer)
    kernels = []
    watch = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: kernels.append(dense.kernel.numpy())
    )
    model.fit(toys.batches(3), callbacks=[watch], verbose=0)
    expected = 0.81 * kernels[0] + 0.09 * kernels[1] + 0.1 * kernels[2]
    np.testing.assert_allclose(dense.kernel.numpy(), expected, atol=1e-5)
    # Standard normal noise gives each output the squared norm of its column as its variance.
    np.testing.assert_allclose(norm.moving_variance.numpy(), (expected**2).sum(0), rtol=0.15)

    stage = model.second_stage(toys.linear())
    compiled(stage, optimizer=keras.optimizers.Adam(use_ema=True))
    stage.fit(toys.batches(2), verbose=0)
    assert len(stage.trainable_weights) == 2 and dense.trainable


def test_the_plain_second_stage_sees_no_unlabeled_row_and_is_not_calibrated():
    first = gan()
    first.fit(toys.batches(3), verbose=0)
    kernels = {}
    for plain in (True, False):
        for shift in (0, 1):
            stage = compiled(first.second_stage(toys.linear(), plain=plain))
            batch = {"positive": X[Y], "unlabeled": X + shift}
            stage.fit(tf.data.Dataset.from_tensors(batch), epochs=3, verbose=0)
            kernels[plain, shift] = stage.network.get_weights()[0]
        own = np.allclose(
            stage.to_classifier(VALID).predict_proba(X), np.ravel(stage(X)), atol=1e-3
        )
        assert own == plain
        assert (kernels[plain, 0] == kernels[plain, 1]).all() == plain


def test_pictures_go_to_files_and_tensorboard(tmp_path):
    callbacks = [
        pu.callbacks.GeneratedSamples(tmp_path, TRAIN, every=2),
        pu.callbacks.DiscriminatorHistogram(tmp_path, TRAIN),
    ]
    gan().fit(TRAIN.batches(steps=1), epochs=2, callbacks=callbacks, verbose=0)
    assert sorted(p.name for p in tmp_path.glob("*.png")) == [
        "discriminator.png",
        "samples-0002.png",
    ]
    events = [
        e
        for path in tmp_path.glob("events.*")
        for e in tf.compat.v1.train.summary_iterator(str(path))
    ]
    assert {v.tag for e in events for v in e.summary.value} == {
        "samples",
        "discriminator",
        "discriminator_output",
    }
    with pytest.raises(pu.PUError, match="already exists"):
        gan().fit(toys.batches(1), callbacks=callbacks, verbose=0)


def test_a_model_trained_in_mixed_precision_gives_a_float32_classifier():
    with training_policy("mixed_float16"):
        model = compiled(pu.VPU(pu.networks.mlp((2,), (4,))))
        model.fit(toys.batches(2), verbose=0)
        classifier = model.to_classifier(VALID)
        layers = sublayers(classifier.scorer.model)
        assert [layer.name for layer in layers if layer.compute_dtype != "float32"] == []


@pytest.mark.parametrize("shape", [(28, 28, 1), (30, 45, 3), (64, 64, 3), (7,)])
def test_generators_fit_any_shape(shape):
    assert pu.networks.generator(shape).output_shape == (None, *shape)
    assert pu.networks.discriminator(shape, normalization="layer").output_shape == (None, 1)


def test_the_papers_networks_have_its_sizes():
    def kernels(network):
        return [tuple(w.shape) for w in network.weights if w.name == "kernel"]

    shape = (28, 28, 1)
    assert kernels(pu.networks.generator(shape, "paper")) == [
        (100, 1024),
        (1024, 6272),
        (4, 4, 64, 128),
        (4, 4, 1, 64),
    ]
    assert kernels(pu.networks.discriminator(shape, "paper")) == [
        (4, 4, 1, 64),
        (4, 4, 64, 128),
        (6272, 1024),
        (1024, 1),
    ]
    assert kernels(pu.networks.convnet(shape, "paper")) == [
        (5, 5, 1, 32),
        (5, 5, 32, 64),
        (3136, 1024),
        (1024, 1),
    ]
    assert kernels(pu.networks.lenet(shape))[2:] == [(400, 120), (120, 84), (84, 1)]
    assert kernels(pu.networks.vpu_convnet((32, 32, 3)))[4] == (1960, 1000)
    assert kernels(pu.networks.vpu_convnet((96, 96, 3)))[4] == (2048, 120)
    assert len(kernels(pu.networks.vpu_mlp((10,)))) == 7
    assert kernels(pu.networks.nnpu_mlp(shape, convolutional=True))[2:] == [
        (300, 300),
        (300, 300),
        (300, 1),
    ]


def test_batch_norm_warns_in_dgan_and_sees_each_minibatch_alone():
    with pytest.warns(UserWarning, match="Batch normalization"):
        model = pu.DGAN(
            pu.networks.generator((2,)),
            pu.networks.discriminator((2,), normalization="batch", dropout=0),
        )
    losses = [
        model._discriminator_loss({"positive": X + shift, "unlabeled": X}, [X], True)
        for shift in (0, 1e-9)
    ]
    assert float(losses[0]) == pytest.approx(float(losses[1]))
    alone = np.ravel(model.discriminator(X, training=True))
    joined = model._discriminator_loss({"positive": X, "unlabeled": X}, [X + 50], True)
    fake = np.ravel(model.discriminator(X + 50, training=True))
    expected = np.mean(np.logaddexp(0, -alone) + np.logaddexp(0, alone) + np.logaddexp(0, fake))
    assert float(joined) == pytest.approx(expected, rel=1e-4)


class Forgetful(pu.Method):
    def __init__(self, network, margin):
        super().__init__(network)
        self.m = margin


def sigmoid_network():
    return keras.Sequential([keras.layers.Dense(1, "sigmoid")])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pu.NNPU(toys.linear(), 1.0), r"`prior` must lie in \(0, 1\). Received: 1.0"),
        (lambda: pu.VPU(toys.linear(), regularizer="mixed"), "needs a `prior`"),
        (lambda: pu.VPU(toys.linear(), prior_weight=2), "no effect"),
        (
            lambda: compiled(pu.Method(toys.linear())).fit(TRAIN.batches()),
            "define `objective`",
        ),
        (lambda: Forgetful(toys.linear(), 2.0).get_config(), r"same name.*Missing: \['margin'\]"),
        (lambda: compiled(pu.VPU(sigmoid_network())).fit(TRAIN.batches()), "one logit"),
        (
            lambda: compiled(pu.VPU(toys.linear([1.0]))).fit(TRAIN.batches()),
            r"rows of shape \(2,\)",
        ),
        (lambda: compiled(pu.VPU(toys.linear())).fit(X), "PUData.batches"),
        (lambda: compiled(pu.VPU(toys.linear())).fit(TRAIN.batches(), batch_size=9), "batch_size"),
        (lambda: compiled(pu.VPU(toys.linear())).fit(TRAIN.batches(negative=X)), "for VPU"),
        (lambda: compiled(pu.PN(toys.linear())).fit(TRAIN.batches()), "negative"),
        (lambda: pu.VPU(toys.linear()).to_classifier(VALID), "Call `fit` first"),
        (lambda: gan().compile(keras.optimizers.Adam(use_ema=True)), "`use_ema` is for"),
        (lambda: gan().to_classifier(VALID), "Train its `second_stage`"),
        (lambda: gan().second_stage(toys.linear()), "Call `fit` first"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(pu.PUError, match=message):
        call()


def test_a_reloaded_model_keeps_its_tables_encoding(tmp_path):
    first, second = (pu.PUData.from_table(toys.customers(300, s)[0], label="fraud") for s in (0, 1))
    model = compiled(pu.VPU(pu.networks.mlp(first.input_shape, (4,))))
    model.fit(first.batches(steps=2), verbose=0)
    model.save(tmp_path / "model.keras")
    rows = toys.customers(20, seed=2)[0]
    found = keras.saving.load_model(tmp_path / "model.keras").to_classifier(second)
    np.testing.assert_array_equal(
        found.predict_proba(rows), model.to_classifier(second).predict_proba(rows)
    )
