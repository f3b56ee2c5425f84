"""Every input kind. Other code reaches a kind through these functions, and never asks which."""

import os
from collections.abc import Iterator
from typing import Any

from pu_keras.data.inputs.array.kind import ArrayKind
from pu_keras.data.inputs.image.kind import ImageKind
from pu_keras.data.inputs.kind import Chunk, InputKind, is_path
from pu_keras.data.inputs.named.kind import NamedKind
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.data.inputs.table.kind import TableKind
from pu_keras.data.inputs.text.kind import TextKind
from pu_keras.utils.errors import PUError

KINDS: list[InputKind] = [  # the first that claims a source reads it
    TableKind(),
    NamedKind(),
    TextKind(),
    ImageKind(),
    ArrayKind(),
]


def claiming(source: Any) -> InputKind:
    """The kind that reads `source`."""
    return next(kind for kind in KINDS if kind.claims(source))


def kind_of(spec: InputSpec) -> InputKind:
    """The kind that `spec` belongs to."""
    return _named(spec.kind)


def spec_from_json(value: dict[str, Any]) -> InputSpec:
    """The spec that `InputSpec.to_json` described."""
    return _named(value["kind"]).spec_from_json(value)


def read_new(spec: InputSpec, source: Any, **options: Any) -> Iterator[Chunk]:
    """Reads whatever a user wants scored by a classifier that was trained on `spec`."""
    if is_path(source) and not os.path.exists(source):  # noqa: PTH110 (it takes any long text)
        reads_text = any(tensor.dtype == "string" for tensor in spec.tensors.values())
        advice = " To score one document, pass a list of one string." if reads_text else ""
        raise PUError(f"{str(source)[:300]} does not exist.{advice}")
    return kind_of(spec).read_new(spec, source, **options)


def _named(name: str) -> InputKind:
    for kind in KINDS:
        if kind.spec.kind == name:
            return kind
    raise PUError(f"This release has no input of the kind {name!r}. Upgrade pu-keras.")
