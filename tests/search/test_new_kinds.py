"""Verdicts teach a kind of document or picture that was never labeled."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import pu_keras as pu
from pu_keras.estimates import correction, similarity
from pu_keras.estimates.verdicts import Round, Verdicts
from pu_keras.search import sampling

KINDS = np.arange(1200) % 8


def pictures(random):
    patterns = random.random((8, 8, 8, 1))
    return np.uint8(127 * (patterns[KINDS] + random.random((len(KINDS), 8, 8, 1))))


def documents(random):
    own = 20 * KINDS[:, None] + random.integers(0, 20, (len(KINDS), 6))
    words = np.hstack([own, random.integers(0, 160, (len(KINDS), 6))])
    return np.array([" ".join(f"word{number}" for number in row) for row in words], object)


@pytest.mark.parametrize("rows", [pictures, documents])
@pytest.mark.parametrize("positive_kinds", [2, 3])
def test_a_third_kind_is_found_if_and_only_if_the_verdicts_say_so(rows, positive_kinds):
    random = np.random.default_rng(0)
    data = pu.PUData.from_labels(rows(random), (KINDS < 2) & (random.random(len(KINDS)) < 0.3))
    assumed, unlabeled = np.where(KINDS < 2, 0.95, 1e-5), np.flatnonzero(~data.labeled)
    draw = sampling.draw(sampling.Pool(assumed[unlabeled]), 150, 0, 0)
    drawn, values = unlabeled[draw.sampled], np.zeros(len(KINDS), np.int8)
    values[drawn] = np.where(KINDS[drawn] < positive_kinds, 1, -1)
    verdicts = Verdicts(values, values != 0, (Round(drawn, 1 / draw.probabilities[draw.sampled]),))

    folds = random.integers(0, 5, len(KINDS))
    chances = correction.corrected_probabilities(assumed, data, verdicts, folds)
    found = chances[folds, np.arange(len(KINDS))] > 0.5
    shares = [found[kind == KINDS].mean() for kind in range(8)]
    assert shares == pytest.approx([1] * positive_kinds + [0] * (8 - positive_kinds), abs=0.1)


def test_a_known_row_is_predicted_by_a_regression_without_it():
    random = np.random.default_rng(0)
    looks = similarity.Similarity(pu.PUData.from_labels(pictures(random), KINDS == 0))
    known, targets = np.arange(30), random.random((30, 2))
    size = np.mean(np.sum(looks._features[known] ** 2, axis=1))
    x = np.column_stack([looks._features, np.full(len(KINDS), np.sqrt(similarity.OFFSET * size))])
    found = looks.held_out_fit(known, targets)
    for row in (0, 17, 500):
        ridge = Ridge(similarity.RIDGE * size, fit_intercept=False)
        ridge.fit(x[known[known != row]], targets[known != row])
        np.testing.assert_allclose(found[row], ridge.predict(x[[row]])[0], atol=1e-8)
