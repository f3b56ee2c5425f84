"""What a row of named inputs looks like."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pu_keras.data.inputs.array.checks import are_images
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.spec import Column, Inputs, InputSpec, Shown, Tensor
from pu_keras.utils.errors import PUError
from pu_keras.utils.limits import Limits

if TYPE_CHECKING:
    from pu_keras.data.inputs.encoding import Encoder

SHOWN_VALUES = 12


@dataclass(frozen=True)
class NamedSpec(InputSpec):
    """A row is a dict of arrays. Floats become float32, and all other types stay what they are."""

    kind = "named"
    inputs: dict[str, Tensor]

    @property
    def tensors(self) -> dict[str, Tensor]:
        return self.inputs

    def to_json(self) -> dict[str, Any]:
        inputs = {name: tensor._asdict() for name, tensor in self.inputs.items()}
        return {"kind": self.kind, "inputs": inputs}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        inputs = value["inputs"].items()
        return cls({name: Tensor(tuple(each["shape"]), each["dtype"]) for name, each in inputs})

    def layout(self) -> str:
        tensors = sorted(self.inputs.items())
        return "the inputs " + ", ".join(f"{name} ({t.dtype}, {t.shape})" for name, t in tensors)

    def pack(self, arrays: dict[str, Any]) -> Raw:
        return arrays

    def encoder(self, raw: Raw, standardized: bool) -> "Encoder":
        from pu_keras.data.inputs import encoding

        if not standardized:
            return encoding.unchanged(self)
        return self.views(raw, 0, Limits())["standard"]

    def views(self, raw: Raw, total: int, limits: Limits) -> dict[str, "Encoder"]:
        from pu_keras.data.inputs import encoding

        encoding.refuse_backbone(self, limits)
        for name, tensor in self.inputs.items():
            if tensor.dtype == "string":
                raise PUError(
                    f"The input {name!r} holds strings, which only a network of your own can read "
                    "from a dict. Use `fit`, or give the rows as a pandas or polars frame."
                )
        return encoding.column_views(self, raw)

    def features(self, raw: Raw) -> tuple[tuple[Column, ...], np.ndarray]:
        names = [
            name
            for name, tensor in self.inputs.items()
            if tensor.dtype != "string" and math.prod(tensor.shape) == 1
        ]
        if not names:
            return super().features(raw)
        values = np.stack([raw[name].ravel() for name in names], axis=1).astype(np.float32)
        return tuple(Column(name, "number") for name in names), values

    def with_features(self, raw: Raw, values: np.ndarray) -> Raw:
        changed = dict(raw)
        for column, new in zip(self.features(raw)[0], values.T, strict=True):
            old = raw[column.name]
            changed[column.name] = new.astype(old.dtype).reshape(old.shape)
        return changed

    def show(self, inputs: Inputs, index: np.ndarray) -> list[Shown]:
        raw = self.raw(inputs, index)
        picture = next((name for name, rows in raw.items() if are_images(rows)), None)
        return [
            Shown(
                cells={name: _text(rows[i]) for name, rows in raw.items() if name != picture},
                picture=None if picture is None else np.atleast_3d(raw[picture][i]),
            )
            for i in range(len(index))
        ]


def _text(value: Any) -> str:
    values = np.ravel(value)
    return ", ".join(map(str, values[:SHOWN_VALUES])) + ", …" * (len(values) > SHOWN_VALUES)
