"""Reads PubMed's format, which is also called MEDLINE or .nbib, with Biopython."""

import re
from collections.abc import Iterator
from typing import Any

from pu_keras.data.tables.reference_formats.reference import Field, Reference, note, page_fields
from pu_keras.utils.errors import PUError

START = r"^(?:PMID|PMC |OWN )- \w+ *\s+[A-Z][A-Z0-9 ]{3}- "

_RIS_TAGS = {
    "TI": "TI",
    "BTI": "BT",
    "AB": "AB",
    "OAB": "N2",
    "FAU": "AU",
    "CN": "AU",
    "FED": "A2",
    "AD": "AD",
    "DP": "DA",
    "JT": "JF",
    "TA": "JA",
    "VI": "VL",
    "IP": "IS",
    "IS": "SN",
    "LA": "LA",
    "MH": "KW",
    "OT": "KW",
    "PT": "M3",
    "PB": "PB",
    "PL": "CY",
    "PMC": "C2",
    "PMID": "AN",
}
_TAG = re.compile(r"(?=.{4}-)([A-Z][A-Z0-9]{1,3}) *-(?: |$)")
_JOINED = re.compile(r"(?<=.)(?=PMID- \d+\s*$)")


def read(lines: list[str], source: str) -> Iterator[Reference]:
    """Yields the references."""
    from Bio import Medline

    for number, written in _records(lines, source):
        record = Medline.read(written)
        yield Reference.converted(number, "BOOK" if "BTI" in record else "JOUR", _fields(record))


def _records(lines: list[str], source: str) -> Iterator[tuple[int, list[str]]]:
    """Yields each reference with a line for each field, and the number of its first line.

    Biopython parts references only at blank lines, which joined exports lack.
    """
    record: list[str] = []
    seen: set[str] = set()
    first, after_blank = 0, False
    for number, whole in enumerate(lines, 1):
        for line in _JOINED.split(whole) if "PMID- " in whole else [whole]:
            tag = found[1] if (found := _TAG.match(line)) else None
            if tag in ("PMID", "PMC", "OWN") and (tag in seen or (after_blank and "TI" in seen)):
                yield first, record
                record, seen = [], set()
            if tag == "TI" and tag in seen:
                raise PUError(
                    f"{source}, line {number}: the reference that begins in line {first} has a "
                    "second title. Export the file again, with one format in each file."
                )
            if tag:
                first = first if record else number
                record.append(line)
                seen.add(tag)
            elif record and line.strip():
                record[-1] += " " + line.strip()
            after_blank = not line.strip()
    yield first, record


def _fields(record: dict[str, Any]) -> Iterator[Field]:
    tags = _RIS_TAGS | ({} if "FAU" in record else {"AU": "AU"})
    for name, values in record.items():
        for value in [values] if isinstance(values, str) else values:
            if name == "PG":
                yield from page_fields(value)
            else:
                yield (tags[name], value) if name in tags else note(name, value)
    yield "PY", record.get("DP", "")[:4]
    identifiers = " ".join([record.get("LID", ""), *record.get("AID", [])])
    if doi := re.search(r"\b10\.\d+/\S+(?= \[doi\])|(?<=doi\.org/)\S+", identifiers):
        yield "DO", doi[0]
    if "PMID" in record:
        yield "DB", "PubMed"
