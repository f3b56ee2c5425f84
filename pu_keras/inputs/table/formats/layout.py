"""Finds where a table starts and ends among titles, a header, totals and notes."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import BLANKS, BOOLEAN_WORDS, EXACT, MISSING, NO_VALUE, name_key

Record = tuple[int, list[str]]
"""A line number and its cells."""

HEAD = 200
"""How many records decide the layout."""

_TITLE_ROWS = 50
_NUMBER = re.compile(r"[-+−(]?[$€£¥₹]? ?-?[.,]?\d[\d.,'\s]*(e[-+]?\d+)?\s?[-%)$€£¥₹]?")
_DATE = re.compile(r"(\d{1,4}|[a-z]{3,9})[-/., ]+(\d{1,2}|[a-z]{3,9})[-/., ]+\d{2,4}([t ]\d.*)?")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)
_NOTE = re.compile(r"```$|(source|notes?):|(generated|exported) \w+ |\(\d+ rows?\b", re.IGNORECASE)


def cell_type(cell: str) -> str:
    """A rough guess: "", "number", "date", "boolean" or "word"."""
    cell = cell.strip(BLANKS + EXACT).lower()
    if cell in NO_VALUE:
        return ""
    if _NUMBER.fullmatch(cell):
        return "number"
    if _DATE.fullmatch(cell):
        return "date"
    return "boolean" if cell in BOOLEAN_WORDS else "word"


def filled(cells: Sequence[str]) -> list[str]:
    """The cells that are not blank, trimmed."""
    return [text for cell in cells if (text := cell.strip(BLANKS + EXACT))]


def find_start(
    source: str, rows: list[list[str]], header: bool | None, expected: Sequence[str]
) -> tuple[int, bool]:
    """The first of the non-blank `rows` that belongs to the table, and whether it is a header.

    `expected` holds names that a header is likely to have.
    """
    body = rows[len(rows) // 2 :][-30:]
    types = column_types(body)
    width = max(len(filled(row)) for row in body)
    top = rows[:_TITLE_ROWS]
    if header is not False:
        found = _row_with_names(top, expected, width)
        found = _row_of_words(top, types, width) if found is None else found
        if found is not None:
            return found, True
    start = next((i for i, row in enumerate(top) if not _is_title(row, body, types, width)), 0)
    if header is None:
        headerless = bool(expected) and all(re.fullmatch(r"column_\d+", n) for n in expected)
        header = _is_header(source, rows[start], rows[start + 1 :], types, headerless)
    return start, header


def column_types(body: list[list[str]]) -> dict[int, str]:
    """The columns that hold numbers, dates or booleans."""
    types = {}
    for i in range(max(map(len, body))):
        counts = Counter(kind for row in body if i < len(row) and (kind := cell_type(row[i])))
        if counts and (kind := counts.most_common(1)[0][0]) != "word":
            types[i] = kind
    return types


def _row_with_names(rows: list[list[str]], expected: Sequence[str], width: int) -> int | None:
    keys = {name_key(name) for name in expected if cell_type(name) != "number"}
    scores = [
        len(keys.intersection(map(name_key, names))) if len(names) > width / 2 else 0
        for names in map(filled, rows)
    ]
    return scores.index(max(scores)) if max(scores) > len(keys) / 2 else None


def _row_of_words(rows: list[list[str]], types: dict[int, str], width: int) -> int | None:
    """The fullest row above the data that has words where the data has none."""
    best, most = None, width / 2
    for i, row in enumerate(rows if types else []):
        found = [(cell_type(row[j]), kind) for j, kind in types.items() if j < len(row)]
        words = sum(actual == "word" for actual, _ in found)
        fits = sum(actual == kind for actual, kind in found)
        count = len(set(filled(row)))
        if words > fits and count > most:
            best, most = i, count
        elif fits > len(types) / 2 and len(filled(row)) > width / 2:
            break
    return best


def _is_title(row: list[str], body: list[list[str]], types: dict[int, str], width: int) -> bool:
    cells = filled(row)
    if len(cells) > min(2, width / 2) or cell_type(cells[0]) != "word":
        return False
    column = next(i for i, cell in enumerate(row) if cell.strip(BLANKS + EXACT))
    others = [other[column] for other in body if column < len(other)]
    return (
        column in types
        or len(row) < min(map(len, body))
        or (" " in cells[0] and not any(" " in other.strip() for other in others))
    )


def _is_header(
    source: str, row: list[str], below: list[list[str]], types: dict[int, str], headerless: bool
) -> bool:
    """Decides on a first row that has no expected names and few words above numbers."""
    cells = [cell.strip(BLANKS + EXACT).lower() for cell in row]
    if not types:
        repeats = any(
            cell and cell == other.strip(BLANKS).lower()
            for lower in below
            for cell, other in zip(cells, lower, strict=False)
        )
        return not repeats and (len(below) > 20 or not headerless)
    typed = [cells[i] for i in types if i < len(cells)]
    numbers = [float(cell) for cell in typed if re.fullmatch(r"\d+(\.\d+)?", cell)]
    words = sum(cell_type(cell) == "word" for cell in typed)
    if not below or len(numbers) < 2 or len(numbers) + words < len(typed):
        return False
    # Columns are also named by counting, by year, or by a rising scale such as wavelength.
    steps = {after - before for before, after in pairwise(numbers)}
    counts = steps == {1} and (numbers[0] == 0 or 1900 <= numbers[0] <= 2100)
    if words:
        return counts or (len(numbers) >= 5 and min(steps) > 0)
    fractions = all(re.search(r"\d[.,]\d*[1-9]", " ".join(lower)) for lower in below)
    if counts and (fractions or len(numbers) >= 5):
        return True
    if counts and (len(numbers) >= 3 or numbers[0] > 0):
        raise PUError(
            f"{source} starts with {', '.join(typed)}, which could be column names or data. "
            "Say which with --header or --no-header (`header` in Python)."
        )
    return False


def is_units(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row under a header holds units or descriptions, and not data."""
    if len(below) < 2:
        return False
    types = column_types(below[-30:])
    cells = [cell.strip(BLANKS + EXACT).lower() for cell in row]
    typed = [cell for i, cell in enumerate(cells) if i in types and cell not in MISSING]
    if not typed or any(cell_type(cell) not in ("", "word") for cell in typed):
        return False
    # A data row with dirty or missing numbers still has ordinary categories.
    others = [(i, cell) for i, cell in enumerate(cells) if i not in types and cell not in NO_VALUE]
    if any(other[i : i + 1] == [row[i]] for i, _ in others for other in below):
        return False
    words = {cell for cell in typed if cell_type(cell) and not re.search(r"\d\d", cell)}
    return len(words) >= 2 or (not others and (bool(words) or set(cells) <= {"-", ""}))


def count_footer(records: list[Record], width: int) -> int:
    """How many of the last non-blank `records` are totals or notes."""
    end = len(records)
    while end > 1 and width > 1:
        line, row = records[end - 1]
        cells = filled(row)
        above = {cell.lower() for _, other in records[: end - 1] for cell in filled(other)}
        apart = line > records[end - 2][0] + 1 and cells[0].count(" ") > 1
        total = end > 2 and _TOTAL.fullmatch(next((c for c in cells if not c[-1].isdigit()), ""))
        note = len(cells) == 1 and (apart or _NOTE.match(cells[0]))
        if not (note or (total and total[0].lower() not in above)):
            break
        end -= 1
    return len(records) - end
