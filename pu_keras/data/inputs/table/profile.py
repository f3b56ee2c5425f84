"""What a training column holds, gathered chunk by chunk in bounded memory."""

from __future__ import annotations

import unicodedata
from collections import Counter
from functools import cached_property
from itertools import compress

import numpy as np

from pu_keras.data.tables import values
from pu_keras.data.tables.cells import MISSING, NO_VALUE, Cells, Example, trim
from pu_keras.data.tables.columns import MAX_CATEGORIES
from pu_keras.data.tables.missing import NoData, is_marker
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.spelling import Spelling
from pu_keras.data.tables.table import Table
from pu_keras.utils.deferred import pl

_SAMPLE = 2048
_OFFSET = r"(?i):[0-9.]+ ?([ap]m ?)?(z|utc|gmt|[+-][0-9]{2})"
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
        numbers, dates: How many cells are of these kinds.
        has_offsets: Whether any time says its offset from UTC.
        booleans: How many cells are true, false, yes or no.
        bits: How many cells are 0 or 1.
        padded: How many cells are three or more digits that begin with a zero.
        misfits: For "number" and "date", the first cell that has a value of another kind.
        infinite: The first infinite cell, unless such cells count as missing.
        low, high: The range of the numbers.
        reach: The same, where a number such as 1.234 may also be in thousands.
        markers: How often it has each number that may mark no data. They are in no other count
            until `accept_markers`.
        whole: Whether all numbers are whole.
        sample: The first numbers.
        steps: How many numbers are one more than the number above them.
        others: Hashes of the distinct cells that are not numbers, until there are too many.
        other_count: How many cells `others` was drawn from.
    """

    def __init__(self, table: Table, position: int, options: TableOptions):
        self.table, self.spelling, self._options = table, Spelling(table, position), options
        self.rows = self.present = self.valued = self.numbers = self.dates = 0
        self.booleans = self.bits = self.padded = self.steps = self.other_count = 0
        self.has_offsets = False
        self.misfits: dict[str, Example | None] = {"number": None, "date": None}
        self.infinite: Example | None = None
        self.low, self.high, self.reach, self.whole = np.inf, -np.inf, (np.inf, -np.inf), True
        self.markers: Counter[float] = Counter()
        self.sample, self._last = np.empty(0), np.nan
        self.others: set[int] = set()
        self._beginnings: list[str] = []

    def add(self, cells: Cells) -> None:
        """Takes in the next rows."""
        cells = NoData(self._options.missing_value).emptied(cells)
        self.rows += len(cells)
        repeats = cells.series.dtype == pl.String and not values.mostly_differ(cells.series)
        if repeats and not any(values.kind_of(text) == "number" for text in cells.merged[0]):
            self._add_others(cells)  # categories, which need no look at each row
            return
        readings = values.numbers(cells)
        numbers = np.where(np.isnan(readings[0]), readings[1], readings[0])
        if (finite := np.isfinite(numbers)).any():
            self.spelling.add_numbers(readings, cells)
            marked = is_marker(numbers)
            self.markers.update(numbers[marked].tolist())
            self._add_numbers(numbers[finite & ~marked])
            low, high = min(self.reach[0], self.low), max(self.reach[1], self.high)
            if self.spelling.numbers.ambiguous and self.spelling.numbers.shown != {0}:
                other = readings[1, finite & ~marked]
                low, high = np.nanmin(other, initial=low), np.nanmax(other, initial=high)
            self.reach = low, high
            if self.whole and not cells.series.dtype.is_numeric():
                self.padded += int(cells.matches(r"^\s*0[0-9]{2,}\s*$").sum())
        if not finite.all():
            self._add_others(cells.where(~finite))

    def accept_markers(self, no_data: NoData) -> None:
        """Counts as numbers those `markers` that are not missing."""
        found = np.array([*self.markers.elements()])
        self._add_numbers(found[~no_data.marks(found)])

    @cached_property
    def words_per_cell(self) -> tuple[float, float]:
        """The mean count of words, and of any parts between spaces, in the first cells."""
        texts = pl.Series(self._beginnings or [""]).value_counts(name="count")
        counts = (texts.to_series().str.count_matches(part) for part in (_WORD, " "))
        words, spaces = (float(np.average(count, weights=texts["count"])) for count in counts)
        return words, spaces + 1

    def _add_numbers(self, found: np.ndarray) -> None:
        if not len(found):
            return
        self.numbers += len(found)
        self.present += len(found)
        self.valued += len(found)
        self.low, self.high = min(self.low, found.min()), max(self.high, found.max())
        self.whole = self.whole and bool((found == np.floor(found)).all())
        self.bits += int(((found == 0) | (found == 1)).sum())
        self.steps += int((np.diff(found, prepend=self._last) == 1).sum())
        self._last = found[-1]
        self.sample = np.concatenate([self.sample, found[: _SAMPLE - len(self.sample)]])

    def _add_others(self, rows: Cells) -> None:
        """Takes in the cells that are not finite numbers."""
        cells, counts = rows.distinct()
        infinite = np.isinf(values.numbers(cells)).any(axis=0)
        present, valued = ~cells.among(MISSING), ~cells.among(NO_VALUE) & ~infinite
        if self._options.infinite != "missing":
            self.infinite = self.infinite or cells.first(infinite)
        self.present += int(counts[present].sum())
        self.valued += int(counts[valued].sum())
        self.booleans += int(counts[cells.among(values.BOOLEAN_WORDS)].sum())
        self.misfits["number"] = self.misfits["number"] or cells.first(valued)

        dates = values.dates(cells)
        is_date = ~np.isnan(dates).all(axis=0)
        self.misfits["date"] = self.misfits["date"] or cells.first(valued & ~is_date)
        if is_date.any():
            self.dates += int(counts[is_date].sum())
            self.spelling.add_dates(dates, cells)
            self.has_offsets = self.has_offsets or bool(cells.matches(_OFFSET)[is_date].any())
        texts, index = rows.merged
        if len(self.others) <= MAX_CATEGORIES:
            found = compress(texts, present.tolist())
            self.others.update(hash(unicodedata.normalize("NFC", trim(t)).lower()) for t in found)
            self.other_count += int(counts[present].sum())
        if room := _SAMPLE - len(self._beginnings):
            places = index[present[index]][:room].tolist()
            self._beginnings += [trim(texts[place])[:200] for place in places]
