"""Reads known papers that are only listed: a DOI, a PubMed id or a title on each line."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.data.inputs.kind import is_path
from pu_keras.data.references.columns import reference_columns
from pu_keras.data.tables.cells import original_text
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.packing import TableFile
from pu_keras.data.tables.sources import holds_references, open_table
from pu_keras.data.tables.table import Chunk, Table
from pu_keras.data.tables.text import TextFile
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

_DOI = re.compile(r"(?i)(?:\S*doi\.org/|doi:? *)?(10\.\d+/\S+)")
_PUBMED_ID = re.compile(r"(?i)(?:pmid:? *)?(\d{1,9})")
_HEADING = re.compile(r"(?i)(article |document )?(doi|title|pmid|pubmed id)s?")
_COLUMNS = ("title", "abstract", "doi", "pmid")


def listed_papers(source: Any, encoding: str | None, texts: Sequence[str] = ()) -> Table | None:
    """A table of references with just what the lines say, or None if `source` is no such list.

    A text file is one unless it has a table's header. A table is one if it has a column of
    identifiers, and neither a title nor one of the columns `texts`. A CSV file may also have a
    single heading such as "Title", or an identifier on each line.
    """
    suffix = Path(source).suffix.lower() if is_path(source) and Path(source).is_file() else ""
    if suffix not in (".txt", ".csv", ".tsv", ".xlsx") or holds_references(source):
        return None
    lines = None if suffix == ".txt" else _column_of_identifiers(source, encoding, texts)
    if lines is None and suffix != ".xlsx":
        lines = _plain_lines(Path(source), encoding)
    if lines is None:
        return None
    rows = [_cells(line) for line in lines]
    columns = [pl.Series([row.get(name, "") for row in rows], dtype=pl.String) for name in _COLUMNS]
    chunk = Chunk(np.arange(len(rows)) + 1, columns)
    return Table(str(source), [*_COLUMNS], lambda: [chunk], len(rows), texts=_COLUMNS[:2])


def _column_of_identifiers(
    source: Any, encoding: str | None, texts: Sequence[str]
) -> list[str] | None:
    """Each row's first DOI or PubMed id, if that is all that the table says of its papers."""
    try:
        table = open_table(source, TableOptions(encoding=encoding), ["doi", "pmid"])
    except PUError:  # titles with commas make no table
        return None
    names = [name for name in table.names if _HEADING.fullmatch(name)]
    has_text = any(table.find(name) is not None for name in texts)
    if (
        not names
        or has_text
        or reference_columns(table.names)
        or "title" in " ".join(names).lower()
    ):
        return None
    places = [table.names.index(name) for name in names]
    cells = ([original_text(chunk.columns[i]) for i in places] for chunk in table.chunks())
    rows = ([cell.strip() for cell in row] for each in cells for row in zip(*each, strict=True))
    return [next(filter(None, row)) for row in rows if any(row)]


def _plain_lines(path: Path, encoding: str | None) -> list[str] | None:
    text = TextFile(TableFile.at(path), encoding)
    lines = [line for each in text.lines() if (line := _unquoted(each.decode().strip()))]
    if not lines or reference_columns(re.split("[,;\t]", lines[0].replace('"', ""))):
        return None
    for place, line in enumerate(lines):
        if _HEADING.fullmatch(line):  # what stands above it is the list's own title
            return [each for each in lines[place + 1 :] if any(map(str.isalnum, each))]
    is_list = path.suffix.lower() == ".txt" or all("title" not in _cells(line) for line in lines)
    return lines if is_list else None


def _unquoted(line: str) -> str:
    cells = next(csv.reader([line]), [""]) if line.startswith('"') else [line]
    return cells[0] if len(cells) == 1 else line


def _cells(line: str) -> dict[str, str]:
    for name, pattern in (("doi", _DOI), ("pmid", _PUBMED_ID)):
        if found := pattern.fullmatch(line):
            return {name: found[1]}
    is_mistyped = re.fullmatch(r"[!-~]*\d[!-~]*", line)  # no title is one word with a digit
    return {"doi" if is_mistyped else "title": line}
