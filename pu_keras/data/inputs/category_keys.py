"""The keys that stand for categories in a private model, and in every SavedModel's graph.

A key is a hash of integer arithmetic alone, so that TensorFlow's own operations can compute it. The
edge runner repeats it in plain Python. It is no encryption: whoever guesses a value can test it.
"""

import unicodedata
from typing import Any

PRIME = 2**31 - 1
SEEDS = (1_013_904_223, 1_779_033_703)
"""A key has 31 bits from each. Both are arbitrary, and stored keys depend on them."""


def mixed(character: Any, place: Any, seed: int) -> Any:
    """What a code point at a place adds to a key. Takes integers, or int64 tensors."""
    value = (place * 2**21 + character + seed) % PRIME
    for _ in range(4):
        value = (value * value + seed) % PRIME
    return value


def joined(high: Any, low: Any) -> Any:
    """The key, from the sum of `mixed` over all characters for each of the `SEEDS`."""
    return high % PRIME * PRIME + low % PRIME


def key(value: str) -> int:
    """The key of a value in normal form. Each character is decomposed first, as in the graph."""
    parts = "".join(unicodedata.normalize("NFD", character) for character in value)
    return joined(*(sum(mixed(ord(c), i, seed) for i, c in enumerate(parts)) for seed in SEEDS))


def written_key(value: str) -> str:
    """The key as a vocabulary holds it, in hexadecimal. The missing value stays empty."""
    return value and f"{key(value):016x}"
