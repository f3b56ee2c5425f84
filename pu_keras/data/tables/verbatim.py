"""Reads a small table as the text of its cells, for review sheets and lists of ids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pu_keras.data.tables.cells import original_text
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.sources import TableSource, open_table
from pu_keras.data.tables.table import Table


@dataclass(frozen=True)
class VerbatimTable:
    """A table whose cells are as they were written.

    Attributes:
        table: The opened table. It has the `source` and the `names` of the columns, and `at(line)`
            spells a place for a message.
        columns: The text of each column, with "" for an empty cell.
        lines: The line or sheet row that each row stands in.
    """

    table: Table
    columns: list[list[str]]
    lines: list[int]

    def column(self, name: str) -> list[str] | None:
        """Returns a column by its name in any letter case and spacing, or None if it is absent."""
        position = self.table.find(name)
        return None if position is None else self.columns[position]


def read_verbatim(
    source: TableSource,
    expected: Sequence[str] = (),
    options: TableOptions = TableOptions(),  # noqa: B008
) -> VerbatimTable:
    """Reads a table of any format and dialect into memory, without its empty rows.

    The `expected` column names help to find the header and the sheet.
    """
    table = open_table(source, options, expected)
    chunks = [chunk.filter(~chunk.empty_rows) for chunk in table.chunks()]
    columns = [
        np.concatenate([original_text(chunk.columns[i]) for chunk in chunks]).tolist()
        for i in range(len(table.names))
    ]
    return VerbatimTable(table, columns, np.concatenate([c.lines for c in chunks]).tolist())
