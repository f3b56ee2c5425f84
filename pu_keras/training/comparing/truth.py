"""The true classes of a comparison, which measure the methods and never reach training."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from pu_keras.data.inputs.table.labels import parse_labels
from pu_keras.data.pudata import PUData
from pu_keras.utils import progress
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

MOST_CONTRADICTED = 0.2
"""If more of the labeled rows than this are negative by the truth, it belongs to other rows."""


def separated(data: PUData, truth: Any) -> tuple[PUData, np.ndarray]:
    """The data without its column `truth`, and each position's class: 1, 0, or NaN if unknown."""
    subject = "`truth`"
    if isinstance(truth, str):
        subject = f"The truth column {truth!r}"
        data, truth = _taken_out(data, truth)
    classes = _classes(data, truth, subject)
    if len(classes) == len(data.inputs):
        classes = classes[data.index]
    elif len(classes) == len(data.population):
        classes = _placed(classes, data)
    elif len(classes) != len(data):
        raise PUError(
            f"{subject} must have an entry for each of the {len(data.inputs):,} rows that the data "
            f"was made from. Received: {len(classes):,}"
        )
    _check(data, classes, subject)
    return data, classes


def _taken_out(data: PUData, name: str) -> tuple[PUData, np.ndarray]:
    features = [column.name for column in data.spec.features(data.raw(np.arange(1)))[0]]
    kept = dict(data.inputs.kept)
    # The reader finds a column in any letter case, and keeps it under the file's spelling.
    found = [each for each in kept if each.strip().casefold() == name.strip().casefold()]
    column = name if name in kept or not found else found[0]
    if column not in kept or column in features or column == data.inputs.id_name:
        raise PUError(
            f"The truth column {name!r} must be read as no feature, with keep=[{name!r}] and "
            f"kinds={{{name!r}: 'ignore'}}. For other data, give `truth` as an array."
        )
    values = kept.pop(column)
    return replace(data, inputs=replace(data.inputs, kept=kept)), values


def _classes(data: PUData, values: Any, subject: str) -> np.ndarray:
    if np.ndim(values) != 1:
        raise PUError(f"{subject} must have one entry a row. Received shape: {np.shape(values)}")
    cells = pl.Series([str(value) for value in np.asarray(values).tolist()]).str.strip_chars()
    missing = ["", "nan", "none", "null", "na", "n/a", "<na>", "?"]
    known = ~cells.str.to_lowercase().is_in(missing).to_numpy()
    if not known.any():
        raise PUError(f"{subject} is empty.")
    classes = np.full(len(cells), np.nan)
    try:
        classes[known] = parse_labels(cells.filter(known))
    except PUError:
        positive_value = data.provenance.options.get("positive_value")
        found = cells.filter(known).unique().sort().to_list()
        spellings = {value.casefold() for value in found}
        if str(positive_value).casefold() not in spellings:
            raise PUError(
                f"{subject} must hold 1/0, 1/-1, yes/no or true/false, and nothing where the class "
                f"is unknown. Found: {', '.join(map(repr, found[:10]))}"
            ) from None
        classes[known] = parse_labels(cells.filter(known), positive_value)
    return classes


def _placed(classes: np.ndarray, data: PUData) -> np.ndarray:
    """The classes of all positions, from those of the unlabeled sample."""
    every = np.ones(len(data))
    every[data.population] = classes
    return every


def _check(data: PUData, classes: np.ndarray, subject: str) -> None:
    contradicted = int(np.sum(classes[data.labeled] == 0))
    claim = f"{subject} calls {contradicted:,} of the {data.n_positive:,} labeled rows negative."
    if contradicted > MOST_CONTRADICTED * data.n_positive:
        raise PUError(f"{claim} It must be 1 for positives, in the order of the rows.")
    if contradicted:
        progress.say(f"Warning: {claim}")
    if not {0.0, 1.0} <= set(classes[~data.labeled].tolist()):
        raise PUError(
            f"{subject} must show both positives and negatives among the unlabeled rows. Is it "
            "the label column, or a copy of it?"
        )
    unknown = np.isnan(classes[data.population])
    if unknown.any():
        progress.say(
            f"Warning: {subject} is empty in {unknown.sum():,} of {len(unknown):,} rows. The true "
            "metrics leave those out, so they only hold if the others are a random sample."
        )
