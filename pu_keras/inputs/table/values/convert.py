"""Turns a column's cells into numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pu_keras import progress
from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import NO_VALUE, Cells, listing, name_key, quote
from pu_keras.inputs.table.limits import MAX_CATEGORIES
from pu_keras.inputs.table.options import TableOptions, spell, spell_kind
from pu_keras.inputs.table.table import Chunk
from pu_keras.inputs.table.values.conventions import date_order, decimal_mark
from pu_keras.inputs.table.values.dates import (
    DATE_ORDERS,
    YEAR_FIRST,
    numbers_as_dates,
    parse_dates,
)
from pu_keras.inputs.table.values.numbers import (
    DECIMALS,
    infinite_cells,
    parse_booleans,
    parse_numbers,
)
from pu_keras.inputs.table.values.spelling import Example, Spelling, first_example


@dataclass(frozen=True)
class Parsed:
    """The cells of one column in one chunk, with their values under each convention."""

    cells: Cells
    lines: np.ndarray
    values: np.ndarray | None


@dataclass
class Converter:
    """Reads one column of one table.

    Attributes:
        spelling: The column, and what it has shown of how it is written.
        kind: What to read it as.
        hints: What another table, such as the training table, says of this column.
        levels: The index of each category met so far.
        convention: The place of its spelling in `DECIMALS` or `DATE_ORDERS`, where known.
        any_value: Whether any cell so far had a value of the kind.
        missing: How many cells were missing so far.
        dropped: How many of those had a value that was not of the kind.
        infinite: The first infinite cell, unless such cells count as missing.
        said: The messages about the column that have been given, by their subject.
    """

    spelling: Spelling
    kind: str
    hints: dict[str, str] = field(default_factory=dict)
    levels: dict[str, int] = field(default_factory=dict)
    convention: int | None = None
    any_value: bool = False
    missing: int = 0
    dropped: int = 0
    infinite: Example | None = None
    said: set[str] = field(default_factory=set)

    def parse(self, chunk: Chunk) -> Parsed:
        """Reads the column's cells in every way that they could be meant."""
        parser = {"number": parse_numbers, "date": parse_dates}.get(self.kind)
        cells = Cells(chunk.columns[self.spelling.position], parse_only=parser is not None)
        return Parsed(cells, chunk.lines, parser(cells) if parser else None)

    def observe(self, parsed: Parsed) -> None:
        """Adds what some cells show of the column's spelling."""
        if parsed.values is not None:
            add = self.spelling.add_numbers if self.kind == "number" else self.spelling.add_dates
            add(parsed.values, parsed.cells, parsed.lines)

    def is_in_doubt(self, options: TableOptions) -> bool:
        """Whether rows that are still unread could change the meaning of those read so far."""
        if self.kind == "number":
            evidence = self.spelling.numbers
            return bool(evidence.ambiguous and not evidence.shown and not options.decimal)
        evidence, years = self.spelling.dates, self.spelling.years
        if options.date_order in ("dmy", "mdy") or (options.date_order and years.first):
            return False
        return years.may_be_first or bool(evidence.ambiguous and not evidence.shown)

    def convert(self, parsed: Parsed) -> np.ndarray:
        """Returns a value for each row, by the convention that `settle` chose."""
        cells = parsed.cells
        if self.kind == "category":
            return self._categories(cells)
        values = self._values(parsed)
        unread = np.isnan(values)
        self.any_value = self.any_value or not unread.all()
        if unread.any():
            self.missing += int(cells.counts[unread].sum())
            self._check_misfits(parsed, unread & ~cells.among(NO_VALUE, unread))
        return values[cells.index]

    def say(self, subject: str, message: str) -> bool:
        """Gives a message, unless one on this subject was given before. Returns whether it did."""
        if not message or subject in self.said:
            return False
        self.said.add(subject)
        progress.say(message)
        return True

    def own_hints(self) -> dict[str, str]:
        """Returns the hints that this column gives for reading it in another table."""
        if self.convention is None:
            return {}
        if self.kind == "date":
            years = "short" if self.spelling.years.first else "full"
            return {"date_order": DATE_ORDERS[self.convention], "years": years}
        return {"decimal": DECIMALS[self.convention], "separator": self.spelling.table.separator}

    def _categories(self, cells: Cells) -> np.ndarray:
        codes = [self.levels.setdefault(text, len(self.levels)) for text in cells.normal]
        if len(self.levels) > MAX_CATEGORIES:
            raise PUError(
                f"{self.spelling.table.source}: column {quote(self.spelling.name)} has more than "
                f"{MAX_CATEGORIES:,} categories, which is the limit. Leave it out with "
                f"{spell_kind(self.spelling.name, 'ignore')}."
            )
        values = np.array(codes, np.float64)[cells.index]
        if "" in self.levels:
            self.missing += int((values == self.levels[""]).sum())
        return values

    def _values(self, parsed: Parsed) -> np.ndarray:
        if parsed.values is None:
            return parse_booleans(parsed.cells)
        if self.kind == "date":
            return self._dates(parsed, parsed.values)
        side = self.convention or 0
        chosen, other = parsed.values[side], parsed.values[1 - side]
        values = np.where(np.isnan(chosen), other, chosen)
        if self.hints.get("values") == "binary" and (unread := np.isnan(values)).any():
            words = parsed.cells.part(unread)
            values[unread] = parse_booleans(words)[words.index]
        return values

    def _dates(self, parsed: Parsed, orders: np.ndarray) -> np.ndarray:
        values = orders[self.convention or 0]
        if self.convention == YEAR_FIRST:
            plain = np.isnan(values) & (orders[0] == orders[1])
            values = np.where(plain, orders[0], values)
        if np.isnan(values).any() and not parsed.cells.distinct.dtype.is_temporal():
            numbers = np.fmin(*parse_numbers(parsed.cells))
            values = np.where(np.isnan(numbers), values, numbers_as_dates(numbers))
            if example := first_example(None, ~np.isnan(numbers), parsed.cells, parsed.lines):
                self.say(
                    "numbers among dates",
                    f"{self.spelling.cell(example)} is a number among dates. It is read as a "
                    "spreadsheet's day number, or as YYYYMMDD if it has eight digits.",
                )
        return values

    def _check_misfits(self, parsed: Parsed, bad: np.ndarray) -> None:
        """Refuses the `bad` cells, or reports them, where the user has them read as missing."""
        cells, tolerated = parsed.cells, self.hints.get("misfits") == "missing"
        if self.kind == "number":
            infinite = infinite_cells(cells, bad)
            if self.hints.get("infinite") == "missing":
                bad = bad & ~infinite
            elif not tolerated:
                self.infinite = first_example(self.infinite, infinite, cells, parsed.lines)
                bad = bad & ~infinite
        if not bad.any():
            return
        row, text = cells.first(bad)
        kind = "finite number" if self.kind == "number" else self.kind
        if self.kind == "date" and self.convention is not None:
            kind += f" in {DATE_ORDERS[self.convention]} order"
        problem = (
            f"{self.spelling.table.at(parsed.lines[row])}: column {quote(self.spelling.name)} "
            f"holds {self.kind}s, but {quote(text)} is not a {kind}."
        )
        if not tolerated:
            raise PUError(
                f"{problem} Correct or empty the cell, or delete its row if that holds units, "
                "names or totals."
            )
        self.say("misfits", f"{problem} Such cells are read as missing.")
        self.dropped += int(cells.counts[bad].sum())


def settle(converters: Sequence[Converter], options: TableOptions) -> list[str]:
    """Settles the decimal mark or date order of each column of one table. Returns new warnings."""
    numbers = [c for c in converters if c.kind == "number"]
    dates = [c for c in converters if c.kind == "date"]
    marks = set().union(*(c.spelling.numbers.shown for c in numbers))
    year_last = [c for c in dates if not c.spelling.years.is_first(options.date_order, c.hints)]
    orders = set().union(*(c.spelling.dates.shown for c in year_last))
    warnings = []
    for converter in (*numbers, *dates):
        if converter.kind == "number":
            decision = decimal_mark(converter.spelling, marks, options.decimal, converter.hints)
        else:
            decision = date_order(converter.spelling, orders, options.date_order, converter.hints)
        converter.convention = decision.convention
        converter.say("assumption", decision.note)
        if decision.warning and converter.say("misreading", f"Warning: {decision.warning}"):
            warnings.append(decision.warning)
    return warnings


def refuse_infinite(found: Sequence[tuple[Spelling, Example]]) -> None:
    """Refuses all the columns that have an infinite cell at once, if there are any."""
    if found:
        names = list(dict.fromkeys(column.name for column, _ in found))
        more = f" {len(names)} columns have such cells: {listing(names, 40)}." * (len(names) > 1)
        first, (line, text) = found[0]
        raise PUError(
            f"{first.table.at(line)}: column {quote(first.name)} holds numbers, but {quote(text)} "
            f"is not a finite number.{more} Correct the cells, or read every infinite cell as "
            f"missing with {spell('infinite', 'missing')}."
        )


def look_alikes(values: Sequence[str], known: Sequence[str]) -> tuple[str, str] | None:
    """A category that differs from a `known` one only in spacing, points or letter width."""
    keys = {name_key(value): value for value in known if not re.search(r"\d", value)}
    for value in values:
        if (twin := keys.get(name_key(value), value)) != value:
            return value, twin
    return None
