"""One reference with the tags of RIS, whatever format it came in."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

Field = tuple[str, str]
"""An RIS tag and its value."""


class Reference(NamedTuple):
    """A reference.

    Attributes:
        line: The line of its file in which it begins.
        tags: The values of each RIS tag that it has.
        record: All of it as RIS text.
    """

    line: int
    tags: dict[str, list[str]]
    record: str

    @classmethod
    def converted(cls, line: int, kind: str, fields: Iterable[Field]) -> "Reference":
        """A reference of the RIS type `kind`, from another format. Each value takes one line."""
        filled = [(tag, " ".join(value.split())) for tag, value in fields if value.strip()]
        tags = defaultdict(list)
        for tag, value in filled:
            tags[tag].append(value)
        lines = [f"{tag}  - {value}\n" for tag, value in [("TY", kind), *filled, ("ER", "")]]
        return cls(line, dict(tags), "".join(lines))


def note(name: str, value: str) -> Field:
    """Keeps a field for which RIS has no tag."""
    return "N1", f"{name}: {value}" if value.strip() else ""


def page_fields(pages: str) -> list[Field]:
    """The first and the last page of a range, of which PubMed shortens the last.

    >>> page_fields("232-39")
    [('SP', '232'), ('EP', '239')]
    """
    first, _, last = pages.replace("–", "-").partition("-")
    if (last := last.lstrip("-")).isdigit() and first.isdigit():
        last = first[: -len(last)] + last
    return [("SP", first), ("EP", last)]


def pubmed_link(pmid: str) -> Field:
    """RIS has no tag for a PubMed id, so the id is kept as the link to its page."""
    return "UR", f"https://pubmed.ncbi.nlm.nih.gov/{pmid.strip()}/" if pmid.strip() else ""
