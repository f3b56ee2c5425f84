"""Rows as a reviewer sees them, and the question that the reviewer is asked."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from pu_keras.data.inputs.spec import Shown
from pu_keras.data.tables.cells import name_key
from pu_keras.data.tables.references import RECORD
from pu_keras.search.store.cells import cells_of
from pu_keras.search.store.contents import ArrayContents
from pu_keras.search.store.dataset import lacking_rows
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.utils.deferred import pl

ROW, VERDICT, DRAW, REVIEWER = "row", "verdict", "draw", "reviewer"
"""The columns of a sheet that are its own."""
LONG_TEXT = 120
"""The page shows a longer cell as a document."""
MOST_COLUMNS = 200


def shown_rows(store: Store, positions: np.ndarray, merged: bool = True) -> list[Shown]:
    """The rows without their ids. A table's have their cells as they were written."""
    rows, settings = store.state.rows, store.state.settings
    contents = {batch: store.contents(batch) for batch in set(rows.batches[positions].tolist())}
    if None in contents.values():
        raise lacking_rows(store)
    if settings.spec["kind"] == "table":
        return _table_rows(store, cells_of(store, positions, merged), len(positions))
    found = [Shown()] * len(positions)
    for batch, own in contents.items():
        assert isinstance(own, ArrayContents)
        at = np.flatnonzero(rows.batches[positions] == batch)
        index = own.index[rows.places[positions[at]]]
        for i, row in zip(at, own.inputs.spec.show(own.inputs, index), strict=True):
            found[i] = row
    return found


def _table_rows(store: Store, cells: pl.DataFrame, count: int) -> list[Shown]:
    settings = store.state.settings
    texts = {name_key(column["name"]) for column in settings.spec.get("texts", ())}
    hidden = {name_key(settings.id_name)}
    if RECORD in cells.columns and cells[RECORD].str.starts_with("TY  - ").any():
        hidden.add(RECORD)  # a whole reference, for exports
    columns = [column for column in cells if name_key(column.name) not in hidden]
    long = {c.name: c.to_list() for c in columns if name_key(c.name) in texts}
    short = {c.name: c.to_list() for c in columns[:MOST_COLUMNS] if c.name not in long}
    return [
        Shown({n: own[i] for n, own in short.items()}, {n: own[i] for n, own in long.items()})
        for i in range(count)
    ]


def columns_of(store: Store, positions: np.ndarray, merged: bool = True) -> dict[str, list[str]]:
    """The rows' ids, if they have some, and then their cells, under the headings of a sheet."""
    cells = [row.cells | row.documents for row in shown_rows(store, positions, merged)]
    names = dict.fromkeys(heading for row in cells for heading in row)
    own = {own_name(name): [row.get(name, "") for row in cells] for name in names}
    return ids_of(store.state, positions) | own


def ids_of(state: SearchState, positions: np.ndarray) -> dict[str, list[str]]:
    """The column of the rows' ids under its heading in a sheet, if they have some."""
    name = state.settings.id_name
    return {own_name(name): state.rows.ids.gather(positions).to_list()} if name else {}


def own_name(name: str) -> str:
    """The heading of one of the user's columns, which must not be one of the sheet's own."""
    return f"{name}_input" if name.strip().casefold() in (ROW, VERDICT, DRAW, REVIEWER) else name


def question_of(state: SearchState) -> str:
    """The user's question, or one with the names of the data and of its label if they have some."""
    names = {batch.role: Path(batch.path).name for batch in reversed(state.batches)}
    reading, source = state.settings.reading, names.get("rows") or names.get("unlabeled")
    if state.settings.question:
        return state.settings.question
    of = f" of {source}" if source else ""
    if "label" in reading:
        value = f" as {reading['positive_value']}" if "positive_value" in reading else ""
        return f"Is this row{of} a positive, like those marked{value} in “{reading['label']}”?"
    if state.settings.criteria:
        return "Does this one meet the criteria?"
    like = f", like those in “{names['positive']}”" if names.get("positive") else ""
    return f"Is this {'paper relevant' if reading.get('references') else 'one a positive'}{like}?"
