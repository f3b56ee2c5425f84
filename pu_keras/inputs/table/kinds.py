"""Decides how to read a training column, or why to leave it out."""

import re
from collections.abc import Sequence

import numpy as np

from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import quote
from pu_keras.inputs.table.limits import MAX_CATEGORIES
from pu_keras.inputs.table.options import spell_kind
from pu_keras.inputs.table.profile import Profile

FREE_TEXT = "it is free text"

_ALL_DIFFER = "it is an identifier: nearly every value differs"
_ID_WORDS = "id|uid|uuid|guid|key|no|nr|number|code|phone|ssn|#"
_ID_NAME = re.compile(
    rf"(.* )?({_ID_WORDS})|id .*|index|idx|row|rownum|unnamed \d+|index level \d+"
    r"|(user|customer|client|patient|account|order|item|row)id"
)


def infer_kind(name: str, profiles: Sequence[Profile]) -> tuple[str, str]:
    """The kind that suits a column, given its profile in each table, and any reason to drop it."""
    rows = sum(p.table.length for p in profiles)
    present, valued = sum(p.present for p in profiles), sum(p.valued for p in profiles)
    numbers, dates = sum(p.numbers.count for p in profiles), sum(p.dates.count for p in profiles)
    booleans = sum(p.booleans for p in profiles)
    words = set().union(*(p.words for p in profiles))
    distinct_numbers = len(np.unique(np.concatenate([p.sample for p in profiles])))
    if not present:
        return "category", "it is empty"

    # The tables may share rows, so uniqueness is judged in the one that has the most.
    largest = max(profiles, key=lambda p: p.present)
    distinct = len(largest.words) + len(np.unique(largest.sample))
    unique = distinct / (largest.word_count + len(largest.sample))
    named_as_id = is_id_name(name) or (name == "column_1" and largest.table.named)

    if dates and dates + numbers == valued:
        kind = "date"
    elif booleans and booleans + sum(p.bits for p in profiles) == valued:
        kind = "boolean"
    elif numbers and numbers == valued:
        kind = "number"
    else:
        kind = "category"
    varies = max(p.high for p in profiles) > min(p.low for p in profiles)
    if len(words) + distinct_numbers == 1 and present == rows and not varies:
        return kind, "it is constant"
    whole = all(p.whole for p in profiles)
    if kind in ("number", "category") and named_as_id and whole and unique >= 0.9 and not dates:
        return kind, "it is an identifier"
    if kind == "number" and whole and numbers == rows and _counts_rows(profiles, unique):
        return kind, "it numbers the rows"
    if kind != "category":
        return kind, ""

    if _mostly(numbers, valued) or (distinct_numbers > 20 and len(words) <= 5):
        _refuse_mixed(name, profiles, "number")
    if _mostly(dates, valued) or (dates > 20 and dates > valued / 2):
        _refuse_mixed(name, profiles, "date")
    if distinct_numbers > 20 and any(p.numbers.count == p.valued > 20 for p in profiles):
        _refuse_mixed(name, profiles, "number")
    long = max(largest.spaces + largest.word_count, largest.prose) >= 4 * largest.word_count
    if distinct >= 10 and (unique >= 0.9 or (long and unique > 0.5)):
        return kind, FREE_TEXT if is_free_text(profiles) else _ALL_DIFFER
    if len(words) > MAX_CATEGORIES and (named_as_id or is_free_text(profiles)):
        return kind, _ALL_DIFFER if named_as_id else FREE_TEXT
    return kind, ""


def is_free_text(profiles: Sequence[Profile]) -> bool:
    """Whether cells hold words of some language. The shorter they are, the more must differ."""
    largest = max(profiles, key=lambda p: p.present)
    cells, distinct = max(1, largest.word_count), len(largest.words)
    words = largest.prose / cells
    return words >= 8 or (words >= 4 and distinct > 100) or (words >= 2.5 and distinct > cells / 2)


def is_id_name(name: str) -> bool:
    """Whether a name is one that identifiers have, such as `customer_id` or `OrderNo`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(_ID_NAME.fullmatch(" ".join(re.findall(r"[^\W_]+|#", spaced))))


def _counts_rows(profiles: Sequence[Profile], unique: float) -> bool:
    """Whether whole numbers run 1, 2, 3 down the table, or do so once sorted."""
    rows = sum(p.table.length for p in profiles)
    largest = max(profiles, key=lambda p: p.table.length)
    span = max(p.high for p in profiles) - min(p.low for p in profiles) + 1
    running = largest.steps >= 0.9 * (largest.table.length - 1)
    return rows >= 10 and unique == 1 and (running or span == rows)


def _mostly(count: int, total: int) -> bool:
    return count > 0 and (count >= 0.8 * total or (total - count <= 2 and count >= total / 2))


def _refuse_mixed(name: str, profiles: Sequence[Profile], kind: str) -> None:
    for profile in profiles:
        if misfit := (profile.numbers if kind == "number" else profile.dates).misfit:
            line, text = misfit
            raise PUError(
                f"{profile.table.at(line)}: column {quote(name)} holds {kind}s, but {quote(text)} "
                f"is not a {'finite number' if kind == 'number' else kind}. Correct the cell, or "
                "delete its row if that holds units, names or totals. To read such cells as "
                f"missing, pass {spell_kind(name, kind)}; the kinds `category` and `ignore` "
                "work too."
            )
