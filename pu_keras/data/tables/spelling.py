"""Settles what an ambiguous number or date means, by the evidence, the options and the hints."""

import re
from dataclasses import dataclass, field

import numpy as np

from pu_keras.data.tables.cells import Cells, Example, quote
from pu_keras.data.tables.options import spell
from pu_keras.data.tables.table import Table
from pu_keras.data.tables.values import CURRENCIES, DATE_ORDERS, DECIMALS, kind_of
from pu_keras.utils.errors import PUError

DAY_FIRST, YEAR_FIRST = 0, 2

_CURRENCY = re.compile(f"[{CURRENCIES}]")
_SHORT_DATE = r"^\s*[0-9]{1,2}[-/. ][0-9]{1,2}[-/. ][0-9]{1,2}\b"
"""A date in which no part has the four digits that would mark it as the year."""


@dataclass
class Evidence:
    """What the cells of a column say of two conventions, such as day first and month first.

    Attributes:
        only: For each convention, the first cell that parses under it alone.
        ambiguous: The first cell whose value depends on the convention.
    """

    only: list[Example | None] = field(default_factory=lambda: [None, None])
    ambiguous: Example | None = None

    def add(self, readings: np.ndarray, cells: Cells) -> None:
        """Takes in the values of some cells under each convention."""
        if (differ := readings[0] != readings[1]).any():
            valid = ~np.isnan(readings[:2])
            self.only = [self.only[i] or cells.first(valid[i] & ~valid[1 - i]) for i in (0, 1)]
            self.ambiguous = self.ambiguous or cells.first(valid[0] & valid[1] & differ)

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
        not_last, not_first: Whether one of them can't have the year there.
        earliest, latest: Their range with the year last, and with the year first.
    """

    first: Example | None = None
    count: int = 0
    not_last: bool = False
    not_first: bool = False
    earliest: np.ndarray = field(default_factory=lambda: np.full(2, np.inf))
    latest: np.ndarray = field(default_factory=lambda: np.full(2, -np.inf))

    def add(self, readings: np.ndarray, cells: Cells) -> None:
        """Takes in the values of some cells in each date order."""
        days = np.array([np.fmin(readings[0], readings[1]), readings[YEAR_FIRST]])
        if (short := cells.matches(_SHORT_DATE) & ~np.isnan(days).all(axis=0)).any():
            self.first, days = self.first or cells.first(short), days[:, short]
            self.count += len(np.unique(np.fmin(*days)))
            self.not_last |= bool(np.isnan(days[0]).any())
            self.not_first |= bool(np.isnan(days[1]).any())
            self.earliest = np.fmin(self.earliest, np.fmin.reduce(days, axis=1))
            self.latest = np.fmax(self.latest, np.fmax.reduce(days, axis=1))

    @property
    def may_be_first(self) -> bool:
        """Whether there are such dates, and all make sense with the year first."""
        return self.first is not None and not self.not_first

    def is_first(self, option: str | None, hints: dict[str, str]) -> bool:
        """Whether the user's option, the cells or the hints put the year first."""
        if option:
            return option == "ymd" and self.first is not None
        return self.may_be_first and (self.not_last or hints.get("date_order") == "ymd")

    @property
    def look_first(self) -> bool:
        """Whether the year is probably first: days of the month, read as years, scatter dates."""
        spans = self.latest - self.earliest
        return self.may_be_first and bool(spans[1] < spans[0])


class Spelling:
    """How one column of one table is written.

    Attributes:
        numbers, dates, years: The evidence for its decimal mark, for the order of day and month,
            and for the place of two-digit years.
        currencies: The currency signs on its numbers.
    """

    def __init__(self, table: Table, position: int):
        self.table, self.position, self.name = table, position, table.names[position]
        self.numbers, self.dates, self.years = Evidence(), Evidence(), ShortYears()
        self.currencies: set[str] = set()
        self._warnings: list[str] = []
        self._subjects: set[str] = set()

    def add_numbers(self, readings: np.ndarray, cells: Cells) -> None:
        """Takes in some cells, and what `values.numbers` made of them."""
        if cells.series.dtype.is_numeric():
            return
        self.numbers.add(readings, cells)
        for text in filter(_CURRENCY.search, cells.unusual()):
            if (signs := set(text) & set(CURRENCIES)) - self.currencies and kind_of(
                text
            ) == "number":
                self.currencies |= signs

    def add_dates(self, readings: np.ndarray, cells: Cells) -> None:
        """Takes in some cells, and what `values.dates` made of them."""
        self.dates.add(readings, cells)
        if not cells.series.dtype.is_temporal():
            self.years.add(readings, cells)

    def cell(self, example: Example) -> str:
        """A cell's place and text, for a message."""
        return f"{self.table.at(example[0])}: {quote(example[1])} in column {quote(self.name)}"

    def say_once(self, subject: str, message: str, *, warn: bool = False) -> None:
        """Gives a message or a warning, unless one on this subject was given before."""
        if subject not in self._subjects:
            self._subjects.add(subject)
            self._warnings += [message] * warn
            self.table.say("Warning: " * warn + message)

    def take_warnings(self) -> list[str]:
        """The warnings that have been given since the last call."""
        found, self._warnings = self._warnings, []
        return found

    def decimal(self, in_table: set[int], option: str | None, hints: dict[str, str]) -> int | None:
        """The place of the decimal mark in `DECIMALS`, or None if it makes no difference.

        `in_table` holds the marks that the table's columns prove.
        """
        if option:
            return DECIMALS.index(option)
        if len(shown := self.numbers.shown or in_table) == 1:
            return min(shown)
        if not (example := self.numbers.ambiguous):
            return None
        separator, comma, as_comma = self.table.separator, "," in example[1], spell("decimal", ",")
        if not shown and "decimal" in hints and hints.get("separator") == separator:
            return DECIMALS.index(hints["decimal"])
        if not shown and separator == "," and comma:
            self.table.say(
                f"{self.cell(example)} is read with a thousands comma. If that is a decimal comma, "
                f"pass {as_comma}."
            )
            return 0
        if not shown and separator != ";" and not comma:
            if hints.get("whole") == "yes":
                self.say_once(
                    "misreading",
                    f"{self.cell(example)} is read with a decimal point, but in training the "
                    "column held whole numbers. If the point separates thousands, pass "
                    f"{as_comma}.",
                    warn=True,
                )
            return 0
        raise PUError(
            f"{self.cell(example)} is ambiguous: its mark could be a decimal mark or could "
            f'separate thousands. Name the decimal mark with {as_comma} or --decimal ".".'
        )

    def order(self, in_table: set[int], option: str | None, hints: dict[str, str]) -> int | None:
        """The same for the place of the date order in `DATE_ORDERS`."""
        years, hint = self.years, hints.get("date_order")
        if years.is_first(option, hints):
            return YEAR_FIRST
        if option in ("dmy", "mdy"):
            return DATE_ORDERS.index(option)
        hint = None if hint == "ymd" else hint
        dashes = years.may_be_first and years.first and re.match(r"\d\d-", years.first[1])
        # A handful of dates that are written as in training can look that way by chance.
        by_chance = hint and hints.get("years") == "short" and years.count < 20
        if years.first and not by_chance and (years.look_first or (dashes and not hint)):
            if not hint:
                raise PUError(
                    f"{self.cell(years.first)} is ambiguous: the year could be first or last. "
                    f"Write years with four digits, or pass {spell('date_order', 'ymd')}, "
                    "--date-order dmy or --date-order mdy."
                )
            self.say_once(
                "misreading",
                f"{self.cell(years.first)} is read with the year last, as in training, but the "
                "column's years seem to come first. If they do, pass "
                f"{spell('date_order', 'ymd')}.",
                warn=True,
            )
        return self._day_or_month(in_table, hint)

    def _day_or_month(self, in_table: set[int], hint: str | None) -> int | None:
        if (day := self.dates.only[0]) and (month := self.dates.only[1]):
            raise PUError(
                f"{self.cell(day)} has the day first, but {quote(month[1])} (line {month[0]}) "
                "has the month first. Write the column's dates in one way."
            )
        if len(shown := self.dates.shown or in_table) == 1:
            return min(shown)
        if not (example := self.dates.ambiguous):
            return None
        if re.match(r"\d+\.", example[1]):
            return DAY_FIRST  # wherever dates are written with points, the day comes first
        if not hint:
            raise PUError(
                f"{self.cell(example)} is ambiguous: the day or the month could be first. "
                f"Say which with {spell('date_order', 'dmy')} or --date-order mdy."
            )
        self.table.say(
            f"{self.cell(example)} is read in {hint} order, as in the training table. Change that "
            "with --date-order (`date_order` in Python)."
        )
        return DATE_ORDERS.index(hint)
