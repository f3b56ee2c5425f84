"""The draw, and the figures that follow from verdicts, against values worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

import pu_keras as pu
from pu_keras.estimates import correction
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.missed import review_findings
from pu_keras.estimates.scores import Estimate
from pu_keras.estimates.verdicts import Round, Verdicts
from pu_keras.search import sampling
from pu_keras.search.sheets.offer_ids import OfferId


@given(
    st.integers(10, 400),
    st.integers(0, 30),
    st.integers(0, 2000),
    st.floats(0.01, 20),
    st.integers(0, 99),
)
def test_a_draw_takes_the_top_and_gives_every_other_row_a_chance(count, top, more, skew, seed):
    chances = np.random.default_rng(seed).random(count + top + more) ** skew
    draw = sampling.draw(sampling.Pool(chances), count, top, seed)
    assert len({*draw.top, *draw.sampled}) == count + top and len(draw.sampled) == count
    assert set(draw.top) == set(np.argsort(-chances)[:top])
    others = np.delete(draw.probabilities, draw.top)
    assert (others > 0).all() and (others <= 1).all() and others.sum() == pytest.approx(count)


def test_each_row_is_drawn_as_often_as_its_offer_says():
    chances = np.linspace(0, 1, 300) ** 4
    represented = np.zeros(300)
    for seed in range(1500):
        draw = sampling.draw(sampling.Pool(chances), 50, 0, seed)
        represented[draw.sampled] += 1 / draw.probabilities[draw.sampled] / 1500
    np.testing.assert_allclose(represented.reshape(10, 30).mean(1), 1, atol=0.04)


def test_the_margin_is_that_of_a_random_sample():
    # 100 of 1,000 rows: 1.96·√(1,000·900/100 · ¼) = 93.
    chances = np.full(1000, 0.5)
    margins = sampling.draw(sampling.Pool(chances), 100, 0, 0).margins(chances)
    assert margins == pytest.approx((93, 93), abs=0.1)


@given(st.integers(0, 2**32 - 1), st.none() | st.floats(1e-6, 1), st.integers(0, 65_535))
def test_an_offers_id_survives_a_change_of_case_and_shows_any_other(large, probability, small):
    offer = OfferId(large, small, large, small, large, 9, 8, small, large, probability)
    text = str(offer)
    parsed = OfferId.parse(f" {text.upper()} ")
    assert parsed._replace(probability=probability) == offer
    assert parsed.probability == (probability and pytest.approx(probability, rel=1e-6))
    with pytest.raises(ValueError, match="has been changed"):
        OfferId.parse(text[:20] + ("a" if text[20] != "a" else "b") + text[21:])
    with pytest.raises(ValueError, match="newer pu-keras"):
        OfferId.parse("r3" + text[2:])


def two_scores(scenario="single-sample", skipped=0):
    """100 labeled rows that score 1, 400 others that do, and 1,500 that score -1.

    Of the 400, 100 are reviewed and 80 found positive. Of the 1,500, it is 100 and 10.
    """
    scores = np.repeat([1.0, 1.0, -1.0], [100, 400, 1500])
    data = pu.PUData.from_labels(
        np.arange(2000.0)[:, None], np.arange(2000) < 100, scenario=scenario
    )
    rows, values = np.r_[100:200, 500:600], np.zeros(2000, np.int8)
    values[rows] = np.repeat([1, -1, 1, -1], [80, 20, 10, 90])
    values[600 - skipped : 600] = 0
    sample = Round(rows, np.repeat([4.0, 15.0], 100))
    verdicts = Verdicts(values, values != 0, (sample,))
    return Labeling.of(scores, data, verdicts=verdicts)


def test_the_figures_count_labels_verdicts_and_what_the_sample_stands_for():
    labeling = two_scores()
    expected = {"prior": 570 / 2000, "recall": 420 / 570, "precision": 420 / 500, "accuracy": 0.885}
    found = labeling.estimates(0.0)
    for name, value in expected.items():
        assert found[name].estimate == pytest.approx(value, abs=0.012)
        assert found[name].low < value < found[name].high
    hidden = labeling.posterior.hidden
    assert hidden.estimate == pytest.approx(300 * 0.8 + 1400 * 0.1, rel=0.03)
    # The sample's own standard error is √(400²·0.16/100·¾ + 1500²·0.09/100·14/15) = 45.6 rows.
    assert 1.7 * 1.96 * 45.6 < hidden.high - hidden.low < 2.6 * 1.96 * 45.6
    probabilities = labeling.calibrate().probability(np.array([1.0, -1.0]))
    np.testing.assert_allclose(probabilities, [0.84, 0.1], atol=0.012)
    assert labeling.estimates(0.0, 0.5)["precision"].estimate == pytest.approx(
        (420 / 570) / (420 / 570 + 80 / 1430), abs=0.012
    )


def test_labeled_rows_are_no_part_of_a_case_control_population():
    found = two_scores("case-control").estimates(0.0)
    assert found["prior"].estimate == pytest.approx(470 / 1900, abs=0.012)
    assert found["recall"].estimate == pytest.approx(320 / 470, abs=0.012)


def test_skipped_rows_may_be_of_either_class():
    hidden = two_scores(skipped=40).posterior.hidden
    assert hidden.low < 380 and hidden.high > 240 + 0.5 * 1400


def test_verdicts_put_no_floor_under_rows_that_look_nothing_like_a_positive():
    random = np.random.default_rng(0)
    y = random.random(20_000) < 0.03
    scores = random.normal(5 * y)
    data = pu.PUData.from_labels(scores[:, None], y & (random.random(20_000) < 0.4))
    unlabeled = np.flatnonzero(~data.labeled)
    draw = sampling.draw(sampling.Pool(expit(5 * scores[unlabeled] - 16)), 200, 0, 0)
    drawn, values = unlabeled[draw.sampled], np.zeros(20_000, np.int8)
    values[drawn] = np.where(y[drawn], 1, -1)
    sample = Round(drawn, 1 / draw.probabilities[draw.sampled])
    labeling = Labeling.of(scores, data, verdicts=Verdicts(values, values != 0, (sample,)))
    assert labeling.posterior.probability(np.median(scores)) < 0.002
    assert labeling.estimates(2.5)["auc"].estimate > 0.98


def test_a_labeling_is_stored_whole():
    labeling = two_scores()
    again = Labeling.from_stored(*labeling.to_stored())
    assert again.estimates(0.0) == labeling.estimates(0.0)
    assert again.posterior.hidden == labeling.posterior.hidden


def labeled_by_a_column(seed, biased=True, rows=6000):
    """The class follows column 0, and the chance of a label follows column 1 if `biased`."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    posterior, e = expit(3 * x[:, 0] - 2), expit(2 * x[:, 1] - 1) if biased else np.full(rows, 0.3)
    y = random.random(rows) < posterior
    data = pu.PUData.from_labels(x, y & (random.random(rows) < e))
    h = posterior * e
    assumed = np.minimum(h / (1 - h) * (1 - e.max()) / e.max(), 0.999)
    unlabeled = np.flatnonzero(~data.labeled)
    draw = sampling.draw(sampling.Pool(assumed[unlabeled]), 200, 0, seed)
    drawn, values = unlabeled[draw.sampled], np.zeros(rows, np.int8)
    values[drawn] = np.where(y[drawn], 1, -1)
    sample = Round(drawn, 1 / draw.probabilities[draw.sampled])
    truth = (posterior - h) / (1 - h)
    return data, y, Verdicts(values, values != 0, (sample,)), assumed, logit(h), truth


def test_verdicts_bend_the_assumed_probabilities_into_the_true_ones():
    data, _, verdicts, assumed, _, truth = labeled_by_a_column(0)
    found = correction.corrected_probabilities(assumed, data, verdicts, np.arange(len(data)) % 5)
    assert np.abs(found.mean(0) - truth).mean() < 0.06 < 0.2 < np.abs(assumed - truth).mean()


def test_a_folds_chances_do_not_depend_on_its_own_verdicts():
    data, _, verdicts, assumed, *_ = labeled_by_a_column(0)
    folds = np.arange(len(data)) % 5
    flipped = Verdicts(
        np.where(folds == 2, -1, 1) * verdicts.values, verdicts.drawn, verdicts.rounds
    )
    before, after = (
        correction.corrected_probabilities(assumed, data, v, folds) for v in (verdicts, flipped)
    )
    assert [np.array_equal(*pair) for pair in zip(before, after, strict=True)] == [0, 0, 1, 0, 0]


def test_picked_rows_teach_no_correction():
    data, y, verdicts, assumed, *_ = labeled_by_a_column(0)
    values = np.where(y & ~data.labeled, 1, verdicts.values)
    picked = Verdicts(values, verdicts.drawn, verdicts.rounds)
    folds = np.arange(len(data)) % 5
    found = [
        correction.corrected_probabilities(assumed, data, v, folds) for v in (verdicts, picked)
    ]
    np.testing.assert_array_equal(*found)


def test_the_prior_is_covered_in_repeated_reviews():
    covered = []
    for seed in range(40):
        data, y, verdicts, assumed, *_ = labeled_by_a_column(seed, rows=3000)
        prior = Labeling.of(correction.log_odds(assumed), data, verdicts=verdicts).posterior.prior
        covered.append(prior.low <= y.mean() <= prior.high and prior.high - prior.low < 0.2)
    assert sum(covered) >= 36


def test_the_findings_name_the_column_that_labeling_followed_and_no_other():
    same = Estimate(100, 50, 150)
    data, _, verdicts, _, scores, _ = labeled_by_a_column(0)
    found = review_findings(data, verdicts, scores, same, same)
    assert found["contradicts_random_labeling"] and found["sampled"] == 200
    assert [name for name in "012" if f"lower 'number {name}'" in " ".join(found["findings"])] == [
        "1"
    ]

    alarms = 0
    for seed in range(30):
        data, _, verdicts, _, scores, _ = labeled_by_a_column(seed, biased=False, rows=3000)
        alarms += review_findings(data, verdicts, scores, same, same)["contradicts_random_labeling"]
    assert alarms <= 2


def test_simulated_bias_labels_by_the_square_of_the_rank():
    x = np.random.default_rng(0).random((30_000, 2))
    data = pu.PUData.simulate(x, np.arange(30_000) < 20_000, bias="number 1")
    shares = [
        data.labeled[:20_000][np.abs(x[:20_000, 1] - r) < 0.05].mean() for r in (0.05, 0.5, 0.9)
    ]
    np.testing.assert_allclose(shares, [0.01, 0.9 * 0.5**2, 0.9 * 0.9**2], atol=0.025)
    assert not data.labeled[20_000:].any() and data.scenario == "single-sample"
    with pytest.raises(pu.PUError, match="`bias` must be numbers, or one of 'obvious'"):
        pu.PUData.simulate(x, x[:, 0] > 0.5, bias="easy")


def test_simulated_obvious_positives_lie_far_from_the_border():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"size": random.normal(size=2000), "shop": random.choice([*"ab"], 2000)})
    y = frame["size"] + random.normal(size=2000) > 0
    data = pu.PUData.simulate(frame, y, bias="obvious", n_labeled=200, scenario="single-sample")
    assert data.n_positive == 200
    assert frame["size"][data.labeled].mean() > frame["size"][y].mean() + 0.4


def searched(seed, wrong=0.0):
    """A sample of 200 rows. Then somebody who knows the truth picks half of the positives left."""
    random = np.random.default_rng(seed)
    y = random.random(4000) < 0.25
    scores = random.normal(2.5 * y)
    data = pu.PUData.from_labels(scores[:, None], y & (random.random(4000) < expit(scores - 3.5)))
    unlabeled = np.flatnonzero(~data.labeled)
    draw = sampling.draw(sampling.Pool(expit(2 * scores[unlabeled] - 5)), 200, 0, seed)
    drawn, values = unlabeled[draw.sampled], np.zeros(4000, np.int8)
    first, second = y[drawn] ^ (random.random((2, 200)) < wrong)
    values[drawn] = np.where(first, 1, -1)
    picked = y & ~data.labeled & (values == 0) & (random.random(4000) < 0.5 * (not wrong))
    verdicts = Verdicts(
        np.where(picked, 1, values),
        values != 0,
        (Round(drawn, 1 / draw.probabilities[draw.sampled]),),
        turns=picked * 1.0,
        opinions=(40, int((first != second)[:40].sum())) if wrong else (0, 0),
    )
    hidden = (y & ~data.labeled & (verdicts.values == 0)).sum()
    return Labeling.of(scores, data, verdicts=verdicts), hidden, np.mean(scores[y] >= 1.5)


def test_later_picks_use_up_what_the_sample_stood_for():
    runs = [(labeling.posterior.hidden, truth) for labeling, truth, _ in map(searched, range(15))]
    assert sum(hidden.low <= truth <= hidden.high for hidden, truth in runs) >= 14
    assert np.median([hidden.estimate / truth for hidden, truth in runs]) == pytest.approx(
        1, abs=0.15
    )


def test_second_opinions_keep_the_recall_true_when_one_verdict_in_ten_is_wrong():
    runs = [searched(seed, wrong=0.1) for seed in range(10)]
    recalls = [(labeling.estimates(1.5)["recall"], truth) for labeling, _, truth in runs]
    assert sum(recall.low <= truth <= recall.high for recall, truth in recalls) >= 9
    assert np.median([recall.high - recall.low for recall, _ in recalls]) < 0.45
