"""The parts of a row that a reason can name, such as a table's columns or a document's words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pu_keras.data.inputs.column import Column


class Units(Protocol):
    """Some rows, cut into units, each of which can be replaced by that of a reference row.

    References are numbered from 0 without an end, so an implementation goes round its own.
    Units that are columns come first, in the order of the spec's features.
    """

    @property
    def most_walks(self) -> int:
        """How many times a row may be put together unit by unit. It is low if scoring is slow."""

    def differing(self, reference: int) -> np.ndarray:
        """A mask of shape (rows, units): the units that a row has and the reference lacks."""

    def mixed(self, rows: np.ndarray, reference: int, present: np.ndarray) -> Any:
        """Raw input made of `rows`, with the reference's units wherever `present` is False."""

    def name(self, row: int, unit: int) -> str:
        """What the unit is called. It means the same in every row."""

    def reason(self, row: int, unit: int) -> str:
        """The unit and the row's value of it, for a person."""


@dataclass(frozen=True)
class ColumnUnits:
    """Rows whose units are their columns.

    Attributes:
        columns: The columns.
        values: The rows' values, of shape (rows, columns).
        references: The values of the reference rows.
        to_raw: Makes raw input from row numbers and those rows' changed values.
        cell: The text of a row's value in a column, given their numbers.
    """

    columns: Sequence[Column]
    values: np.ndarray
    references: np.ndarray
    to_raw: Callable[[np.ndarray, np.ndarray], Any]
    cell: Callable[[int, int], str]
    most_walks: int = 16

    def differing(self, reference: int) -> np.ndarray:
        other = self._reference(reference)
        return (self.values != other) & ~(np.isnan(self.values) & np.isnan(other))

    def mixed(self, rows: np.ndarray, reference: int, present: np.ndarray) -> Any:
        return self.to_raw(rows, np.where(present, self.values[rows], self._reference(reference)))

    def name(self, row: int, unit: int) -> str:
        return self.columns[unit].name

    def reason(self, row: int, unit: int) -> str:
        name, text = self.name(row, unit), self.cell(row, unit)
        return f"{name} = {text}" if text else f"{name} is missing"

    def _reference(self, number: int) -> np.ndarray:
        return self.references[number % len(self.references)]
