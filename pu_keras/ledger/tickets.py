"""The `draw` cell of a sheet, in which each row carries its part of the draw's design.

A ticket is letters and digits that no spreadsheet takes for a number, a date or a formula. It is
scrambled, so that the reviewer can't see which rows the model suspects.
"""

import base64
import hashlib
import struct
from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np

from pu_keras.data.inputs.spec import Inputs, Shown
from pu_keras.data.pudata import PUData
from pu_keras.data.tables.ids import normal_ids

FORMAT_VERSION = 1
_LAYOUT = struct.Struct(">IHHbIHIIIIHHH")
_CHECK_BYTES = 3


@dataclass(frozen=True)
class Ticket:
    """One row's ticket.

    Attributes:
        draw: A number that all rows of one draw share.
        order: The row's place in the sheet as it was written.
        total: How many rows the sheet had.
        stratum: Its stratum, or `sampling.TOP`.
        size: How many rows that stratum held.
        count: How many of them were drawn.
        rows: How many rows the data had.
        labeled: How many of those were labeled positives.
        known: How many others had a verdict, or were known negatives.
        row: The row's number.
        name: A checksum of its id, or 0 if it has none.
        part: A checksum of the name of one part of the row, such as a column.
        value: A checksum of what that part held. Other rows check other parts, so a sheet fits
            its data even when some columns have come or gone.
    """

    draw: int
    order: int
    total: int
    stratum: int
    size: int
    count: int
    rows: int
    labeled: int
    known: int
    row: int
    name: int
    part: int
    value: int

    @property
    def mark(self) -> int:
        """See `marks_of`."""
        return self.part << 16 | self.value

    def __str__(self) -> str:
        fields = _LAYOUT.pack(*astuple(self))
        check = hashlib.sha256(fields).digest()[:_CHECK_BYTES]
        text = base64.b32encode(check + _scrambled(fields, check)).decode()
        return f"r{FORMAT_VERSION}x{text.rstrip('=').lower()}"

    @classmethod
    def parse(cls, text: str) -> "Ticket":
        """Reads a ticket in either letter case. Raises `ValueError` with the reason if it can't."""
        version, _, text = text.strip().upper().removeprefix("R").partition("X")
        if version.isdecimal() and len(version) < 4 and int(version) > FORMAT_VERSION:
            raise ValueError("is from a newer pu-keras. Upgrade pu-keras")
        try:
            content = base64.b32decode(text + "=" * (-len(text) % 8))
        except ValueError:
            content = b""
        check = content[:_CHECK_BYTES]
        fields = _scrambled(content[_CHECK_BYTES:], check)
        if len(fields) != _LAYOUT.size or hashlib.sha256(fields).digest()[:_CHECK_BYTES] != check:
            raise ValueError("has been changed. Copy it back from the sheet as it was written")
        return cls(*_LAYOUT.unpack(fields))


def checksum(content: str | bytes) -> int:
    """A number from 1 to 65,535."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return int.from_bytes(hashlib.sha256(data).digest()[:4]) % 65_535 + 1


def id_checksums(ids: Iterable[str]) -> list[int]:
    """The checksum of each id, in the form that survives a spreadsheet."""
    return [checksum(name) for name in normal_ids(ids)]


def id_name_of(inputs: Inputs) -> str | None:
    """The column that names the rows: their id, or the name of their file."""
    from_files = "file" in inputs.kept and not hasattr(inputs.spec, "id_name")
    return inputs.id_name or ("file" if from_files else None)


def part_checksums(row: Shown) -> dict[int, int]:
    """For the checksum of each part's name, that of its content."""
    parts: dict[str, str | bytes] = {**row.cells, **row.documents}
    if row.picture is not None:
        parts[f"picture {row.picture.shape}"] = row.picture.tobytes()
    return {checksum(name.casefold()): checksum(content) for name, content in parts.items()}


def _scrambled(content: bytes, key: bytes) -> bytes:
    mask = hashlib.shake_128(key).digest(len(content))
    return bytes(a ^ b for a, b in zip(content, mask, strict=True))


def marks_of(data: PUData, positions: np.ndarray) -> list[int]:
    """For each row, the checksums of one of its parts and of that part's name, as one number."""
    rows = data.inputs.spec.show(data.inputs, data.index[positions]) if len(positions) else []
    parts = [sorted(part_checksums(row).items()) for row in rows]
    chosen = (own[position % len(own)] for own, position in zip(parts, positions, strict=True))
    return [name << 16 | content for name, content in chosen]


def are_other_rows(rows: list[Shown], marks: list[int], by_id: bool) -> str:
    """What shows that the `marks` were made of other rows, if anything does.

    With ids, cells may have been updated. A cell that is empty now proves nothing, since a marker
    of no data may have counted as a value.
    """
    found = [part_checksums(row).get(mark >> 16) for row, mark in zip(rows, marks, strict=True)]
    pairs = [(now, mark & 0xFFFF) for now, mark in zip(found, marks, strict=True) if now]
    changed = sum(now not in (then, checksum("")) for now, then in pairs)
    if changed > (0.4 if by_id else 0.02) * len(pairs):
        return f"{changed} of {len(pairs)} cells that were checked differ"
    return "" if pairs else "it has other columns"
