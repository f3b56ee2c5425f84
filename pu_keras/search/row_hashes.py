"""Short hashes of a row, by which a search recognizes the rows of a sheet that it didn't draw."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from pu_keras.data.inputs.spec import Inputs, Shown
from pu_keras.data.tables.ids import normal_ids

MOST_CHANGED, MOST_CHANGED_WITH_IDS = 0.02, 0.4
"""The share of the checked cells that may differ. Rows that have ids may have been updated."""


def id_hashes(ids: Iterable[str]) -> list[int]:
    """The hash of each id, in the form that survives a spreadsheet."""
    return [_hash(name) for name in normal_ids(ids)]


def cell_hashes(inputs: Inputs, index: np.ndarray) -> list[int]:
    """For each row, the hashes of one column's name and of its cell, as one number.

    The rows take turns among the columns, so that data fits even when some have come or gone.
    """
    parts = [sorted(_parts(row).items()) for row in inputs.spec.show(inputs, index)]
    chosen = (own[i % len(own)] for i, own in enumerate(parts))
    return [name << 16 | content for name, content in chosen]


def differences(versions: Sequence[Sequence[Shown]], hashes: Sequence[int], by_id: bool) -> str:
    """What shows that the `cell_hashes` were made of other rows, or "" if nothing does.

    Each row may have several `versions`, of which one must fit. A cell that is empty now proves
    nothing, since a marker of no data may have counted as a value.
    """
    checked = changed = 0
    for own, both in zip(versions, hashes, strict=True):
        if cells := {_parts(row).get(both >> 16) for row in own} - {None}:
            checked, changed = checked + 1, changed + (not cells & {both & 0xFFFF, _hash("")})
    if changed > (MOST_CHANGED_WITH_IDS if by_id else MOST_CHANGED) * checked:
        return f"{changed} of {checked} cells that were checked differ"
    return "" if checked or not hashes else "it has other columns"


def _parts(row: Shown) -> dict[int, int]:
    parts: dict[str, str | bytes] = {**row.cells, **row.documents}
    if row.picture is not None:
        parts[f"picture {row.picture.shape}"] = row.picture.tobytes()
    return {_hash(name.casefold()): _hash(content) for name, content in parts.items()}


def _hash(content: str | bytes) -> int:
    """A number from 1 to 65,535."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return int.from_bytes(hashlib.sha256(data).digest()[:4]) % 65_535 + 1
