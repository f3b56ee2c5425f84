"""Turns a column's cells into numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf, nan

import numpy as np

from pu_keras.data.tables import values
from pu_keras.data.tables.cells import NO_VALUE, Cells, Example, listing, normal_form, quote, trim
from pu_keras.data.tables.missing import NoData
from pu_keras.data.tables.options import TableOptions, spell, spell_kind
from pu_keras.data.tables.spelling import YEAR_FIRST, Spelling
from pu_keras.data.tables.table import Chunk
from pu_keras.data.tables.values import DATE_ORDERS, DECIMALS
from pu_keras.utils.errors import PUError

MAX_CATEGORIES = 100_000

Parsed = tuple[Cells, np.ndarray]
"""Some cells, and their readings under each convention."""


@dataclass
class ColumnReader:
    """Reads one column of one table.

    Attributes:
        spelling: The column, and what it has shown of how it is written.
        kind: "number", "boolean", "date" or "category".
        hints: What another table, such as the training table, says of this column.
        levels: The index of each category met so far.
        convention: The place of its spelling in `DECIMALS` or `DATE_ORDERS`, where known.
        any_value: Whether any cell so far had a value of the kind.
        dropped: How many cells of another kind were read as missing.
        markers: How often each marker of no data was.
        misfit: The first cell of another kind, unless such cells count as missing.
        infinite: The same for infinite cells.
    """

    spelling: Spelling
    kind: str
    hints: dict[str, str] = field(default_factory=dict)
    levels: dict[str, int] = field(default_factory=dict)
    convention: int | None = None
    any_value: bool = False
    dropped: int = 0
    markers: Counter[float] = field(default_factory=Counter)
    misfit: Example | None = None
    infinite: Example | None = None

    def parse(self, chunk: Chunk) -> Parsed:
        """Reads the column's cells in every way that they could be meant."""
        cells = NoData.of(self.hints).emptied(chunk.cells(self.spelling.position))
        parser = {"number": values.numbers, "date": values.dates}.get(self.kind)
        return cells, parser(cells) if parser else np.empty(0)

    def observe(self, parsed: Parsed) -> None:
        """Adds what some cells show of the column's spelling."""
        if self.kind in ("number", "date"):
            add = self.spelling.add_numbers if self.kind == "number" else self.spelling.add_dates
            add(parsed[1], parsed[0])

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
        """A value for each row, by the convention that `settle` chose."""
        cells, readings = parsed
        if self.kind == "category":
            return self._categories(cells)
        found = _chosen(self.kind, cells, readings, self.convention, self.hints)
        if not (read := np.isfinite(found)).all():
            self._check_unread(cells.where(~read), np.isinf(found[~read]))
            found[~read] = nan
        self.any_value = self.any_value or bool(read.any())
        if self.kind == "number" and (marked := NoData.of(self.hints).marks(found)).any():
            self.markers.update(found[marked].tolist())
            found[marked] = nan
        if self.kind == "date" and (plain := cells.first(read & np.isnan(readings).all(axis=0))):
            self.spelling.say_once(
                "numbers among dates",
                f"{self.spelling.cell(plain)} is a number among dates. Such numbers are read as a "
                "year's first day, as YYYYMMDD, or as a spreadsheet's day number.",
            )
        return found

    def own_hints(self) -> dict[str, str]:
        """The hints that this column gives for reading it in another table."""
        if self.convention is None:
            return {}
        if self.kind == "date":
            years = "short" if self.spelling.years.first else "full"
            return {"date_order": DATE_ORDERS[self.convention], "years": years}
        return {"decimal": DECIMALS[self.convention], "separator": self.spelling.table.separator}

    def _categories(self, cells: Cells) -> np.ndarray:
        levels = self.levels
        codes = cells.each(lambda text: levels.setdefault(normal_form(text), len(levels)))
        if len(levels) > MAX_CATEGORIES:
            raise PUError(
                f"{self.spelling.table.source}: column {quote(self.spelling.name)} has more than "
                f"{MAX_CATEGORIES:,} categories, which is the limit. Leave it out with "
                f"{spell_kind(self.spelling.name, 'ignore')}."
            )
        return codes

    def _check_unread(self, cells: Cells, infinite: np.ndarray) -> None:
        """Notes the first cell that is neither read nor missing, for `refuse_misfits`."""
        bad = ~cells.among(NO_VALUE) & ~(infinite & (self.hints.get("infinite") == "missing"))
        if self.hints.get("misfits") != "missing":
            self.infinite = self.infinite or cells.first(bad & infinite)
            self.misfit = self.misfit or cells.first(bad & ~infinite)
        elif example := cells.first(bad):
            self.dropped += int(bad.sum())
            problem = misfit(self.spelling, self.kind, example, self.convention)
            self.spelling.say_once("misfits", f"{problem} Such cells are read as missing.")


def _chosen(
    kind: str, cells: Cells, readings: np.ndarray, convention: int | None, hints: dict[str, str]
) -> np.ndarray:
    """Each cell's value under a convention. It is NaN if the cell is missing or of another kind."""
    if kind == "boolean":
        return cells.each(values.boolean)
    side = convention or 0
    if kind == "number":
        other, last_resort = readings[1 - side], values.boolean
    else:
        plain = (side == YEAR_FIRST) & (readings[0] == readings[1])
        other, last_resort = np.where(plain, readings[0], nan), values.number_as_date
    found = np.where(np.isnan(readings[side]), other, readings[side])
    if (kind == "date" or hints.get("values") == "binary") and (unread := np.isnan(found)).any():
        found[unread] = cells.where(unread).each(last_resort)
    return found


def read_alone(text: str, kind: str, hints: dict[str, str], no_data: NoData) -> float:
    """The value of a cell that is spelled as the `hints` say, whatever cells stand beside it.

    Raises:
        ValueError: With the reason, if the cell is ambiguous or is of another kind.
    """
    if trim(text).lower() in NO_VALUE or normal_form(text) in no_data.words:
        return nan
    if kind == "boolean" or (hints.get("values") == "binary" and values.boolean(text) >= 0):
        readings = [values.boolean(text)]
    elif kind == "number":
        both, mark = values.number(text), hints.get("decimal", "" if "," in text else ".")
        own = both[DECIMALS.index(mark)] if mark else nan
        readings = [own] if own == own else [*both]
    else:
        days, order = values.date(text), hints.get("date_order")
        order = order or ("dmy" if re.match(r"\s*\d\d?\.", text) else None)
        readings = [days[DATE_ORDERS.index(order)]] if order else [*days]
        if readings[0] != readings[0] and days[0] == days[1]:
            readings = [days[0]]
        readings.append(values.number_as_date(text))
    found = {value for value in readings if value == value}
    if len(found) > 1:
        raise ValueError("is ambiguous")
    if found - {inf}:
        value = found.pop()
        return nan if kind == "number" and no_data.has(value) else value
    if hints.get("misfits") == "missing" or (found and hints.get("infinite") == "missing"):
        return nan
    raise ValueError(f"is not a {'finite number' if kind == 'number' else kind}")


def settle(readers: Sequence[ColumnReader], options: TableOptions) -> None:
    """Settles the decimal mark or the date order of each column of one table."""
    numbers = [each for each in readers if each.kind == "number"]
    dates = [each for each in readers if each.kind == "date"]
    marks = set().union(*(each.spelling.numbers.shown for each in numbers))
    year_last = [r for r in dates if not r.spelling.years.is_first(options.date_order, r.hints)]
    orders = set().union(*(each.spelling.dates.shown for each in year_last))
    problems = []
    for each in (*numbers, *dates):
        try:
            if each.kind == "number":
                each.convention = each.spelling.decimal(marks, options.decimal, each.hints)
            else:
                each.convention = each.spelling.order(orders, options.date_order, each.hints)
        except PUError as error:
            problems.append(str(error))
    if problems:
        raise PUError(_all_of(problems))


def misfit(column: Spelling, kind: str, cell: Example, convention: int | None = None) -> str:
    """A sentence about a cell that is not of its column's kind."""
    wanted = "finite number" if kind == "number" else kind
    if kind == "date" and convention is not None:
        wanted += f" in {DATE_ORDERS[convention]} order"
    return (
        f"{column.table.at(cell[0])}: column {quote(column.name)} holds {kind}s, but "
        f"{quote(cell[1])} is not a {wanted}."
    )


def refuse_misfits(
    misfits: Sequence[str], infinite: Sequence[tuple[Spelling, Example]], advice: str
) -> None:
    """Refuses, in one message, all the columns that have a misfit or an infinite cell."""
    problems = []
    if infinite:
        names = list(dict.fromkeys(column.name for column, _ in infinite))
        more = f" {len(names)} columns have such cells: {listing(names, 40)}." * (len(names) > 1)
        problems.append(
            f"{misfit(infinite[0][0], 'number', infinite[0][1])}{more} Correct the cells, or read "
            f"every infinite cell as missing with {spell('infinite', 'missing')}."
        )
    if misfits:
        problems.append(
            f"{_all_of(misfits)} Correct or empty {'the cell' if len(misfits) == 1 else 'them'}, "
            f"or delete a row that holds units, names or totals. {advice}"
        )
    if problems:
        raise PUError("\n".join(problems))


def refuse_unread(readers: Sequence[ColumnReader]) -> None:
    """Refuses the cells that the `readers` could not read, if there are any."""
    found = [(each, each.misfit) for each in readers if each.misfit]
    if found or any(each.infinite for each in readers):
        words = list(dict.fromkeys(cell[1] for _, cell in found)) or [""]
        refuse_misfits(
            [misfit(each.spelling, each.kind, cell, each.convention) for each, cell in found],
            [(each.spelling, each.infinite) for each in readers if each.infinite],
            f"To read a value as missing, name it, as in {spell('missing_value', words[0])}.",
        )


def _all_of(problems: Sequence[str]) -> str:
    return "\n".join([*problems[:20], *[f"{len(problems) - 20:,} more."] * (len(problems) > 20)])
