"""Leaks and repeated entities, and the things that only look like them."""

import numpy as np
import pytest

from pu_keras.data.inputs.spec import Column
from pu_keras.report.entities import find_entity
from pu_keras.report.leaks import find_leaks

ROWS = 3000
RANDOM = np.random.default_rng(0)
Y = RANDOM.random(ROWS) < 0.25
SIGNAL = RANDOM.normal(size=ROWS) + 2.5 * Y
CHANCE, OTHER_CHANCE = RANDOM.random((2, ROWS))
LABELED = Y & (CHANCE < 0.4)


def leaks(values, labeled=LABELED, vocabulary=(), single_sample=True, signal=SIGNAL):
    column = Column("extra", "category" if vocabulary else "number", vocabulary)
    columns, table = [Column("signal", "number"), column], np.stack([signal, values], axis=1)
    found = find_leaks(columns, table, labeled, signal, single_sample)
    return [(leak.column, leak.condition) for leak in found]


@pytest.mark.parametrize("part", [0.1, 0.5, 0.93, 1])
def test_a_leak_is_found_whatever_part_of_the_labeled_rows_it_covers(part):
    marked = LABELED & (part > OTHER_CHANCE)
    assert leaks(np.where(marked, CHANCE, np.nan)) == [("extra", "is filled")]
    assert leaks(np.where(marked, np.nan, OTHER_CHANCE[::-1])) == [("extra", "is empty")]
    assert leaks(np.where(marked, CHANCE, 0)) == [("extra", "is not 0")]
    status = np.where(marked, 3, 1 + np.arange(ROWS) % 2)
    assert leaks(status, vocabulary=("a", "b", "shut")) == [("extra", "is 'shut'")]


def test_a_leak_may_have_strays_or_be_a_range():
    assert leaks((LABELED | (OTHER_CHANCE < 0.005)) * 1.0) == [("extra", "is 1")]
    assert leaks(OTHER_CHANCE + 2 * LABELED) == [("extra", "is above about 1")]


@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
def test_a_column_that_separates_the_classes_is_no_leak(share):
    for values in (Y * 1.0, np.where(Y, OTHER_CHANCE, np.nan), OTHER_CHANCE + 2 * Y):
        assert leaks(values, Y & (share > CHANCE)) == []


def test_a_pure_value_is_no_leak_where_all_positives_are_labeled():
    assert leaks((Y & (OTHER_CHANCE < 0.2)) * 1.0, labeled=Y) == []


def test_one_large_customer_is_no_leak():
    groups = np.where(LABELED & (OTHER_CHANCE < 0.2), -1, np.arange(ROWS))
    column, values = [Column("big", "number")], (groups == -1)[:, None] * 1.0
    assert find_leaks(column, values, LABELED, SIGNAL, True)
    assert not find_leaks(column, values, LABELED, SIGNAL, True, groups)


@pytest.mark.parametrize("prior", [0.01, 0.5])
def test_two_gaussians_are_no_leak(prior):
    random = np.random.default_rng(1)
    labeled = np.arange(5000) < 1000
    x = random.normal(size=(2, 5000)) + np.where(labeled | (random.random(5000) < prior), 2, -2)
    assert leaks(x[1], labeled, single_sample=False, signal=x[0]) == []


CUSTOMER = RANDOM.integers(0, 400, ROWS)
AGE, INCOME, LUCK = RANDOM.integers(18, 80, 400), RANDOM.integers(20, 200, 400), RANDOM.random(400)
BAD = LUCK[CUSTOMER] < 0.3


def entity(table, labeled, ceiling, together=None):
    columns = [Column(name, "number") for name in table]
    values = np.stack([*table.values()], axis=1).astype(float)
    together = np.arange(ROWS) if together is None else together
    found = find_entity(columns, values, labeled, together, ceiling)
    return found and found.column


@pytest.mark.parametrize("share", [1, 0.5])
def test_a_repeated_entity_is_found_by_its_name_or_its_fixed_columns(share):
    labeled = BAD & (share > CHANCE)
    assert entity({"amount": SIGNAL, "customer_id": CUSTOMER}, labeled, share) == "customer_id"
    fixed = {"age": AGE[CUSTOMER], "income": INCOME[CUSTOMER]}
    assert entity({**fixed, "who": CUSTOMER}, labeled, share) == "who"
    assert entity({"customer_id": CUSTOMER}, labeled, share, together=CUSTOMER) is None


def test_repeats_that_say_nothing_or_follow_a_trend_are_no_entity():
    assert entity({"customer_id": CUSTOMER, "age": AGE[CUSTOMER]}, LABELED, 0.4) is None
    table = {"size": CUSTOMER, "size_class": CUSTOMER // 10}
    assert entity(table, CUSTOMER > 300, 1) is None
