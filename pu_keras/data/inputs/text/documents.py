"""Documents as arrays of strings, and the limit on their length."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.spec import Column
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

TEXT = "text"
"""The name of the array that holds a table's text columns."""

MAX_CHARACTERS = 50_000
"""How much of a document is read: about 8,000 words of English."""

MOST_CHARACTERS_PER_TOKEN = 16
"""More than any token takes on average, so that the rest of a long document needs no tokenizing."""

UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u1950-\u1aaf\u2e80-\u312f\u3190-\ua4cf\U00020000-\U0003ffff"
"""Ranges of the scripts that put no spaces between words, such as Thai, Chinese and Japanese."""

CHUNK_CHARACTERS, CHUNK_DOCUMENTS = 500_000, 2048

Authors = dict[str, int]
"""The group of each training document, where rows have groups. It is never stored."""


def authors(documents: np.ndarray, groups: np.ndarray | None) -> Authors:
    """The group of each of the `documents`. One that stands in several counts for the last."""
    return {} if groups is None else dict(zip(documents, groups.tolist(), strict=True))


def are_strings(source: Any) -> bool:
    """Whether `source` is a flat list, array or series that holds a string."""
    flat = isinstance(source, list | tuple) or len(getattr(source, "shape", ())) == 1
    if not flat or not hasattr(source, "__iter__"):
        return False
    return any(isinstance(value, str | bytes) for value in _values(source))


def as_documents(name: str, source: Any) -> np.ndarray:
    """The strings of `source`, cut at the limit. A missing value is an empty document.

    >>> as_documents("x", ["Café", None, b"tea"]).tolist()
    ['Café', '', 'tea']
    """
    texts = []
    for position, value in enumerate(_values(source)):
        if _is_missing(value):
            value = ""
        if not isinstance(value, str | bytes):
            raise PUError(f"{name} must hold only strings. Received at {position}: {value!r:.60}")
        # TensorFlow takes only valid UTF-8, which a lone surrogate has none of.
        encoded = value.encode(errors="replace") if isinstance(value, str) else value
        texts.append(encoded.decode(errors="replace")[:MAX_CHARACTERS])
    return np.array(texts, object)


def joined(raw: Raw) -> np.ndarray:
    """One document for each raw row. The text columns of a table stand on lines of their own."""
    if not isinstance(raw, dict):
        return raw
    return np.array(["\n".join(cells) for cells in raw[TEXT]], object)


def lengths(documents: np.ndarray) -> np.ndarray:
    """The number of characters in each string, in the shape of `documents`."""
    return np.vectorize(len, otypes=[int])(documents)


def in_chunks(documents: np.ndarray) -> Iterator[np.ndarray]:
    """Yields the documents in order, a bounded amount of text at a time."""
    sizes = lengths(documents) + CHUNK_CHARACTERS // CHUNK_DOCUMENTS
    chunk = np.cumsum(sizes) // CHUNK_CHARACTERS
    yield from np.split(documents, np.flatnonzero(np.diff(chunk)) + 1)


def measures(name: str, documents: np.ndarray) -> tuple[tuple[Column, ...], np.ndarray]:
    """What shows that new documents are of another sort, or in another script or encoding."""
    columns = (
        Column(f"length of {name}", "number"),
        Column(f"percent of characters beyond ASCII in {name}", "number"),
    )
    sizes = lengths(documents)
    plain = [len(document.encode("ascii", "ignore")) for document in documents]
    beyond = np.round(100 * (sizes - plain) / np.maximum(sizes, 1), -1)  # a stray sign is no news
    return columns, np.stack([sizes, beyond], axis=1).astype(np.float32)


def summarize(documents: np.ndarray) -> None:
    """Tells the user how many documents are empty, repeated or cut."""
    written = [document for document in documents if document.strip()]
    if not written:
        raise PUError(
            f"There is no text to learn from: all {len(documents):,} documents are empty."
        )
    counts = {
        "empty": len(documents) - len(written),
        "repeated": len(written) - len(set(written)),
        f"cut at {MAX_CHARACTERS:,} characters": sum(len(d) >= MAX_CHARACTERS for d in written),
    }
    found = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    progress.say(f"Read {len(documents):,} documents{f' ({found})' if found else ''}.")


def _values(source: Any) -> Any:
    """The values of a list, an array or a series, or of an eager tensor."""
    return source.numpy() if hasattr(source, "numpy") else source


def _is_missing(value: Any) -> bool:
    pandas_missing = getattr(sys.modules.get("pandas"), "NA", None)
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or value is pandas_missing or is_nan
