"""Finds the header and the first row of data in a text file or a sheet.

A row of the table's width whose cells fit their columns is data, whatever its words. A row is set
aside only for its shape, and a message names its line.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from pu_keras.data.tables.cells import name_key, quote, trim
from pu_keras.data.tables.table import Record, check_width
from pu_keras.data.tables.values import kind_of
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

HEAD = 200
"""How many records decide the layout."""

_TITLE_ROWS = 50


def filled(cells: Sequence[str]) -> list[str]:
    """The cells that are not blank, trimmed."""
    return [text for cell in cells if (text := trim(cell))]


class Shape:
    """What some rows of data show of their table.

    Attributes:
        fullest: The most cells that one of them fills.
        kinds: The columns that hold numbers, dates or booleans, by their positions.
    """

    def __init__(self, rows: list[list[str]]):
        self._rows, self.kinds = rows, {}
        self.fullest = max(len(filled(row)) for row in rows)
        for i in range(max(map(len, rows))):
            counts = Counter(kind for row in rows if i < len(row) and (kind := kind_of(row[i])))
            if counts and (kind := counts.most_common(1)[0][0]) != "word":
                self.kinds[i] = kind

    def is_narrow(self, row: list[str]) -> bool:
        """Whether a row fills as few cells as a title or a note does, and begins with a word."""
        cells = filled(row)
        return len(cells) <= min(2, self.fullest / 2) and kind_of(cells[0]) == "word"

    def is_note(self, row: list[str]) -> bool:
        """Whether a narrow row has a word among numbers, or a phrase among single words."""
        if not self.is_narrow(row):
            return False
        i = next(i for i, cell in enumerate(row) if trim(cell))
        others = (r[i] for r in self._rows if i < len(r) and not self.is_narrow(r))
        phrase = " " in trim(row[i]) and not any(" " in trim(cell) for cell in others)
        return phrase or self.kinds.get(i) is not None

    def is_names(self, row: list[str]) -> bool:
        """Whether a row has more words than values where the data has values."""
        found = [(kind_of(row[i]), kind) for i, kind in self.kinds.items() if i < len(row)]
        return sum(actual == "word" for actual, _ in found) > sum(a == k for a, k in found)

    def is_data(self, row: list[str]) -> bool:
        """Whether a row has values in most of the places where the data has them."""
        fits = sum(kind_of(row[i]) == kind for i, kind in self.kinds.items() if i < len(row))
        return fits > len(self.kinds) / 2 and len(filled(row)) > self.fullest / 2

    def is_units(self, row: list[str]) -> bool:
        """Whether a row is narrower than the table, and none of its cells fits its column."""
        cells = {i: text for i, cell in enumerate(row) if (text := trim(cell))}
        words = [i for i, text in cells.items() if not re.fullmatch(r"-+|\[.*]|\(\D.*\)", text)]
        unfit = all(i in self.kinds and kind_of(cells[i]) == "word" for i in words)
        return unfit and len(words) < self.fullest and not self.kinds.keys().isdisjoint(cells)


@dataclass(frozen=True)
class Layout:
    """What the first records show of a table.

    Attributes:
        titles: Each column's title, or None if there is no header.
        header: The header's cells as they stand in the file.
        width: How many columns there are.
        first_line: The data begins in this line, or in the next that isn't blank.
        rows: The first rows of data that are not empty.
    """

    titles: list[str] | None
    header: list[str]
    width: int
    first_line: int
    rows: list[list[str]]

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.rows[-30:])

    @cached_property
    def repeats_are_headers(self) -> bool:
        """Whether a row that equals the header is one, as where files were put end to end.

        It is data if other rows have each of its cells, as they may have those of `0,1,spam`.
        """
        others = [row for row in self.rows if row != self.header]
        return self.width > 1 and _recurring(self.header, others) < len(filled(self.header))


def find_layout(
    source: str,
    records: Iterable[Record],
    header: bool | None,
    expected: Sequence[str],
    *,
    ragged: bool,
) -> Layout:
    """Finds the header and the start of the data. Rows of a sheet are `ragged` at their ends.

    `expected` holds names that the header is likely to have.
    """
    head: list[Record] = []
    for record in records:
        check_width(source, len(record.cells))
        head += [record] if filled(record.cells) else []
        if len(head) == HEAD:
            break
    if not head:
        raise PUError(f"{source} is empty.")
    rows = [cells for _, cells in head]
    shape = Shape(rows[len(rows) // 2 :][-30:])
    start, named = _find_start(source, rows, shape, header, expected)
    width = max(map(len, rows[start:])) if ragged else len(rows[start])
    skipped, end, titles = head[:start], start + named, None
    if named:
        titles = (rows[start] + [""] * width)[:width]
        if start and (joined := _joined(rows[start - 1], titles)):
            skipped, titles = skipped[:-1], joined
        elif rows[end:] and shape.is_names(rows[end]) and (joined := _joined(titles, rows[end])):
            units = len(set(filled(titles))) == width and shape.is_units(rows[end])  # they repeat
            end, titles = (end, titles) if units else (end + 1, joined)
        if width > 1 and len(rows) > end + 2 and shape.is_units(rows[end]):
            skipped, end = [*skipped, head[end]], end + 1
    if skipped:
        progress.say(skipping(source, skipped, "row" if ragged else "line", "above"))
    if not rows[end:]:
        raise PUError(f"{source} has no data rows.")
    first_line = head[end - 1].line + 1 if named else head[start].line
    return Layout(titles, rows[start] * named, width, first_line, rows[end:])


def skipping(source: str, records: Sequence[Record], line_word: str, where: str) -> str:
    """The message that names the lines which were set aside."""
    shown = [f"{line_word} {line} ({quote(' '.join(filled(row)))})" for line, row in records[:5]]
    more = f" and more, up to {line_word} {records[-1].line}" * (len(records) > 5)
    return f"{source}: skipped {', '.join(shown)}{more} {where} the data."


def _joined(upper: list[str], lower: list[str]) -> list[str] | None:
    """The names in a header of two rows, if the lower ones clash and the upper ones part them."""
    width = max(len(upper), len(lower))
    upper, lower = ([*map(trim, row), *[""] * (width - len(row))] for row in (upper, lower))
    counts = Counter(filled(lower))
    groups: Iterable[str] = accumulate(upper, lambda left, cell: cell or left)
    names = [
        f"{group} {name}".strip() if counts[name] > 1 else name or own
        for own, group, name in zip(upper, groups, lower, strict=True)
    ]
    clash = len(counts) < counts.total()
    return names if clash and len(set(filled(names))) == len(filled(names)) else None


def _find_start(
    source: str, rows: list[list[str]], shape: Shape, header: bool | None, expected: Sequence[str]
) -> tuple[int, bool]:
    """The first row that belongs to the table, and whether it is a header."""
    top = rows[:_TITLE_ROWS]
    if header is not False:
        keys = {name_key(name) for name in expected if kind_of(name) != "number"}
        wide = {i: row for i, row in enumerate(map(filled, top)) if len(row) > shape.fullest / 2}
        scores = {i: len(keys.intersection(map(name_key, row))) for i, row in wide.items()}
        for i in [i for i, score in scores.items() if score == 1]:  # it may be a value, as "fraud"
            has_begun = any(len(top[j]) >= len(top[i]) for j in wide if j < i)
            scores[i] = int(not _looks_like_data(top[i], rows, shape, has_begun))
        if max(scores.values(), default=0) > len(keys) / 2:
            return max(scores, key=scores.__getitem__), True
        data = next((i for i, row in enumerate(top) if shape.is_data(row)), len(top))
        if above := [i for i in wide if i <= data and shape.is_names(top[i])]:
            return max(above, key=lambda i: len(set(wide[i]))), True
    width = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]

    def is_title(row: list[str]) -> bool:
        return shape.is_note(row) or (shape.is_narrow(row) and len(row) < width)

    start = next((i for i, row in enumerate(top) if not is_title(row)), 0)
    if header is None:
        headerless = bool(expected) and all(re.fullmatch(r"column_\d+", n) for n in expected)
        header = _is_header(source, rows[start], rows[start + 1 :], shape, headerless)
    return start, header


def _looks_like_data(row: list[str], rows: list[list[str]], shape: Shape, has_begun: bool) -> bool:
    """Whether a row that holds one expected name is data all the same.

    It must have no word where the data has values, and two signs of data. One is that the table
    `has_begun` above it, and one that it has values where the data has them, unless they count the
    columns. So is each word that recurs in its column, and a sentence beside such a word.
    """
    words = [cell if kind_of(cell) == "word" else "" for cell in row]
    if any(words[i] for i in shape.kinds if i < len(row)):
        return False
    has_values = shape.is_data(row) and not _count_columns(_plain_numbers(row))
    recurring = _recurring(words, [other for other in rows if other != row])
    has_sentence = recurring > 0 and any(len(cell.split()) > 3 for cell in words)
    return has_begun + has_values + recurring + has_sentence >= 2


def _recurring(row: list[str], others: list[list[str]]) -> int:
    """How many of a row's cells another row has in the same column, in any letter case."""
    cells = {i: text.lower() for i, cell in enumerate(row) if (text := trim(cell))}
    return sum(
        any(i < len(other) and trim(other[i]).lower() == cell for other in others)
        for i, cell in cells.items()
    )


def _plain_numbers(cells: list[str]) -> list[float]:
    """The cells that are numbers without a sign, a unit or an exponent."""
    return [float(cell) for cell in filled(cells) if re.fullmatch(r"\d+(\.\d+)?", cell)]


def _count_columns(numbers: list[float]) -> bool:
    """Whether numbers count up from 0 or by year, as the names of columns may."""
    steps = {after - before for before, after in pairwise(numbers)}
    return steps == {1} and (numbers[0] == 0 or 1900 <= numbers[0] <= 2100)


def _is_header(
    source: str, row: list[str], below: list[list[str]], shape: Shape, headerless: bool
) -> bool:
    """Decides on a first row that has no expected names and few words above numbers."""
    if not shape.kinds:
        return not _recurring(row, below) and (len(below) > 20 or not headerless)
    typed = [trim(row[i]).lower() for i in shape.kinds if i < len(row)]
    numbers = _plain_numbers(typed)
    words = sum(kind_of(cell) == "word" for cell in typed)
    if not below or len(numbers) < 2 or len(numbers) + words < len(typed):
        return False
    counts = _count_columns(numbers)
    if words:  # columns are also named by a rising scale, such as wavelength
        return counts or (len(numbers) >= 5 and all(a < b for a, b in pairwise(numbers)))
    fractions = all(re.search(r"\d[.,]\d*[1-9]", " ".join(lower)) for lower in below)
    if counts and (fractions or len(numbers) >= 5):
        return True
    if counts and (len(numbers) >= 3 or numbers[0] > 0):
        raise PUError(
            f"{source} starts with {', '.join(typed)}, which could be column names or data. "
            "Say which with --header or --no-header (`header` in Python)."
        )
    return False
