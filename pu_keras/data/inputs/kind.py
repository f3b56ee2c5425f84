"""`InputKind`: how one kind of input is recognized, read and served."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.spec import Inputs, InputSpec

if TYPE_CHECKING:
    from pu_keras.data.inputs.serving import Serving

POSITIVE, UNKNOWN, NEGATIVE = 1, 0, -1
"""The three values of a label."""

Sources = dict[str, Any]
"""Training input by its role: "rows", or "positive" and "unlabeled", and perhaps "negative".
Further inputs of a role are "unlabeled 2" and so on, and those that came later are "added 1"."""
ADDED = "added"


def base_role(role: str) -> str:
    """The role without its number."""
    return role.partition(" ")[0]


def label_of(role: str) -> int:
    """The label that a source gives to all of its rows."""
    return {"positive": POSITIVE, "negative": NEGATIVE}.get(base_role(role), UNKNOWN)


def is_added(role: str) -> bool:
    return base_role(role) == ADDED


def in_order(sources: Sources) -> Sources:
    """The sources in the order of their rows."""
    order = ["rows", "positive", "unlabeled", ADDED, "negative"]
    return dict(sorted(sources.items(), key=lambda item: order.index(base_role(item[0]))))


def labeled_by_role(inputs: Inputs, counts: dict[str, int]) -> Inputs:
    """The rows of sources that have no labels of their own, given how many each role has."""
    labels = np.repeat([*map(label_of, counts)], [*counts.values()]).astype(np.int8)
    numbers = np.concatenate([np.arange(count) for count in counts.values()])
    extra = int(np.count_nonzero(labels == NEGATIVE))
    return replace(inputs, numbers=numbers, labels=labels, extra_negatives=extra, counts=counts)


class Chunk(NamedTuple):
    """Some rows of new input.

    Attributes:
        raw: The rows, as the model takes them.
        kept: Text that goes with each row into the output, by column.
        failed: Which rows could not be read, for the kinds that go on after such a row. Their
            `kept` has the "file" and the "error".
        inputs: The rows as they were read, where `raw` loses something, such as a rare category.
        warnings: Probable misreadings, which the reader has printed.
        signs: For each row, 1 or -1 if its class is known, and else 0, if that was asked for.
    """

    raw: Raw
    kept: dict[str, np.ndarray]
    failed: np.ndarray | None = None
    inputs: Inputs | None = None
    warnings: tuple[str, ...] = ()
    signs: np.ndarray | None = None


class InputKind(ABC):
    """One kind of input. A subclass stands in each kind's folder, and has a line in `registry`."""

    spec: type[InputSpec]
    description: str
    """What messages call such input, as in "a table"."""
    options: tuple[str, ...] = ()
    """The keyword arguments that `read` takes."""

    def spec_from_json(self, value: dict[str, Any]) -> InputSpec:
        """The spec that `InputSpec.to_json` described."""
        return self.spec.from_json(value)

    @abstractmethod
    def claims(self, source: Any) -> bool:
        """Whether `source` is of this kind. A `.npy` file or a data set arrives as its arrays."""

    @abstractmethod
    def read(self, sources: Sources, **options: Any) -> Inputs:
        """Reads training input."""

    @abstractmethod
    def read_new(self, spec: Any, source: Any, **options: Any) -> Iterator[Chunk]:
        """Reads input for a classifier that was trained on `spec`, a few megabytes at a time."""

    @abstractmethod
    def serving(self, spec: Any) -> "Serving":
        """How exports take rows of `spec`."""


def is_path(source: Any) -> bool:
    """Whether `source` names a file or a folder."""
    return isinstance(source, str | os.PathLike)


def is_npy(source: Any) -> bool:
    """Whether `source` names a NumPy file."""
    return is_path(source) and Path(source).suffix.lower() == ".npy"


def name_of(source: Any) -> str:
    """What a message calls `source`."""
    return str(source) if is_path(source) else type(source).__name__
