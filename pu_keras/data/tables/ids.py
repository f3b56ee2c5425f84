"""Ids that name rows, and how they are compared."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from pu_keras.data.tables.cells import BLANKS, EXACT, as_text, cell_text
from pu_keras.utils.deferred import pl

NOT_FOUND, AMBIGUOUS = -1, -2
"""What `match_ids` gives for an id that fits no row, and for one that fits several ids."""


def trimmed_ids(ids: Iterable[Any]) -> pl.Series:
    """Returns ids of any type as text, without the blanks around them."""
    if not isinstance(ids, pl.Series):
        values = ids.tolist() if isinstance(ids, np.ndarray) else ids
        ids = pl.Series([cell_text(value) for value in values], dtype=pl.String)
    return as_text(ids).str.strip_chars(BLANKS + EXACT)


def normal_ids(ids: Iterable[Any]) -> pl.Series:
    """Returns ids in a form that survives being saved again by a spreadsheet.

    It has no letter case, no blanks around it, and no apostrophe that guards against formulas.
    A whole number has no plus sign, leading zeros or trailing ".0".

    >>> normal_ids([" AB-7", "007", "7.0", "'=x"]).to_list()
    ['ab-7', '7', '7', '=x']
    """
    return (
        trimmed_ids(ids)
        .str.normalize("NFC")
        .str.to_lowercase()
        .str.replace_all(r"(^|[;\t\r\n])'+", "${1}")
        .str.strip_chars(BLANKS)
        .str.replace(r"^(?:\+|(-))?0*([0-9]+)(?:\.0+|,00?)?$", "${1}${2}")
    )


def match_ids(known: Iterable[Any], wanted: Iterable[Any], *, exact: bool = False) -> np.ndarray:
    """Returns the position of each `wanted` id among the `known`, or `NOT_FOUND` or `AMBIGUOUS`.

    An exact match comes first. Unless `exact`, the normal form counts too, where it fits a single
    id. An id that is known twice gives its first position.

    >>> match_ids(["a1", "007", "07", "12"], ["A1", "07", "7", "12.0", "b"]).tolist()
    [0, 2, -2, 3, -1]
    """
    known, wanted = trimmed_ids(known), trimmed_ids(wanted)
    rows = pl.DataFrame({"id": known, "row": np.arange(len(known))}).filter(pl.col("id") != "")
    rows = rows.unique("id", keep="first")
    found = _look_up(wanted, rows)
    if not exact and (inexact := found == NOT_FOUND).any():
        only_row = pl.when(pl.len() == 1).then(pl.col("row").first()).otherwise(AMBIGUOUS)
        rows = rows.with_columns(id=normal_ids(rows["id"])).group_by("id").agg(row=only_row)
        found[inexact] = _look_up(normal_ids(wanted.filter(inexact)), rows)
    return found


def _look_up(ids: pl.Series, rows: pl.DataFrame) -> np.ndarray:
    joined = ids.to_frame("id").join(rows, on="id", how="left", maintain_order="left")
    return joined["row"].fill_null(NOT_FOUND).to_numpy().astype(np.int64)
