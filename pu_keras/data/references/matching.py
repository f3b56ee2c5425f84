"""The rules by which two references are one paper. In doubt they are two."""

from enum import IntEnum
from functools import lru_cache

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, LCSseq

from pu_keras.data.references.citation import ERRATUM, FILLERS, Citation, joined, letters

SPECIFIC_TITLE, UNIQUE_TITLE = 20, 40
"""A title of so many letters names a paper together with its authors and year, or by itself."""
SPECIFIC_ABSTRACT, _LEAST_ABSTRACT = 80, 40
"""An abstract of so many letters can show that two references are one paper, or two."""
_ABSTRACT_START = 350
_letters = lru_cache(256)(letters)


class Evidence(IntEnum):
    """What shows that two references are one paper, from the weakest to the strongest."""

    NONE = 0
    TITLE = 1
    PAGE = 2
    IDENTIFIER = 3


def evidence(a: Citation, b: Citation) -> Evidence:
    """The strongest evidence that `a` and `b` are one paper.

    A DOI or a page never suffices alone, since the abstracts of a conference share both.
    """
    if _same_identifier(a, b):
        found = Evidence.IDENTIFIER
    elif not (a.title and b.title and _titles_fit(a, b)):
        return Evidence.NONE
    elif _same_page(a, b):
        found = Evidence.PAGE
    else:
        found = Evidence.TITLE if _title_suffices(a, b) else Evidence.NONE
    return Evidence.NONE if not found or contradict(a, b) else found


def contradict(a: Citation, b: Citation) -> bool:
    """Whether some field shows that `a` and `b` are two papers."""
    if not _titles_fit(a, b):
        return True
    if a.pmid and b.pmid:
        return a.pmid != b.pmid
    if _differ(a.doi, b.doi) or (a.authors and b.authors and not _share_authors(a, b)):
        return True
    if _own_pages(a, b):
        return False
    if a.title and b.title and a.notices != b.notices:
        return True
    if _equal(a.doi, b.doi) and _same_title(a, b) and _shorter(a, b) >= UNIQUE_TITLE:
        return False
    if _other_abstract(a, b):
        return True
    if _same_page(a, b):
        return False
    if _equal(a.doi, b.doi):
        return _other_pages(a, b)
    return bool(
        (a.year and b.year and abs(a.year - b.year) > 1)
        or _differ(a.volume, b.volume)
        or _other_issue(a, b)
        or (_other_pages(a, b) and not _is_printed_twice(a, b))
        or (a.journal and b.journal and not _same_journal(a, b))
    )


def _same_identifier(a: Citation, b: Citation) -> bool:
    return _equal(a.pmid, b.pmid) or _equal(a.doi, b.doi)


def _same_page(a: Citation, b: Citation) -> bool:
    """Whether both begin or end on the same page of the same volume.

    A journal may number the pages of each issue anew, so a low page needs the same issue too.
    """
    return (
        _equal(a.volume, b.volume)
        and not (_other_issue(a, b) and len(a.first_page) < 2)
        and (_equal(a.first_page, b.first_page) or _equal(a.last_page, b.last_page))
        and not (a.year and b.year and abs(a.year - b.year) > 1)
        and (_share_authors(a, b) or _same_journal(a, b) or _shorter(a, b) >= UNIQUE_TITLE)
    )


def _other_issue(a: Citation, b: Citation) -> bool:
    """A recurring column has one title in every issue. A long number is often no issue's."""
    return _differ(a.issue, b.issue) and max(len(a.issue), len(b.issue)) <= 2


def _own_pages(a: Citation, b: Citation) -> bool:
    """Whether both begin or end together, on too many pages to share them with another paper."""
    return _shared_pages(a, b) > 2 and _same_page(a, b)


def _other_pages(a: Citation, b: Citation) -> bool:
    """Whether both have pages, and none in common."""
    return bool(a.first_page and b.first_page) and not _shared_pages(a, b)


def _shared_pages(a: Citation, b: Citation) -> int:
    if not (a.first_page and b.first_page):
        return 0
    end = min(int(each.first_page) + max(each.length, 1) for each in (a, b))
    return max(end - max(int(a.first_page), int(b.first_page)), 0)


def _is_printed_twice(a: Citation, b: Citation) -> bool:
    """Whether one issue has the same abstract on two pages, such as for a talk and for a poster."""
    one_issue = _equal(a.volume, b.volume) and a.issue == b.issue and a.length == b.length == 1
    return one_issue and _shorter(a, b) >= UNIQUE_TITLE and _share_authors(a, b)


def _titles_fit(a: Citation, b: Citation) -> bool:
    """Whether the titles can be one paper's. The more else shows it, the more they may differ.

    No spelling tells a slip from another word, as "Iceland" and "Ireland" show. So titles may
    differ only beside evidence that two papers of the same authors can't share.
    """
    if not a.title or not b.title or _same_title(a, b):
        return True
    short, long = sorted((a.title, b.title), key=len)
    extended = len(short) >= SPECIFIC_TITLE and short in long  # by a subtitle or a section's name
    similarity = fuzz.ratio(short, long)
    if _equal(a.pmid, b.pmid) or _own_pages(a, b):  # the title may even be another translation
        by_authors = _share_authors(a, b) and (extended or _same_identifier(a, b))
        return similarity > 75 or by_authors or (extended and _same_identifier(a, b))
    if not extended and similarity < 90:
        return False
    one_place = _shared_pages(a, b) > 1 or ERRATUM in a.notices & b.notices
    if extended and one_place and _same_page(a, b) and _share_authors(a, b):
        return True
    article = _equal(a.doi, b.doi) and max(a.length, b.length) > 2
    return article or _same_abstract(a, b)


def _title_suffices(a: Citation, b: Citation) -> bool:
    """Whether enough else agrees, for a title of its length."""
    if _differ(a.year, b.year):  # one may have been online before it was printed
        return _shorter(a, b) >= UNIQUE_TITLE and _share_authors(a, b) and _same_journal(a, b)
    if _shorter(a, b) >= UNIQUE_TITLE or _same_abstract(a, b):
        return True
    return _shorter(a, b) >= SPECIFIC_TITLE and _equal(a.year, b.year) and _share_authors(a, b)


def _same_title(a: Citation, b: Citation) -> bool:
    """Whether the titles differ at most by spaces and filler words."""
    return a.title == b.title or _content(a.words) == _content(b.words)


@lru_cache(4096)
def _content(words: tuple[str, ...]) -> str:
    return joined(word for word in words if word not in FILLERS)


def _is_slip(x: str, y: str) -> bool:
    """Whether two names differ by one letter after the first."""
    return min(len(x), len(y)) >= 5 and x[0] == y[0] and OSA.distance(x, y, score_cutoff=1) <= 1


def _share_authors(a: Citation, b: Citation) -> bool:
    """Whether the first author of one is among the first three of the other."""
    return any(
        x == y or x in other.names or _is_slip(x, y)
        for one, other in ((a, b), (b, a))
        for x in one.authors[:1]
        for y in other.authors
    )


def _same_journal(a: Citation, b: Citation) -> bool:
    """Whether one name abbreviates the other or its beginning, as "Natl Med J" or "NMJ" does."""
    for short, long in ((a.journal, b.journal), (b.journal, a.journal)):
        remaining = iter(long)
        if short and all(any(_abbreviates(word, each) for each in remaining) for word in short):
            return True
        if len(long) > 1 and short[:1] == ("".join(word[0] for word in long),):
            return True
    return False


def _abbreviates(x: str, y: str) -> bool:
    return x[0] == y[0] and LCSseq.similarity(x, y) == min(len(x), len(y))


def _same_abstract(a: Citation, b: Citation) -> bool:
    """Whether one abstract holds the whole other, as when a database adds a copyright notice.

    Similar ones would not do, since authors write the abstracts of twin studies from one template.
    """
    short, long = sorted((_letters(a.abstract), _letters(b.abstract)), key=len)
    return len(short) >= SPECIFIC_ABSTRACT and short in long


def _other_abstract(a: Citation, b: Citation) -> bool:
    x, y = _letters(a.abstract), _letters(b.abstract)
    length = min(len(x), len(y), _ABSTRACT_START)
    differ = length >= _LEAST_ABSTRACT and fuzz.ratio(x[:length], y[:length]) < 60
    return differ and not _same_abstract(a, b)


def _shorter(a: Citation, b: Citation) -> int:
    return min(len(a.title), len(b.title))


def _equal(x: object, y: object) -> bool:
    return bool(x and x == y)


def _differ(x: object, y: object) -> bool:
    return bool(x and y and x != y)
