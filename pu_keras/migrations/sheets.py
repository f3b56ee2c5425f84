"""Reads the `draw` cell of a sheet of release 0.2.0 or 0.3.0, which is packed and scrambled."""

import base64
import hashlib
import struct
from typing import Any

PREFIX = "r1x"
_LAYOUT, _CHECK_BYTES, _TOP = struct.Struct(">IHHbIHIIIIHHH"), 3, -1


def offer_fields(text: str) -> dict[str, Any] | None:
    """The fields of today's `OfferId`, or None if the cell has been changed.

    Those releases drew `count` rows from each stratum of `size`, and didn't say how many in all.
    """
    text = text.strip().upper().removeprefix(PREFIX.upper())
    try:
        content = base64.b32decode(text + "=" * (-len(text) % 8))
    except ValueError:
        return None
    check, scrambled = content[:_CHECK_BYTES], content[_CHECK_BYTES:]
    mask = hashlib.shake_128(check).digest(len(scrambled))
    fields = bytes(a ^ b for a, b in zip(scrambled, mask, strict=True))
    if len(fields) != _LAYOUT.size or hashlib.sha256(fields).digest()[:_CHECK_BYTES] != check:
        return None
    draw, place, _, stratum, size, count, rows, labeled, closed, row, name, part, value = (
        _LAYOUT.unpack(fields)
    )
    return {
        "draw": draw,
        "place": place,
        "row": row,
        "sampled": 0,
        "rows": rows,
        "labeled": labeled,
        "closed": closed,
        "id_hash": name,
        "cell_hash": part << 16 | value,
        "probability": None if stratum == _TOP else count / size,
    }
