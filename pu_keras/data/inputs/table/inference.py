"""Decides how to read a training column, or why to leave it out."""

from collections.abc import Sequence

import numpy as np

from pu_keras.data.inputs.table.names import is_code_name, is_id_name
from pu_keras.data.inputs.table.profile import Profile
from pu_keras.data.tables.columns import MAX_CATEGORIES

FREE_TEXT = "it is free text"

_ALL_DIFFER = "it is an identifier: nearly every value differs"


def infer_kind(name: str, profiles: Sequence[Profile]) -> tuple[str, str]:
    """The kind that suits a column, given its profile in each table, and any reason to drop it."""
    rows, present = sum(p.rows for p in profiles), sum(p.present for p in profiles)
    if not present:
        return "category", "it is empty"
    kind = kind_of_cells(profiles)
    others, numbers = _distinct(profiles)
    varies = max(p.high for p in profiles) > min(p.low for p in profiles)
    if others + numbers == 1 and present == rows and not varies:
        return kind, "it is constant"

    # The tables may share rows, so uniqueness is judged in the one that has the most.
    largest = max(profiles, key=lambda p: p.present)
    distinct = sum(_distinct([largest]))
    unique = distinct / (largest.other_count + len(largest.sample))
    named_as_id = is_id_name(name) or (name == "column_1" and largest.table.named)
    whole = all(p.whole and not p.dates for p in profiles)
    if kind in ("number", "category") and named_as_id and whole and unique >= 0.9:
        return kind, "it is an identifier"
    complete = sum(p.numbers for p in profiles) == rows
    if kind == "number" and whole and complete and _counts_rows(name, profiles, unique):
        return kind, "it numbers the rows"
    if holds_padded_codes(name, profiles):
        kind = "category"
    elif kind == "category":
        kind = _kind_of_most(profiles)
    if kind != "category":
        return kind, ""

    long = max(largest.words_per_cell) >= 4
    if distinct >= 10 and (unique >= 0.9 or (long and unique > 0.5)):
        return kind, FREE_TEXT if is_free_text(profiles) else _ALL_DIFFER
    if others > MAX_CATEGORIES and (named_as_id or is_free_text(profiles)):
        return kind, _ALL_DIFFER if named_as_id else FREE_TEXT
    return kind, ""


def is_free_text(profiles: Sequence[Profile]) -> bool:
    """Whether cells hold words of some language. The shorter they are, the more must differ."""
    largest = max(profiles, key=lambda p: p.present)
    words, distinct = largest.words_per_cell[0], len(largest.others)
    mostly_differ = distinct > largest.other_count / 2
    return words >= 8 or (words >= 4 and distinct > 100) or (words >= 2.5 and mostly_differ)


def holds_padded_codes(name: str, profiles: Sequence[Profile]) -> bool:
    """Whether leading zeros, as in 02134, show that whole numbers are codes.

    Amounts of a fixed width have them too, but then in most cells and with many values.
    """
    padded, numbers = sum(p.padded for p in profiles), sum(p.numbers for p in profiles)
    if not padded or not all(p.whole and p.low >= 0 and not p.dates for p in profiles):
        return False
    one_in_many = padded < numbers / 100
    fixed_width = padded > numbers / 2 and _distinct(profiles)[1] > 50
    return is_code_name(name) or not (one_in_many or fixed_width)


def _kind_of_most(profiles: Sequence[Profile]) -> str:
    """The kind of a column with so many numbers or dates that its other cells must be mistakes."""
    others, numbers = _distinct(profiles)
    dates, valued = sum(p.dates for p in profiles), sum(p.valued for p in profiles)
    if _mostly(dates, valued) or (dates > 20 and dates > valued / 2):
        return "date"
    if _mostly(sum(p.numbers for p in profiles), valued):
        return "number"
    few_others = others <= 5 or any(p.numbers == p.valued > 20 for p in profiles)
    return "number" if numbers > 20 and few_others else "category"


def _distinct(profiles: Sequence[Profile]) -> tuple[int, int]:
    """How many distinct cells are not numbers, and how many distinct numbers were sampled."""
    others = set().union(*(p.others for p in profiles))
    return len(others), len(np.unique(np.concatenate([p.sample for p in profiles])))


def kind_of_cells(profiles: Sequence[Profile]) -> str:
    """Returns the kind that every cell with a value fits."""
    valued, booleans = sum(p.valued for p in profiles), sum(p.booleans for p in profiles)
    numbers, dates = sum(p.numbers for p in profiles), sum(p.dates for p in profiles)
    if dates and dates + numbers == valued:
        return "date"
    if booleans and booleans + sum(p.bits for p in profiles) == valued:
        return "boolean"
    return "number" if numbers and numbers == valued else "category"


def _counts_rows(name: str, profiles: Sequence[Profile], unique: float) -> bool:
    """Whether whole numbers run 1, 2, 3 down the table, or do so once sorted."""
    rows = sum(p.rows for p in profiles)
    largest = max(profiles, key=lambda p: p.rows)
    span = max(p.high for p in profiles) - min(p.low for p in profiles) + 1
    running = largest.steps / max(1, largest.rows - 1)
    if name in ("index", "level_0") and running >= 0.5:  # pandas wrote it, for joined frames
        return rows >= 10
    return rows >= 10 and unique == 1 and (running >= 0.9 or span == rows)


def _mostly(count: int, total: int) -> bool:
    return count > 0 and (count >= 0.8 * total or (total - count <= 2 and count >= total / 2))
