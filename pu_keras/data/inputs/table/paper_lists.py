"""Reads known papers that are only listed: a DOI, a PubMed id or a title on each line."""

import csv
import re
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.data.inputs.kind import is_path
from pu_keras.data.references.columns import reference_columns
from pu_keras.data.tables.packing import TableFile
from pu_keras.data.tables.sources import holds_references
from pu_keras.data.tables.table import Chunk, Table
from pu_keras.data.tables.text import TextFile
from pu_keras.utils.deferred import pl

_DOI = re.compile(r"(?i)(?:\S*doi\.org/|doi:? *)?(10\.\d+/\S+)")
_PUBMED_ID = re.compile(r"(?i)(?:pmid:? *)?(\d{1,9})")
_HEADING = re.compile(r"(?i)(article |document )?(doi|title|pmid|pubmed id)s?")
_COLUMNS = ("title", "abstract", "doi", "pmid")


def listed_papers(source: Any, encoding: str | None = None) -> Table | None:
    """A table of references with just what the lines say, or None if `source` is no such list.

    A text file is one unless it has a table's header. A CSV file needs a single heading such as
    "DOI", or an identifier on each line.
    """
    suffix = Path(source).suffix.lower() if is_path(source) and Path(source).is_file() else ""
    if suffix not in (".txt", ".csv", ".tsv") or holds_references(source):
        return None
    text = TextFile(TableFile.at(Path(source)), encoding)
    lines = [line for each in text.lines() if (line := _unquoted(each.decode().strip()))]
    if not lines or reference_columns(re.split("[,;\t]", lines[0].replace('"', ""))):
        return None
    has_heading = bool(_HEADING.fullmatch(lines[0]))
    rows = [_cells(line) for line in lines[has_heading:]]
    if not (has_heading or suffix == ".txt" or all("title" not in row for row in rows)):
        return None
    columns = [pl.Series([row.get(name, "") for row in rows], dtype=pl.String) for name in _COLUMNS]
    chunk = Chunk(np.arange(len(rows)) + 1 + has_heading, columns)
    return Table(str(text), [*_COLUMNS], lambda: [chunk], len(rows), texts=_COLUMNS[:2])


def _unquoted(line: str) -> str:
    cells = next(csv.reader([line]), [""]) if line.startswith('"') else [line]
    return cells[0] if len(cells) == 1 else line


def _cells(line: str) -> dict[str, str]:
    for name, pattern in (("doi", _DOI), ("pmid", _PUBMED_ID)):
        if found := pattern.fullmatch(line):
            return {name: found[1]}
    return {"title": line}
