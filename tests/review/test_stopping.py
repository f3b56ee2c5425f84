"""The rule for stopping, and figures from a sample that picks have eaten into."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import pu_keras as pu
from pu_keras.estimates import sampling
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.stopping import Reading
from pu_keras.estimates.verdicts import Round, Verdicts


@given(st.lists(st.booleans(), max_size=25), st.integers(1, 30), st.integers(1, 30))
def test_the_chance_is_the_least_over_all_tails(hits, unread, hidden):
    def chance(tail):
        n, k = len(tail), sum(tail)
        ways = (
            math.comb(hidden + k, i) * math.comb(unread + n - hidden - k, n - i)
            for i in range(k + 1)
        )
        return sum(ways) / math.comb(unread + n, n)

    tails = (hits[start:] for start in range(len(hits) + 1))
    expected = min(map(chance, tails)) if hidden <= unread else 0
    assert Reading(np.array(hits, bool), unread).chance_with(hidden) == pytest.approx(expected)


def test_ruling_out_five_takes_45_percent_of_the_rest():
    # With 76 found, five more would make the recall fall below 95%.
    start = Reading(np.ones(76, bool), 10_000)
    assert start.rows_until_stop(76, np.zeros(10_000), 0.95, 0.95) == pytest.approx(4507, abs=3)


def test_undecided_rows_may_be_the_missing_positives():
    dry = np.zeros(900, bool)
    assert Reading(dry, 100).may_stop(40, 0.95, 0.95)
    assert not Reading(dry, 100, undecided=3).may_stop(40, 0.95, 0.95)


def searched(seed, wrong=0.0):
    """A sample of 200 rows. Then somebody who knows the truth picks half of the positives left."""
    random = np.random.default_rng(seed)
    y = random.random(4000) < 0.25
    scores = random.normal(2.5 * y)
    data = pu.PUData.from_labels(scores[:, None], y & (random.random(4000) < expit(scores - 3.5)))
    unlabeled = np.flatnonzero(~data.labeled)
    draw = sampling.draw(sampling.Pool(expit(2 * scores[unlabeled] - 5)), 200, 0, seed)
    drawn, values = unlabeled[draw.rows], np.zeros(4000, np.int8)
    first, second = y[drawn] ^ (random.random((2, 200)) < wrong)
    values[drawn] = np.where(first, 1, -1)
    picked = y & ~data.labeled & (values == 0) & (random.random(4000) < 0.5 * (not wrong))
    verdicts = Verdicts(
        np.where(picked, 1, values),
        values != 0,
        (Round(drawn, (draw.sizes / draw.counts)[draw.strata]),),
        turns=picked * 1.0,
        opinions=(40, int((first != second)[:40].sum())) if wrong else (0, 0),
    )
    hidden = (y & ~data.labeled & (verdicts.values == 0)).sum()
    return Labeling.of(scores, data, verdicts=verdicts), hidden, np.mean(scores[y] >= 1.5)


def test_later_picks_use_up_what_the_sample_stood_for():
    runs = [(labeling.draws.hidden, truth) for labeling, truth, _ in map(searched, range(15))]
    assert sum(hidden.low <= truth <= hidden.high for hidden, truth in runs) >= 14
    assert np.median([hidden.estimate / truth for hidden, truth in runs]) == pytest.approx(
        1, abs=0.15
    )


def test_second_opinions_keep_the_recall_true_when_one_verdict_in_ten_is_wrong():
    runs = [searched(seed, wrong=0.1) for seed in range(10)]
    recalls = [(labeling.estimates(1.5)["recall"], truth) for labeling, _, truth in runs]
    assert sum(recall.low <= truth <= recall.high for recall, truth in recalls) >= 9
    assert np.median([recall.high - recall.low for recall, _ in recalls]) < 0.45
