"""A column of lists of numbers, such as embeddings, is a feature for each number."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reading import new_rows, training_rows

from pu_keras.utils.errors import PUError

VECTORS = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
LABELS = np.arange(40) % 2


def source(form, lists, folder):
    if form == "pandas":
        return pd.DataFrame({"vector": [np.array(each) for each in lists], "known": LABELS})
    frame = pl.DataFrame({"vector": lists, "known": LABELS})
    if form == "array":
        return frame.cast({"vector": pl.Array(pl.Float32, len(lists[0]))})
    frame.write_parquet(folder / "rows.parquet")
    return frame if form == "polars" else folder / "rows.parquet"


@pytest.mark.parametrize("form", ["parquet", "polars", "array", "pandas"])
def test_each_number_is_a_feature(form, tmp_path):
    table = training_rows(source(form, VECTORS.tolist(), tmp_path), label="known")
    assert [column.kind for column in table.spec.columns] == ["number"] * 3
    np.testing.assert_array_equal(table.rows[np.arange(40)], VECTORS)
    new = next(new_rows(source(form, VECTORS[::-1].tolist(), tmp_path), table.spec.columns))
    np.testing.assert_array_equal(new.rows[np.arange(40)], VECTORS[::-1])


def test_an_absent_or_empty_list_is_missing(tmp_path):
    lists = [None, [], *VECTORS[2:].tolist()]
    rows = training_rows(source("parquet", lists, tmp_path), label="known").rows[np.arange(40)]
    assert np.isnan(rows[:2]).all()
    np.testing.assert_array_equal(rows[2:], VECTORS[2:])


def test_lists_of_another_length_fit_no_model(tmp_path):
    columns = training_rows(
        source("parquet", VECTORS.tolist(), tmp_path), label="known"
    ).spec.columns
    longer = np.hstack([VECTORS, VECTORS]).tolist()
    with pytest.raises(PUError, match=r"vector\[1/3\]"):
        next(new_rows(source("parquet", longer, tmp_path), columns))
