"""The learners for columns, their layers, thinning, and the student."""

import ctypes
import sys
import threading
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import keras
import lightgbm
import numpy as np
import pytest
import tensorflow as tf
import toys
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import pu_keras as pu
from pu_keras.classifier.scorer import scores_of
from pu_keras.data.inputs.encoding import scorer_of
from pu_keras.estimates.likelihood import fit_labels
from pu_keras.networks.rules import Rules
from pu_keras.training import thinning, trial
from pu_keras.training.cross_fitting import CrossFitting, SoftLabels
from pu_keras.training.learners import registry
from pu_keras.training.learners.base import Task
from pu_keras.training.learners.blend import Blend
from pu_keras.training.learners.boosting import Boosted, forest_of
from pu_keras.training.learners.judging import fit_binned
from pu_keras.training.learners.neural import Neural
from pu_keras.training.learners.rounds import Round, Training
from pu_keras.training.racing import Race
from pu_keras.utils.limits import Limits

pytestmark = pytest.mark.slow

short = pytest.mark.usefixtures("short_training")
X, Y = toys.gaussians(1000, seed=1)


@cache
def awkward_trees():
    """A booster that splits on categories, on missing values and on neighbouring floats.

    The rows that go with it also hold unseen codes, extremes, and NaN where training had none.
    """
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 5)).astype(np.float32)
    x[:, 1], x[:, 2] = random.integers(0, 40, 2000), random.integers(0, 3, 2000)
    x[:, 3] = np.where(x[:, 3] > 0, 1, np.nextafter(np.float32(1), np.float32(2)))
    x[random.random(2000) < 0.2, 0] = np.nan
    z = np.isnan(x[:, 0]) + (x[:, 0] > 1) + np.sin(x[:, 1]) + (x[:, 2] == 1) + (x[:, 3] > 1)
    settings = {"objective": "cross_entropy", "num_leaves": 12, "min_data_per_group": 5}
    rows = lightgbm.Dataset(x, expit(z + x[:, 4] - 1), categorical_feature=[1, 2])
    booster = lightgbm.train(settings | {"verbose": -1, "num_threads": 1}, rows, 40)
    x = x[:500].copy()
    x[:100, 1], x[100:150, 4] = np.resize([40, 300, -1, np.nan], 100), np.nan
    x[150:200, [0, 4]] = np.resize([1e30, -1e30, 0], (50, 2))
    return booster, x


def test_rules_give_lightgbms_scores_also_when_stored_and_in_tflite(tmp_path):
    booster, x = awkward_trees()
    expected = booster.predict(x, raw_score=True)
    rules = Rules.of([forest_of(booster)] * 2, weight=0.5)
    keras.Sequential([keras.Input((5,)), rules]).save(tmp_path / "rules.keras")
    model = keras.saving.load_model(tmp_path / "rules.keras")
    np.testing.assert_allclose(np.ravel(model(x)), expected, atol=1e-5)
    assert rules.count_params() == Rules.of([forest_of(booster)]).count_params()

    model.export(tmp_path / "saved", verbose=False)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved"))
    lite = Interpreter(model_content=converter.convert())
    for rows in (slice(1), slice(None)):
        lite.resize_tensor_input(lite.get_input_details()[0]["index"], x[rows].shape)
        lite.allocate_tensors()
        lite.set_tensor(lite.get_input_details()[0]["index"], x[rows])
        lite.invoke()
        found = lite.get_tensor(lite.get_output_details()[0]["index"])
        np.testing.assert_allclose(found.ravel(), expected[rows], atol=1e-5)


def test_trees_that_find_no_split_give_the_base_rate():
    labeled = np.arange(100) < 20
    learner, x = Boosted("trees", 8, 30), np.ones((100, 2), np.float32)
    member = learner.fit(Task(x, labeled, np.arange(100) % 5, seed=0))
    np.testing.assert_allclose(expit(member.scores), 0.2, atol=1e-6)
    np.testing.assert_allclose(expit(learner.layer(member.models, (2,), 0.2)(x)), 0.2, atol=1e-6)


@pytest.mark.parametrize(
    "learner",
    [Boosted("trees", 8, 60, emphasis=2, two_steps=True), Neural("standard", (8,), 400, 2e-2)],
    ids=["trees", "network"],
)
def test_each_model_learns_its_own_weighted_soft_labels(learner):
    """Half of the rows say 0.1 with weight 3 and half say 0.5, so together they say 0.2."""
    side, heavy = np.arange(2000) % 2, np.arange(2000) // 2 % 2 == 0
    x, folds = side[:, None].astype(np.float32), np.arange(2000) // 4 % 2
    targets = np.tile(np.where(side, 0.9, np.where(heavy, 0.1, 0.5)), (3, 1)).astype(np.float32)
    targets[2, side == 1] = 0.6
    task = Task(x, side == 1, folds, 0, targets, np.where(heavy, 3.0, 1.0))
    found = [expit(learner.predict(model, x[:2])) for model in learner.fit(task).models]
    np.testing.assert_allclose(found, [[0.2, 0.9], [0.2, 0.9], [0.2, 0.6]], atol=0.03)


@short
def test_a_blend_of_every_learner_scores_as_its_members_do(monkeypatch):
    for name, (leaders, _) in registry.FOLLOWERS.items():
        monkeypatch.setitem(registry.FOLLOWERS, name, (leaders, 0.0))
    table, y = toys.customers(800)
    data = pu.PUData.from_table(table, label="fraud")
    fitting, rows = CrossFitting(data, Limits(), 0, None), np.arange(800)
    race = Race(data, fitting.views, rows, Task(None, data.labeled, fitting.folds, 0), None)
    parts = race.run(fitting.learners)
    assert set(registry.FOLLOWERS) | {"boosted trees", "network", "linear"} == set(parts)
    assert min(roc_auc_score(y, part.member.scores) for part in parts.values()) > 0.9

    blend = Blend(parts, range(5))
    encoded = {view: race.rows(view) for view in blend.views}
    by_fold = np.array([blend.predict(k, encoded) for k in range(5)])
    np.testing.assert_allclose(by_fold[fitting.folds, rows], blend.scores, atol=1e-4)
    scorer = scorer_of(data.spec, blend.layers(fitting.views))
    np.testing.assert_allclose(scores_of(scorer, data), by_fold.mean(axis=0), atol=1e-4)


def only(monkeypatch, *names):
    kept = {name: learner for name, learner in registry.LEARNERS.items() if name in names}
    monkeypatch.setattr(registry, "LEARNERS", kept)


@short
def test_followers_of_a_losing_learner_do_not_train(monkeypatch):
    """Trees draw a slanted border in eight dimensions far worse than a network."""
    only(monkeypatch, "boosted trees", "network", "deep trees", "two-step trees", "sparse network")
    x = np.random.default_rng(0).normal(size=(2000, 8))
    data = pu.PUData.simulate(x, x.sum(axis=1) > 0, labeled_share=0.7)
    outcome = CrossFitting(data, Limits(), 0, None).fit(final=False)
    assert outcome.choices["tried"] == "boosted trees, network, sparse network"


@pytest.mark.parametrize(
    ("student", "ships"),
    [(Boosted("trees", 8, 40, rate=0.3), "student trees"), (Boosted("trees", 2, 1), "the blend")],
)
def test_a_student_ships_only_if_it_is_as_good(student, ships, monkeypatch):
    only(monkeypatch, "boosted trees")
    entry = registry.STUDENTS["student trees"]._replace(learner=student)
    monkeypatch.setitem(registry.STUDENTS, "student trees", entry)
    table, y = toys.customers(1500)
    data = pu.PUData.from_table(table, label="fraud")
    outcome = CrossFitting(data, Limits(), 0, None).fit()
    assert outcome.choices["ships"] == ships
    shipped = scores_of(outcome.scorer, data)
    assert roc_auc_score(y, shipped) > 0.99
    assert np.abs(shipped - outcome.scores).mean() < 0.2 * shipped.std()


def test_a_folds_student_learns_nothing_of_that_folds_labels(monkeypatch):
    """A student of the blend's out-of-fold scores would, through the other folds' models."""
    lessons = []

    class Watched(Boosted):
        def fit(self, task):
            lessons.append(task.targets)
            return super().fit(task)

    monkeypatch.setattr(registry, "LEARNERS", {"boosted trees": Boosted("trees", 31, 10)})
    watched = registry.Student(Watched("trees", 4, 5), ("boosted trees",))
    monkeypatch.setattr(registry, "STUDENTS", {"watched": watched})
    folds, labels = np.arange(1000) % 5, Y & (np.arange(1000) % 2 == 0)
    for given_labels in (labels, np.where(folds == 0, Y, labels)):
        fitting = CrossFitting(pu.PUData.from_labels(X, given_labels), Limits(), 0, None)
        fitting.folds = folds
        fitting.fit()
    before, after = logit(np.array(lessons, float))
    alike = [np.corrcoef(pair)[0, 1] > 1 - 1e-6 for pair in zip(before, after, strict=True)]
    assert alike == [True, False, False, False, False, False]


@given(st.integers(0, 2**32 - 1), st.integers(600, 4000), st.sampled_from([0.01, 0.05, 0.8]))
def test_thinning_keeps_what_is_rare_and_its_weights_stand_for_all_rows(seed, count, share):
    random = np.random.default_rng(seed)
    labeled, certain = random.random(5000) < share, random.random(5000) < 0.01
    kept, weights = thinning.thin(count, labeled, certain, random.beta(0.2, 5, 5000), seed)
    always = certain | labeled & (labeled.sum() <= count / 2)
    assert (weights[always[kept]] == 1).sum() == always.sum()
    assert len(kept) == pytest.approx(count, rel=0.2)
    assert weights.sum() == pytest.approx(5000, rel=0.25)


@short
@pytest.mark.parametrize("soft", [False, True])
def test_a_thinned_table_has_a_score_for_every_row(soft, monkeypatch):
    only(monkeypatch, "boosted trees", "linear")
    monkeypatch.setattr(thinning, "ROWS", (1000, 1000))
    x, y = toys.gaussians(6000, prior=0.1, gap=3.0)
    data, truth = pu.PUData.simulate(x, y, labeled_share=0.5), toys.posterior(x, 0.1, 3.0)
    labels = SoftLabels(np.tile(truth, (5, 1)), np.ones(6000), np.arange(6000) < 50)
    outcome = CrossFitting(data, Limits(), 0, None).fit(labels if soft else None)
    assert outcome.choices["rows_after_thinning"] == pytest.approx(600, rel=0.1)
    assert roc_auc_score(y, outcome.scores) > roc_auc_score(y, truth) - 0.01


@short
@pytest.mark.parametrize("soft", [False, True])
def test_a_large_table_cross_fits_only_the_learners_that_help(soft, monkeypatch, tmp_path):
    """One stump can't draw a slanted border, a linear model can, and another adds nothing."""
    trained = []

    class Watched(Boosted):
        def fit(self, task):
            trained.append(task.count)
            return super().fit(task)

    learners = {"boosted trees": Watched("trees", 2, 1), "linear": registry.LEARNERS["linear"]}
    monkeypatch.setattr(registry, "LEARNERS", learners | {"deep trees": Watched("trees", 2, 1)})
    monkeypatch.setattr(registry, "FOLLOWERS", {})
    monkeypatch.setattr(registry, "PILOT", Boosted("trees", 2, 1))
    monkeypatch.setattr(thinning, "ROWS", (3000, 3000))
    x = np.random.default_rng(0).normal(size=(6000, 6))
    y = x.sum(axis=1) > 2
    data = pu.PUData.simulate(x, y, labeled_share=0.5)
    labels = SoftLabels(np.tile(y, (5, 1)) * 1.0, np.ones(6000), np.zeros(6000, bool))
    first, resumed = (
        CrossFitting(data, Limits(), 0, tmp_path).fit(labels if soft else None, final=False)
        for _ in range(2)
    )
    assert sorted(trained) == [1, 5]
    assert first.choices["tried"] == "boosted trees, linear, deep trees"
    assert "linear" in first.choices["blend"] and "deep" not in first.choices["blend"]
    assert roc_auc_score(y, first.scores) > 0.98
    np.testing.assert_array_equal(first.scores, resumed.scores)


@pytest.mark.parametrize(
    "learner", [Boosted("trees", 8, 10), replace(registry.LEARNERS["network"], steps=25)]
)
def test_models_that_train_apart_never_see_their_own_folds_labels(learner):
    folds = np.arange(1000) % 3

    def scores(labels):
        task = Task(X.astype(np.float32), labels, folds, 0)
        parts = (learner.fit(trial.on_folds(task, *ends)) for ends in ((0, 1), (1, 3)))
        member = trial.joined(*parts)
        by_fold = np.array([learner.predict(model, task.x) for model in member.models])
        np.testing.assert_allclose(by_fold[folds, np.arange(1000)], member.scores, atol=1e-5)
        return member.scores

    before = scores(Y)
    for k in range(3):
        moved = np.abs(scores(Y ^ (folds == k)) - before) > 1e-6
        assert [bool(moved[folds == j].any()) for j in range(3)] == [j != k for j in range(3)]


@pytest.mark.parametrize(
    ("rule", "rounds", "kept"),
    [
        ({}, 6, 5),
        ({"patience": 2}, 4, 2),
        ({"patience": 1, "fewest": 4}, 4, 2),
        ({"slack": 0.6}, 6, 6),
    ],
)
def test_the_loop_keeps_the_best_round_without_reading_the_clock(rule, rounds, kept, monkeypatch):
    monkeypatch.setattr("pu_keras.training.learners.base.time", None)
    training = Training(Task(X, Y, np.arange(1000) % 5, 0), **rule)
    best = training.run(Round(loss, i) for i, loss in enumerate([3, 2, 2, 4, 1, 1.5], 1))
    assert (len(training.curve), training.kept, best.models) == (rounds, kept, kept)


@pytest.mark.parametrize(("deadline", "rounds"), [(-1, 1), (35, 3), (41, 4)])
def test_the_loop_begins_no_round_that_would_pass_a_deadline(deadline, rounds, monkeypatch):
    training = Training(Task(X, Y, np.arange(1000) % 5, 0, deadline=deadline))
    clock = SimpleNamespace(monotonic=lambda: 10 * len(training.curve))
    monkeypatch.setattr("pu_keras.training.learners.base.time", clock)
    training.run(Round(1.0, None) for _ in range(9))
    assert len(training.curve) == rounds


def test_the_number_of_cores_changes_no_tree(monkeypatch):
    learner = Boosted("trees", 8, 20, emphasis=2, two_steps=True)
    task, found = Task(X, Y & (np.arange(1000) % 2 == 0), np.arange(1000) % 5, 0), []
    for cores in (1, 5):
        monkeypatch.setattr("pu_keras.training.learners.boosting.cores", lambda cores=cores: cores)
        found.append(learner.fit(task).scores)
    np.testing.assert_array_equal(*found)


def test_binned_scores_give_the_fit_of_all_rows():
    labeled = Y & (np.arange(1000) % 2 == 0)
    binned, exact = fit_binned(X[:, 0], labeled, np.ones(1000)), fit_labels(X[:, 0], labeled)
    assert binned.loss == pytest.approx(exact.loss, abs=1e-5)
    assert binned.ceiling == pytest.approx(exact.ceiling, abs=1e-3)


@short
def test_max_size_is_kept_or_refused(monkeypatch):
    only(monkeypatch, "boosted trees", "network")
    data = pu.PUData.simulate(X, Y, labeled_share=0.5)
    scorer = CrossFitting(data, Limits(max_size=0.004), 0, None).fit().scorer
    assert sum(weight.nbytes for weight in scorer.get_weights()) <= 4000
    with pytest.raises(pu.PUError, match="must allow the smallest model"):
        CrossFitting(data, Limits(max_size=1e-5), 0, None).fit()


@short
def test_wide_data_gets_a_network_on_its_few_useful_columns(monkeypatch):
    only(monkeypatch, "screened network")
    x = np.hstack([np.random.default_rng(0).normal(size=(1000, 150)), X])
    data = pu.PUData.simulate(x, Y, labeled_share=0.5)
    scorer = CrossFitting(data, Limits(), 0, None).fit(final=False).scorer
    kernel = next(w for w in scorer.get_weights() if w.shape == (152, 64))
    assert kernel.any(axis=1).sum() == 40
    assert np.abs(kernel).sum(axis=1).argmax() == 150


def test_two_step_trees_learn_nothing_from_their_own_fold():
    folds, labeled = np.arange(1000) % 5, Y & (np.arange(1000) % 2 == 0)
    swapped = labeled.copy()
    swapped[folds == 0] = labeled[folds == 0][::-1]
    learner = Boosted("trees", 31, 10, emphasis=2, two_steps=True)
    one, other = (learner.fit(Task(X, labels, folds, 0)).scores for labels in (labeled, swapped))
    assert (one == other)[folds == 0].all() and (one != other)[folds != 0].mean() > 0.9


def test_labeled_rows_in_only_two_folds_are_enough_and_lightgbm_is_silent(capfd):
    folds = np.arange(1000) % 5
    learner = Boosted("trees", 8, 20, emphasis=2, two_steps=True)
    scores = learner.fit(Task(X, Y & (folds < 2), folds, 0)).scores
    assert np.isfinite(scores).all() and roc_auc_score(Y[folds > 1], scores[folds > 1]) > 0.9
    assert not capfd.readouterr().out


def test_no_call_changes_the_thread_count_of_lightgbm():
    """It belongs to the process, and a change crashes the fits that run in other threads."""
    library = ctypes.CDLL(next(map(str, Path(lightgbm.__file__).parent.rglob("lib_lightgbm*"))))
    count, seen = ctypes.c_int.in_dll(library, "LGBM_DEFAULT_NUM_THREADS"), set()

    def watch(*_):
        seen.add(count.value)

    lightgbm.Dataset(X, params={"num_threads": 1, "verbose": -1}).construct()
    learner = Boosted("trees", 8, 10, emphasis=2, two_steps=True)
    threading.setprofile(watch)
    sys.setprofile(watch)
    try:
        model = learner.fit(Task(X, Y, np.arange(1000) % 3, 0)).models[0]
        learner.predict(model, X)
        learner.size(model)
    finally:
        threading.setprofile(None)
        sys.setprofile(None)
    assert seen == {1}
