"""What a row looks like, and rows as a reader returns them.

Nothing here imports TensorFlow, so that a mistake in a file is reported before it loads.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from pu_keras.data.inputs.column import Column
from pu_keras.data.inputs.raw import INPUT, Raw, pick
from pu_keras.data.inputs.rows import Rows, row_bytes
from pu_keras.data.inputs.units import ColumnUnits, Units
from pu_keras.data.tables.table import Table
from pu_keras.utils.errors import PUError
from pu_keras.utils.limits import Limits


class Tensor(NamedTuple):
    """The shape of one row of an array, and the name of its TensorFlow type."""

    shape: tuple[int, ...]
    dtype: str


@dataclass(frozen=True)
class Shown:
    """One row, for a person to look at.

    Attributes:
        cells: Short values, as text, by the names of their columns.
        documents: Long texts, by the names of their columns.
        picture: uint8 pixels of shape (height, width, channels).
        series: All numbers of a row that is better seen in a plot, of shape (steps, channels).
    """

    cells: dict[str, str] = field(default_factory=dict)
    documents: dict[str, str] = field(default_factory=dict)
    picture: np.ndarray | None = None
    series: np.ndarray | None = None


class InputSpec(ABC):
    """Describes, encodes and shows the rows of one kind of input. Each kind has a subclass."""

    kind: ClassVar[str]
    """The name under which the kind is registered and stored."""

    @property
    @abstractmethod
    def tensors(self) -> dict[str, Tensor]:
        """The arrays of a raw row, by their names."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """The spec as JSON, with its `kind`."""

    @classmethod
    @abstractmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        """The spec that `to_json` described."""

    @abstractmethod
    def layout(self) -> str:
        """A phrase that describes the rows. Two sets of rows fit one model if it is the same."""

    def pack(self, arrays: dict[str, Any]) -> Raw:
        """Named arrays in the structure that the model takes."""
        return arrays[INPUT] if list(arrays) == [INPUT] else arrays

    def fitted(
        self,
        inputs: "Inputs",
        index: np.ndarray,
        groups: np.ndarray | None = None,
        private: bool = False,
    ) -> "InputSpec":
        """The spec with what it learns from the training rows at `index`, such as vocabularies.

        It learns no value that belongs to fewer than several `groups`. Without groups, a `private`
        spec leaves out whatever may be one person's.
        """
        return self

    def with_keys(self) -> Self:
        """The spec of a private model: it holds a hash of each category, and not its text."""
        return self

    def documents(self, inputs: "Inputs", index: np.ndarray) -> np.ndarray | None:
        """The text of each row at `index`, if rows have any."""
        return None

    def sketch(self, inputs: "Inputs", index: np.ndarray) -> np.ndarray | None:
        """A few hundred numbers for each row at `index`, if rows are pictures."""
        return None

    def worth(self, raw: Raw, as_given: bool = False) -> np.ndarray | None:
        """What each row is worth if it is positive, if a column says so.

        For ranking, a missing value is the training rows' median, and a negative one is 0. With
        `as_given` they stay as they are.
        """
        return None

    def raw(self, inputs: "Inputs", index: np.ndarray) -> Raw:
        """The rows of `inputs` at `index`, as the model takes them."""
        arrays = {}
        for name, (shape, dtype) in self.tensors.items():
            rows = inputs.arrays[name][index].reshape(len(index), *shape)
            arrays[name] = rows.astype(object if dtype == "string" else dtype, copy=False)
        return self.pack(arrays)

    @abstractmethod
    def encoder(self, raw: Raw, standardized: bool) -> Any:
        """The `encoding.Encoder` in front of a method's network, learned from `raw` training rows.

        A user's own network gets the rows as nearly unchanged as the kind allows. The networks
        that `train` builds get them `standardized`.
        """

    @abstractmethod
    def views(self, raw: Raw, total: int, limits: Limits) -> dict[str, Any]:
        """The encoders that the automatic method's learners may read, by their names.

        They are learned from `raw`, which are some of the `total` training rows. A learner takes
        part if its view is among them.
        """

    def features(self, raw: Raw) -> tuple[tuple[Column, ...], np.ndarray]:
        """The columns that mean something to a person, and their values in `raw` as float32.

        The rows of some kinds, such as images, have no such column.
        """
        return (), np.empty((0, 0), np.float32)

    def with_features(self, raw: Raw, values: np.ndarray) -> Raw:
        """The rows of `raw`, with other `values` for their `features`."""
        return values

    def exact_features(
        self, inputs: "Inputs", index: np.ndarray
    ) -> tuple[tuple[Column, ...], np.ndarray]:
        """The `features` of the rows at `index`, with every two values that differ kept apart."""
        return self.features(self.raw(inputs, index))

    def measures(self, raw: Raw) -> tuple[tuple[Column, ...], np.ndarray]:
        """What new rows are compared with the training rows by. It includes the `features`."""
        return self.features(raw)

    def units(
        self,
        raw: Raw,
        references: np.ndarray,
        cells: Sequence[dict[str, str]] | None,
        score: Callable[[Raw], np.ndarray],
    ) -> Units | None:
        """The parts of the rows that a reason can name, if they have any.

        Args:
            references: The `features` of some ordinary rows.
            cells: Each row's `Shown.cells`, where they say more than its raw values do.
            score: The classifier's score, for a kind that must choose among many units.
        """
        columns, values = self.features(raw)

        def to_raw(rows: np.ndarray, changed: np.ndarray) -> Raw:
            return self.with_features(pick(raw, rows), changed)

        def cell(row: int, index: int) -> str:
            column, shown = columns[index], cells[row] if cells else {}  # a wide row shows a part
            return shown[column.name] if column.name in shown else column.text(values[row, index])

        return ColumnUnits(columns, values, references, to_raw, cell) if columns else None

    def refuse_table_options(self, options: dict[str, Any]) -> None:
        """Refuses the options for reading a table, where the classifier reads something else."""
        for name in options:
            raise PUError(f"`{name}` is for tables, and this classifier reads {self.kind} rows.")

    def notes(self) -> list[str]:
        """Sentences for the report, on how the rows are read."""
        return []

    @abstractmethod
    def show(self, inputs: "Inputs", index: np.ndarray) -> list[Shown]:
        """The rows of `inputs` at `index`, for a person to judge."""


@dataclass(frozen=True)
class Inputs:
    """What a reader found in its sources, end to end. A `PUData` chooses its rows from here.

    Attributes:
        spec: What they look like.
        arrays: The rows, as arrays of their own types, under the names of the spec's tensors. A
            table's are float64, with each category as an index into `levels`.
        levels: For each category column, the values found, in normal form.
        kept: Text that goes with each row into output files, by column: ids, file names.
        numbers: Each row's place in the array or file that it came from, counted from 0, where
            that is not its place in `arrays`.
        tables: The opened table of each role, with its cells as they were written.
        counts: How many rows each source gave, by its role.
        id_name: The column of `kept` that names each row, if there is one.
        entities: For each column that may name a customer or the like, a number for each row.
        labels: What the sources say of each training row, as int8. See `PUData`.
        extra_negatives: How many rows at the end came from the source of known negatives.
        groups: A number for each row. Rows with the same one are never split up.
        times: A number for each row, by which splits hold out the latest rows.
        left_out: The reason for each column that isn't a feature, by its name.
        warnings: What the reader found that may make the result wrong.
    """

    spec: InputSpec
    arrays: dict[str, Rows]
    levels: dict[str, list[str]] = field(default_factory=dict)
    kept: dict[str, np.ndarray] = field(default_factory=dict)
    numbers: np.ndarray | None = None
    id_name: str | None = None
    entities: dict[str, np.ndarray] = field(default_factory=dict)
    labels: np.ndarray = field(default_factory=lambda: np.empty(0, np.int8))
    extra_negatives: int = 0
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    tables: dict[str, Table] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    @cached_property
    def roles(self) -> np.ndarray:
        """The role of each row's source."""
        counts = self.counts or {"rows": len(self)}
        return np.repeat(np.array([*counts], object), [*counts.values()])

    @property
    def rows(self) -> Rows:
        """The array of a kind that has only one."""
        return self.arrays[INPUT]

    @property
    def row_bytes(self) -> int:
        """The size of one row. A string counts only as its pointer."""
        return max(1, sum(map(row_bytes, self.arrays.values())))
