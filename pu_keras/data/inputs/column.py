"""A column that a model reads."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from pu_keras.data.inputs.category_keys import written_key

ColumnKind = Literal["number", "boolean", "date", "category", "text"]


@dataclass(frozen=True)
class Column:
    """One column that the model reads.

    Attributes:
        name: The name in the training table, without surrounding spaces.
        kind: How its cells become numbers. A boolean is 0 or 1, a date is days since
            1970-01-01 (UTC, with a fraction), and a missing value is NaN in every kind. Text
            stays text.
        vocabulary: A category's known values, in normal form. Code i + 1 stands for
            `vocabulary[i]` and 0 for any other value. It is learned from training rows, so it is
            empty until then.
        hints: How the training table spelled its values, such as the order of day and month.
            They settle what a later file leaves ambiguous.
        keyed: Whether the vocabulary holds each value's key, a hash, in place of its text.
    """

    name: str
    kind: ColumnKind
    vocabulary: tuple[str, ...] = ()
    hints: dict[str, str] = field(default_factory=dict)
    keyed: bool = False

    @cached_property
    def codes(self) -> dict[str, int]:
        """The code of each entry of the vocabulary. "none" counts as missing."""
        codes = {entry: place + 1 for place, entry in enumerate(self.vocabulary)}
        return {self._entry("none"): codes[""]} | codes if "" in codes else codes

    def code(self, value: str) -> int:
        """The code of a value in normal form, or 0 if the model doesn't know it."""
        return self.codes.get(self._entry(value), 0)

    @property
    def known_values(self) -> tuple[str, ...]:
        """The values whose text the column holds, without the missing one."""
        return () if self.keyed else tuple(filter(None, self.vocabulary))

    def with_keys(self) -> "Column":
        """The column without any value's text. Every value keeps its code."""
        if not self.known_values:
            return self
        return replace(self, vocabulary=tuple(map(written_key, self.vocabulary)), keyed=True)

    def _entry(self, value: str) -> str:
        return written_key(value) if self.keyed else value

    def text(self, value: float) -> str:
        """A raw value, for a person. It is empty if the value is missing."""
        if np.isnan(value):
            return ""
        if self.kind == "category":
            entry = self.vocabulary[int(value) - 1] if value else "a rare value"
            return f"private value {value:.0f}" if self.keyed and value and entry else entry
        if self.kind == "date":
            return str(np.datetime64(int(np.clip(np.floor(value), -1e9, 1e9)), "D"))
        if self.kind == "boolean":
            return "yes" if value else "no"
        return f"{value:.7g}"
