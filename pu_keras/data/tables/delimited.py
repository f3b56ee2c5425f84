"""A table from CSV, TSV or other delimited text, in whatever dialect."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from pu_keras.data.tables.cells import name_key
from pu_keras.data.tables.csv_engine import LINE_END, NO_SEPARATOR, Splitter
from pu_keras.data.tables.layout import HEAD, Layout, find_layout
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.rows import Part, table_of
from pu_keras.data.tables.table import Record, Table
from pu_keras.data.tables.text import TextFile
from pu_keras.data.tables.values import kind_of
from pu_keras.utils.errors import PUError

BLOCK_BYTES = 8 * 2**20
_SEPARATORS = "\t;|,"
"""Commas come late: they are also in numbers and text, so they lose a tie."""


def open_delimited(text: TextFile, options: TableOptions, expected: Sequence[str]) -> Table:
    """Opens a text file. Only its first lines are read before its rows are asked for."""
    lines = list(islice(text.lines(), HEAD))
    first = b"".join(lines[:1]).decode()
    declared = re.fullmatch(r'"?sep=(.)"?[\r\n]+', first, re.IGNORECASE)
    if options.separator or declared:
        separator = options.separator or first.strip('"\r\n')[-1]
    elif [name_key(name) for name in expected] == [name_key(first)] and not _is_title(first, lines):
        separator = NO_SEPARATOR  # the header is the one expected name
    else:
        separator = _detect_separator(lines)
    all_lines = text.lines()
    batches = iter(lambda: b"".join(islice(all_lines, HEAD)), b"")
    records = islice(_records(str(text), batches, separator), bool(declared), None)
    layout = find_layout(str(text), records, options.header, expected, ragged=False)
    usual_width = Counter(map(len, layout.rows)).most_common(1)[0][0]

    def parts() -> Iterator[Part]:
        splitter = Splitter(str(text), separator, usual_width)
        for chunk, others in splitter.split(text.blocks(BLOCK_BYTES)):
            yield chunk, [row for record in others for row in _unquoted(table, layout, record)]

    table = table_of(str(text), layout, separator, parts)
    return table


def _is_title(first: str, lines: list[bytes]) -> bool:
    """Whether the first of the lines is a title above a header that has it as one of its names."""
    rows = [re.split(f"[{_SEPARATORS}]", line.decode().replace('"', "")) for line in lines[1:5]]
    return name_key(first) in {name_key(cell) for row in rows if len(row) > 1 for cell in row}


def _records(source: str, blocks: Iterable[bytes], separator: str) -> Iterator[Record]:
    for chunk, others in Splitter(source, separator, 1).split(blocks):
        yield from sorted(chunk.records() + others)


def _detect_separator(lines: list[bytes]) -> str:
    """The separator that cuts the most lines into equally many cells."""
    lines = [line for line in lines if line.strip()]
    if (
        len(lines) > 1
        and not re.search(f"[{_SEPARATORS} ]".encode(), lines[0].strip())
        and all(re.fullmatch(rb"-?[\d.]+(,\d+)?\s*", line) for line in lines[1:])
    ):
        return NO_SEPARATOR  # one named column with decimal commas
    text, best, best_share = b"".join(lines), NO_SEPARATOR, 0.0
    for separator in f"{_SEPARATORS} ":
        if separator.encode() not in text or (separator == " " and best_share > 0.6):
            continue
        try:
            chunk, others = next(Splitter("", separator, 1).split([text]))
        except PUError:
            best = separator if best == NO_SEPARATOR else best
            continue
        rows = [cells for _, cells in sorted(chunk.records() + others)]
        counts = Counter(map(len, rows))
        width = max(counts, key=lambda width: (counts[width] * width, width), default=0)
        share = counts[width] / max(1, len(rows))
        if separator == " ":
            kinds = [kind_of(cell) for cell in chain(*rows[-10:])]
            share *= share > 0.6 and kinds.count("number") >= len(kinds) / 3
        if width > 1 and share > best_share:
            best, best_share = separator, share
    return best


def _unquoted(table: Table, layout: Layout, record: Record) -> list[Record]:
    """The rows that two stray quotes made one record of, or else the record itself."""
    rows: list[list[str]] = [[]]
    for cell in record.cells:
        first, *further = re.split(LINE_END, cell)
        if any(line and line.count(table.separator) != layout.width - 1 for line in further[:-1]):
            return [record]
        if further:
            further[-1] += '"'
            rows[-1] += f'"{first}'.split(table.separator)
            rows += [line.split(table.separator) for line in further]
        else:
            rows[-1].append(cell)
    found = [Record(line, row) for line, row in enumerate(rows, record.line) if row != [""]]
    if len(found) < 2 or not _are_rows([row for _, row in found], table.separator, layout):
        return [record]
    table.say(
        f"{table.source}: the quotes in lines {record.line} and {found[-1].line} would join "
        f"{len(found):,} whole rows into one cell, so they are read as part of their cells' text."
    )
    return found


def _are_rows(rows: list[list[str]], separator: str, layout: Layout) -> bool:
    """Whether lines fit the table too well to be the lines of one cell."""
    if layout.width == 1 or any(len(row) != layout.width for row in rows):
        return False
    kinds = layout.shape.kinds.items()
    typed = [[(kind_of(r[i].strip('"')), kind) for i, kind in kinds if i < len(r)] for r in rows]
    if any(found not in ("", kind) for row in typed for found, kind in row):
        return False
    # Prose has commas of its own, but hardly tabs, nor a number in the right place in each line.
    separators = (len(rows) - 1) * (layout.width - 1)
    each_has_a_value = all(any(found for found, _ in row) for row in typed)
    return separator == "\t" or separators >= 6 or (separators >= 2 and each_has_a_value)
