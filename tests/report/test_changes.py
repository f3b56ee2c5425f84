"""The profile of the training data, and the check of new rows against it."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pu_keras.classifier.changes import RowSample, column_changes
from pu_keras.classifier.profile import Profile
from pu_keras.data.inputs.spec import Column

COLUMNS = (
    Column("amount", "number"),
    Column("gain", "number"),
    Column("age", "number"),
    Column("member", "boolean"),
    Column("day", "date"),
    Column("region", "category", ("north", "south", "east", "")),
    Column("signal", "number"),
)
NAMES = [column.name for column in COLUMNS]


def rows(count, seed, prior=0.3):
    random = np.random.default_rng(seed)
    columns = [
        random.lognormal(7, 1, count),
        random.lognormal(8, 1, count) * (random.random(count) < 0.1),
        np.where(random.random(count) < 0.05, np.nan, random.integers(18, 80, count)),
        random.random(count) < 0.4,
        19_700 + random.integers(0, 365, count),
        random.choice([1, 2, 3, 4], count, p=[0.5, 0.3, 0.18, 0.02]),
        random.normal(size=count) + 4 * (random.random(count) < prior),
    ]
    return np.stack(columns, axis=1).astype(np.float32)


PROFILE = Profile.of(COLUMNS, rows(3000, 0), rows(300, 1, prior=1))


def changed(name, change, count=400):
    new = rows(count, 2)
    new[:, NAMES.index(name)] = change(new[:, NAMES.index(name)])
    return column_changes(COLUMNS, PROFILE, new)


@given(st.integers(3, 3000), st.integers(2, 10**6))
def test_a_fresh_sample_raises_no_alarm(count, seed):
    assert column_changes(COLUMNS, PROFILE, rows(count, seed)) == {}


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("amount", lambda x: x / 1000, "has other values"),
        ("amount", lambda x: x * 3, "in training most were"),
        ("amount", lambda x: -x, "has other values"),
        ("amount", lambda x: x * np.nan, "is empty in 100% of the rows, against 0%"),
        ("gain", lambda x: x * 100, "apart from zeros"),
        ("age", lambda x: np.where(np.arange(len(x)) % 2, x, 0), "is 0 in 5"),
        ("age", lambda x: np.where(np.arange(len(x)) % 2, x, np.nan), "is empty in 5"),
        ("member", np.ones_like, "is no in 0% of the rows"),
        ("day", lambda x: x - 4000, "most are 2013-"),
        ("region", lambda x: np.where(x == 2, 0, x), "doesn't know"),
        ("region", lambda x: x * 0 + 3, "is 'east' in 100% of the rows"),
        ("region", lambda x: x * 0 + 4, "is empty in 100% of the rows"),
    ],
)
def test_a_plain_change_names_its_column_alone(name, change, words):
    found = changed(name, change)
    assert list(found) == [name]
    assert words in found[name]


def test_later_dates_and_slight_drift_are_no_change():
    assert changed("day", lambda x: x % 30 + 19_700 + 400, 20_000) == {}
    assert changed("amount", lambda x: x * 1.1, 20_000) == {}


def test_five_rows_may_be_alike_but_not_of_another_scale():
    many = rows(3000, 3)
    for column in range(len(COLUMNS)):
        assert column_changes(COLUMNS, PROFILE, many[np.argsort(many[:, column])[:5]]) == {}
    assert column_changes(COLUMNS, PROFILE, many[np.argsort(-many[:, -1])[:5]]) == {}
    assert list(changed("age", lambda x: x * 0 + 1985, 6)) == ["age"]


def test_a_stated_prior_explains_the_shift_that_it_causes():
    new = rows(2000, 4, prior=0.01)
    assert list(column_changes(COLUMNS, PROFILE, new)) == ["signal"]
    assert column_changes(COLUMNS, PROFILE, new, toward_positive=(0.01 - 0.3) / 0.7) == {}


def test_the_profile_holds_no_value_of_a_single_row():
    training = rows(60, 5)
    stored = json.loads(json.dumps(Profile.of(COLUMNS, training, training[:9]).to_json()))
    edges = stored["columns"]["amount"]["edges"]
    assert not np.isin(np.float32(edges), training[:, 0]).any()
    assert np.sort(training[:, 0])[2] < min(edges) < max(edges) < np.sort(training[:, 0])[-3]
    assert stored["columns"]["gain"]["edges"] == []  # about six rows have a gain
    assert Profile.from_json(stored) == Profile.of(COLUMNS, training, training[:9])


def test_references_follow_each_column():
    references = PROFILE.references(COLUMNS, 200)
    assert np.median(references[:, 0]) == pytest.approx(np.exp(7), rel=0.2)
    assert np.mean(references[:, 1] == 0) == pytest.approx(0.9, abs=0.02)
    assert np.isnan(references[:, 2]).mean() == pytest.approx(0.05, abs=0.02)
    assert set(references[:, 3]) == {0, 1}
    assert np.mean(references[:, 5] == 1) == pytest.approx(0.5, abs=0.03)


def test_the_sample_of_a_long_sorted_input_is_bounded_and_even():
    sample = RowSample()
    for chunk in np.arange(1_000_000).reshape(50, -1, 1):
        sample.add(chunk[sample.choose(len(chunk))])
    assert 5000 < len(sample.rows) <= 2**14
    assert np.mean(sample.rows < 100_000) == pytest.approx(0.1, abs=0.01)
