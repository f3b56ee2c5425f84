"""Looks some rows of a table up again, as they were written."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from pu_keras.tables.cells import original_text
from pu_keras.tables.options import TableOptions
from pu_keras.tables.sources import TableSource, open_table

MOST_COLUMNS = 200


def original_cells(
    source: TableSource, numbers: np.ndarray, expected: Sequence[str], options: dict[str, Any]
) -> list[dict[str, str]]:
    """The text of each cell but the label, for the rows with these `numbers`, counted from 0.

    `expected` are names that the header probably has, and `options` those of `from_table`.
    """
    spelling = {
        each.name: options[each.name] for each in fields(TableOptions) if each.name in options
    }
    table = open_table(source, TableOptions(**spelling), expected)
    label = table.require(options["label"], "label") if "label" in options else None
    shown = [i for i in range(len(table.names)) if i != label and i not in table.void]
    found: dict[int, dict[str, str]] = {}
    for chunk in table.chunks():
        part = chunk.filter(np.isin(chunk.numbers, numbers))
        texts = {table.names[i]: original_text(part.columns[i]) for i in shown[:MOST_COLUMNS]}
        for i, number in enumerate(part.numbers.tolist()):
            found[number] = {name: str(cells[i]) for name, cells in texts.items()}
    return [found[number] for number in numbers.tolist()]
