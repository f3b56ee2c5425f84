"""Reads arrays."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.data.inputs import kind
from pu_keras.data.inputs.array.checks import are_images, as_rows, joined
from pu_keras.data.inputs.array.spec import ArraySpec
from pu_keras.data.inputs.datasets import in_parts
from pu_keras.data.inputs.kind import Chunk, InputKind, Sources
from pu_keras.data.inputs.raw import INPUT
from pu_keras.data.inputs.rows import in_chunks
from pu_keras.data.inputs.spec import Inputs
from pu_keras.utils.errors import PUError

if TYPE_CHECKING:
    from pu_keras.data.inputs.serving import Serving


class ArrayKind(InputKind):
    """Takes whatever no other kind claims, and refuses it unless it holds numbers."""

    spec = ArraySpec
    description = "an array of numbers"

    def claims(self, source: Any) -> bool:
        return True

    def read(self, sources: Sources, **options: Any) -> Inputs:
        parts = {role: as_rows(role, source) for role, source in sources.items()}
        rows = joined(parts)
        inputs = Inputs(ArraySpec(tuple(rows.shape[1:])), {INPUT: rows})
        return kind.labeled_by_role(inputs, {role: len(part) for role, part in parts.items()})

    def read_new(self, spec: ArraySpec, source: Any, **options: Any) -> Iterator[Chunk]:
        spec.refuse_table_options(options)
        if kind.is_path(source) and not kind.is_npy(source):
            raise PUError(
                f"This classifier reads {spec.layout()}, such as a .npy file holds. "
                f"Received: {source}"
            )
        name = str(source) if kind.is_path(source) else "`x`"
        for part in in_parts("x", source):
            rows = as_rows("x", part)
            if are_images(rows):
                raise PUError(
                    f"{name} must hold numbers, not uint8 images, like the training data. "
                    f"Received: {rows.dtype} rows of shape {rows.shape[1:]}"
                )
            if rows.shape[1:] != spec.shape:
                raise PUError(
                    f"The rows of {name} must have the shape {spec.shape}. "
                    f"Received: {rows.shape[1:]}"
                )
            for chunk in in_chunks(rows):
                yield Chunk(chunk.astype(np.float32, copy=False), {})

    def serving(self, spec: ArraySpec) -> "Serving":
        from pu_keras.data.inputs.serving import Serving

        return Serving(spec)
