"""The `draw` cell of a sheet, which holds the id of the line's offer.

The search that drew the sheet needs only the draw and the place. The other numbers let a sheet
count as a sample in a search that didn't draw it, such as a new or a private one.
"""

import hashlib
import zlib
from typing import NamedTuple

from pu_keras.migrations import sheets as earlier

FORMAT_VERSION = 2
_UNIT = 2**40 - 1


class OfferId(NamedTuple):
    """It is written as hexadecimal numbers with dashes between them, which a spreadsheet keeps.

    Attributes:
        draw, place, row, probability: See `Offer`. The probability is masked, so that a reviewer
            can't see which rows the model suspects.
        sampled, rows, labeled, closed: See `Draw`.
        id_hash, cell_hash: See `row_hashes`. The first is 0 for a row without an id.
    """

    draw: int
    place: int
    row: int
    sampled: int
    rows: int
    labeled: int
    closed: int
    id_hash: int
    cell_hash: int
    probability: float | None

    def __str__(self) -> str:
        masked = round((self.probability or 0) * _UNIT) ^ _mask(self.draw, self.place)
        text = f"r{FORMAT_VERSION}x" + "-".join(f"{n:x}" for n in self[:-1]) + f"-{masked:010x}"
        return f"{text}-{_check(text)}"

    @classmethod
    def parse(cls, cell: str) -> "OfferId":
        """Reads a cell in either letter case. Raises `ValueError` with the reason if it can't."""
        cell = cell.strip().lower()
        if cell.startswith(earlier.PREFIX) and (fields := earlier.offer_fields(cell)):
            return cls(**fields)
        version = cell.removeprefix("r").partition("x")[0]
        if version.isdecimal() and len(version) < 4 and int(version) > FORMAT_VERSION:
            raise ValueError("is from a newer pu-keras. Upgrade pu-keras")
        text, _, check = cell.rpartition("-")
        if check != _check(text):
            raise ValueError("has been changed. Copy it back from the sheet as it was written")
        *numbers, masked = (int(part, 16) for part in text.partition("x")[2].split("-"))
        return cls._make([*numbers, (masked ^ _mask(*numbers[:2])) / _UNIT or None])


def _mask(draw: int, place: int) -> int:
    return int.from_bytes(hashlib.sha256(f"{draw} {place}".encode()).digest()[:5])


def _check(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')) >> 8:06x}"
