"""The form of the rows that a network reads."""

from dataclasses import dataclass
from typing import Any, Self

import keras
from keras import ops

from pu_keras.backends import check_tensorflow
from pu_keras.data.inputs.raw import Raw, each, named


@dataclass(frozen=True)
class RowForm:
    """One float32 tensor, or a dict of named tensors of any types.

    Attributes:
        shape: The shape of one row, or a dict of such shapes.
        not_floats: The type of each named tensor that doesn't hold floats.
    """

    shape: Any
    not_floats: dict[str, str]

    @classmethod
    def of(cls, rows: Any) -> Self:
        """The form of a batch of tensors, or of their specs."""
        types = {n: keras.backend.standardize_dtype(t.dtype) for n, t in named(rows).items()}
        not_floats = {name: dtype for name, dtype in types.items() if "float" not in dtype}
        return cls(each(lambda tensor: tuple(tensor.shape[1:]), rows), not_floats)

    @property
    def batch_shape(self) -> Any:
        return each(lambda shape: (None, *shape), self.shape)

    def zeros(self, count: int) -> Raw:
        """A batch of zeros and empty strings."""
        if "string" in self.not_floats.values():
            check_tensorflow("Text")
        return self._typed(lambda shape, dtype: ops.zeros((count, *shape), dtype), self.shape)

    def symbols(self) -> Raw:
        """A batch of Keras's symbolic tensors."""
        return self._typed(lambda shape, dtype: keras.Input(shape, dtype=dtype), self.shape)

    def cast(self, rows: Raw) -> Raw:
        """A batch in these types."""
        return self._typed(ops.cast, rows)

    def _typed(self, function: Any, values: Raw) -> Raw:
        if not isinstance(self.shape, dict):
            return function(values, "float32")
        return {n: function(values[n], self.not_floats.get(n, "float32")) for n in self.shape}

    def __str__(self) -> str:
        if not isinstance(self.shape, dict):
            return f"rows of shape {self.shape}"
        inputs = self._typed(lambda shape, dtype: f"({dtype}, {shape})", self.shape)
        return "the inputs " + ", ".join(f"{name} {inputs[name]}" for name in sorted(inputs))
