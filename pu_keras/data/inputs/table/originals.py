"""Looks rows of tables up again, as they were written."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from pu_keras.data.inputs.spec import Inputs
from pu_keras.data.tables.cells import original_text
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.sources import is_table, open_table
from pu_keras.utils import progress
from pu_keras.utils.deferred import pl

MOST_COLUMNS = 200


def spelling_options(options: Mapping[str, Any]) -> TableOptions:
    """Those options of `from_table` that say how to read a table."""
    names = {each.name for each in fields(TableOptions)} & set(options)
    return TableOptions(**{name: options[name] for name in names})


class Originals:
    """The cells of `inputs` as text, with the columns that the model leaves out, but the label.

    Args:
        sources: What the inputs were read from, by role, as far as that is at hand.
        options: Those of `from_table`.
    """

    def __init__(self, inputs: Inputs, sources: Mapping[str, Any], options: Mapping[str, Any]):
        self._inputs, self._sources, self._options = inputs, sources, options
        self._tables: dict[str, tuple[np.ndarray, pl.DataFrame]] = {}

    def cells(self, index: np.ndarray) -> list[dict[str, str] | None]:
        """Each row's cells, or None where its source is no table."""
        inputs = self._inputs
        found: list[dict[str, str] | None] = []
        places = inputs.places if inputs.places is not None else inputs.numbers
        for i, role in zip(index.tolist(), inputs.roles[index].tolist(), strict=True):
            if places is None or not is_table(self._sources.get(role)):
                found.append(None)
                continue
            numbers, table = self._tables.get(role) or self._read(role)
            row = table.slice(int(np.searchsorted(numbers, places[i])), 1)
            found.append({column.name: str(original_text(column)[0]) for column in row})
        return found

    def _read(self, role: str) -> tuple[np.ndarray, pl.DataFrame]:
        spec, label = self._inputs.spec, self._options.get("label")
        names = [c.name for c in spec.features(spec.raw(self._inputs, np.arange(1)))[0]]
        with progress.verbosity(False):
            table = open_table(self._sources[role], spelling_options(self._options), names)
            chunks = list(table.chunks())
        hidden = {label and table.find(label), *table.void}
        shown = [i for i in range(len(table.names)) if i not in hidden][:MOST_COLUMNS]
        columns = {table.names[i]: pl.concat([c.columns[i] for c in chunks]) for i in shown}
        self._tables[role] = np.concatenate([c.numbers for c in chunks]), pl.DataFrame(columns)
        return self._tables[role]
