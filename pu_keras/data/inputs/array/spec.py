"""What a row of an array looks like."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pu_keras.data.inputs.raw import INPUT, Raw
from pu_keras.data.inputs.spec import Column, Inputs, InputSpec, Shown, Tensor
from pu_keras.utils.limits import Limits

if TYPE_CHECKING:
    from pu_keras.data.inputs.encoding import Encoder

SHOWN_VALUES = 60


@dataclass(frozen=True)
class ArraySpec(InputSpec):
    """A row is float32 numbers of one shape. With three axes, they are taken for a picture's."""

    kind = "array"
    shape: tuple[int, ...]

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {INPUT: Tensor(self.shape, "float32")}

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "shape": self.shape, "columns": ()}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        return cls(tuple(value["shape"]))

    def layout(self) -> str:
        return f"array rows of shape {self.shape}"

    def encoder(self, raw: Raw, standardized: bool) -> "Encoder":
        from pu_keras.data.inputs import encoding

        if not standardized:
            return encoding.unchanged(self)
        if len(self.shape) > 1:
            return encoding.rescaled(self, float(raw.min()), float(np.ptp(raw)) or 1.0)
        return encoding.Encoder(self, encoding.fit_columns(raw, "standard"))

    def views(self, raw: Raw, total: int, limits: Limits) -> dict[str, "Encoder"]:
        from pu_keras.data.inputs import encoding, own_backbone

        if own := own_backbone.views(encoding.unchanged(self), raw, limits):
            return own
        encoding.refuse_backbone(self, limits)
        if len(self.shape) == 3:
            return {"pixels": self.encoder(raw, standardized=True)}
        return encoding.column_views(self, raw)

    def features(self, raw: Raw) -> tuple[tuple[Column, ...], np.ndarray]:
        if len(self.shape) > 1:
            return super().features(raw)
        return tuple(Column(f"number {i}", "number") for i in range(self.shape[0])), raw

    def show(self, inputs: Inputs, index: np.ndarray) -> list[Shown]:
        rows = self.raw(inputs, index)
        if len(self.shape) == 3 and self.shape[2] <= 4:
            pixels = (rows - rows.min()) * (255 / (np.ptp(rows) or 1))
            return [Shown(picture=picture) for picture in pixels.astype(np.uint8)]
        return [_shown_numbers(row) for row in rows]


def _shown_numbers(row: np.ndarray) -> Shown:
    """The first numbers as cells, and all of a long or many-sided row for a plot."""
    cells = {f"number {i}": f"{v:.7g}" for i, v in enumerate(row.flat[:SHOWN_VALUES])}
    if row.size > SHOWN_VALUES:
        cells["more numbers"] = f"{row.size - SHOWN_VALUES:,}, which only a page's plot shows"
    is_plotted = row.ndim > 1 or row.size > SHOWN_VALUES
    return Shown(cells, series=row.reshape(len(row), -1) if is_plotted else None)
