import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import norm

import pu_keras as pu
from pu_keras.estimates.calibration import Calibration, calibrate, given_unlabeled
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.likelihood import fit_labels
from pu_keras.estimates.scores import HeldOut, rates


def scores(prior, gap, n_positive, n_unlabeled, seed=0, single_sample=False):
    """Negatives score N(0, 1) and positives N(gap, 1)."""
    random = np.random.default_rng(seed)
    y = random.random(n_unlabeled) < prior
    population = random.normal(gap * y)
    if single_sample:
        labeled = np.flatnonzero(y)[:n_positive]
        return HeldOut(population[labeled], np.delete(population, labeled), True)
    return HeldOut(random.normal(gap, size=n_positive), population)


def estimate_quality(held, cut):
    return Labeling.of_scores(held).estimates(cut)


def test_rates_by_hand():
    expected = {"accuracy": 0.9, "precision": 6 / 7, "recall": 0.9, "f1": 0.72 / 0.82}
    assert rates(0.9, 0.42, 0.4) == pytest.approx(expected)
    assert rates(0.9, 0.42, 0.4, target=0.1)["precision"] == pytest.approx(0.5)
    assert given_unlabeled(0.5, 0.5) == pytest.approx(1 / 3)


@pytest.mark.parametrize(("prior", "gap"), [(0.005, 2.9), (0.05, 2.9), (0.4, 2.9)])
@pytest.mark.slow
def test_the_prior_is_found_even_when_rare(prior, gap):
    draws = (scores(prior, gap, 300, 50_000, seed) for seed in range(11))
    found = [pu.estimate_prior(held.positive, held.unlabeled).estimate for held in draws]
    assert np.median(found) == pytest.approx(prior, rel=0.15)


@pytest.mark.parametrize("single_sample", [False, True])
def test_calibration_recovers_a_known_posterior_from_a_warped_score(single_sample):
    held = scores(0.3, 2, 4000, 30_000, single_sample=single_sample)
    warped = HeldOut(np.sinh(held.positive / 2), np.sinh(held.unlabeled / 2), single_sample)
    at = np.linspace(-1, 3, 9)
    found = calibrate(warped, 0.3).probability(np.sinh(at / 2))
    np.testing.assert_allclose(found, expit(2 * at - 2 + logit(0.3)), atol=0.05)


def test_a_chance_gap_among_the_top_scores_does_not_halve_the_prior():
    positive = np.linspace(1, 2, 300)
    hidden = np.concatenate([np.linspace(1, 1.89, 288), np.linspace(1.9, 2, 12)])  # 30 expected
    unlabeled = np.concatenate([np.linspace(-3, -2, 700), hidden])
    assert pu.estimate_prior(positive, unlabeled).estimate == pytest.approx(0.3, abs=0.03)


def test_a_new_prior_scales_the_odds():
    shifted = Calibration((0, 1), (0, 1)).shifted(0.5, 0.2)
    assert shifted.probability(np.log(2)) == pytest.approx(1 / 3)
    assert shifted.score_at(0.5) == pytest.approx(np.log(4))


finite = st.lists(st.floats(-50, 50, width=32), min_size=1, max_size=60)


@given(finite, finite, st.booleans())
def test_any_scores_give_ordered_intervals_and_a_rising_calibration(
    positive, unlabeled, single_sample
):
    held = HeldOut(positive, unlabeled, single_sample)
    found = estimate_quality(held, 0.0)
    for estimate, low, high in found.values():
        assert -1e-9 <= low <= estimate <= high <= 1 + 1e-9
    assert (calibrate(held, found["prior"].estimate).slopes > 0).all()


@pytest.mark.parametrize(
    ("prior", "gap", "single_sample"), [(0.3, 2, False), (0.3, 2, True), (0.05, 3, False)]
)
@pytest.mark.slow
def test_intervals_cover_the_truth(prior, gap, single_sample):
    recall, alarms = norm.cdf(gap / 2), norm.sf(gap / 2)
    truth = {
        "prior": prior,
        "recall": recall,
        "accuracy": 1 - alarms,
        "precision": prior * recall / (prior * recall + (1 - prior) * alarms),
        "auc": norm.cdf(gap / 2**0.5),
    }
    runs = [
        estimate_quality(scores(prior, gap, 400, 4000, s, single_sample), gap / 2)
        for s in range(40)
    ]
    for name, value in truth.items():
        assert np.mean([run[name].low <= value <= run[name].high for run in runs]) >= 0.875, name


@pytest.mark.parametrize(
    "useless", [scores(0.4, 0, 500, 5000), HeldOut(np.ones(500), np.ones(5000))]
)
def test_a_useless_scorer_is_not_praised_and_loses(useless):
    assert estimate_quality(useless, -9.0)["accuracy"] == (0.5, 0, 1)
    labeled = np.arange(5500) < 500
    good = scores(0.4, 1, 500, 5000)
    losses = [
        fit_labels(np.concatenate([h.positive, h.unlabeled]), labeled).loss for h in (good, useless)
    ]
    assert losses[0] < losses[1]
    assert good.auc > useless.auc + 0.1


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (pu.metrics.EstimatedRecall(), 0.9),
        (pu.metrics.EstimatedRecall(threshold=0.9), 0),
        (pu.metrics.EstimatedAccuracy(0.4), 0.9),
        (pu.metrics.EstimatedPrecision(0.4), 6 / 7),
        (pu.metrics.EstimatedF1(0.4), 0.72 / 0.82),
        (pu.metrics.PUAUC(), 0.74),
        (pu.metrics.EstimatedAUC(0.4), 0.9),
    ],
)
def test_keras_metrics_by_hand(metric, expected):
    metric = type(metric).from_config(metric.get_config())
    metric.update_state(np.ones(10), np.where(np.arange(10) < 9, 0.8, 0.2))
    metric.update_state(np.zeros(100), np.where(np.arange(100) < 42, 0.8, 0.2))
    assert float(metric.result()) == pytest.approx(expected, abs=1e-6)


def test_calling_everything_positive_scores_the_prior():
    assert float(pu.metrics.EstimatedAccuracy(0.4)([1, 0, 0], [0.9] * 3)) == pytest.approx(0.4)


def test_a_balanced_networks_border_counts_only_where_rows_are_few():
    few, many = HeldOut([9, 10, 11], [-3, -2, -1, 10, 11]), scores(0.5, 2, 20_000, 20_000)
    assert (
        abs(calibrate(few, 0.5, trained_share=0.5).score_at(0.5))
        < calibrate(few, 0.5).score_at(0.5) / 2
    )
    assert calibrate(many, 0.5, trained_share=0.5).score_at(0.5) == pytest.approx(1, abs=0.1)


def test_a_border_moves_by_the_odds_of_the_prior_over_those_of_training():
    few = HeldOut([9, 10, 11], [-9, -10, -11, 10, 11])
    for prior, trained_share, odds in [(0.2, 0.2, 1), (0.2, 0.5, 1 / 4), (0.5, 0.2, 4)]:
        at_border = calibrate(few, prior, trained_share).log_odds(np.zeros(1))
        assert at_border == pytest.approx(np.log(odds), abs=0.2)


def test_scores_must_be_one_number_a_row():
    with pytest.raises(pu.PUError, match=r"shape: \(9, 2\)"):
        pu.estimate_prior(np.ones((9, 2)), np.ones((9, 2)))


def labeled_by_rank(seed, power, share, gap=2.5, rows=3000):
    """Scores, truth and labels. A positive of rank r is labeled in proportion to r ** power."""
    random = np.random.default_rng(seed)
    y = random.random(rows) < 0.25
    x = random.normal(gap * y)
    chance = share * (power + 1) * norm.cdf(x - gap) ** power
    labeled = y & (random.random(rows) < chance)
    return x, y, labeled, Labeling.of_scores(HeldOut(x[labeled], x[~labeled], True))


@pytest.mark.parametrize(("power", "share"), [(0, 0.3), (2, 0.3), (0, 0.04)])
def test_the_opening_range_and_the_hits_hold_and_say_something(power, share):
    held, hits, tops = [], [], []
    for seed in range(20):
        x, y, labeled, labeling = labeled_by_rank(seed, power, share)
        hidden, top = labeling.posterior.hidden, labeling.posterior.hits(100)
        ranked = y[~labeled][np.argsort(-x[~labeled])]
        held.append(hidden.low <= ranked.sum() <= hidden.high)
        hits.append(top.low <= ranked[:100].sum() <= top.high)
        tops.append(hidden.high / len(ranked))
    assert sum(held) >= 18 and sum(hits) >= 18
    assert np.median(tops) == 1 if power else np.median(tops) < 0.75  # the top is mostly labeled


@given(st.integers(0, 99), st.sampled_from([0, 2]), st.floats(0.05, 0.3))
@settings(max_examples=8)
def test_the_chances_sum_to_the_number_hidden_and_to_the_hits(seed, power, share):
    x, _, labeled, labeling = labeled_by_rank(seed, power, share)
    chances = np.sort(labeling.posterior.probability(x[~labeled]))[::-1]
    assert chances.sum() == pytest.approx(labeling.posterior.hidden.estimate, abs=1)
    assert chances[:100].sum() == pytest.approx(labeling.posterior.hits(100).estimate, abs=1)


def test_pooling_many_scores_changes_neither_the_fit_nor_the_calibration(monkeypatch):
    from pu_keras.estimates import calibration, likelihood, scores

    random = np.random.default_rng(0)
    values = np.append(random.normal(size=30_000), -500)
    labeled = random.random(len(values)) < 0.15 * (1 + np.tanh(2 * values - 3))
    held = scores.HeldOut(values[labeled], values[~labeled])

    def fitted():
        fit, curve = likelihood.fit_labels(values, labeled), calibration.calibrate(held, 0.08)
        return [fit.loss, fit.ceiling, *curve.probability(np.linspace(0.5, 3, 6))]

    quick = fitted()
    monkeypatch.setattr(likelihood, "MOST_EXACT_ROWS", np.inf)
    np.testing.assert_allclose(quick, fitted(), rtol=5e-3)
