"""A column that a model reads."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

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
    """

    name: str
    kind: ColumnKind
    vocabulary: tuple[str, ...] = ()
    hints: dict[str, str] = field(default_factory=dict)

    @cached_property
    def codes(self) -> dict[str, int]:
        """The code of each category that the model knows. "none" counts as missing."""
        codes = {value: place + 1 for place, value in enumerate(self.vocabulary)}
        return {"none": codes[""]} | codes if "" in codes else codes

    def text(self, value: float) -> str:
        """A raw value, for a person. It is empty if the value is missing."""
        if np.isnan(value):
            return ""
        if self.kind == "category":
            return self.vocabulary[int(value) - 1] if value else "a rare value"
        if self.kind == "date":
            return str(np.datetime64(int(np.clip(np.floor(value), -1e9, 1e9)), "D"))
        if self.kind == "boolean":
            return "yes" if value else "no"
        return f"{value:.7g}"
