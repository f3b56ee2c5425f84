"""What a classifier's raw input looks like."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from pu_keras.inputs.rows import Rows

ColumnKind = Literal["number", "boolean", "date", "category"]


@dataclass(frozen=True)
class Column:
    """One column that the model reads.

    Attributes:
        name: The name in the training table, without surrounding spaces.
        kind: How its cells become numbers. A boolean is 0 or 1, a date is days since
            1970-01-01 (UTC, with a fraction), and a missing value is NaN in every kind.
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


@dataclass(frozen=True)
class InputSpec:
    """The kind and shape of one raw row.

    An `array` row is float32, an `image` is uint8 of shape (height, width, channels), and a
    `table` row is one float32 code for each of `columns`.
    """

    kind: Literal["array", "image", "table"]
    shape: tuple[int, ...]
    columns: tuple[Column, ...] = ()

    @property
    def dtype(self) -> str:
        return "uint8" if self.kind == "image" else "float32"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "InputSpec":
        columns = tuple(
            Column(c["name"], c["kind"], tuple(c["vocabulary"]), dict(c["hints"]))
            for c in value["columns"]
        )
        return cls(value["kind"], tuple(value["shape"]), columns)


@dataclass(frozen=True)
class Inputs:
    """Rows as a reader returns them.

    Attributes:
        spec: Their kind and shape.
        rows: The rows. A table's are float64, with each category as an index into `levels`.
        levels: For each category column, the values found, in normal form.
        kept: Text that goes with each row into output files, by column: file names, IDs.
        numbers: Each row's place in the array or file that it came from, counted from 0, where
            that is not its place in `rows`.
    """

    spec: InputSpec
    rows: Rows
    levels: dict[str, list[str]] = field(default_factory=dict)
    kept: dict[str, np.ndarray] = field(default_factory=dict)
    numbers: np.ndarray | None = None
