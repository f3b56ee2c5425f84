"""The form of the rows that a network reads."""

from dataclasses import dataclass
from typing import Any, Self

import keras
import tensorflow as tf

from pu_keras.inputs.raw import INPUT, Raw, named
from pu_keras.inputs.spec import Tensor


@dataclass(frozen=True)
class RowForm:
    """One float32 tensor, or a dict of named tensors of any types. Shapes are those of one row."""

    tensors: dict[str, Tensor]
    is_dict: bool

    @classmethod
    def of(cls, rows: Any) -> Self:
        """The form of a batch of tensors, or of their specs."""
        tensors = {
            name: Tensor(tuple(tensor.shape[1:]), tf.as_dtype(tensor.dtype).name)
            for name, tensor in named(rows).items()
        }
        return cls(tensors, isinstance(rows, dict))

    @property
    def shape(self) -> Any:
        """A shape, or a dict of shapes."""
        return self._pack({name: tensor.shape for name, tensor in self.tensors.items()})

    @property
    def batch_shape(self) -> Any:
        return self._pack({name: (None, *tensor.shape) for name, tensor in self.tensors.items()})

    @property
    def not_floats(self) -> dict[str, str]:
        """The type of each tensor that doesn't hold floats."""
        return {n: t.dtype for n, t in self.tensors.items() if "float" not in t.dtype}

    def zeros(self, count: int) -> Raw:
        """A batch of zeros and empty strings."""
        return self._pack(
            {n: tf.zeros((count, *t.shape), t.dtype) for n, t in self.tensors.items()}
        )

    def symbols(self) -> Raw:
        """A batch of Keras's symbolic tensors."""
        return self._pack({n: keras.Input(t.shape, dtype=t.dtype) for n, t in self.tensors.items()})

    def cast(self, rows: Raw) -> Raw:
        """A batch in these types."""
        return self._pack({n: tf.cast(named(rows)[n], t.dtype) for n, t in self.tensors.items()})

    def _pack(self, values: dict[str, Any]) -> Any:
        return values if self.is_dict else values[INPUT]

    def __str__(self) -> str:
        if not self.is_dict:
            return f"rows of shape {self.shape}"
        tensors = sorted(self.tensors.items())
        return "the inputs " + ", ".join(f"{name} ({t.dtype}, {t.shape})" for name, t in tensors)
