"""Shapley values, against those worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pu_keras.classifier import reasons
from pu_keras.data.inputs.spec import Column
from pu_keras.data.inputs.units import ColumnUnits


def units_of(values, references):
    values, references = np.array(values, float), np.array(references, float)
    columns = [
        Column(name, "number") for name in [*"abcde", *map(str, range(999))][: values.shape[1]]
    ]

    def cell(row, column):
        return "" if np.isnan(values[row, column]) else f"{values[row, column]:g}"

    return ColumnUnits(columns, values, references, lambda _, mixed: mixed, cell)


def test_a_linear_score_gives_each_column_its_weight_times_its_distance():
    units = units_of([[3, 1, 9], [0, 2, 9]], [[0, 0, 0], [2, 0, 4]])
    found = reasons.shapley_values(lambda x: x @ [2, -1, 0], units, 4)
    np.testing.assert_allclose(found, [[4, -1, 0], [-2, -2, 0]])


def test_an_interaction_is_shared_equally():
    units = units_of([[2, 3, 1]], [[0, 0, 0]])
    found = reasons.shapley_values(lambda x: x[:, 0] * x[:, 1] + x[:, 2], units, 4)
    np.testing.assert_allclose(found, [[3, 3, 1]])


@given(st.integers(0, 1000))
def test_values_add_up_and_do_not_depend_on_other_rows(seed):
    def score(x):
        return np.sin(x).prod(axis=1) + x[:, 0]

    values, references = np.random.default_rng(seed).integers(0, 4, (2, 8, 5))
    found = reasons.shapley_values(score, units_of(values, references), 8)
    assert found.sum(axis=1) == pytest.approx(score(values) - score(references).mean())
    alone = reasons.shapley_values(score, units_of(values[3:4], references), 8)
    np.testing.assert_allclose(alone[0], found[3])


def test_the_few_columns_that_matter_are_found_among_hundreds_with_few_calls():
    values, calls = np.random.default_rng(0).normal(size=(6, 900)), []
    weights = np.full(900, 0.001)
    weights[[7, 450, 899]] = 5, -4, 3

    def score(x):
        calls.append(len(x))
        return x @ weights

    found = reasons.shapley_values(score, units_of(values, np.zeros((1, 900))), 4)
    np.testing.assert_allclose(found[:, [7, 450, 899]], (values * weights)[:, [7, 450, 899]])
    assert sum(calls) <= 6 * reasons.calls_for_a_row(900) < 6 * 900


def test_only_units_that_raise_the_score_are_named():
    units = units_of([[1, np.nan, 3, 4], [1, 2, 3, 4]], [[0, 0, 0, 0]])
    found = reasons.strongest(np.array([[0.5, 2, 0.01, -1], [-1, -1, 0, -2]]), units)
    assert [column.tolist() for column in found.values()] == [
        ["b is missing", ""],
        ["a = 1", ""],
        ["", ""],
    ]
