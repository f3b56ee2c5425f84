"""Reads the plain text that Web of Science exports, with rispy."""

import re
from collections.abc import Iterator

from pu_keras.data.tables.reference_formats.reference import Field, Reference, note, pubmed_link
from pu_keras.utils.errors import PUError

START = r"^PT [A-Z] *\s+[A-Z][A-Z0-9] \S"

_RIS_TYPES = {"J": "JOUR", "B": "BOOK", "S": "SER", "C": "CPAPER", "P": "PAT"}
_RIS_TAGS = {
    "TI": "TI",
    "AB": "AB",
    "AF": "AU",
    "CA": "AU",
    "BE": "A2",
    "C1": "AD",
    "PY": "PY",
    "SO": "T2",
    "JI": "J2",
    "VL": "VL",
    "IS": "IS",
    "BP": "SP",
    "EP": "EP",
    "AR": "C7",
    "DI": "DO",
    "SN": "SN",
    "BN": "SN",
    "LA": "LA",
    "DT": "M3",
    "PU": "PB",
    "UT": "AN",
}
_LISTS = ("AU", "AF", "CA", "BE", "C1", "CR")
"""The tags that have an item in each line. The others' lines are wrapped text."""
_TAG = re.compile(r"[A-Z][A-Z0-9](?= |$)")


def read(lines: list[str], source: str) -> Iterator[Reference]:
    """Yields the references."""
    import rispy

    for number, written in _records(lines, source):
        tags = {line[:2]: line[:2] for line in written}
        parser = rispy.WokParser(mapping=tags, list_tags=list(tags)[1:], skip_unknown_tags=True)
        (record,) = parser.parse_lines(iter(written))
        yield Reference.converted(number, _RIS_TYPES.get(record.pop("PT"), "GEN"), _fields(record))


def _records(lines: list[str], source: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the lines from each PT to its ER, with the number of the first."""
    record: list[str] = []
    first = 0
    for number, line in enumerate(map(str.rstrip, lines), 1):
        if record and re.match(r"ER($|\ufeff|FN |PT )", line):
            yield first, [*record, "ER"]
            record, line = [], line[2:]  # another export may follow in the same line
        if start := re.fullmatch(r"(?:EF)?\ufeff?(PT [A-Z])", line):
            if record:
                break
            first, record = number, [start[1]]
        elif record and line:
            is_field = _TAG.match(line) and not line.startswith("ER")
            record.append(line if is_field else "   " + line.strip())
        elif line.startswith("TI "):
            raise PUError(
                f"{source}, line {number}: {line[:40]!r} belongs to no reference, since no line "
                "with PT begins one. Export the file again, with one format in each file."
            )
    if record:
        raise PUError(
            f"{source}, line {first}: the reference that begins here with PT does not end with ER. "
            "The file is cut off or damaged. Export it again."
        )


def _fields(record: dict[str, list[str]]) -> Iterator[Field]:
    tags = _RIS_TAGS | ({} if "AF" in record else {"AU": "AU"})
    for name, lines in record.items():
        for value in lines if name in _LISTS else [" ".join(lines)]:
            if name in ("DE", "ID"):
                yield from (("KW", keyword) for keyword in value.split(";"))
            elif name == "PM":
                yield pubmed_link(value)
            else:
                yield (tags[name], value) if name in tags else note(name, value)
