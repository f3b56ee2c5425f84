"""A table with one row for each reference of an RIS, PubMed, Web of Science or BibTeX file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

import numpy as np

from pu_keras.data.tables.reference_formats import bibtex, medline, ris, web_of_science
from pu_keras.data.tables.reference_formats.reference import (
    Reference,
    note,
    page_fields,
    pubmed_link,
)
from pu_keras.data.tables.table import Chunk, Table
from pu_keras.data.tables.text import TextFile
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

RECORD = "record"
"""The column that holds the whole reference as RIS text, which ends with a line end."""
REFERENCE_COLUMNS = (
    "title",
    "abstract",
    "authors",
    "year",
    "journal",
    "keywords",
    "doi",
    "pmid",
    "accession_number",
    "id",
    "volume",
    "issue",
    "pages",
    RECORD,
)
"""The columns of every file of references. All hold text."""
FORMATS = {"RIS": ris, "PubMed": medline, "Web of Science": web_of_science, "BibTeX": bibtex}

_TAGS = {
    "title": ("TI", "T1", "CT", "BT"),
    "abstract": ("AB", "N2"),
    "authors": ("AU", "A1"),
    "year": ("PY", "Y1", "DA"),
    "journal": ("JF", "JO", "T2", "JA", "J2"),
    "keywords": ("KW",),
    "doi": ("DO", "DOI"),
    "accession_number": ("AN",),
    "id": ("ID",),
    "volume": ("VL",),
    "issue": ("IS",),
}
"""The RIS tags of a column. The first one that has a value counts."""
_LISTS = ("authors", "keywords")
_DOI_ELSEWHERE = re.compile(r"(?i)(?:^|^doi:? *|doi\.org/)(10\.\d+/\S+)")
_TYPESET_DASH = re.compile(r"(?m)^([A-Z][A-Z0-9][A-Z0-9 ]{2})[–—](?= |$)")
_PUBMED_LINK = re.compile(r"(?:pubmed\.ncbi\.nlm\.nih\.gov|nih\.gov/pubmed)/(\d+)")


def reference_format(start: bytes) -> str | None:
    """Which of the `FORMATS` a file is in that begins with `start`, after a preamble or at once."""
    text = _plain_tags(start.decode(errors="replace").replace("\r", "\n"))
    if not (places := _first_references(text)):
        return None
    before = text[: places[0][0]]
    inside_a_cell = before.count('"') % 2 and re.match(r".*[,;\t]", before)
    return None if inside_a_cell else places[0][1]


def open_references(text: TextFile, form: str) -> Table:
    """Opens a file in one of the `FORMATS`. A reference's title and abstract are its text."""
    rows = [_cells(reference) for reference in _read(text, form)]
    columns = [
        pl.Series([row[name] for row in rows], dtype=pl.String) for name in REFERENCE_COLUMNS
    ]
    chunk = Chunk(np.arange(len(rows)) + 1, columns)
    names = list(REFERENCE_COLUMNS)
    return Table(str(text), names, lambda: [chunk], len(rows), texts=("title", "abstract"))


def as_ris(cells: dict[str, str]) -> str:
    """A row's `record`, or else RIS text made from its other `REFERENCE_COLUMNS`.

    A cell under any other name becomes a note.

    >>> as_ris({"title": "Otters", "authors": "Doe, J.; Roe, R."}).splitlines()
    ['TY  - JOUR', 'TI  - Otters', 'AU  - Doe, J.', 'AU  - Roe, R.', 'ER  - ']
    """
    if (cells.get(RECORD) or "").startswith("TY  - "):
        return cells[RECORD].rstrip("\r\n") + "\n"
    fields = []
    for name, cell in cells.items():
        value = cell or ""
        if name in _LISTS:
            parts = re.split(";" if ";" in value or name == "keywords" else " and ", value)
            fields += [(_TAGS[name][0], part) for part in parts]
        elif name == "pages":
            fields += page_fields(value)
        elif name == "pmid":
            fields.append(pubmed_link(value))
        else:
            fields.append((_TAGS[name][0], value) if name in _TAGS else note(name, value))
    return Reference.converted(0, "JOUR", fields).record


def _plain_tags(text: str) -> str:
    """Undoes what a word processor or a web page makes of the spaces and the dash after a tag."""
    return text if text.isascii() else _TYPESET_DASH.sub(r"\1-", text.replace("\xa0", " "))


def _first_references(text: str) -> list[tuple[int, str]]:
    """Where the first reference of each format begins, in order."""
    found = {name: re.search(form.START, text, re.MULTILINE) for name, form in FORMATS.items()}
    return sorted((match.start(), name) for name, match in found.items() if match)


def _read(text: TextFile, form: str) -> Iterator[Reference]:
    """Refuses a file with a second format, which a reader would pass over as a comment."""
    lines = [_plain_tags(line.decode().rstrip("\r\n")) for line in text.lines()]
    whole = "\n".join(lines).replace("\ufeff", "")
    for place, other in _first_references(whole):
        if other != form:
            line = whole.count("\n", 0, place) + 1
            raise PUError(
                f"{text}, line {line}: a reference in the format of {other} follows those in the "
                f"format of {form}. Split the file there, with one format in each file."
            )
    return FORMATS[form].read(lines, str(text))


def _cells(reference: Reference) -> dict[str, str]:
    def values(*tags: str) -> list[str]:
        return [value for tag in tags for value in reference.tags.get(tag, ()) if value]

    def first(pattern: re.Pattern[str] | str, *tags: str) -> str:
        return next((found[1] for v in values(*tags) if (found := re.search(pattern, v))), "")

    cells = {
        name: ("; " if name in _LISTS else " ").join(next(filter(None, map(values, tags)), ()))
        for name, tags in _TAGS.items()
    }
    # Each database has its own place for a PubMed id.
    database = " ".join(values("DB", "DP")).lower()
    own = ("AN", "ID") if re.search("pubmed|medline|nlm", database) else ()
    own_tags = ("PMID", "PM", *own[: 1 + ("ovid" in database)], *["C2"] * ("scopus" in database))
    return cells | {
        "year": first(r"(?<!\d)([12]\d{3})", *_TAGS["year"]),
        "doi": cells["doi"] or unquote(first(_DOI_ELSEWHERE, "L3", "M3", "UR", "L2", "LK")),
        "pmid": first(r"^(\d{1,9})$", *own_tags) or first(_PUBMED_LINK, "UR", "L2"),
        "pages": "-".join(values("SP")[:1] + values("EP")[:1]),
        RECORD: reference.record,
    }
