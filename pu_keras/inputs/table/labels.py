"""Which rows are labeled positive, from the usual spellings of a label."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import EXACT, FALSE, TRUE, Cells, cell_text, listing, normal_form
from pu_keras.inputs.table.sources import from_pandas


def parse_labels(values: Any, positive_value: object = None, name: str = "labels") -> np.ndarray:
    """True for each positive in a list, array or series of labels.

    Without `positive_value`, the labels must be 1/0, 1/-1, 1/empty, yes/no or true/false.
    """
    cells = Cells(_series(values, name))
    return positive_levels(cells.normal, positive_value, f"`{name}`")[cells.index]


def positive_levels(levels: Sequence[str], positive_value: object, subject: str) -> np.ndarray:
    """Which of the distinct labels, in normal form, mark a positive."""
    keys = [_key(level) for level in levels]
    found = listing(sorted(set(levels)), 10)
    if positive_value is not None:
        wanted = _key(normal_form(cell_text(positive_value).removesuffix(EXACT)))
        same = next((words[:3] for words in (TRUE, FALSE) if wanted in words[:3]), (wanted,))
        if not wanted or not set(same) & set(keys):
            raise PUError(
                f"{subject} has no label {positive_value!r} (--positive-value, `positive_value` "
                f"in Python). Found: {found}."
            )
        return np.array([key in same for key in keys], bool)
    others = {"0" if key in FALSE else key for key in keys if key not in TRUE}
    if len(others) > 1 or not others <= {"0", "-1", ""}:
        raise PUError(
            f"{subject} must hold 1/0, 1/-1, 1/empty, yes/no or true/false. Found: {found}. Name "
            "the label of positives with --positive-value (`positive_value` in Python); every "
            "other row then counts as unlabeled."
        )
    return np.array([key in TRUE for key in keys], bool)


def _key(level: str) -> str:
    level = level.replace("−", "-").removesuffix(".")
    if number := re.fullmatch(r"\+?(-?[01])([.,]0+)?(e\+?0+)?", level):
        return number[1]
    return level


def _series(values: Any, name: str) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "isna") and values.ndim == 1:
        return from_pandas(values)
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise PUError(f"`{name}` must hold one label for each row. Received shape: {array.shape}")
    if array.dtype.kind in "biuf":
        return pl.Series(array.astype(np.float64) if array.dtype.kind == "f" else array)
    return pl.Series([cell_text(value) for value in array.tolist()], dtype=pl.String)
