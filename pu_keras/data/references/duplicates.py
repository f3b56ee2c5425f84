"""Finds the references that are copies of one paper."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from pu_keras.data.references.citation import Citation
from pu_keras.data.references.columns import reference_columns
from pu_keras.data.references.matching import (
    SPECIFIC_TITLE,
    Evidence,
    contradict,
    evidence,
)
from pu_keras.data.tables.references import RECORD
from pu_keras.utils.deferred import pl

__all__ = ["find_duplicates", "reference_columns"]

_COMPARED = ("title", "abstract", "authors", "year", "journal", "volume", "issue", "pages")
_BLOCKS: tuple[Callable[[Citation], object], ...] = (
    lambda c: c.doi,
    lambda c: c.pmid,
    lambda c: c.title[:20],
    lambda c: c.title[-20:],
    lambda c: c.authors and (c.authors[0], c.title[:8]),
    lambda c: c.volume and c.first_page and (c.volume, c.first_page),
)
"""Two references are compared only if they agree in one of these keys."""
_WINDOW = 6
"""Within a block, a reference is compared with so many of its neighbours in the order of titles."""
_MOST_MEMBERS = 12
_STOCK_TITLES = 3
"""An abstract that stands under so many titles is a database's or a publisher's stock text."""
_Pairs = dict[tuple[int, int], Evidence]


def find_duplicates(references: pl.DataFrame) -> np.ndarray:
    """For each row, the lowest index among the rows that are the same paper.

    `references` has any of the `REFERENCE_COLUMNS`. Pairs come from blocking with a sorted
    neighbourhood, which takes O(n log n). They are joined from the strongest evidence to the
    weakest, and never so that a paper holds two references that contradict each other.

    >>> dois = ["10.1/a", "10.1/b", "https://doi.org/10.1/A"]
    >>> find_duplicates(pl.DataFrame({"title": ["Editorial"] * 3, "doi": dois})).tolist()
    [0, 1, 0]
    """
    names = [name for name in (*_COMPARED, "doi", "pmid") if name in references.columns]
    if not names:
        return np.arange(len(references))
    cells = references.select(pl.col(names).cast(pl.String).fill_null(""))
    citations = _without_stock_abstracts([Citation.of(row) for row in cells.iter_rows(named=True)])
    pairs = {(i, j): evidence(citations[i], citations[j]) for i, j in set(_candidates(citations))}
    pairs = _unambiguous({pair: found for pair, found in pairs.items() if found}, citations)

    parents = _first_of_equal_records(references, citations)
    members = [[citation] for citation in citations]

    def root(i: int) -> int:
        while parents[i] != i:
            parents[i] = parents[parents[i]]
            i = parents[i]
        return i

    for i, j in sorted(pairs, key=lambda pair: (-pairs[pair], pair)):
        low, high = sorted((root(i), root(j)))
        if low != high and not any(contradict(a, b) for a in members[low] for b in members[high]):
            parents[high] = low
            distinct = dict.fromkeys(members[low] + members[high])
            members[low] = sorted(distinct, key=_gaps)[:_MOST_MEMBERS]
    return np.array([root(i) for i in range(len(citations))], int)


def _without_stock_abstracts(citations: list[Citation]) -> list[Citation]:
    titles = defaultdict(set)
    for citation in citations:
        titles[citation.abstract].add(citation.title)
    return [
        c._replace(abstract="") if c.abstract and len(titles[c.abstract]) >= _STOCK_TITLES else c
        for c in citations
    ]


def _first_of_equal_records(references: pl.DataFrame, citations: list[Citation]) -> list[int]:
    """For each row, the first with the very same record, if that says enough to name a paper."""
    firsts: dict[str, int] = {}
    records, numbers = (
        references[name].to_list() if name in references.columns else [""] * len(citations)
        for name in (RECORD, "accession_number")
    )
    return [
        firsts.setdefault(record, i)
        if record and (number or c.first_page or len(c.title) >= SPECIFIC_TITLE)
        else i
        for i, (record, number, c) in enumerate(zip(records, numbers, citations, strict=True))
    ]


def _unambiguous(pairs: _Pairs, citations: list[Citation]) -> _Pairs:
    """Drops the pairs of a reference that fits two papers equally well, such as a bare title."""
    partners: dict[tuple[int, Evidence], dict[Citation, None]] = defaultdict(dict)
    for (i, j), found in sorted(pairs.items()):
        partners[i, found][citations[j]] = partners[j, found][citations[i]] = None
    torn = {
        key
        for key, others in partners.items()
        if any(contradict(a, b) for a, b in combinations(others, 2))
    }
    return {(i, j): found for (i, j), found in pairs.items() if not torn & {(i, found), (j, found)}}


def _candidates(citations: list[Citation]) -> Iterator[tuple[int, int]]:
    def place(i: int) -> tuple:
        c = citations[i]
        return c.title, c.authors[:1], c.year, c.volume, c.first_page, c.abstract

    order = sorted(range(len(citations)), key=place)
    for key_of in _BLOCKS:
        blocks: dict[object, list[int]] = defaultdict(list)
        for i in order:
            if key := key_of(citations[i]):
                yield from ((min(i, j), max(i, j)) for j in blocks[key][-_WINDOW:])
                blocks[key].append(i)


def _gaps(citation: Citation) -> int:
    """How many fields are empty. The fullest references of a paper can contradict the most."""
    return sum(not field for field in citation)
