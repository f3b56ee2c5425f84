"""Turns a column's cells into numbers, once its spelling is settled."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pu_keras import progress
from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import NO_VALUE, Cells, name_key, quote
from pu_keras.inputs.table.limits import MAX_CATEGORIES
from pu_keras.inputs.table.options import TableOptions, spell, spell_kind
from pu_keras.inputs.table.profile import Profile
from pu_keras.inputs.table.table import Chunk
from pu_keras.inputs.table.values import (
    DATE_ORDERS,
    DECIMALS,
    numbers_as_dates,
    parse_booleans,
    parse_dates,
    parse_numbers,
)


@dataclass
class Converter:
    """Reads one column of one table.

    Attributes:
        profile: The column.
        kind: What to read it as.
        hints: What another table, such as the training table, says of this column.
        levels: The index of each category met so far.
        convention: The place of its spelling in `DECIMALS` or `DATE_ORDERS`, where known.
        parsed: Whether any cell so far had a value of the kind.
        missing: How many cells were missing so far.
        dropped: How many of those had a value that was not of the kind.
    """

    profile: Profile
    kind: str
    hints: Mapping[str, str] = field(default_factory=dict)
    levels: dict[str, int] = field(default_factory=dict)
    convention: int | None = None
    parsed: bool = False
    missing: int = 0
    dropped: int = 0

    def __call__(self, chunk: Chunk) -> np.ndarray:
        cells = Cells(chunk.columns[self.profile.position])
        if self.kind == "category":
            return self._categories(cells)
        values = self._values(cells)
        unread = np.isnan(values)
        self.parsed |= not unread.all()
        if unread.any():
            self.missing += int(unread[cells.index].sum())
            if (bad := unread & ~cells.among(NO_VALUE)).any():
                self._misfit(cells, bad, chunk)
        return values[cells.index]

    def _categories(self, cells: Cells) -> np.ndarray:
        codes = [self.levels.setdefault(text, len(self.levels)) for text in cells.normal]
        if len(self.levels) > MAX_CATEGORIES:
            raise PUError(
                f"{self.profile.table.source}: column {quote(self.profile.name)} has more than "
                f"{MAX_CATEGORIES:,} categories, which is the limit. Leave it out with "
                f"{spell_kind(self.profile.name, 'ignore')}."
            )
        values = np.array(codes, np.float64)[cells.index]
        self.missing += int((values == self.levels.get("", -1)).sum())
        return values

    def _values(self, cells: Cells) -> np.ndarray:
        if self.kind == "boolean":
            return parse_booleans(cells)
        side = self.convention or 0
        if self.kind == "date":
            values = parse_dates(cells.text)[side]
            if self.profile.numbers.count:
                numbers = np.fmin(*parse_numbers(cells))
                values = np.where(np.isnan(values), numbers_as_dates(numbers), values)
            return values
        both = parse_numbers(cells)
        values = np.where(np.isnan(both[side]), both[1 - side], both[side])
        if self.profile.booleans and self.hints.get("values") == "binary":
            values = np.where(np.isnan(values), parse_booleans(cells), values)
        return values

    def _misfit(self, cells: Cells, bad: np.ndarray, chunk: Chunk) -> None:
        row, text = cells.first(bad)
        kind = "finite number" if self.kind == "number" else self.kind
        if self.kind == "date" and self.convention is not None:
            kind += f" in {DATE_ORDERS[self.convention]} order"
        problem = (
            f"{self.profile.table.at(chunk.lines[row])}: column {quote(self.profile.name)} holds "
            f"{self.kind}s, but {quote(text)} is not a {kind}."
        )
        if self.hints.get("misfits") != "missing":
            raise PUError(
                f"{problem} Correct or empty the cell, or delete its row if that holds units, "
                "names or totals."
            )
        if not self.dropped:
            progress.say(f"{problem} Such cells are read as missing.")
        self.dropped += int(bad[cells.index].sum())

    def spelling(self) -> dict[str, str]:
        """The hints that this column gives for reading it in another table."""
        if self.convention is None:
            return {}
        if self.kind == "date":
            return {"date_order": DATE_ORDERS[self.convention]}
        return {"decimal": DECIMALS[self.convention], "separator": self.profile.table.separator}


def settle(converters: Sequence[Converter], options: TableOptions) -> None:
    """Settles the decimal mark and the date order of each column of one table."""
    numbers = [c for c in converters if c.kind == "number"]
    dates = [c for c in converters if c.kind == "date"]
    marks = set().union(*(c.profile.numbers.shown for c in numbers))
    orders = set().union(*(c.profile.dates.shown for c in dates))
    for converter in numbers:
        converter.convention = _decimal(converter, marks, options.decimal)
    for converter in dates:
        converter.convention = _date_order(converter, orders, options.date_order)
        if example := converter.profile.numbers.first:
            progress.say(
                f"{_cell(converter.profile, example)} is a number among dates. It is read as a "
                "spreadsheet's day number, or as YYYYMMDD if it has eight digits."
            )


def _cell(profile: Profile, example: tuple[int, str]) -> str:
    return f"{profile.table.at(example[0])}: {quote(example[1])} in column {quote(profile.name)}"


def _decimal(converter: Converter, in_table: set[int], option: str | None) -> int | None:
    if option:
        return DECIMALS.index(option)
    profile, hints = converter.profile, converter.hints
    shown = profile.numbers.shown or in_table
    if len(shown) == 1:
        return min(shown)
    if not (example := profile.numbers.ambiguous):
        return None
    separator, comma = profile.table.separator, "," in example[1]
    fix = f'{spell("decimal", ",")} or --decimal "."'
    if not shown:
        if "decimal" in hints and hints.get("separator") == separator:
            return DECIMALS.index(hints["decimal"])
        if separator == "," and comma:
            progress.say(
                f"{_cell(profile, example)} is read with a thousands comma. If that is a decimal "
                f"comma, pass {spell('decimal', ',')}."
            )
        if separator == "," or (separator != ";" and not comma):
            return 0
    raise PUError(
        f"{_cell(profile, example)} is ambiguous: its mark could be a decimal mark or could "
        f"separate thousands. Name the decimal mark with {fix}."
    )


def _date_order(converter: Converter, in_table: set[int], option: str | None) -> int | None:
    if option:
        return DATE_ORDERS.index(option)
    profile, hint = converter.profile, converter.hints.get("date_order")
    tally = profile.dates
    fix = f"{spell('date_order', 'dmy')} or --date-order mdy"
    if tally.first and not hint and re.match(r"\d\d-\d\d-\d\d\b", tally.first[1]):
        raise PUError(
            f"{_cell(profile, tally.first)} is ambiguous: the year could be first or last. Write "
            f"years with four digits or, if the year is last, pass {fix}."
        )
    if (day := tally.only[0]) and (month := tally.only[1]):
        raise PUError(
            f"{_cell(profile, day)} has the day first, but {quote(month[1])} (line {month[0]}) "
            "has the month first. Write the column's dates in one way."
        )
    if len(shown := tally.shown or in_table) == 1:
        return min(shown)
    if not tally.ambiguous:
        return None
    if re.match(r"\d+\.", tally.ambiguous[1]):
        return 0  # wherever dates are written with points, the day comes first
    if hint:
        progress.say(
            f"{_cell(profile, tally.ambiguous)} is read in {hint} order, as in the training "
            "table. Change that with --date-order (`date_order` in Python)."
        )
        return DATE_ORDERS.index(hint)
    raise PUError(
        f"{_cell(profile, tally.ambiguous)} is ambiguous: the day or the month could be first. "
        f"Say which with {fix}."
    )


def look_alikes(values: Sequence[str], known: Sequence[str]) -> tuple[str, str] | None:
    """A category that differs from a `known` one only in spacing, points or letter width."""
    keys = {name_key(value): value for value in known if not re.search(r"\d", value)}
    for value in values:
        if (twin := keys.get(name_key(value), value)) != value:
            return value, twin
    return None
