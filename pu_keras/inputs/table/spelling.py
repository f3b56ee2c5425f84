"""Works out how a column spells its numbers or dates, where a cell could mean two things."""

import re
from dataclasses import dataclass, field

import numpy as np

from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import Cells, quote
from pu_keras.inputs.table.dates import DATE_ORDERS, DAY_FIRST, SHORT_DATE, YEAR_FIRST
from pu_keras.inputs.table.numbers import CURRENCIES, DECIMALS
from pu_keras.inputs.table.options import spell
from pu_keras.inputs.table.table import Table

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
        not_first: Whether one of them can't have the year first.
        not_last: Whether one of them can't have the year last.
        earliest: The earliest day with the year last, and with the year first.
        latest: The same for the latest day.
    """

    first: Example | None = None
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
        if (priced := cells.matches(f"[{CURRENCIES}]")).any():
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


@dataclass(frozen=True)
class Decision:
    """A column's convention, and what the user should hear about it.

    Attributes:
        convention: A place in `DECIMALS` or `DATE_ORDERS`, or None if it makes no difference.
        note: A message about an assumption.
        warning: A message about a probable misreading.
    """

    convention: int | None
    note: str = ""
    warning: str = ""


def decimal_mark(
    column: Spelling, in_table: set[int], option: str | None, hints: dict[str, str]
) -> Decision:
    """Settles a column's decimal mark, given those that the table's columns prove."""
    if option:
        return Decision(DECIMALS.index(option))
    shown = column.numbers.shown or in_table
    if len(shown) == 1:
        return Decision(min(shown))
    if not (example := column.numbers.ambiguous):
        return Decision(None)
    separator, comma = column.table.separator, "," in example[1]
    if not shown:
        if "decimal" in hints and hints.get("separator") == separator:
            return Decision(DECIMALS.index(hints["decimal"]))
        if separator == "," and comma:
            return Decision(
                0,
                f"{column.cell(example)} is read with a thousands comma. If that is a decimal "
                f"comma, pass {spell('decimal', ',')}.",
            )
        if separator != ";" and not comma:
            return Decision(0, warning=_thousands_point(column, example, hints))
    raise PUError(
        f"{column.cell(example)} is ambiguous: its mark could be a decimal mark or could separate "
        f'thousands. Name the decimal mark with {spell("decimal", ",")} or --decimal ".".'
    )


def _thousands_point(column: Spelling, example: Example, hints: dict[str, str]) -> str:
    if hints.get("whole") != "yes":
        return ""
    return (
        f"{column.cell(example)} is read with a decimal point, but in training the column held "
        f"whole numbers. If the point separates thousands, pass {spell('decimal', ',')}."
    )


def date_order(
    column: Spelling, in_table: set[int], option: str | None, hints: dict[str, str]
) -> Decision:
    """Settles the order of a column's dates, given those that the table's columns prove."""
    years, hint = column.years, hints.get("date_order")
    if years.is_first(option, hints):
        return Decision(YEAR_FIRST)
    if option in ("dmy", "mdy"):
        return Decision(DATE_ORDERS.index(option))
    hint = None if hint == "ymd" else hint
    dashes = years.may_be_first and years.first and re.match(r"\d\d-", years.first[1])
    if not years.first or not (years.look_first or (dashes and not hint)):
        return _day_or_month(column, in_table, hint)
    if not hint:
        raise PUError(
            f"{column.cell(years.first)} is ambiguous: the year could be first or last. Write "
            f"years with four digits, or pass {spell('date_order', 'ymd')}, --date-order dmy or "
            "--date-order mdy."
        )
    return Decision(
        _day_or_month(column, in_table, hint).convention,
        warning=f"{column.cell(years.first)} is read with the year last, as in training, but the "
        f"column's years seem to come first. If they do, pass {spell('date_order', 'ymd')}.",
    )


def _day_or_month(column: Spelling, in_table: set[int], hint: str | None) -> Decision:
    evidence = column.dates
    if (day := evidence.only[0]) and (month := evidence.only[1]):
        raise PUError(
            f"{column.cell(day)} has the day first, but {quote(month[1])} (line {month[0]}) "
            "has the month first. Write the column's dates in one way."
        )
    if len(shown := evidence.shown or in_table) == 1:
        return Decision(min(shown))
    if not evidence.ambiguous:
        return Decision(None)
    if re.match(r"\d+\.", evidence.ambiguous[1]):
        return Decision(DAY_FIRST)  # wherever dates are written with points, the day comes first
    if hint:
        return Decision(
            DATE_ORDERS.index(hint),
            f"{column.cell(evidence.ambiguous)} is read in {hint} order, as in the training "
            "table. Change that with --date-order (`date_order` in Python).",
        )
    raise PUError(
        f"{column.cell(evidence.ambiguous)} is ambiguous: the day or the month could be first. "
        f"Say which with {spell('date_order', 'dmy')} or --date-order mdy."
    )
