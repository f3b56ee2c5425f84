"""The ways in which people write a category, for checking that exports read them all."""

import re
import unicodedata
from collections.abc import Iterable

from pu_keras.data.inputs.column import Column
from pu_keras.data.tables.cells import MISSING
from pu_keras.data.tables.missing import NoData


def spellings(column: Column, seen: Iterable[str] = ()) -> list[str]:
    """Cells for each value that the column knows, for missing ones, and for those `seen` in data.

    Not all have their value's code: the upper case of "5 µg" is that of "5 μg", another value.
    """
    values = [*column.known_values, *seen, *sorted(MISSING), "none", *NoData.of(column.hints).given]
    cells = []
    for value in values:
        upper, title = (unicodedata.normalize("NFC", v) for v in (value.upper(), value.title()))
        cells += [value, upper, f" {title}\xa0", unicodedata.normalize("NFD", title)]
        if whole := re.fullmatch(r"(-?)([0-9]+)", value):
            cells.append(f"{whole[1]}00{whole[2]}.0")
    return list(dict.fromkeys(cells))
