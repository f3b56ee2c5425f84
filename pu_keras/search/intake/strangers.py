"""The one check on the way in: whether rows with known ids are plainly other cases.

Each export may number its rows from 1. A newer version of a row is more like the older one than
other rows are, at least in some column.
"""

from collections.abc import Sequence

import numpy as np

from pu_keras.data.inputs.column import Column
from pu_keras.data.inputs.spec import Inputs
from pu_keras.data.tables.cells import name_key
from pu_keras.search.store.cells import cells_of, text_at
from pu_keras.search.store.contents import TableContents
from pu_keras.search.store.store import Store

MANY = 10
"""With fewer rows, one of many columns may agree by luck, so all columns are judged together."""
MOST_COMPARED, DECOYS = 2000, 3


def neighbors(old: np.ndarray, rows: int) -> np.ndarray:
    """For the positions `old` among so many `rows`, several sets of positions that lie nearby.

    Two exports that are sorted alike have similar rows under the same numbers. So a newer version
    must be more like its own row than like the rows around it.
    """
    steps = np.arange(1, max(DECOYS, 50 // len(old)) + 1)
    steps = np.append(steps, -steps)
    return ((old + steps[steps % rows != 0, None]) % rows).ravel()


def same_by_features(columns: Sequence[Column], new: np.ndarray, known: np.ndarray) -> bool:
    """Whether rows lie clearly nearer to their older versions than to those rows' `neighbors`.

    Distances are in ranks, so that they hold for any column, and where all values have drifted.

    Args:
        new: The rows' features.
        known: Those of the older versions, and below them those of their neighbors.
    """
    from scipy.stats import rankdata

    values = np.concatenate([new, known])
    if not columns or len(known) == len(new):
        return False
    ranks = rankdata(np.nan_to_num(values, nan=-np.inf), axis=0).reshape(-1, len(new), len(columns))
    is_category = np.array([column.kind == "category" for column in columns])
    distances = np.abs(ranks[1:] - ranks[0])
    distances = np.where(is_category, distances > 0, distances).mean(axis=1)
    own, by_chance = distances[0], distances[1:].mean(axis=0)
    if not by_chance.any():
        return False
    ratios = own[by_chance > 0] / by_chance[by_chance > 0]
    if len(new) < MANY:
        return bool(np.median(ratios) <= 0.25 and ratios.mean() < 0.6)
    return bool(ratios.min() < np.clip(1 - 4 / np.sqrt(len(new)), 0.2, 0.7))


def same_in_inputs(inputs: Inputs, index: np.ndarray, old: np.ndarray, new: np.ndarray) -> bool:
    """`same_by_features` for the rows `new` of `inputs`, against the rows `index[old]`."""
    old, new = old[:MOST_COMPARED], new[:MOST_COMPARED]
    known = index[np.append(old, neighbors(old, len(index)))]
    columns, values = inputs.spec.exact_features(inputs, np.append(new, known))
    return same_by_features(columns, values[: len(new)], values[len(new) :])


def same_by_cells(store: Store, old: np.ndarray, contents: TableContents, new: np.ndarray) -> bool:
    """Whether a column that tells rows apart, such as a name or a text, has stayed the same.

    The model need not read it. `old` are positions, and `new` the places of their newer versions.
    """
    state, table = store.state, contents.table
    old, new = old[:MOST_COMPARED], new[:MOST_COMPARED]
    decoys = np.random.default_rng(0).integers(len(state.rows), size=max(100, len(old)))
    cells, id_name = cells_of(store, np.append(old, decoys)), name_key(state.settings.id_name)
    for column in cells:
        at = table.find(column.name)
        if at is None or name_key(column.name) == id_name or table.is_index(at):
            continue
        before, now = column[: len(old)], text_at(contents, at, new)
        counts_rows = column.str.contains(r"^\d+$").all()  # as the ids may
        tells_apart = column[len(old) :].n_unique() >= 0.5 * len(np.unique(decoys))
        if tells_apart and not counts_rows and ((before == now) & (now != "")).mean() >= 0.8:  # type: ignore[operator]
            return True
    return False
