"""Gathers the evidence of how a column spells its numbers or dates."""

from dataclasses import dataclass, field

import numpy as np

from pu_keras.inputs.table.cells import Cells, quote
from pu_keras.inputs.table.table import Table
from pu_keras.inputs.table.values.dates import SHORT_DATE, YEAR_FIRST
from pu_keras.inputs.table.values.numbers import CURRENCIES

Example = tuple[int, str]
"""A line and the text of its cell."""


def first_example(
    known: Example | None, chosen: np.ndarray, cells: Cells, lines: np.ndarray
) -> Example | None:
    """Returns the `known` example, or else the first of the `chosen` distinct cells."""
    if known or not chosen.any():
        return known
    row, text = cells.first(chosen)
    return int(lines[row]), text


@dataclass
class Evidence:
    """What the cells of a column say of two conventions, such as day first and month first.

    Attributes:
        only: For each convention, the first cell that parses under it alone.
        ambiguous: The first cell whose value depends on the convention.
    """

    only: list[Example | None] = field(default_factory=lambda: [None, None])
    ambiguous: Example | None = None

    def add(self, values: np.ndarray, cells: Cells, lines: np.ndarray) -> None:
        """Takes in the values of some cells under each convention."""
        if (values[0] == values[1]).all():
            return
        valid = ~np.isnan(values[:2])
        for i in (0, 1):
            self.only[i] = first_example(self.only[i], valid[i] & ~valid[1 - i], cells, lines)
        differs = valid[0] & valid[1] & (values[0] != values[1])
        self.ambiguous = first_example(self.ambiguous, differs, cells, lines)

    @property
    def shown(self) -> set[int]:
        """The conventions that some cell proves."""
        return {i for i in (0, 1) if self.only[i]}


@dataclass
class ShortYears:
    """What dates such as 24/01/15 say of the place of their year.

    Attributes:
        first: The first such date.
        count: How many different ones there are, about.
        not_first: Whether one of them can't have the year first.
        not_last: Whether one of them can't have the year last.
        earliest: The earliest day with the year last, and with the year first.
        latest: The same for the latest day.
    """

    first: Example | None = None
    count: int = 0
    not_first: bool = False
    not_last: bool = False
    earliest: np.ndarray = field(default_factory=lambda: np.full(2, np.inf))
    latest: np.ndarray = field(default_factory=lambda: np.full(2, -np.inf))

    def add(self, values: np.ndarray, cells: Cells, lines: np.ndarray) -> None:
        """Takes in the values of some cells in each date order."""
        days = np.array([np.fmin(values[0], values[1]), values[YEAR_FIRST]])
        short = cells.matches(SHORT_DATE) & ~np.isnan(days).all(axis=0)
        if short.any():
            self.first = first_example(self.first, short, cells, lines)
            self.count += int(short.sum())
            self.not_last |= bool(np.isnan(days[0, short]).any())
            self.not_first |= bool(np.isnan(days[1, short]).any())
            self.earliest = np.fmin(self.earliest, np.fmin.reduce(days[:, short], axis=1))
            self.latest = np.fmax(self.latest, np.fmax.reduce(days[:, short], axis=1))

    @property
    def may_be_first(self) -> bool:
        """Whether there are such dates, and all make sense with the year first."""
        return self.first is not None and not self.not_first

    def is_first(self, option: str | None, hints: dict[str, str]) -> bool:
        """Whether the user's option, the cells or the training table put the year first."""
        if option:
            return option == "ymd" and self.first is not None
        return self.may_be_first and (self.not_last or hints.get("date_order") == "ymd")

    @property
    def look_first(self) -> bool:
        """Whether the year is probably first: days of the month, read as years, scatter dates."""
        spans = self.latest - self.earliest
        return self.may_be_first and bool(spans[1] < spans[0])


class Spelling:
    """What one column of one table shows of how it is written.

    Attributes:
        numbers: The evidence for its decimal mark.
        dates: The evidence for the order of day and month.
        years: The evidence for the place of two-digit years.
        first_number: Its first cell that is a number.
        currencies: The currency signs on its numbers.
    """

    def __init__(self, table: Table, position: int):
        self.table, self.position, self.name = table, position, table.names[position]
        self.numbers, self.dates, self.years = Evidence(), Evidence(), ShortYears()
        self.first_number: Example | None = None
        self.currencies: set[str] = set()

    def add_numbers(self, values: np.ndarray, cells: Cells, lines: np.ndarray) -> None:
        """Takes in some cells and what `parse_numbers` made of them."""
        if cells.distinct.dtype.is_numeric():
            return
        self.numbers.add(values, cells, lines)
        if (priced := cells.matches(f"[{CURRENCIES}]", np.isnan(cells.plain_numbers))).any():
            amounts = "".join(cells.part(priced & ~np.isnan(values).all(axis=0)).strings)
            self.currencies.update(sign for sign in CURRENCIES if sign in amounts)

    def add_dates(self, values: np.ndarray, cells: Cells, lines: np.ndarray) -> None:
        """Takes in some cells and what `parse_dates` made of them."""
        if not cells.distinct.dtype.is_temporal():
            self.dates.add(values, cells, lines)
            self.years.add(values, cells, lines)

    def cell(self, example: Example) -> str:
        """Spells a cell's place and text for a message."""
        return f"{self.table.at(example[0])}: {quote(example[1])} in column {quote(self.name)}"
