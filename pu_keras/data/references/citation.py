"""A reference's fields in a normal form, in which copies from different databases agree."""

import html
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote

_MARKUP = re.compile(r"</?[a-z][a-z:]*[^<>]{0,40}>")
_ADDED_NOTES = re.compile(
    r"(?<=.)\[(?:errat\w+|retraction|comment|reprint|republished)\b[^\[\]]{0,9} in\b.*"
    r"|(?<=[.?!\]]) ?\[(?!errat|corr|retr|repl|comm|prot|part)[a-z ,]+\]"
    r"|\[\d+(?: refs)?\](?=[ .]*(?:\[|$))"
)
"""What MEDLINE and Embase add to a title, such as [Review], [58 refs] or [Erratum appears in]."""
_CITED_SOURCE = re.compile(r"\((?:vol \d+, pg |[^()]+\((?:\w+ )?\d{4}\) \d).*")
"""How Web of Science and Embase mark an erratum, as in "Title (vol 85, pg 553, 2010)"."""
RETRACTION_MARK = r"(?i)^\W*(?:retracted|withdrawn)(?: article)?\s*[:\]]"
"""What publishers put before the title of a paper that was taken back. It is still that paper."""
ERRATUM = "erra"
"""A notice is known by the first four letters of its word."""
_ERRATUM_HEADING = re.compile(r"^(?:erratum|corrigendum|correction)(?: to)?:")
_NOTICE = re.compile(
    r"\b(errat(?:um|a)|corrigend(?:um|a)|addendum|retraction|repl(?:y|ies)|respon(?:se|ds?) to"
    r"|comment(?:ary|s)?|correction|protocol|letter|editorial)\b|^re:|\bresponse\W*$"
)
_TITLE_WORD = re.compile(
    r"(?:[^\W\d_]|[\u0900-\u0963\u0980-\u0eff\u3099\u309a])+|\d+(?:\.\d+)*|[+<>#♀♂]"
    r"|(?<=[ (])-(?=[\d)])|(?<=\d)-(?=[ /)]|$)"
)
"""Letters with their vowel marks, a number, or a sign. A hyphen is a minus only beside a number."""
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5", "vi": "6", "vii": "7", "viii": "8"}
_LETTERS = str.maketrans(
    {"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "κ": "kappa", "&": " and "}
    | {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}
    | {"≤": "<", "≥": ">", "−": "-", "·": "."}
)
FILLERS = frozenset(["the", "an", "of", "and", "for", "in", "de", "la", "der", "fur", "und"])
_NO_AUTHOR = frozenset(["anonymous", "anon", "unknown", "al", "others", "listed", "available"])


class Citation(NamedTuple):
    """A reference in normal form. A field that it lacks is empty.

    Attributes:
        title: The letters, numbers and signs of its title, in lower case and without accents.
        words: The words of the title.
        notices: The words by which the title marks an erratum, a reply or the like.
        authors: The family names of the first three authors.
        names: All longer words in those authors' names, since databases split names differently.
        journal: The words of the journal's name.
        first_page, last_page: Their digits. A short last page, as in 1469-76, is completed.
        abstract: Its abstract as it was written. Few are compared, so `letters` is left till then.
    """

    title: str
    words: tuple[str, ...]
    notices: frozenset[str]
    authors: tuple[str, ...]
    names: frozenset[str]
    year: int
    journal: tuple[str, ...]
    volume: str
    issue: str
    first_page: str
    last_page: str
    doi: str
    pmid: str
    abstract: str

    @property
    def length(self) -> int:
        """How many pages it has, or 0 if that is unknown."""
        return (
            int(self.last_page) - int(self.first_page) + 1
            if self.first_page and self.last_page
            else 0
        )

    @classmethod
    def of(cls, cells: dict[str, str]) -> "Citation":
        """The normal form of a row, whose `cells` have the names of `REFERENCE_COLUMNS`."""
        title = _folded(re.sub(RETRACTION_MARK, "", cells.get("title", "")[:1000]))
        title, cites_source = _CITED_SOURCE.subn("", _ADDED_NOTES.sub("", title))
        notices = [found[0][:4] for found in _NOTICE.finditer(title)] + [ERRATUM] * cites_source
        title = _ERRATUM_HEADING.sub("", title)
        words = tuple(_ROMAN.get(word, word) for word in _TITLE_WORD.findall(_american(title)))
        people = _people(cells.get("authors", ""))[:3]
        numbers = re.findall(r"\d{1,12}", cells.get("pages", ""))
        pages = [page.lstrip("0") for page in (*numbers, "", "")]
        return cls(
            title=joined(words),
            words=words,
            notices=frozenset(notices),
            authors=tuple(filter(None, map(_family_name, people))),
            names=frozenset(w for w in _words(_folded(" ".join(people))) if len(w) > 3),
            year=int(_first(r"(?<!\d)[12]\d{3}", cells.get("year", "")) or 0),
            journal=tuple(w for w in _words(_folded(cells.get("journal", ""))) if w not in FILLERS),
            volume=_first(r"[1-9]\d*", cells.get("volume", "")),
            issue=_first(r"[1-9]\d*", cells.get("issue", "")),
            first_page=pages[0],
            last_page=pages[1] and pages[0][: -len(pages[1])] + pages[1],
            doi=bare_doi(cells.get("doi", "")),
            pmid=_first(r"(?<![\w.])[1-9]\d*", cells.get("pmid", "")),
            abstract=cells.get("abstract", "")[:5000].strip(),
        )


def bare_doi(text: str) -> str:
    """A DOI in lower case and without a prefix, or nothing if `text` holds none.

    >>> bare_doi("https://dx.doi.org/10.1000/ABC%2F1.")
    '10.1000/abc/1'
    """
    return _first(r"10\.\d+/\S+", unquote(text).lower()).rstrip(".,;")


def joined(words: Iterable[str]) -> str:
    """The words without spaces, except between numbers: "1-2" is not "12"."""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words))


def letters(text: str) -> str:
    """The letters and digits of a text, in lower case and without accents or markup."""
    return "".join(_words(_folded(text)))


def _american(text: str) -> str:
    """One spelling for haemolytic, oedema, tumour, randomised and 1,000."""
    text = re.sub(r"[ao](?=e[a-z])|(?<=[a-z]{2}o)u(?=r)|(?<=\d),(?=\d{3}\b)", "", text)
    return re.sub(r"(?<=[a-z]{2}[iy])s(?=e|ing|ation)", "z", text)


def _first(pattern: str, text: str) -> str:
    return found[0] if (found := re.search(pattern, text)) else ""


def _folded(text: str) -> str:
    text = html.unescape(text).casefold()
    if not text.isascii():
        text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return _MARKUP.sub("", text).translate(_LETTERS)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", text)


def _people(authors: str) -> list[str]:
    """Splits a list of names that has semicolons, "and" or commas between them."""
    people = re.split(r";| and |//|\n", authors[:500])
    with_commas = re.match(r"[^,]+ [A-Z.]{1,6},|[^,]+ [^,]+, [^,]+ [^,]+,", people[0])
    return people[0].split(",") if with_commas else people


def _family_name(person: str) -> str:
    """The last word of the family name in "Doe, J.", "Doe JA" or "Jane Doe"."""
    family = re.sub(r"(?: [A-Z][A-Z.\-]{0,2}\.?){1,3}$", "", person.partition(",")[0].strip())
    last = letters(family.replace("-", " ").rpartition(" ")[2])
    return "" if last in _NO_AUTHOR else last
