"""Records from CSV, TSV and other delimited text, in whatever encoding and dialect."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pu_keras import progress
from pu_keras.errors import PUError
from pu_keras.inputs.table.layout import HEAD, Record, cell_type
from pu_keras.inputs.table.limits import MAX_CELL, MAX_LINE
from pu_keras.inputs.table.options import TableOptions, spell

_BLOCK = 2**20
NO_SEPARATOR = "\x1f"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NAME_ENCODING = f"Save it as UTF-8, or name its encoding, as in {spell('encoding', 'cp1251')}."


def read_delimited(path: Path, options: TableOptions) -> tuple[Generator[Record], str]:
    """The records of a text file, and its separator."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    encoding = options.encoding or _detect_encoding(path)
    head = list(islice(_lines(path, encoding), HEAD))
    declared = re.fullmatch(r'"?sep=(.)"?[\r\n]+', head[0], re.IGNORECASE) if head else None
    separator = options.separator or (declared[1] if declared else _detect_separator(head))
    return _records(path, encoding, separator, skip=int(bool(declared))), separator


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise PUError(f"{path} is a damaged or incomplete gzip file: {error}") from None


def _detect_encoding(path: Path) -> str:
    with _open(path) as file:
        block = file.read(_BLOCK)
        for mark, encoding in _MARKS:
            if block.startswith(mark):
                return encoding
        even, odd = block[0:4096:2].count(0), block[1:4096:2].count(0)
        if max(even, odd) > min(len(block), 4096) / 8 and min(even, odd) < max(even, odd) / 8:
            return "utf-16-le" if odd > even else "utf-16-be"
        if len(re.findall(rb"[\x01-\x08\x0e-\x19]", block[:4096])) > len(block[:4096]) / 50:
            raise PUError(f"{path} holds binary data, not the text of a table.")
        decoder, line, length, accents = codecs.getincrementaldecoder("utf-8")(), 1, 0, False
        while block:
            try:
                accents |= not decoder.decode(block).isascii()
            except UnicodeDecodeError as error:
                line += block[: error.start].count(b"\n")
                return _legacy_encoding(path, block, line, accents)
            line += block.count(b"\n")
            length = 0 if b"\n" in block or b"\r" in block else length + len(block)
            if length > MAX_LINE:
                break
            block = file.read(_BLOCK)
    return "utf-8"


def _legacy_encoding(path: Path, block: bytes, line: int, accents: bool) -> str:
    """Windows-1252, if a block that is not UTF-8 looks like Western text."""
    text = block.decode(errors="replace")
    if accents or len(re.findall(r"[^\x00-\x7f\ufffd]", text)) >= text.count("\ufffd"):
        raise PUError(f"{path}, line {line}: the text is only partly UTF-8. {_NAME_ENCODING}")
    # Other scripts come in runs of high bytes, and other code pages put letters where
    # Windows-1252 has nothing or has punctuation.
    foreign = rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]|[a-zA-Z][\x82-\x89\x8b\x9f\xb3\xb9][a-z]"
    if re.search(foreign, block):
        raise PUError(f"{path} is not in UTF-8, UTF-16 or Windows-1252. {_NAME_ENCODING}")
    progress.say(f"{path} is not UTF-8, so it is read as Windows-1252 (see --encoding).")
    return "cp1252"


def _lines(path: Path, encoding: str) -> Iterator[str]:
    with _open(path) as raw, io.TextIOWrapper(raw, encoding, newline="") as file:
        try:
            line, number = file.readline(MAX_LINE + 1).removeprefix("\ufeff"), 1
            while line:
                if len(line) >= MAX_LINE:
                    raise PUError(
                        f"{path}, line {number}: a line must be under {MAX_LINE:,} characters."
                    )
                yield line
                line, number = file.readline(MAX_LINE + 1), number + 1
        except UnicodeError as error:
            raise PUError(f"{path} is not valid {encoding}: {error}. {_NAME_ENCODING}") from None


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _detect_separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into equally many cells."""
    lines = [line for line in lines if line.strip()]
    if (
        len(lines) > 1
        and not re.search(r"[,;\t| ]", lines[0].strip())
        and all(re.fullmatch(r"-?[\d.]+(,\d+)?\s*", line) for line in lines[1:])
    ):
        return NO_SEPARATOR  # one named column with decimal commas
    best, best_share = NO_SEPARATOR, 0.0
    # Commas come late: they are also in numbers and text, so they lose a tie.
    for separator in "\t;|, ":
        if separator == " " and best_share > 0.6:
            break
        try:
            rows = list(_reader(lines, separator))
        except csv.Error:
            best = "," if best == NO_SEPARATOR else best
            continue
        counts = Counter(map(len, rows))
        width = max(counts, key=lambda width: (counts[width] * width, width), default=0)
        share = counts[width] / max(1, len(rows))
        if separator == " ":
            types = [cell_type(cell) for cell in chain(*rows[-10:])]
            share *= share > 0.6 and types.count("number") >= len(types) / 3
        if width > 1 and share > best_share:
            best, best_share = separator, share
    return best


def _records(path: Path, encoding: str, separator: str, skip: int) -> Generator[Record]:
    pending: list[str] = []

    def remember() -> Iterator[str]:
        for line in islice(_lines(path, encoding), skip, None):
            pending.append(line)
            yield line

    number = skip + 1
    try:
        for cells in _reader(remember(), separator):
            # A stray quote swallows the rows below it, and only a strict reader notices.
            if len(pending) > 1:
                list(_reader(pending, separator, strict=True))
            yield number, cells
            number += len(pending)
            pending.clear()
    except csv.Error as error:
        if "field limit" in str(error) and len(pending) == 1:
            raise PUError(
                f"{path}, line {number}: a cell may hold at most {MAX_CELL:,} characters."
            ) from None
        raise PUError(
            f"{path}, line {number}: a quote opens a cell and is not closed at the end of it "
            f"within {MAX_CELL:,} characters. Close or remove the quote."
        ) from None
