"""The parts of TensorFlow's graph that all kinds of input share in an export."""

from typing import Any

import tensorflow as tf

from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.spec import InputSpec, Tensor


def tensor_specs(tensors: dict[str, Tensor]) -> list[tf.TensorSpec]:
    """The tensors of any number of rows."""
    return [tf.TensorSpec((None, *shape), dtype, name) for name, (shape, dtype) in tensors.items()]


def finite_rows(spec: InputSpec, tensors: tuple[Any, ...]) -> Raw:
    for tensor in tensors:
        if tensor.dtype.is_floating:
            require(tf.math.is_finite(tensor), tensor, "The input must be finite.")
    return spec.pack(dict(zip(spec.tensors, tensors, strict=True)))


def require(good: tf.Tensor, values: tf.Tensor, rule: str) -> None:
    """Fails the request unless all `values` are `good`."""
    received = tf.gather_nd(values, tf.where(~good)[:1])
    tf.raw_ops.Assert(condition=tf.reduce_all(good), data=[f"{rule} Received:", received])
