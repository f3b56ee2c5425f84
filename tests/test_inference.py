"""The posterior sampler against exact posteriors, and the ranges that come from a search."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, ndtr
from scipy.stats import beta

from pu_keras.estimates.inference import BinomialModel
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.prequential import depth_scores, prequential_posterior
from pu_keras.estimates.scores import HeldOut
from pu_keras.estimates.verdicts import Round, Verdicts


@pytest.mark.parametrize("near", ["the mode", "far off"])
def test_a_uniform_prior_gives_the_beta_posterior(near):
    yes, no = np.array([0.0, 3, 400]), np.array([50.0, 7, 100])
    model = BinomialModel(ndtr, 3, yes, no)
    start = model.mode() if near == "the mode" else np.array([-1.0, 1, 0.5])
    rates = ndtr(model.sample(1000, start))
    levels = np.array([[0.05], [0.5], [0.95]])
    reached = beta.cdf(np.quantile(rates, levels.ravel(), axis=0), yes + 1, no + 1)
    np.testing.assert_allclose(reached, np.tile(levels, 3), atol=0.05)


def searched(seed, audited=0):
    """Of 200 rows, every fourth is sampled and the others are suspects. An audit may follow."""
    random = np.random.default_rng(seed)
    y = random.random(3000) < 0.15
    scores = random.normal(2.0 * y)
    labeled = y & (random.random(3000) < 0.2)
    values, turns, weights = np.zeros(3000, np.int8), np.zeros(3000), {}
    for turn in range(200):
        free = np.flatnonzero(~labeled & (values == 0))
        row = free[scores[free].argmax()]
        if turn % 4 == 0:
            shares = 0.1 + expit(scores[free] - 1.5)
            at = random.choice(len(free), p=shares / shares.sum())
            row, weights[free[at]] = free[at], shares.sum() / shares[at] / 50
        values[row], turns[row] = 2 * y[row] - 1, turn
    rounds = [Round(np.array([*weights]), np.array([*weights.values()]))]
    if audited:
        free = np.flatnonzero(~labeled & (values == 0))
        rows = random.choice(free, audited, replace=False)
        values[rows], turns[rows] = 2 * y[rows] - 1, 200
        rounds.append(Round(rows, np.full(audited, len(free) / audited), uniform=True))
    verdicts = Verdicts(values, values != 0, tuple(rounds), turns=turns)
    return scores, labeled, verdicts, (y & ~labeled & (values == 0)).sum()


def by_the_model(scores, labeled, verdicts):
    held = HeldOut(scores[labeled], scores[~labeled], single_sample=True)
    return Labeling.of_rows(held, scores, labeled, verdicts).posterior.hidden


def by_the_ranker(scores, labeled, verdicts):
    at, place = np.flatnonzero(~labeled), np.cumsum(~labeled) - 1
    rounds = tuple(replace(each, rows=place[each.rows]) for each in verdicts.rounds)
    own = Verdicts(verdicts.values[at], verdicts.drawn[at], rounds, turns=verdicts.turns[at])
    return prequential_posterior(depth_scores(-scores[at]), own).hidden


@pytest.mark.parametrize("estimator", [by_the_model, by_the_ranker])
def test_a_search_gives_a_range_that_holds_and_an_audit_narrows_it(estimator):
    held, ratios, narrowed = [], [], []
    for seed in range(12):
        (*before, truth), (*after, left) = searched(seed), searched(seed, audited=300)
        wide, narrow = estimator(*before), estimator(*after)
        held += [wide.low <= truth <= wide.high, narrow.low <= left <= narrow.high]
        ratios.append(wide.high / wide.low)
        narrowed.append(narrow.high - narrow.low < wide.high - wide.low)
    assert sum(held) >= 22 and np.median(ratios) < 5 and all(narrowed)


def test_weights_that_the_score_explains_cost_no_effective_sample_size():
    scores, rows = np.arange(100.0), np.arange(50)
    values = np.where(np.arange(100) < 50, -1, 0)
    held = HeldOut(scores, scores)

    def effective(weights):
        verdicts = Verdicts(values, values != 0, (Round(rows, weights),))
        return verdicts.by_score(scores, held).effective_weights.sum()

    assert effective(np.repeat([81.0, 27, 9, 3, 1], 10)) == pytest.approx(50)
    assert effective(np.tile([1.0, 3], 25)) == pytest.approx(50 * 4 / 5, rel=0.02)  # Kish's formula


@given(st.lists(st.sampled_from([1, -1, 0]), min_size=1, max_size=40), st.integers(0, 40))
@settings(max_examples=25)
def test_the_rankers_range_lies_within_the_open_rows(signs, sampled):
    values = np.array(signs)
    rows = np.arange(len(values))[-sampled:] if sampled else np.empty(0, int)
    rounds = (Round(rows, np.ones(len(rows))),) if sampled else ()
    verdicts = Verdicts(values, values != 0, rounds)
    estimate, low, high = prequential_posterior(
        depth_scores(np.arange(len(values))), verdicts
    ).hidden
    assert 0 <= low <= estimate <= high <= np.sum(values == 0)
