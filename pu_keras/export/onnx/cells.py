"""A table's columns as ONNX inputs, read as the table reader reads cells."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from pu_keras.data.inputs.column import Column
from pu_keras.data.tables.cells import BLANKS, MISSING
from pu_keras.data.tables.missing import HUGE, MARKERS, NoData
from pu_keras.export.onnx.graph import Graph


def rows(graph: Graph, columns: Sequence[Column]) -> str:
    """Adds an input for each column, and returns the raw rows."""
    parts = []
    for column in columns:
        is_category = column.kind == "category"
        cells = graph.input(column.name, (), "string" if is_category else "float32")
        values = _codes(graph, column, cells) if is_category else _number(graph, column, cells)
        parts.append(graph.shaped(values, [1]))
    return graph.beside(parts)


def _codes(graph: Graph, column: Column, cells: str) -> str:
    """ONNX can't trim or respell strings, but it can match them. Each pattern gives one bit."""
    absent = MISSING | NoData.of(column.hints).words
    codes = column.codes | dict.fromkeys(sorted(absent), column.codes.get("", 0))
    blanks, total = f"[{_escaped(BLANKS)}]*", None
    patterns = {_pattern(value): code for value, code in codes.items()}
    for bit in range(max(1, max(codes.values()).bit_length())):
        values = [pattern for pattern, code in patterns.items() if code >> bit & 1]
        pattern = f"{blanks}(?:{'|'.join(values)}){blanks}"
        found = graph.floats(graph("RegexFullMatch", cells, pattern=pattern))
        part = graph("Mul", found, float(2**bit * bool(values)))
        total = part if total is None else graph("Add", total, part)
    return str(total)


def _pattern(value: str) -> str:
    """A regular expression for the cells whose normal form is `value`.

    It lists each letter's spellings, since RE2's own way to ignore case isn't Python's: it misses
    "İ", and takes the micro sign for the Greek "μ".
    """
    if whole := re.fullmatch(r"(-?)([0-9]+)", value):
        return rf"{whole[1]}0*{whole[2]}(?:\.0+)?"
    starts = [i for i, c in enumerate(value) if not i or not unicodedata.combining(c)]
    parts = []
    for start, end in zip(starts, [*starts[1:], len(value)], strict=False):
        letter = value[start:end]  # with its accents
        cases = {letter, letter.upper(), *_capitals().get(letter, ())}
        cases |= {unicodedata.normalize(form, c) for form in ("NFC", "NFD") for c in cases}
        # The neighbours decide whether "Σ" becomes "σ" or "ς".
        same = [c for c in cases if c == letter or _lower(value[:start] + c + value[end:]) == value]
        parts.append(f"(?:{'|'.join(map(_escaped, sorted(same)))})")
    return "".join(parts)


def _lower(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


@cache
def _capitals() -> dict[str, list[str]]:
    """For a letter in normal form, all other characters that have it as theirs."""
    found = defaultdict(list)
    for character in map(chr, range(0x30000)):
        if (letter := _lower(character)) != character:
            found[letter].append(character)
    return found


def _escaped(text: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else rf"\x{{{ord(c):x}}}" for c in text)


def _number(graph: Graph, column: Column, values: str) -> str:
    """The values, with NaN for each that stands for no data. See `NoData.marks`."""
    no_data = NoData.of(column.hints if column.kind == "number" else {})
    if no_data == NoData():
        return values

    def among(numbers: np.ndarray) -> str:
        same = graph("Equal", graph.shaped(values, [1]), numbers.astype(np.float32))
        count = graph("ReduceSum", graph.floats(same), np.array([1]), keepdims=0)
        return graph("Greater", count, 0.0)

    marker = graph("Or", among(MARKERS), graph("GreaterOrEqual", graph("Abs", values), float(HUGE)))
    low = graph("LessOrEqual", values, float(no_data.below))
    high = graph("GreaterOrEqual", values, float(no_data.above))
    missing = graph("And", marker, graph("Or", low, high))
    if len(no_data.numbers):
        missing = graph("Or", missing, among(no_data.numbers))
    return graph("Where", missing, np.nan, values)
