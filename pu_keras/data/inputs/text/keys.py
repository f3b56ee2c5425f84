"""The numbers that stand for n-grams."""

from typing import Any

import numpy as np

RUN = 5

LONGEST = 32
"""How many characters of a word are read, with the spaces before and after it."""

MULTIPLIERS = np.array([pow(40_503_259_379, n + 1, 2**36 - 5) for n in range(LONGEST + RUN)])
"""The key of a word or a run is the sum of its characters times these, and stays below 2**63."""

PRIME = 2**31 - 1

HEADING, HEADING_WITHIN = r"(?s)^(?:([^\n]{1,200})\n[ \t\r\n]*[^ \t\r\n])?.*", 300
"""A short first line that more text soon follows: a subject, or a table's column of titles."""


def chained(first: Any, second: Any) -> Any:
    """The key of one n-gram after another. It is negative, so that no word has it."""
    return -1 - first % PRIME * PRIME - second % PRIME
