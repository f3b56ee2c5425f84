"""What an image looks like."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pu_keras.data.inputs.raw import INPUT, Raw
from pu_keras.data.inputs.spec import Column, Inputs, InputSpec, Shown, Tensor
from pu_keras.utils.limits import Limits

if TYPE_CHECKING:
    from pu_keras.data.inputs.encoding import Encoder


@dataclass(frozen=True)
class ImageSpec(InputSpec):
    """A row is uint8 pixels of shape (height, width, channels). Networks get them in [0, 1]."""

    kind = "image"
    shape: tuple[int, ...]

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {INPUT: Tensor(self.shape, "uint8")}

    @property
    def takes_files(self) -> bool:
        """Whether any image file can be brought to this shape."""
        return self.shape[2] in (1, 3)

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "shape": self.shape, "columns": ()}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        return cls(tuple(value["shape"]))

    def layout(self) -> str:
        return f"image rows of shape {self.shape}"

    def encoder(self, raw: Raw, standardized: bool) -> "Encoder":
        from pu_keras.data.inputs import encoding

        return encoding.rescaled(self, 0, 255)

    def views(self, raw: Raw, total: int, limits: Limits) -> dict[str, "Encoder"]:
        from pu_keras.data.inputs import own_backbone
        from pu_keras.data.inputs.image import backbones

        pixels = self.encoder(raw, standardized=True)
        if own := own_backbone.views(pixels, raw, limits):
            return own
        embedding = None if limits.quick else backbones.embedding(pixels, raw, total, limits)
        return {"pixels": pixels} if embedding is None else {"embedding": embedding}

    def measures(self, raw: Raw) -> tuple[tuple[Column, ...], np.ndarray]:
        step = max(1, min(self.shape[:2]) // 16)
        pixels = raw[:, ::step, ::step].astype(np.float32)
        columns = Column("brightness", "number"), Column("contrast", "number")
        return columns, np.stack([pixels.mean((1, 2, 3)), pixels.std((1, 2)).mean(1)], axis=1)

    def sketch(self, inputs: Inputs, index: np.ndarray) -> np.ndarray:
        height, width, channels = self.shape
        step = max(1, round(min(height, width) / 14))
        pixels = self.raw(inputs, index)[:, : height // step * step, : width // step * step]
        blocks = pixels.reshape(len(index), height // step, step, width // step, step, channels)
        return np.sqrt(blocks.mean(axis=(2, 4), dtype=np.float32)).reshape(len(index), -1)

    def show(self, inputs: Inputs, index: np.ndarray) -> list[Shown]:
        return [Shown(picture=picture) for picture in self.raw(inputs, index)]
