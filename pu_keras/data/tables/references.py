"""A table from an RIS file, with one row for each reference."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from pu_keras.data.tables.packing import TableFile
from pu_keras.data.tables.table import Chunk, Table
from pu_keras.data.tables.text import TextFile
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

COLUMNS = {
    "title": ("TI", "T1", "CT", "BT"),
    "abstract": ("AB", "N2"),
    "authors": ("AU", "A1"),
    "year": ("PY", "Y1", "DA"),
    "journal": ("JF", "JO", "T2", "JA"),
    "keywords": ("KW",),
    "doi": ("DO",),
    "accession_number": ("AN",),
    "id": ("ID",),
}
"""Each column's tags. The first one that a reference has counts."""

_TEXTS = ("title", "abstract")


def open_references(text: TextFile) -> Table:
    """Opens an RIS file. A reference's title and abstract are its text."""
    import rispy

    tags = ["TY", *(tag for tags in COLUMNS.values() for tag in tags)]
    lines = _lines(text)
    parser = rispy.RisParser(
        mapping={tag: tag for tag in tags},
        list_tags=tags[1:],
        delimiter_tags_mapping={},
        skip_unknown_tags=True,
    )
    references = parser.parse_lines(iter(lines))
    if len(references) != (begun := sum(line.startswith("TY  - ") for line in lines)):
        raise PUError(
            f"{text} begins {begun:,} references with TY, but ends {len(references):,} with ER. "
            "It is cut off or damaged. Export it again."
        )

    def column(name: str) -> pl.Series:
        found = [next((each[t] for t in COLUMNS[name] if t in each), ()) for each in references]
        return pl.Series([(" " if name in _TEXTS else "; ").join(parts) for parts in found])

    chunk = Chunk(np.arange(len(references)) + 1, [column(name) for name in COLUMNS])
    return Table(str(text), list(COLUMNS), lambda: [chunk], len(references), texts=_TEXTS)


def written_references(path: Path, encoding: str | None) -> list[str]:
    """The lines of each reference in a file, as text. Another kind of file has none."""
    if not path.is_file() or (file := TableFile.at(path)).format() != "text":
        return []
    text = "\n".join(_lines(TextFile(file, encoding))) + "\n"
    return re.findall(r"(?ms)^TY  - .*?^ER  - .*?\n", text)


def _lines(text: TextFile) -> list[str]:
    """Programs differ in the spaces around a tag's dash, and the library knows one way."""
    tag = re.compile(r"^\ufeff?([A-Z][A-Z0-9]) {1,2}-(?: |$)")
    return [tag.sub(r"\1  - ", line.decode().rstrip()) for line in text.lines() if line.strip()]
