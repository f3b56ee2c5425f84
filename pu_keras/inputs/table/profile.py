"""What a column holds, gathered chunk by chunk in bounded memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import BOOLEAN_WORDS, MISSING, NO_VALUE, Cells, quote
from pu_keras.inputs.table.limits import MAX_CATEGORIES, MAX_CELL
from pu_keras.inputs.table.table import Table
from pu_keras.inputs.table.values import parse_dates, parse_numbers

_SAMPLE = 2048
# Letters between spaces, or a word's worth of a script that is written without spaces.
_WORD = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}]{2}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{4}"
    r"|(?:^|\s)\p{P}*[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}"
    r"\p{Myanmar}\p{Tibetan}]]+\b"
)

Example = tuple[int, str]
"""A line and the text of its cell."""


@dataclass
class Tally:
    """The cells that parse as one type, and what they say of its two conventions.

    Attributes:
        count: How many cells parse.
        first: The first of them.
        misfit: The first cell that has a value and does not parse.
        only: For each convention, the first cell that parses under it alone.
        ambiguous: The first cell whose value depends on the convention.
    """

    count: int = 0
    first: Example | None = None
    misfit: Example | None = None
    only: list[Example | None] = field(default_factory=lambda: [None, None])
    ambiguous: Example | None = None

    def add(self, values: np.ndarray, absent: np.ndarray, cells: Cells, lines: np.ndarray) -> None:
        def example(known: Example | None, chosen: np.ndarray) -> Example | None:
            if known or not chosen.any():
                return known
            row, text = cells.first(chosen)
            return int(lines[row]), text

        valid = ~np.isnan(values)
        parses = valid.any(axis=0)
        self.count += int(parses[cells.index].sum())
        self.first = example(self.first, parses)
        self.misfit = example(self.misfit, ~parses & ~absent)
        self.only = [example(self.only[i], valid[i] & ~valid[1 - i]) for i in (0, 1)]
        self.ambiguous = example(self.ambiguous, valid.all(axis=0) & (values[0] != values[1]))

    @property
    def shown(self) -> set[int]:
        """The conventions that some cell proves."""
        return {i for i in (0, 1) if self.only[i]}


class Profile:
    """One column of one table.

    Attributes:
        present: How many cells are not missing, as a category sees it.
        valued: The same, as a number sees it.
        booleans: How many cells are true, false, yes or no.
        bits: How many cells are 0 or 1.
        sample: The first numbers.
        steps: How many numbers are one more than the number above them.
        words: Hashes of the distinct cells that are not numbers, until there are too many.
        word_count: How many cells `words` was drawn from.
        spaces: How many spaces those cells hold.
        prose: About how many words of any language those cells hold.
    """

    def __init__(self, table: Table, position: int):
        self.table, self.position, self.name = table, position, table.names[position]
        self.numbers, self.dates = Tally(), Tally()
        self.present = self.valued = self.booleans = self.bits = self.steps = 0
        self.low, self.high, self.last, self.whole = np.inf, -np.inf, np.nan, True
        self.sample = np.empty(0)
        self.words: set[int] = set()
        self.word_count = self.spaces = self.prose = 0

    def add(self, series: pl.Series, lines: np.ndarray) -> None:
        """Takes in the next rows."""
        cells = Cells(series)
        numbers = parse_numbers(cells)
        either = np.where(np.isnan(numbers[0]), numbers[1], numbers[0])
        other = np.isnan(either)
        dates = np.full_like(numbers, np.nan)
        missing = absent = np.zeros(len(other), bool)
        if other.any():
            missing, absent = cells.among(MISSING), cells.among(NO_VALUE)
            self._add_words(cells, other & ~missing, lines)
            if (other & ~absent).any():
                dates[:, other] = parse_dates(cells.text.filter(other))
        self.present += int((~missing)[cells.index].sum())
        self.valued += int((~absent)[cells.index].sum())
        self.numbers.add(numbers, absent, cells, lines)
        self.dates.add(dates, absent, cells, lines)
        if not other.all():
            self._add_numbers(either[cells.index][~other[cells.index]])

    def _add_numbers(self, values: np.ndarray) -> None:
        self.low, self.high = min(self.low, values.min()), max(self.high, values.max())
        self.whole &= bool((values == np.floor(values)).all())
        self.bits += int(((values == 0) | (values == 1)).sum())
        self.steps += int((np.diff(values, prepend=self.last) == 1).sum())
        self.last = values[-1]
        self.sample = np.concatenate([self.sample, values[: _SAMPLE - len(self.sample)]])

    def _add_words(self, cells: Cells, chosen: np.ndarray, lines: np.ndarray) -> None:
        if (long := cells.text.str.len_chars().to_numpy() > MAX_CELL).any():
            raise PUError(
                f"{self.table.at(lines[cells.first(long)[0]])}, column {quote(self.name)}: "
                f"a cell may hold at most {MAX_CELL:,} characters."
            )
        counts = np.bincount(cells.index)
        self.booleans += int(counts[cells.among(BOOLEAN_WORDS)].sum())
        if len(self.words) <= MAX_CATEGORIES:
            words = cells.text.filter(chosen).str.normalize("NFC").str.to_lowercase()
            self.words.update(words.hash().to_list())
            self.word_count += int(counts[chosen].sum())
            self.prose += int(
                words.str.head(200).str.count_matches(_WORD).to_numpy() @ counts[chosen]
            )
            self.spaces += int(words.str.count_matches(" ").to_numpy() @ counts[chosen])


def profile_columns(table: Table, positions: Iterable[int]) -> dict[int, Profile]:
    """Reads the table once, and profiles the columns at `positions`."""
    profiles = {position: Profile(table, position) for position in positions}
    for chunk in table.read("Checking"):
        for position, profile in profiles.items():
            profile.add(chunk.columns[position], chunk.lines)
    return profiles
