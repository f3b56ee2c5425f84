"""Reads BibTeX with bibtexparser, and its LaTeX commands with pylatexenc."""

import logging
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pu_keras.data.tables.reference_formats.reference import (
    Field,
    Reference,
    note,
    page_fields,
    pubmed_link,
)
from pu_keras.utils.errors import PUError

START = r"^[ \t]*@[A-Za-z]+[ \t]*[{(][^,=\n]*,\s*[A-Za-z][\w-]*\s*="

_RIS_TYPES = {
    "article": "JOUR",
    "book": "BOOK",
    "inbook": "CHAP",
    "incollection": "CHAP",
    "inproceedings": "CPAPER",
    "conference": "CPAPER",
    "proceedings": "CONF",
    "phdthesis": "THES",
    "mastersthesis": "THES",
    "techreport": "RPRT",
    "unpublished": "UNPB",
}
_RIS_TAGS = {
    "title": "TI",
    "abstract": "AB",
    "year": "PY",
    "date": "DA",
    "journal": "JF",
    "journaltitle": "JF",
    "booktitle": "T2",
    "series": "T3",
    "volume": "VL",
    "number": "IS",
    "issue": "IS",
    "doi": "DO",
    "url": "UR",
    "issn": "SN",
    "isbn": "SN",
    "publisher": "PB",
    "address": "CY",
    "language": "LA",
    "type": "M3",
    "note": "N1",
    "unique-id": "AN",
}
_COMMAND = re.compile(
    r"""\$(?=[^$\s]*[\\^_])[^$]{1,60}\$             # a formula, but no two prices
      | \\[`'^"~=.]\s*(?:\{[^{}]*\}|\\[ij]\b[ ]?|\w)  # an accent
      | \\[cvuHrkdb](?:\s*\{[^{}]*\}|[ ]\w)         # an accent that is named by a letter
      | \\(?:ss|aa|ae|oe|AA|AE|OE|[oOlLi])[ ]       # a letter, which takes the space after it
      | \\[A-Za-z]+ | \\. | [{}]""",
    re.VERBOSE,
)

# Its warnings would repeat the message that names the entry.
logging.getLogger("bibtexparser").addHandler(logging.NullHandler())


def read(lines: list[str], source: str) -> Iterator[Reference]:
    """Yields the references, also those whose keys or fields repeat, as they do in exports."""
    import bibtexparser
    from bibtexparser.middlewares import default_parse_stack
    from bibtexparser.model import Entry, ParsingFailedBlock

    # Where exports were joined without a line end, the library would overlook an entry.
    text = re.sub(r"(?m)^\}[ \ufeff]*(?=@\w+\{)", "} ", "\n".join(lines))
    parsed = bibtexparser.parse_string(text, parse_stack=[])
    entries, keys = [], []
    for block in parsed.blocks:
        line = (block.start_line or 0) + 1
        while isinstance(block, ParsingFailedBlock):
            if block.ignore_error_block is None:
                raise PUError(
                    f"{source}, line {line}: the BibTeX entry that begins here is cut off, or "
                    "lacks a comma, a brace or a quote. Correct it, or export the file again."
                )
            block = block.ignore_error_block
        if isinstance(block, Entry):
            keys.append(block.key)
            entries.append(Entry(block.entry_type, str(len(keys)), block.fields, line))
    library = bibtexparser.Library([*parsed.strings, *entries])
    for step in default_parse_stack():
        library = step.transform(library)
    for key, entry in zip(keys, library.entries, strict=True):
        kind = _RIS_TYPES.get(entry.entry_type.lower(), "GEN")
        yield Reference.converted(entry.start_line or 0, kind, [("ID", key), *_fields(entry)])


def _fields(entry: Any) -> Iterator[Field]:
    from bibtexparser.middlewares.names import split_multiple_persons_names

    for field in entry.fields:
        name, value = field.key.lower(), str(field.value)
        if name in ("author", "editor"):
            for person in split_multiple_persons_names(value):
                yield "AU" if name == "author" else "A2", _plain(person)
        elif "keyword" in name:
            words = _plain(value)
            yield from (("KW", word) for word in words.split(";" if ";" in words else ","))
        elif name == "pages":
            yield from page_fields(_plain(value))
        elif name in ("pmid", "pubmed_id"):
            yield pubmed_link(_plain(value))
        else:
            yield (_RIS_TAGS[name], _plain(value)) if name in _RIS_TAGS else note(name, value)


def _plain(latex: str) -> str:
    """Replaces LaTeX commands by their text.

    Databases leave %, & and $ unescaped, so only the commands themselves are read as LaTeX.
    """
    return unicodedata.normalize("NFC", _COMMAND.sub(lambda found: _decoded(found[0]), latex))


@lru_cache(4096)
def _decoded(command: str) -> str:
    from pylatexenc.latex2text import LatexNodes2Text

    if command in ("{", "}", r"\url", r"\href"):
        return ""
    return LatexNodes2Text().latex_to_text(command + "{}{}")
