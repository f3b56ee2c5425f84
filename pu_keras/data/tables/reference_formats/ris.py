"""Reads RIS with rispy, and keeps the text of each reference."""

import re
from collections.abc import Iterator
from typing import Any

from pu_keras.data.tables.reference_formats.reference import Reference
from pu_keras.utils.errors import PUError

START = r"^TY {1,2}- *\w.*\s+[A-Z][A-Z0-9]{1,3} {1,2}-"

_TYPE = re.compile(r"[\s\ufeff]*TY( {1,2})- *(?=\w)")
_END = re.compile(r"ER(?:  -| -(?=\s*$|[\s\ufeff]*TY {1,2}-))")
_TAG = re.compile(r"([A-Z][A-Z0-9]{1,4})  -(.*)")
_NARROW_TAG = re.compile(r"^(?!ER)([A-Z][A-Z0-9]) -(?= |$)")
_TYPE_INSIDE = re.compile(r"^[\s\ufeff]*TY  - |(?<![A-Z])TY  - +[A-Z]{3,7}\s*$")
_CONTENT = re.compile(r"(TI|T1|AB|N2) {1,2}- ")


def read(lines: list[str], source: str) -> Iterator[Reference]:
    """Yields the references. A line without a tag continues the one before it."""
    import rispy

    class Parser(rispy.RisParser):
        def parse_line(self, line: str) -> Any:
            """Also knows the longer tags that some databases add, such as PMID."""
            return (tag[1], tag[2].strip()) if (tag := _TAG.match(line)) else (None, line.strip())

    for number, written in _records(lines, source):
        tags = {tag[1]: tag[1] for tag in map(_TAG.match, written) if tag}
        parser = Parser(
            mapping=tags,
            list_tags=list(tags)[1:],
            delimiter_tags_mapping={},
            skip_unknown_tags=True,
        )
        (fields,) = parser.parse_lines(iter(written))
        fields["TY"] = [fields["TY"]]
        yield Reference(number, fields, "\n".join(written) + "\n")


def _records(lines: list[str], source: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the lines from each TY to its ER, with the number of the first.

    A tag has two spaces before its dash. It may have one only in a reference whose TY has one, so
    that a wrapped line such as "MS - multiple sclerosis" is text.
    """
    record: list[str] = []
    first, narrow = 0, False
    for number, line in enumerate(lines, 1):
        if record and (end := _END.match(line)):
            yield first, [*record, "ER  - "]
            record, line = [], line[end.end() :]  # another export may follow in the same line
        if record and line.strip():
            record.append(_NARROW_TAG.sub(r"\1  -", line) if narrow else line)
            if "TY  - " in record[-1] and _TYPE_INSIDE.search(record[-1]):
                break
        elif start := _TYPE.match(line):
            first, narrow = number, start[1] == " "
            record = ["TY  - " + line[start.end() :]]
        elif _CONTENT.match(line):
            raise PUError(
                f"{source}, line {number}: {line[:40]!r} belongs to no reference, since no line "
                "with TY begins one. Export the file again, with one format in each file."
            )
    if record:
        raise PUError(
            f"{source}, line {first}: the reference that begins here with TY does not end with ER. "
            "The file is cut off or damaged. Export it again."
        )
