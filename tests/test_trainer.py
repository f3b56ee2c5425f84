"""Named methods through `train`: defaults, own classes, known negatives and collapses."""

import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
import toys
from scipy.special import expit

import pu_keras as pu
from pu_keras.estimates.scores import HeldOut
from pu_keras.methods.collapse import collapse_warning
from pu_keras.training import fitting, named
from pu_keras.training.choice import MethodChoice
from pu_keras.training.trainer import Trainer

pytestmark = pytest.mark.slow

DATA = toys.case_control()
X, Y = toys.gaussians(1000, seed=1)
IMAGES = pu.PUData.from_arrays(*np.random.default_rng(0).integers(0, 255, (2, 9, 8, 8, 1), "uint8"))


@pytest.fixture(autouse=True)
def quick_ranking(monkeypatch):
    """The best possible ranking of the toy data, in place of training quick models."""
    monkeypatch.setattr(named, "quick_scores", lambda data, *_: data.raw(slice(None)).sum(axis=1))


class Hinge(pu.Method):
    def __init__(self, network, prior, margin=1.0, **kwargs):
        super().__init__(network, **kwargs)
        self.prior, self.margin = prior, margin

    def objective(self, positive, unlabeled):
        on_p, on_u = tf.nn.relu(self.margin - positive), tf.nn.relu(self.margin + unlabeled)
        return tf.reduce_mean(on_p) + tf.reduce_mean(on_u)


def test_an_own_method_gets_its_options_and_an_estimated_prior(tmp_path):
    pu.train(DATA, method=Hinge, options={"margin": 2.0}, epochs=2, out=tmp_path / "model")
    classifier = pu.Classifier.load(tmp_path / "model")
    training = classifier.report["training"]
    assert (classifier.method, training["margin"]) == ("Hinge", 2.0)
    assert training["prior"] == pytest.approx(0.4, abs=0.06)
    assert np.mean(classifier.predict(X) == Y) > 0.93 and not classifier.report["warnings"]


class Demanding(pu.Method):
    def __init__(self, network, scale, **kwargs):
        super().__init__(network, **kwargs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": dict}, "subclass of pu.Method"),
        ({"method": Demanding}, "missing a required argument: 'scale'"),
        ({"method": Demanding, "options": {"scale": 1}}, r"attribute.*\['scale'\]"),
        ({"method": "pnu"}, "no known negatives"),
    ],
)
def test_a_method_that_cannot_train_is_refused_first(arguments, message, monkeypatch):
    monkeypatch.setattr(named, "quick_scores", None)
    with pytest.raises(pu.PUError, match=message):
        pu.train(DATA, **arguments)


def test_a_wrong_flag_is_refused_without_tensorflow():
    code = """if True:
        import sys, pytest
        from pu_keras.training.choice import MethodChoice
        pytest.raises(ValueError, MethodChoice, "nnpu", epochs=0)
        MethodChoice("nnpu", network="lenet")
        assert "tensorflow" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_what_is_given_comes_before_a_methods_defaults_and_those_before_ours():
    def plan(data=DATA, method="upu", **given):
        return MethodChoice(method, **given).plan(data, 0.4)

    assert plan().arguments["surrogate"] == plan(method=pu.UPU).arguments["surrogate"] == "logistic"
    assert (plan().schedule.learning_rate, plan().schedule.weight_decay) == (2e-3, 1.0)
    assert plan(options={"surrogate": "sigmoid"}).schedule.weight_decay is None
    assert plan(IMAGES).schedule.learning_rate == 5e-4
    assert plan(IMAGES, learning_rate=0.1).schedule.learning_rate == 0.1
    trainer = Trainer(plan(options={"weight_decay": 0.3}), DATA, None)
    trainer.compile(model := trainer.new_model(), 1)
    assert model.optimizer.weight_decay == 0.3


def test_a_generator_is_averaged_by_default_and_an_unaveraged_checkpoint_resumes(tmp_path):
    gan = Trainer(MethodChoice("dgan").plan(DATA, None), DATA, None).new_gan()
    assert gan.generator_optimizer.use_ema and not gan.optimizer.use_ema

    def fit(epochs, optimizer):
        model = pu.DGAN(keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)]), toys.linear())
        model.compile(generator_optimizer=optimizer, run_eagerly=True)
        callbacks = [pu.callbacks.Checkpoint(tmp_path / "gan.npz")]
        model.fit(toys.batches(2), epochs=epochs, callbacks=callbacks, verbose=0)
        return model

    stored, resumed = fit(1, keras.optimizers.Adam(1e-3, 0.5)), fit(2, None)
    assert resumed.generator_optimizer.use_ema and int(resumed.step.numpy()) == 4
    np.testing.assert_allclose(resumed.generate(5), stored.generate(5), atol=1e-3)


def test_known_negatives_reach_pnu_and_any_other_method_says_that_it_cannot_use_them():
    negative = toys.gaussians(200, prior=0.0, seed=2)[0]
    data = pu.PUData.from_arrays(X[Y], toys.gaussians(1000, seed=3)[0], negative=negative)
    # With eta = 0, PNU learns from the known negatives alone.
    pnu = pu.train(data, method="pnu", options={"eta": 0.0}, epochs=2)
    assert np.mean(pnu.predict(X) == Y) > 0.93 and "can't use" not in str(pnu.report["warnings"])
    vpu = pu.train(data, method="vpu", epochs=1)
    assert "vpu can't use the 200 known negatives" in " ".join(vpu.report["warnings"])


def test_pusb_keeps_its_own_decision():
    classifier = pu.train(DATA, method="pusb", prior=0.2, epochs=2)
    assert classifier.predict(X).mean() == pytest.approx(0.2, abs=0.05)


def test_a_collapsed_run_is_reported():
    def stuck(shape):
        start = keras.initializers.Constant(-40.0)
        return keras.Sequential([keras.Input(shape), keras.layers.Dense(1, bias_initializer=start)])

    options = {"surrogate": "sigmoid"}
    classifier = pu.train(DATA, method="nnpu", prior=0.4, network=stuck, options=options, epochs=1)
    assert "calls even the labeled rows negative" in " ".join(classifier.report["warnings"])


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda scores: scores, None),
        (lambda scores: scores + 40, "every row positive"),
        (lambda scores: 0 * scores, "the same score"),
        (
            lambda scores: scores + np.random.default_rng(0).normal(0, 9, len(scores)),
            "quick models",
        ),
    ],
)
def test_each_kind_of_collapse_is_told_from_a_sound_run(change, found):
    scores = DATA.raw(slice(None)).sum(axis=1)
    scores -= np.median(scores)
    warning = collapse_warning(HeldOut.of(change(scores), DATA), expit, HeldOut.of(scores, DATA))
    assert warning is None if found is None else found in warning


def test_a_border_above_all_rows_is_a_collapse_only_if_the_ranking_allows_a_better_one():
    good = DATA.raw(slice(None)).sum(axis=1)
    for scores, is_collapse in ((good, True), (np.random.default_rng(0).random(len(good)), False)):
        held = HeldOut.of(-3 + (scores - scores.min()) / np.ptp(scores), DATA)
        warning = collapse_warning(held, expit, prior=0.4)
        assert 'surrogate="logistic"' in warning if is_collapse else warning is None


def test_train_reports_a_good_ranking_whose_own_border_is_above_all_rows():
    def timid(shape):
        slope, start = keras.initializers.Constant(0.05), keras.initializers.Constant(-2.0)
        head = keras.layers.Dense(1, kernel_initializer=slope, bias_initializer=start)
        return keras.Sequential([keras.Input(shape), head])

    settings = {"network": timid, "epochs": 1, "learning_rate": 1e-6}
    classifier = pu.train(DATA, method="nnpu", prior=0.4, **settings)
    assert "calls even the labeled rows negative" in " ".join(classifier.report["warnings"])


def test_a_late_collapse_is_undone_and_reported():
    train, valid = DATA.split(0.3)
    trainer = Trainer(MethodChoice("vpu", epochs=3).plan(train, None), train, valid)

    class Ruin(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            if self.model.epoch.numpy() == 2:
                self.model.network.set_weights([0 * w for w in self.model.network.get_weights()])

    model = trainer.fit(callbacks=[Ruin()])
    assert "collapsed" in trainer.warnings[0]
    assert np.mean(model.to_classifier(valid).predict(X) == Y) > 0.93


def test_a_hidden_gpu_gives_no_half_precision(monkeypatch):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind=None: ["GPU:0"])
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda device: {})
    for visible, expected in (([], "float32"), (["GPU:0"], "mixed_float16")):
        monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind, found=visible: found)
        with fitting.training_policy(None) as precision:
            assert precision == expected


def borders(shape, bias, *steps):
    """The cuts of nnPU with the true log-odds plus `bias`, by four small sets of held-out rows."""

    def data(n_positive, seed):
        sides = toys.gaussians(n_positive, 1.0, seed=seed + 100), toys.gaussians(200, seed=seed)
        return pu.PUData.from_arrays(*(x.reshape(-1, *shape) for x, _ in sides))

    exact = toys.linear((4.0, 0.0), np.log(0.4 / 0.6) + bias)
    model = pu.NNPU(keras.Sequential([keras.Input(shape), keras.layers.Flatten(), exact]), 0.4)
    model.build((None, *shape))
    for step in steps:
        model.step.assign(step)
        found = [model.to_classifier(data(20, i)).calibration.score_at(0.5) for i in range(4)]
        yield np.array(found)


def test_nnpus_own_border_counts_only_on_images_after_long_training_without_a_collapse():
    unaided, settled = borders((1, 2, 1), 0.0, 999, 1000)
    assert np.abs(settled).mean() < 0.6 * np.abs(unaided).mean()
    np.testing.assert_allclose(*borders((2,), 0.0, 1000), unaided, atol=0.01)
    np.testing.assert_allclose(*borders((1, 2, 1), -40, 1000), unaided - 40, atol=0.05)
