"""The rules by which two references are one paper. In doubt they are two."""

from enum import IntEnum

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, Indel, LCSseq

from pu_keras.data.references.citation import FILLERS, Citation

SPECIFIC_TITLE, UNIQUE_TITLE = 20, 40
"""A title of so many letters names a paper together with its authors and year, or by itself."""
_LEAST_ABSTRACT = 80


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
    identifier, page = _same_identifier(a, b), _same_page(a, b)
    if identifier or page:
        if _titles_fit(a, b, identifier) and not contradict(a, b):
            return Evidence.IDENTIFIER if identifier else Evidence.PAGE
    elif _same_title(a, b) and _title_suffices(a, b) and not contradict(a, b):
        return Evidence.TITLE
    return Evidence.NONE


def contradict(a: Citation, b: Citation) -> bool:
    """Whether some field shows that `a` and `b` are two papers."""
    if a.pmid and b.pmid:
        return a.pmid != b.pmid
    if _differ(a.doi, b.doi) or (a.authors and b.authors and not _share_authors(a, b)):
        return True
    if _same_page(a, b):
        return False
    if a.title and b.title and a.notices != b.notices:
        return True
    if _same_identifier(a, b):
        return False
    # Databases number the pages of a supplement in different ways, so within one issue a long
    # title outweighs them.
    one_issue = _equal(a.volume, b.volume) and a.issue == b.issue and _shorter(a, b) >= UNIQUE_TITLE
    return bool(
        (a.year and b.year and abs(a.year - b.year) > 1)
        or _differ(a.volume, b.volume)
        or _other_issue(a, b)
        or (_differ(a.first_page, b.first_page) and not one_issue)
        or (a.journal and b.journal and not _same_journal(a, b))
        or (_abstract_similarity(a, b) or 100) < 60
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


def _titles_fit(a: Citation, b: Citation, identifier: bool) -> bool:
    """Whether the titles allow what an identifier or a page suggests."""
    if not a.title or not b.title:
        return identifier
    if _same_title(a, b):
        return True
    short, long = sorted((a.title, b.title), key=len)
    if len(short) >= SPECIFIC_TITLE and short in long:  # a subtitle or a section's name was added
        return identifier or _share_authors(a, b)
    # An article has its pages to itself, so its title may even be another translation.
    own_pages = (a.first_page, a.last_page) == (b.first_page, b.last_page) and a.length > 2
    if _equal(a.pmid, b.pmid) or own_pages:
        return fuzz.ratio(a.title, b.title) > 75 or (_share_authors(a, b) and identifier)
    return False


def _title_suffices(a: Citation, b: Citation) -> bool:
    """Whether enough else agrees, for a title of its length."""
    if _differ(a.year, b.year):  # one may have been online before it was printed
        return _shorter(a, b) >= UNIQUE_TITLE and _share_authors(a, b) and _same_journal(a, b)
    if _shorter(a, b) >= UNIQUE_TITLE or (_abstract_similarity(a, b) or 0) > 90:
        return True
    return _shorter(a, b) >= SPECIFIC_TITLE and _equal(a.year, b.year) and _share_authors(a, b)


def _same_title(a: Citation, b: Citation) -> bool:
    """Whether the titles differ at most by spaces, filler words and slips of one letter.

    A share of equal letters would not do: "in adults" and "in children" are two trials.
    """
    if a.title == b.title or not fuzz.ratio(a.title, b.title, score_cutoff=88):
        return _equal(a.title, b.title)
    blocks = [["", ""]]
    for step in Indel.opcodes(a.words, b.words):
        if step.tag == "equal":
            blocks.append(["", ""])
        else:
            blocks[-1][0] += _content(a.words[step.src_start : step.src_end])
            blocks[-1][1] += _content(b.words[step.dest_start : step.dest_end])
    return all(x == y or _is_slip(x, y) for x, y in blocks)


def _content(words: tuple[str, ...]) -> str:
    return "".join(word for word in words if word not in FILLERS)


def _is_slip(x: str, y: str) -> bool:
    """Whether two words differ by one letter. Another first one, as in "atypical", is no slip."""
    letters = (x + y).isalpha() and min(len(x), len(y)) >= 5
    return letters and x[0] == y[0] and OSA.distance(x, y, score_cutoff=1) <= 1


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


def _abstract_similarity(a: Citation, b: Citation) -> float | None:
    """From 0 to 100, or None unless both have an abstract."""
    length = min(len(a.abstract), len(b.abstract))
    return (
        None if length < _LEAST_ABSTRACT else fuzz.ratio(a.abstract[:length], b.abstract[:length])
    )


def _shorter(a: Citation, b: Citation) -> int:
    return min(len(a.title), len(b.title))


def _equal(x: object, y: object) -> bool:
    return bool(x and x == y)


def _differ(x: object, y: object) -> bool:
    return bool(x and y and x != y)
