"""Reads dicts of arrays."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.data.inputs import kind, raw
from pu_keras.data.inputs.array.checks import check_finite, joined
from pu_keras.data.inputs.datasets import in_parts
from pu_keras.data.inputs.kind import Chunk, InputKind, Sources
from pu_keras.data.inputs.named.spec import NamedSpec
from pu_keras.data.inputs.spec import Inputs, Tensor
from pu_keras.utils.errors import PUError

if TYPE_CHECKING:
    from pu_keras.data.inputs.serving import Serving

CHUNK_ROWS = 4096


class NamedKind(InputKind):
    spec = NamedSpec
    description = "a dict of arrays"

    def claims(self, source: Any) -> bool:
        return isinstance(source, Mapping)

    def read(self, sources: Sources, **options: Any) -> Inputs:
        parts = {role: _arrays(role, source) for role, source in sources.items()}
        first = next(iter(parts.values()))
        _check_names(list(first))
        spec = NamedSpec({name: _tensor(array) for name, array in first.items()})
        for role, part in parts.items():
            if set(part) != set(first):
                raise PUError(f"`{role}` must have the inputs {list(first)}. Received: {[*part]}")
        parts = {role: _conformed(role, part, spec) for role, part in parts.items()}
        arrays = {name: joined({r: part[name] for r, part in parts.items()}) for name in first}
        counts = {role: raw.count(part) for role, part in parts.items()}
        return kind.labeled_by_role(Inputs(spec, arrays), counts)

    def read_new(self, spec: NamedSpec, source: Any, **options: Any) -> Iterator[Chunk]:
        spec.refuse_table_options(options)
        for part in in_parts("x", source):
            if not isinstance(part, Mapping) or not set(part) >= set(spec.inputs):
                found = list(part) if isinstance(part, Mapping) else kind.name_of(source)
                raise PUError(
                    f"This classifier reads a dict with {spec.layout()}. Received: {found}"
                )
            arrays = _conformed("x", _arrays("x", {name: part[name] for name in spec.inputs}), spec)
            for start in range(0, raw.count(arrays), CHUNK_ROWS):
                yield Chunk(raw.pick(arrays, slice(start, start + CHUNK_ROWS)), {})

    def serving(self, spec: NamedSpec) -> "Serving":
        from pu_keras.data.inputs.serving import Serving

        return Serving(spec)


def _check_names(names: list[Any]) -> None:
    """Refuses a name that an export could not take as it is."""
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise PUError(
                "An input's name must start with a letter, and hold only letters, digits and "
                f"underscores. Received: {name!r}"
            )
    if len({name.lower() for name in names}) < len(names):
        raise PUError(f"The inputs' names must differ in more than their case. Received: {names}")


def _arrays(role: str, source: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Each value as an array, with strings as objects. All must have the same number of rows."""
    arrays = {}
    for name, value in source.items():
        subject = f"The input {name!r} of `{role}`"
        try:
            array = np.asarray(value)
        except ValueError as error:
            raise PUError(f"{subject} must have rows of one shape: {error}") from error
        if not array.ndim or not array.size:
            raise PUError(f"{subject} must hold rows. Received shape: {array.shape}")
        if array.dtype.kind == "f":
            check_finite(subject, array)
        elif array.dtype.kind not in "biu":
            array = _strings(subject, array)
        arrays[name] = array
    lengths = {name: len(array) for name, array in arrays.items()}
    if len(set(lengths.values())) != 1:
        raise PUError(f"`{role}` must hold arrays with one number of rows. Received: {lengths}")
    return arrays


def _strings(subject: str, array: np.ndarray) -> np.ndarray:
    values = [v.decode(errors="replace") if isinstance(v, bytes) else v for v in array.flat]
    for value in values:
        if not isinstance(value, str):
            raise PUError(f"{subject} must hold numbers, booleans or strings. Received: {value!r}")
    return np.array(list(map(str, values)), object).reshape(array.shape)


def _tensor(array: np.ndarray) -> Tensor:
    """Integers take a type that TFLite has."""
    dtype = {"f": "float32", "O": "string"}.get(array.dtype.kind, array.dtype.name)
    if dtype not in ("float32", "string", "bool", "uint8", "int32"):
        dtype = "int32" if array.itemsize < 4 else "int64"
    return Tensor(array.shape[1:], dtype)


def _conformed(role: str, arrays: dict[str, np.ndarray], spec: NamedSpec) -> dict[str, np.ndarray]:
    """The arrays in the spec's types and shapes, where that loses nothing."""
    result = {}
    for name, (shape, dtype) in spec.inputs.items():
        array = arrays[name]
        fits = array.shape[1:] == shape or {array.shape[1:], shape} == {(), (1,)}
        if fits and (array.dtype == object) == (dtype == "string"):
            with np.errstate(invalid="ignore"):
                result[name] = array.astype(object if dtype == "string" else dtype, copy=False)
            if dtype == "float32" or np.array_equal(result[name], array):
                result[name] = result[name].reshape(len(array), *shape)
                continue
        raise PUError(
            f"The input {name!r} of `{role}` must hold {dtype} rows of shape {shape}. "
            f"Received: {array.dtype} rows of shape {array.shape[1:]}"
        )
    return result
