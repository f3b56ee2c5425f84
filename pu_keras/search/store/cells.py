"""The cells of stored rows as text, just as they were written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from pu_keras.data.references.citation import RETRACTION_MARK
from pu_keras.data.references.columns import reference_columns
from pu_keras.data.tables.cells import EXACT, as_text, name_key
from pu_keras.data.tables.table import Table
from pu_keras.search.store.contents import TableContents
from pu_keras.search.store.store import Store
from pu_keras.utils.deferred import pl


def cells_of(store: Store, positions: np.ndarray, merged: bool = True) -> pl.DataFrame:
    """Each column of the rows' tables but the label. A row has "" in those that its table lacks.

    Rows of any other kind than a table have no column. A paper has the cells of its fullest copy,
    unless `merged` is False.
    """
    label, spellings = store.state.settings.reading.get("label"), dict[str, str]()
    is_mixed = _papers_have_other_headings(store)

    def columns(table: Table) -> dict[str, int]:
        hidden = {*table.void, None if label is None else table.find(label)}
        standard = {name: own for own, name in reference_columns(table.names).items()}
        headings = (standard.get(n, n) for n in table.names) if is_mixed else table.names
        names = ((i, name) for i, name in enumerate(headings) if i not in hidden)
        return {spellings.setdefault(name_key(name), name): i for i, name in names}

    return (_merged if merged else _gathered)(store, positions, columns)


def references_of(store: Store, positions: np.ndarray, merged: bool = True) -> pl.DataFrame:
    """The rows under the names of `REFERENCE_COLUMNS`. It has no column unless they are papers."""

    def columns(table: Table) -> dict[str, int]:
        found = reference_columns(table.names)
        return {standard: table.names.index(name) for standard, name in found.items()}

    return (_merged if merged else _gathered)(store, positions, columns)


def fullest_copies(store: Store, positions: np.ndarray) -> np.ndarray:
    """For each position, that of its fullest copy.

    A title that marks a retraction comes first, then an abstract, the most fields, and the longest
    abstract.
    """
    state = store.state
    copies = np.flatnonzero(state.is_duplicate)
    copies = copies[np.isin(state.originals[copies], positions)]
    members = np.append(np.unique(state.originals[copies]), copies)
    if not (references := references_of(store, members, merged=False)).width:
        return positions
    fields = references.select(pl.all() != "").sum_horizontal().to_numpy().astype(int)
    length = np.zeros(len(members), int)
    if "abstract" in references.columns:
        length += references["abstract"].str.len_chars().to_numpy()
    order = np.lexsort(-np.array([length, fields, length > 0, is_retracted(references)]))
    fullest = np.arange(len(state.rows))
    kept, first = np.unique(state.originals[members[order]], return_index=True)
    fullest[kept] = members[order][first]
    return fullest[positions]


def is_retracted(references: pl.DataFrame) -> np.ndarray:
    """Which titles say that their paper was taken back."""
    return references["title"].str.contains(RETRACTION_MARK).to_numpy()


def text_at(contents: TableContents, column: int, places: np.ndarray) -> pl.Series:
    """Some cells of one column."""
    return as_text(contents.columns[column].gather(places)).str.strip_suffix(EXACT)


def _papers_have_other_headings(store: Store) -> bool:
    """Whether two inputs name a field differently, as "Source title" and "journal" do."""
    if not store.state.settings.reading.get("references"):
        return False
    headings = defaultdict[str, set[str]](set)
    for contents in map(store.contents, range(len(store.state.batches))):
        if isinstance(contents, TableContents):
            for field, name in reference_columns(contents.table.names).items():
                headings[field].add(name_key(name))
    return any(len(names) > 1 for names in headings.values())


def _merged(
    store: Store, positions: np.ndarray, columns_of: Callable[[Table], dict[str, int]]
) -> pl.DataFrame:
    """The cells of each row's fullest copy, and the row's own where those are empty."""
    if np.array_equal(fullest := fullest_copies(store, positions), positions):
        return _gathered(store, positions, columns_of)
    both, count = _gathered(store, np.append(positions, fullest), columns_of), len(positions)
    return pl.DataFrame([c[count:].zip_with(c[count:] != "", c[:count]) for c in both])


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
