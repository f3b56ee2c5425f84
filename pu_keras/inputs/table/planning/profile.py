"""What a training column holds, gathered chunk by chunk in bounded memory."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl

from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import BOOLEAN_WORDS, MISSING, NO_VALUE, Cells, quote
from pu_keras.inputs.table.limits import MAX_CATEGORIES, MAX_CELL
from pu_keras.inputs.table.options import TableOptions
from pu_keras.inputs.table.table import Table
from pu_keras.inputs.table.values.dates import parse_dates
from pu_keras.inputs.table.values.numbers import infinite_cells, parse_numbers
from pu_keras.inputs.table.values.spelling import Example, Spelling, first_example

_SAMPLE = 2048
_CJK = r"\p{Han}\p{Hiragana}\p{Katakana}"
_UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = (
    rf"[{_CJK}]{{2}}|[{_UNSPACED}]{{4}}|(?:^|\s)\p{{P}}*[[\p{{L}}\p{{M}}]--[{_CJK}{_UNSPACED}]]+\b"
)
"""Letters between spaces, or a word's worth of a script that is written without spaces."""


class Profile:
    """One column of one table.

    Attributes:
        spelling: How its numbers and dates are written.
        rows: How many rows are not wholly empty.
        present: How many cells are not missing, as a category sees it.
        valued: The same, as a number sees it.
        numbers: How many cells are numbers.
        dates: How many cells are dates.
        booleans: How many cells are true, false, yes or no.
        bits: How many cells are 0 or 1.
        padded: How many cells are three or more digits that begin with a zero.
        misfits: For "number" and "date", the first cell that has a value of another kind.
        infinite: The first infinite cell, unless such cells count as missing.
        low: The lowest number.
        high: The highest number.
        whole: Whether all numbers are whole.
        sample: The first numbers.
        steps: How many numbers are one more than the number above them.
        others: Hashes of the distinct cells that are not numbers, until there are too many.
        other_count: How many cells `others` was drawn from.
    """

    def __init__(self, table: Table, position: int, infinite_is_missing: bool):
        self.table, self.spelling = table, Spelling(table, position)
        self.rows = self.present = self.valued = self.numbers = self.dates = 0
        self.booleans = self.bits = self.padded = self.steps = self.other_count = 0
        self.misfits: dict[str, Example | None] = {"number": None, "date": None}
        self.infinite: Example | None = None
        self.low, self.high, self.whole = np.inf, -np.inf, True
        self.sample = np.empty(0)
        self.others: set[int] = set()
        self._infinite_is_missing, self._last = infinite_is_missing, np.nan
        self._beginnings: list[str] = []

    def add(self, series: pl.Series, lines: np.ndarray) -> None:
        """Takes in the next rows."""
        cells = Cells(series, parse_only=True)
        both = parse_numbers(cells)
        numbers = np.where(np.isnan(both[0]), both[1], both[0])
        self.rows += len(lines)
        if (is_number := ~np.isnan(numbers)).any():
            spelling = self.spelling
            spelling.add_numbers(both, cells, lines)
            spelling.first_number = first_example(spelling.first_number, is_number, cells, lines)
            self._add_numbers(numbers[cells.index], cells)
        if not is_number.all():
            chosen = ~is_number[cells.index]
            self._add_others(cells if chosen.all() else Cells(series.filter(chosen)), lines[chosen])
        if (number := self.spelling.first_number) is not None:
            self.misfits["date"] = min(number, self.misfits["date"] or number)

    @cached_property
    def words_per_cell(self) -> tuple[float, float]:
        """The mean count of words, and of any parts between spaces, in the first cells."""
        cells = Cells(pl.Series(self._beginnings or [""]))
        counts = (cells.text.str.count_matches(part).to_numpy() for part in (_WORD, " "))
        words, spaces = (float(count[cells.index].mean()) for count in counts)
        return words, spaces + 1

    def _add_numbers(self, values: np.ndarray, cells: Cells) -> None:
        values = values[~np.isnan(values)]
        self.numbers += len(values)
        self.present += len(values)
        self.valued += len(values)
        self.low, self.high = min(self.low, values.min()), max(self.high, values.max())
        self.whole = self.whole and bool((values == np.floor(values)).all())
        self.bits += int(((values == 0) | (values == 1)).sum())
        self.steps += int((np.diff(values, prepend=self._last) == 1).sum())
        self._last = values[-1]
        self.sample = np.concatenate([self.sample, values[: _SAMPLE - len(self.sample)]])
        if self.whole and not cells.distinct.dtype.is_numeric():
            self.padded += int(cells.counts[cells.matches(r"^\s*0[0-9]{2,}\s*$")].sum())

    def _add_others(self, cells: Cells, lines: np.ndarray) -> None:
        """Takes in the cells that are not numbers."""
        missing, absent = cells.among(MISSING), cells.among(NO_VALUE)
        infinite = infinite_cells(cells, ~absent)
        if self._infinite_is_missing:
            absent = absent | infinite
        else:
            self.infinite = first_example(self.infinite, infinite, cells, lines)
        self.present += int(cells.counts[~missing].sum())
        self.valued += int(cells.counts[~absent].sum())
        self.booleans += int(cells.counts[cells.among(BOOLEAN_WORDS)].sum())
        self.misfits["number"] = first_example(self.misfits["number"], ~absent, cells, lines)

        dates = parse_dates(cells)
        is_date = ~np.isnan(dates).all(axis=0)
        self.misfits["date"] = first_example(self.misfits["date"], ~absent & ~is_date, cells, lines)
        if is_date.any():
            self.dates += int(cells.counts[is_date].sum())
            self.spelling.add_dates(dates, cells, lines)
        if not missing.all():
            self._add_texts(cells, ~missing, lines)

    def _add_texts(self, cells: Cells, chosen: np.ndarray, lines: np.ndarray) -> None:
        could_be_long = cells.text.estimated_size() > MAX_CELL
        if could_be_long and (long := cells.text.str.len_chars().to_numpy() > MAX_CELL).any():
            raise PUError(
                f"{self.table.at(lines[cells.first(long)[0]])}, column "
                f"{quote(self.spelling.name)}: a cell may hold at most {MAX_CELL:,} characters."
            )
        if len(self.others) <= MAX_CATEGORIES:
            texts = compress(cells.strings, chosen.tolist())
            self.others.update(hash(unicodedata.normalize("NFC", t).lower()) for t in texts)
            self.other_count += int(cells.counts[chosen].sum())
        if (room := _SAMPLE - len(self._beginnings)) > 0:
            places = cells.index[chosen[cells.index]][:room]
            self._beginnings += [cells.strings[place][:200] for place in places.tolist()]


def profile_columns(
    table: Table, positions: Iterable[int], options: TableOptions
) -> dict[int, Profile]:
    """Reads the table once, and profiles the columns at `positions`."""
    profiles = {i: Profile(table, i, options.infinite == "missing") for i in positions}
    for chunk in table.read("Checking"):
        filled = chunk.filter(~chunk.empty_rows)
        for position, profile in profiles.items():
            profile.add(filled.columns[position], filled.lines)
    return profiles
