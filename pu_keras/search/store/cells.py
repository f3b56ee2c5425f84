"""The cells of stored rows as text, just as they were written."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pu_keras.data.references.columns import reference_columns
from pu_keras.data.tables.cells import EXACT, as_text, name_key
from pu_keras.data.tables.table import Table
from pu_keras.search.store.contents import TableContents
from pu_keras.search.store.store import Store
from pu_keras.utils.deferred import pl


def cells_of(store: Store, positions: np.ndarray) -> pl.DataFrame:
    """Each column of the rows' tables but the label. A row has "" in those that its table lacks.

    Rows of any other kind than a table have no column.
    """
    label, spellings = store.state.settings.reading.get("label"), dict[str, str]()

    def columns(table: Table) -> dict[str, int]:
        hidden = {*table.void, None if label is None else table.find(label)}
        names = ((i, name) for i, name in enumerate(table.names) if i not in hidden)
        return {spellings.setdefault(name_key(name), name): i for i, name in names}

    return _gathered(store, positions, columns)


def references_of(store: Store, positions: np.ndarray) -> pl.DataFrame:
    """The rows under the names of `REFERENCE_COLUMNS`. It has no column unless they are papers."""

    def columns(table: Table) -> dict[str, int]:
        found = reference_columns(table.names)
        return {standard: table.names.index(name) for standard, name in found.items()}

    return _gathered(store, positions, columns)


def text_at(contents: TableContents, column: int, places: np.ndarray) -> pl.Series:
    """Some cells of one column."""
    return as_text(contents.columns[column].gather(places)).str.strip_suffix(EXACT)


def _gathered(
    store: Store, positions: np.ndarray, columns_of: Callable[[Table], dict[str, int]]
) -> pl.DataFrame:
    rows, parts = store.state.rows, []
    batches = rows.batches[positions]
    for batch in np.unique(batches).tolist():
        own, contents = np.flatnonzero(batches == batch), store.contents(batch)
        cells = {"": pl.Series(own)}  # no column has this name
        if isinstance(contents, TableContents):
            places, columns = rows.places[positions[own]], columns_of(contents.table)
            cells |= {name: text_at(contents, i, places) for name, i in columns.items()}
        parts.append(pl.DataFrame(cells))
    if not parts:
        return pl.DataFrame()
    whole = pl.concat(parts, how="diagonal").sort("")
    return pl.DataFrame([column.fill_null("") for column in whole.get_columns()[1:]])
