"""Rows that a search got later, from further files."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pu_keras.data.inputs.kind import UNKNOWN, Sources, is_added
from pu_keras.data.inputs.spec import Inputs
from pu_keras.data.tables.cells import quote
from pu_keras.data.tables.ids import match_ids
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

FEWEST_COMPARED, MOST_COMPARED = 10, 2000


def merged(inputs: Inputs, contents: np.ndarray, sources: Sources) -> tuple[Inputs, np.ndarray]:
    """The `inputs` with the added rows numbered on, and which of its rows make up the data.

    With an id, a later form of a row takes its place and its number, and keeps its label unless it
    brings one. `contents` are the fingerprints of the rows, but for extra negatives.
    """
    assert inputs.numbers is not None
    roles, labels, numbers = inputs.roles, inputs.labels.copy(), inputs.numbers.copy()
    kept = {name: cells.astype(object) for name, cells in inputs.kept.items()}
    index = np.flatnonzero(~np.isin(roles[: len(contents)], [*filter(is_added, sources)]))
    for role in filter(is_added, sources):
        new, name = np.flatnonzero(roles == role), sources[role]
        places = np.flatnonzero(~np.isin(roles[index], ("positive", "negative")))
        old, found = index[places], np.full(len(new), -1)
        if inputs.id_name is None:
            _refuse_repeats(contents[old], contents[new], name)
            if "file" in kept:  # two folders may use the same names
                kept["file"][new] = [f"{Path(name).name}/{file}" for file in kept["file"][new]]
        else:
            ids = inputs.kept[inputs.id_name]
            found = match_ids(ids[old], ids[new])
        newer, before, fresh = new[found >= 0], old[found[found >= 0]], new[found < 0]
        if len(newer) >= FEWEST_COMPARED and (contents[newer] != contents[before]).mean() > 0.9:
            _refuse_strangers(inputs, before, newer, name)
        labels[newer] = np.where(labels[newer] == UNKNOWN, labels[before], labels[newer])
        changed = (contents[newer] != contents[before]) | (labels[newer] != labels[before])
        if not len(fresh) and not changed.any():
            raise PUError(f"{name} adds nothing: the search has each of its rows, just as it is.")
        numbers[newer] = numbers[before]
        numbers[fresh] = numbers[old].max() + 1 + np.arange(len(fresh))
        index[places[found[found >= 0]]] = newer
        index = np.append(index, fresh)
        progress.say(f"{name} adds {len(fresh):,} rows, and changes {changed.sum():,} older ones.")
    return replace(inputs, labels=labels, numbers=numbers, places=inputs.numbers, kept=kept), index


def _refuse_strangers(inputs: Inputs, before: np.ndarray, newer: np.ndarray, name: object) -> None:
    """Each export may number its rows from 1. A newer form of a row is like it in some column."""
    from scipy.stats import rankdata

    rows = np.append(before[:MOST_COMPARED], newer[:MOST_COMPARED])
    columns, values = inputs.spec.features(inputs.spec.raw(inputs, rows))
    if columns:
        old, new = np.split(rankdata(np.nan_to_num(values, nan=-np.inf), axis=0), 2)
        others = new[np.random.default_rng(0).permutation(len(new))]
        own, by_chance = (np.abs(old - each).mean(axis=0) for each in (new, others))
        if (own < by_chance * np.clip(1 - 4 / np.sqrt(len(new)), 0.2, 0.7)).any():
            return
    raise PUError(
        f"{name} has {len(newer):,} ids that the search knows, such as "
        f"{quote(str(inputs.kept[str(inputs.id_name)][newer[0]]))}, but its rows are no more like "
        "the earlier ones than any others are. An id must name the same case in every file. Give "
        "new cases ids of their own, such as with the month in front."
    )


def _refuse_repeats(old: np.ndarray, new: np.ndarray, name: object) -> None:
    """Without ids, rows that came before would count twice. A few repeat by chance."""
    distinct = np.unique(new)
    if (
        len(distinct) > len(new) / 2
        and max(np.isin(distinct, old).mean(), np.isin(old, new).mean()) > 0.9
    ):
        raise PUError(
            f"{name} repeats rows that the search has already. Give only the new rows. To bring "
            "newer forms of old rows, the search must be trained with --id."
        )
