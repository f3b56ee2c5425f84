"""What the cells of a column of verdicts mean."""

from typing import Any

import numpy as np

from pu_keras.data.inputs.kind import NEGATIVE, POSITIVE, UNKNOWN
from pu_keras.data.tables.cells import FALSE, NO_VALUE, TRUE, normal_form, quote
from pu_keras.search.store.records import NO, PENDING, SKIPPED, WITHDRAWN, YES
from pu_keras.utils.errors import PUError

_UNDECIDED = {"skip": SKIPPED, "skipped": SKIPPED, "pending": PENDING}
_UNDECIDED |= {"maybe": PENDING, "withdrawn": WITHDRAWN}
_USUAL = {
    **dict.fromkeys([*NO_VALUE, *_UNDECIDED], UNKNOWN),
    **dict.fromkeys([*TRUE, "positive", "include", "included"], POSITIVE),
    **dict.fromkeys([*FALSE, "-1", "negative", "exclude", "excluded"], NEGATIVE),
}
_NUMBERS = {"+1": "1", "1,0": "1", "1,00": "1", "0,0": "0", "0,00": "0"}


def read_verdicts(cells: list[str], places: list[str], options: dict[str, Any]) -> list[str]:
    """Each cell's verdict, or "" for none. It may also be spelled as the data's labels are."""
    own = {_spelled(value): NEGATIVE for value in np.ravel(options.get("negative_value", []))}
    if "positive_value" in options:
        own[_spelled(options["positive_value"])] = POSITIVE
    meanings, spellings = own | _USUAL, [_spelled(cell) for cell in cells]
    ambiguous = _ambiguous(set(spellings), own)
    for cell, spelled, place in zip(cells, spellings, places, strict=True):
        if spelled in ambiguous:
            words = "positive or negative" if {"yes", "no", "y", "n"} & {*own} else "yes or no"
            raise PUError(
                f"{place}: the verdict {quote(cell)} is ambiguous, since it means something else "
                f"among the data's own labels. Write each verdict as {words}."
            )
        if spelled not in meanings:
            raise PUError(
                f"{place}: a verdict must be yes or no (or 1 or 0), skipped or pending, or empty "
                f"if the row wasn't reviewed. Received: {quote(cell)}"
            )
    decided = {POSITIVE: YES, NEGATIVE: NO}
    signs = {text: meanings[text] or own.get(text, UNKNOWN) for text in spellings}
    return [decided.get(signs[text]) or _UNDECIDED.get(text, "") for text in spellings]


def _spelled(value: object) -> str:
    text = normal_form(str(value).strip().strip("'"))
    return _NUMBERS.get(text, text.rstrip(".!"))


def _ambiguous(found: set[str], own: dict[str, int]) -> set[str]:
    """Those of the spellings `found` that may be meant as usual, or as the data's `own` labels.

    >>> _ambiguous({"2", "1"}, {"2": POSITIVE}), _ambiguous({"1", "0"}, {"2": POSITIVE})
    ({'1'}, set())
    """
    opposite = {text for text in found & set(own) if _USUAL.get(text) == -own[text]}
    positive = next((text for text, sign in own.items() if sign == POSITIVE), "1")
    # Where positives are -1 or 2, a 1 among the labels marks the other rows.
    ones = found & {"1", "true"} if _USUAL.get(positive) != POSITIVE else set()
    only_ones = _USUAL.get(positive) == NEGATIVE and found - {""} == ones
    return opposite | (ones if positive in found or only_ones else set())
