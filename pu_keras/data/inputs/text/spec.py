"""What a document looks like."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pu_keras.data.inputs.raw import INPUT, Raw
from pu_keras.data.inputs.spec import Column, Inputs, InputSpec, Shown, Tensor
from pu_keras.data.inputs.text import documents
from pu_keras.data.inputs.text.documents import Authors
from pu_keras.data.inputs.text.words import WordUnits, candidates
from pu_keras.data.inputs.units import Units
from pu_keras.utils.limits import Limits

if TYPE_CHECKING:
    from pu_keras.data.inputs.encoding import Encoder


@dataclass(frozen=True)
class TextSpec(InputSpec):
    """A row is one string."""

    kind = "text"
    authors: Authors = field(default_factory=dict, compare=False, repr=False)

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {INPUT: Tensor((), "string")}

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "shape": (), "columns": ()}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        return cls()

    def layout(self) -> str:
        return "documents"

    def fitted(
        self,
        inputs: Inputs,
        index: np.ndarray,
        groups: np.ndarray | None = None,
        private: bool = False,
    ) -> Self:
        return replace(self, authors=documents.authors(inputs.rows[index], groups))

    def documents(self, inputs: Inputs, index: np.ndarray) -> np.ndarray:
        return inputs.rows[index]

    def encoder(self, raw: Raw, standardized: bool) -> "Encoder":
        from pu_keras.data.inputs.encoding import Encoder
        from pu_keras.data.inputs.text.encoding import topics

        return Encoder(self, topics(self, raw, self.authors))

    def views(self, raw: Raw, total: int, limits: Limits) -> dict[str, "Encoder"]:
        from pu_keras.data.inputs.text.encoding import views

        return views(self, raw, self.authors, total, limits)

    def measures(self, raw: Raw) -> tuple[tuple[Column, ...], np.ndarray]:
        return documents.measures("the text", raw)

    def units(
        self,
        raw: Raw,
        references: np.ndarray,
        cells: Sequence[dict[str, str]] | None,
        score: Callable[[Raw], np.ndarray],
    ) -> Units:
        return WordUnits(raw, candidates(raw.tolist(), score))

    def show(self, inputs: Inputs, index: np.ndarray) -> list[Shown]:
        return [Shown(documents={"text": document}) for document in inputs.rows[index]]
