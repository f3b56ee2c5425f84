"""Turns the bytes of a user's file into text."""

import math
import re

from pu_keras import progress
from pu_keras.errors import PUError

NAME_ENCODING = (
    "Save it as UTF-8, or name its encoding, as in --encoding cp1251 (encoding='cp1251' in Python)."
)

_NARROW = ["utf_8", "utf_16", "cp1252"]
_WIDE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]


def find_encoding(sample: bytes, source: str, advice: str = NAME_ENCODING) -> str:
    """Returns which of UTF-8, UTF-16, UTF-32 and Windows-1252 some whole lines are in."""
    from charset_normalizer import from_bytes

    # Tables of codes and signs look messy to the library, so it may refuse none for its looks.
    # Nearly any bytes then pass for UTF-16, and any UTF-8 for Windows-1252, hence the two lists.
    wide = sample.count(0) > len(sample) / 16
    matches = from_bytes(
        sample,
        cp_isolation=_WIDE if wide else _NARROW,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    match = (
        matches.best()
        if wide
        else next((m for m in matches if m.encoding == "utf_8"), matches.best())
    )
    if match is None:
        raise PUError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252. {advice}")
    if match.encoding == "cp1252" and (
        word := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", str(match))
    ):
        progress.say(
            f"{source} is not UTF-8, so it is read as Windows-1252, in which it holds {word[0]!r}. "
            f"Is that garbled? {advice}"
        )
    return match.encoding


def decode_text(data: bytes, source: str, encoding: str | None = None) -> str:
    """Returns the text of a whole file, without a byte order mark.

    >>> decode_text("Köln".encode("utf-16"), "note.txt")
    'Köln'
    """
    encoding = encoding or find_encoding(data, source, "Save it as UTF-8.")
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise PUError(f"{source} is not valid {encoding}: {error}. Save it as UTF-8.") from None
