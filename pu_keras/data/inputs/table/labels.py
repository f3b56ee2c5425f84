"""Which rows are labeled positive or known to be negative, from the usual spellings of a label."""

from __future__ import annotations

import numbers
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from pu_keras.data.tables.cells import FALSE, TRUE, Cells, cell_text, listing, normal_form
from pu_keras.data.tables.frames import from_pandas
from pu_keras.data.tables.options import as_list
from pu_keras.utils import progress
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import SEVERAL_LABELS, PUError

_POSITIVE_VALUE = "--positive-value (`positive_value` in Python)"
_NEGATIVE_VALUE = "--negative-value (`negative_value` in Python)"
_NEGATIVE_HINT = (
    f"If a label marks rows that were checked and cleared, name it with {_NEGATIVE_VALUE}."
)


def parse_labels(values: Any, positive_value: object = None, name: str = "labels") -> np.ndarray:
    """Returns True for each positive in a list, array or series of labels.

    Without `positive_value`, the labels must be 1/0, 1/-1, 1/empty, yes/no or true/false.
    """
    texts, index = _distinct(values, name)
    return _positives([*map(normal_form, texts)], positive_value, f"`{name}`")[index]


def parse_signed_labels(
    values: Any, positive_value: object = None, negative_value: object = None, name: str = "labels"
) -> np.ndarray:
    """Returns int8 labels: 1 for a labeled positive, -1 for a known negative and 0 for the rest.

    `negative_value` is one label or a list of labels. No row is negative without it.

    >>> parse_signed_labels(["yes", "no", ""], negative_value="no").tolist()
    [1, -1, 0]
    """
    texts, index = _distinct(values, name)
    levels = [*map(normal_form, texts)]
    return label_signs(levels, positive_value, negative_value, f"`{name}`")[index]


def _distinct(values: Any, name: str) -> tuple[Sequence[str], np.ndarray]:
    """The different labels as text, and each label's place among them. Numbers need no polars."""
    plain = isinstance(values, list | tuple | np.ndarray) and not np.ma.is_masked(values)
    if plain and all(isinstance(value, numbers.Real | np.bool_) for value in values[:100]):
        array = np.asarray(values)
        if array.ndim == 1 and array.dtype.kind in "biuf":
            levels, index = np.unique(array, return_inverse=True)
            return [cell_text(level) for level in levels.tolist()], index
    return Cells(as_series(values, name, advice=f" {SEVERAL_LABELS}")).merged


def label_signs(
    levels: Sequence[str], positive_value: object, negative_value: object, subject: str
) -> np.ndarray:
    """Returns 1, -1 or 0 for each of the distinct labels, which are in normal form."""
    negative = np.zeros(len(levels), bool)
    for value in as_list(negative_value):
        if positive_value is not None and _value_key(value) == _value_key(positive_value):
            raise PUError(
                f"{_POSITIVE_VALUE} and {_NEGATIVE_VALUE} must differ. Received {value!r} for both."
            )
        negative |= _negatives(levels, value, subject)
    rest = [level for level, cleared in zip(levels, negative, strict=True) if not cleared]
    signs = np.full(len(levels), -1, np.int8)
    signs[~negative] = _positives(rest, positive_value, subject, " " + _NEGATIVE_HINT)

    unlabeled = [level for level, sign in zip(levels, signs, strict=True) if sign == 0]
    if negative.any() and not unlabeled:
        raise PUError(
            f"{subject} has no unlabeled row, since {_NEGATIVE_VALUE} makes every row that is not "
            f"positive a known negative. Leave it out if {negative_value!r} only means that "
            "nobody knows."
        )
    if not negative.any() and len(_meanings(unlabeled)) > 1:
        progress.say(
            f"{subject} also holds {listing(sorted(set(unlabeled)), 5)}, which all count as "
            f"unlabeled. {_NEGATIVE_HINT}"
        )
    return signs


def signs_as_trained(cells: np.ndarray, options: dict[str, Any]) -> np.ndarray:
    """1, -1 or 0 for each label, by the `options` of training. A label may well be absent."""
    given = options.get("positive_value")
    meanings = dict.fromkeys(TRUE if given is None else _synonyms(_value_key(given)), 1)
    meanings |= dict.fromkeys(map(_value_key, as_list(options.get("negative_value"))), -1)
    levels, index = np.unique(cells, return_inverse=True)
    return np.array([meanings.get(_key(normal_form(level)), 0) for level in levels])[index]


def check_label_arguments(
    sources: Collection[str],
    label: object,
    positive_ids: object,
    positive_value: object,
    negative_value: object,
) -> None:
    """Refuses more than one way to tell which rows are labeled."""
    ways = {"two tables": "positive" in sources or None, f"label={label!r}": label}
    given = [way for way, it in (ways | {"positive_ids": positive_ids}).items() if it is not None]
    if len(given) > 1:
        raise PUError(
            "Give either one table and its label column (--label, `label` in Python), one table "
            "and the ids of its positives (--positive-ids, `positive_ids`), or a table of "
            f"positives and a table of unlabeled rows. Received: {' and '.join(given)}."
        )
    for sign, value in (("positive", positive_value), ("negative", negative_value)):
        if as_list(value) and label is None:
            raise PUError(
                f"--{sign}-value (`{sign}_value` in Python) needs a label column. "
                f"Received: {value!r} and {given[0] if given else 'no label'}."
            )


def _positives(
    levels: Sequence[str], positive_value: object, subject: str, third_value_hint: str = ""
) -> np.ndarray:
    keys = [_key(level) for level in levels]
    found = listing(sorted(set(levels)), 10)
    if positive_value is not None:
        wanted = _value_key(positive_value)
        if not wanted or not set(_synonyms(wanted)) & set(keys):
            raise PUError(
                f"{subject} has no label {positive_value!r} (--positive-value, `positive_value` "
                f"in Python). Found: {found}."
            )
        return np.array([key in _synonyms(wanted) for key in keys], bool)
    others = _meanings(levels) - {"1"}
    if len(others) > 1 or not others <= {"0", "-1", ""}:
        raise PUError(
            f"{subject} must hold 1/0, 1/-1, 1/empty, yes/no or true/false. Found: {found}. Name "
            f"the label of positives with {_POSITIVE_VALUE}; every other row then counts as "
            f"unlabeled.{third_value_hint if len(_meanings(levels)) > 2 else ''}"
        )
    return np.array([key in TRUE for key in keys], bool)


def _negatives(levels: Sequence[str], value: object, subject: str) -> np.ndarray:
    """Finds one negative label. Its synonyms count only where the label itself is absent."""
    keys, wanted = [_key(level) for level in levels], _value_key(value)
    spellings = (wanted,) if wanted in keys else _synonyms(wanted)
    if not wanted or not set(spellings) & set(keys):
        raise PUError(
            f"{subject} has no label {value!r} (--negative-value, `negative_value` in Python; an "
            f"empty label always means unlabeled). Found: {listing(sorted(set(levels)), 10)}."
        )
    return np.array([key in spellings for key in keys], bool)


def _meanings(levels: Sequence[str]) -> set[str]:
    """The distinct labels, with every spelling of yes as "1" and of no as "0"."""
    return {"1" if key in TRUE else "0" if key in FALSE else key for key in map(_key, levels)}


def _synonyms(key: str) -> tuple[str, ...]:
    return next((words[:3] for words in (TRUE, FALSE) if key in words[:3]), (key,))


def _value_key(value: object) -> str:
    return _key(normal_form(cell_text(value)))


def _key(level: str) -> str:
    level = level.replace("−", "-").removesuffix(".")
    if number := re.fullmatch(r"\+?(-?[01])([.,]0+)?(e\+?0+)?", level):
        return number[1]
    return level


def as_series(values: Any, name: str, advice: str = "") -> pl.Series:
    """The argument `name`, which has a value for each row, as a column of cells."""
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "isna") and values.ndim == 1:
        return from_pandas(values)
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise PUError(
            f"`{name}` must hold one label for each row. Received shape: {array.shape}.{advice}"
        )
    if array.dtype.kind in "biuf":
        return pl.Series(array.astype(np.float64) if array.dtype.kind == "f" else array)
    return pl.Series([cell_text(value) for value in array.tolist()], dtype=pl.String)
