"""KerasTuner and scikit-learn."""

import copy

import keras_tuner as kt
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import toys
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pu_keras as pu
from pu_keras.methods.registry import pu_methods
from pu_keras.networks.jitter import jitter_of
from pu_keras.training import named
from pu_keras.training.choice import MethodChoice
from pu_keras.training.learners import registry
from pu_keras.training.learners.neural import Neural

pytestmark = pytest.mark.slow

DATA = toys.case_control()
X, Y = toys.gaussians(1000, seed=1)
LABELS = np.where(Y & (np.arange(1000) % 2 == 0), 1, -1)


@pytest.fixture(autouse=True)
def one_quick_learner(monkeypatch):
    """What is tested here only passes data on to the automatic method."""
    monkeypatch.setattr(registry, "LEARNERS", {"linear": Neural("standard", (), 100, 5e-2)})
    monkeypatch.setattr(registry, "STUDENTS", {})


def own_network(hp, shape):
    return pu.networks.mlp(shape, [hp.Choice("width", [8, 16])])


def test_every_method_has_a_space_that_builds():
    data = pu.PUData.from_arrays(X[Y][:200], X, negative=toys.gaussians(50, 0.0)[0])
    space = pu.tuning.PUHyperModel(*data.split(0.3), pu_methods(), network=own_network, prior=0.4)
    for name in pu_methods():
        hp = kt.HyperParameters()
        hp.values["method"] = name
        assert space.build(hp).compiled
        assert space._choice(hp).method == name


@pytest.mark.parametrize(
    ("tuner", "size", "method"),
    [
        (kt.BayesianOptimization, {"max_trials": 2, "num_initial_points": 1}, "nnpu"),
        (kt.Hyperband, {"max_epochs": 2, "factor": 2}, "rank-pruning"),
        (kt.RandomSearch, {"max_trials": 1}, "pgan"),
    ],
)
def test_stock_tuners(tuner, size, method, tmp_path):
    space = pu.tuning.PUHyperModel(*DATA.split(0.3), method, network=own_network, prior=0.4)
    fixed = kt.HyperParameters()
    fixed.Fixed("learning_rate", 0.02)
    fixed.Fixed("batch_size", 64)
    fixed.Fixed("pgan/gan_epochs", 2)
    search = tuner(
        space, pu.tuning.OBJECTIVE, **size, hyperparameters=fixed, seed=1, directory=tmp_path
    )
    if tuner is kt.Hyperband:
        search.oracle.max_trials = 3  # its first bracket, in which one trial goes on from another
    search.search(epochs=2, verbose=0)
    assert {trial.status for trial in search.oracle.trials.values()} == {"COMPLETED"}
    assert "width" in search.get_best_hyperparameters()[0]
    assert np.mean(space.best_classifier(search).predict(X) == Y) > 0.8


def test_tune_resumes_and_ends_with_a_classifier(tmp_path, monkeypatch):
    fit, trials = pu.tuning.PUHyperModel.fit, []

    def interrupting(self, hp, *args, **kwargs):
        trials.append(hp.values)
        if len(trials) == 2:
            raise KeyboardInterrupt
        return fit(self, hp, *args, **kwargs)

    monkeypatch.setattr(pu.tuning.PUHyperModel, "fit", interrupting)
    options = {"method": ["vpu", "nnpu"], "trials": 2, "epochs": 2, "out": tmp_path / "model"}
    with pytest.raises(KeyboardInterrupt):
        pu.tune(DATA, **options)
    pu.tune(DATA, **options)
    assert len(trials) == 3 and trials[2] == trials[1]
    classifier = pu.Classifier.load(tmp_path / "model")
    assert classifier.report["training"]["trials"] == 2
    assert np.mean(classifier.predict(X) == Y) > 0.9


def test_the_estimator_in_a_pipeline_and_a_grid_search():
    estimator = pu.sklearn.PUClassifier(time_budget=0.001)
    assert clone(estimator).get_params() == estimator.get_params()
    search = GridSearchCV(
        make_pipeline(StandardScaler(), estimator),
        {"puclassifier__prior": [0.21, None]},
        scoring=pu.sklearn.pu_scorer("accuracy", prior=0.4),
        cv=ShuffleSplit(1, test_size=0.4, random_state=0),
        error_score="raise",
    ).fit(X, LABELS)
    assert np.mean(search.predict(X) == np.where(Y, 1, -1)) > 0.9
    np.testing.assert_allclose(search.predict_proba(X).sum(axis=1), 1)
    np.testing.assert_array_equal(
        copy.deepcopy(search.best_estimator_).predict(X), search.predict(X)
    )
    assert search.best_estimator_.score(X, LABELS) == pytest.approx(1 - 0.4 / 2, abs=0.04)


def test_scorers_punish_calling_everything_positive():
    eager = DummyClassifier(strategy="constant", constant=1).fit(X, LABELS)
    assert pu.sklearn.pu_scorer()(eager, X, LABELS) == 0.5
    assert pu.sklearn.pu_scorer("accuracy", prior=0.4)(eager, X, LABELS) == pytest.approx(0.4)
    with pytest.raises(pu.PUError, match="needs a `prior`"):
        pu.sklearn.pu_scorer("f1")


class Hinge(pu.Method):
    def objective(self, positive, unlabeled):
        return tf.reduce_mean(tf.nn.relu(1 - positive)) + tf.reduce_mean(tf.nn.relu(1 + unlabeled))


def test_tune_takes_an_own_method_and_keeps_its_precision(monkeypatch):
    seen, fit = [], Hinge.fit

    def watched(self, *args, **kwargs):
        seen.append(self.network.layers[1].compute_dtype)
        return fit(self, *args, **kwargs)

    monkeypatch.setattr(Hinge, "fit", watched)
    classifier = pu.tune(DATA, method=Hinge, trials=2, epochs=1, precision="mixed_bfloat16")
    assert seen == ["bfloat16"] * 2 and classifier.method == "Hinge"
    assert np.mean(classifier.predict(X) == Y) > 0.9


def test_the_first_trial_has_the_defaults_of_train():
    space = pu.tuning.PUHyperModel(*DATA.split(0.3), "nnpu", prior=0.4)
    hp = kt.HyperParameters()
    assert space.build(hp).surrogate == "logistic"
    assert (hp["learning_rate"], hp["batch_size"]) == (2e-3, 64)


@pytest.mark.parametrize("method", ["vpu", "upu", "nnpu", "dgan", "pgan"])
@pytest.mark.parametrize("shape", [(2,), (60,), (12, 12, 1)])
def test_the_first_trial_has_the_whole_plan_of_train(method, shape):
    x = np.random.default_rng(0).integers(0, 255, (120, *shape), np.uint8)
    train, valid = pu.PUData.from_arrays(x[:40], x[40:]).split(0.3)
    space = pu.tuning.PUHyperModel(train, valid, method, prior=0.4)
    first = space._trainer(kt.HyperParameters()).plan
    usual = MethodChoice(method).plan(named.prepared(train), 0.4)
    assert first.network.noise == (shape == (60,)) and first.network.augment == (len(shape) == 3)
    assert (first.network, first.schedule, first.gan) == (usual.network, usual.schedule, usual.gan)


def test_a_trial_can_go_without_noise_and_an_own_network_never_gets_any():
    x = np.random.default_rng(0).normal(size=(120, 60))
    parts, hp = pu.PUData.from_arrays(x[:40], x[40:]).split(0.3), kt.HyperParameters()
    hp.Fixed("noise", False)
    own = pu.tuning.PUHyperModel(*parts, network=own_network)._trainer(kt.HyperParameters())
    for plan in (pu.tuning.PUHyperModel(*parts)._trainer(hp).plan, own.plan):
        assert (plan.network.noise, plan.schedule.weight_decay) == (0, None)


def test_a_trial_mirrors_images_whose_sides_are_alike():
    images, upright = toys.bars(1200)
    space = pu.tuning.PUHyperModel(*pu.PUData.simulate(images, upright, n_labeled=300).split(0.2))
    model = space.build(hp := kt.HyperParameters())
    space.fit(hp, model, epochs=4, verbose=0)
    assert jitter_of(model.network).mirror.numpy() == 1


@pytest.mark.parametrize("method", [{"time_budget": 0.001}, {"method": "vpu", "epochs": 2}])
def test_sample_weights_change_the_population(method):
    """Negatives that count three times turn a prior of 0.4 into 0.4 / (0.4 + 1.8)."""
    weights = np.where(Y, 0.5, 1.5)
    estimator = pu.sklearn.PUClassifier(**method).fit(X, LABELS, sample_weight=weights)
    assert estimator.prior_ == pytest.approx(0.4 / 2.2, abs=0.06)
    assert set(estimator.classifier_.hidden_positives["row"]) == set(np.flatnonzero(LABELS < 1))


@pytest.mark.parametrize("weights", [[1, 2], -np.ones(1000), np.zeros(1000), LABELS < 1, "heavy"])
def test_wrong_sample_weights_are_refused(weights):
    with pytest.raises(pu.PUError, match="`sample_weight` must"):
        pu.sklearn.PUClassifier().fit(X, LABELS, sample_weight=weights)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_array_after_a_frame_is_read_by_position():
    frame = pd.DataFrame(X, columns=["b", "a"]).assign(kind=np.where(X[:, 0] > 1, "x", None))
    estimator = pu.sklearn.PUClassifier(time_budget=0.001).fit(frame, LABELS)
    expected = estimator.predict_proba(frame)
    np.testing.assert_array_equal(estimator.predict_proba(frame.to_numpy()), expected)
    with pytest.raises(ValueError, match="expecting 3 features"):
        estimator.predict(X)
