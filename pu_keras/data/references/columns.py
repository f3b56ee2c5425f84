"""Recognizes the columns of a table of papers, as databases and reference managers name them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pu_keras.data.tables.table import Chunk, Table
from pu_keras.utils.deferred import pl

_SPELLINGS = {
    "title": "title, article title, document title, primary title, item title, paper title, ti, t1",
    "abstract": "abstract, abstract note, abstract text, ab, n2",
    "authors": "authors, author, author names, author full names, first authors, au, af",
    "year": "year, publication year, published year, pub year, year published, py",
    "journal": "journal, source title, publication title, journal/book, journal name, "
    "journal title, secondary title, so, jo",
    "keywords": "keywords, author keywords, manual tags, mesh terms, index keywords, kw, de",
    "doi": "doi, item doi, doi link, di, do",
    "pmid": "pmid, pubmed id, medline pmid, pm",
    "accession_number": "accession number, ut (unique wos id), eid, ut",
    "volume": "volume, journal volume, vl",
    "issue": "issue, journal issue, is",
    "pages": "pages, page start, start page, first page, bp",
    "record": "record",
}
"""The names of each column, from the most to the least usual."""


def reference_columns(names: Sequence[str]) -> dict[str, str]:
    """Maps `REFERENCE_COLUMNS` to those of the `names` that mean the same.

    It is empty unless the table plainly lists papers: it has a title, and with it an abstract, a
    DOI, a PubMed id, or authors and a journal. Books and tickets have titles and authors too.

    >>> reference_columns(["Article Title", "Abstract", "Cited by"])
    {'title': 'Article Title', 'abstract': 'Abstract'}
    """
    given = {_key(name): name for name in reversed(names)}
    found = {}
    for column, spellings in _SPELLINGS.items():
        if keys := [key for key in map(_key, spellings.split(", ")) if key in given]:
            found[column] = given[keys[0]]
    papers = found.keys() & {"abstract", "doi", "pmid"} or found.keys() >= {"authors", "journal"}
    return found if "title" in found and papers else {}


def as_references(table: Table) -> Table:
    """A table of papers with the text columns of a file of references. Any other stays as it is."""
    if table.texts or not (found := reference_columns(table.names)):
        return table
    texts = ("title", "abstract")
    standard = {found[name]: name for name in texts if name in found}
    names = [standard.get(name, name) for name in table.names]
    lacking = [name for name in texts if name not in found]

    def chunks() -> Iterator[Chunk]:
        for chunk in table.chunks():
            empty = [pl.repeat("", len(chunk), eager=True)] * len(lacking)
            yield Chunk(chunk.lines, [*chunk.columns, *empty])

    return replace(table, names=[*names, *lacking], parse=chunks, texts=texts, _held=None)


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
