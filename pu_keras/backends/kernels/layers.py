"""Swaps the `call` of stock layers for an equal, faster one while a step is traced."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from pu_keras.backends.kernels import convolutions


@contextmanager
def lowered(candidates: Iterable[keras.layers.Layer]) -> Iterator[None]:
    """Inside the block, the layers that have a faster form use it. Subclasses are left alone."""
    trace = _Trace()
    calls: dict[type, Callable[..., tf.Tensor | None]] = {
        layers.Conv2D: trace.convolution,
        layers.Conv2DTranspose: _transposed_convolution,
        layers.MaxPooling2D: trace.pooling,
        layers.Dropout: _dropout,
    }
    swapped = [layer for layer in candidates if type(layer) in calls and _ordinary(layer)]
    for layer in swapped:
        vars(layer)["call"] = partial(_call, calls[type(layer)], layer)
    try:
        yield
    finally:
        for layer in swapped:
            del vars(layer)["call"]


def _ordinary(layer: layers.Layer) -> bool:
    return (
        "call" not in vars(layer)
        and layer.compute_dtype == "float32"
        and getattr(layer, "data_format", "channels_last") == "channels_last"
        and getattr(layer, "groups", 1) == 1
        and tuple(getattr(layer, "dilation_rate", (1, 1))) == (1, 1)
    )


def _call(fast: Callable[..., Any], layer: layers.Layer, inputs: tf.Tensor, **more: Any) -> Any:
    known = isinstance(inputs, tf.Tensor) and inputs.shape.is_fully_defined()
    result = fast(layer, inputs, **more) if known else None
    return type(layer).call(layer, inputs, **more) if result is None else result


class _Trace:
    """Remembers where each convolution's output came from, so that pooling can join it."""

    def __init__(self) -> None:
        self._sources: dict[Any, tuple[layers.Conv2D, tf.Tensor]] = {}

    def convolution(self, layer: layers.Conv2D, images: tf.Tensor) -> tf.Tensor:
        kernel = tf.convert_to_tensor(layer.kernel)
        result = convolutions.convolve(images, kernel, layer.strides, _padding(layer, images))
        result = layers.Conv2D.call(layer, images) if result is None else _finish(layer, result)
        rising = layer.activation in (keras.activations.linear, keras.activations.relu)
        even = result.shape[1] % 2 == result.shape[2] % 2 == 0
        if rising and even and tuple(layer.strides) == (1, 1):
            self._sources[result.ref()] = layer, images
        return result

    def pooling(self, layer: layers.MaxPooling2D, images: tf.Tensor) -> tf.Tensor | None:
        if not tuple(layer.pool_size) == tuple(layer.strides) == (2, 2):
            return None
        if images.ref() in self._sources:  # XLA drops the first convolution if nothing else uses it
            source, inputs = self._sources[images.ref()]
            kernel = tf.convert_to_tensor(source.kernel)
            pooled = convolutions.convolve_and_pool(inputs, kernel, _padding(source, inputs))
            if pooled is not None:
                return _finish(source, pooled)
        return convolutions.pool(images, layer.padding)


def _padding(layer: layers.Conv2D, images: tf.Tensor) -> convolutions.Padding:
    return convolutions.padding_of(
        layer.padding, images.shape[1:3], layer.kernel_size, layer.strides
    )


def _finish(layer: layers.Layer, result: tf.Tensor) -> tf.Tensor:
    return layer.activation(tf.nn.bias_add(result, layer.bias) if layer.use_bias else result)


def _transposed_convolution(layer: layers.Conv2DTranspose, images: tf.Tensor) -> tf.Tensor | None:
    if layer.padding != "same" or layer.output_padding is not None:
        return None
    kernel = tf.convert_to_tensor(layer.kernel)
    result = convolutions.convolve_transposed(images, kernel, layer.strides)
    return None if result is None else _finish(layer, result)


def _dropout(layer: layers.Dropout, inputs: tf.Tensor, training: bool = False) -> tf.Tensor | None:
    """Masks from TensorFlow's Philox. The generator that XLA picks takes ten times as long."""
    if not training or not 0 < layer.rate < 1 or layer.noise_shape is not None:
        return None
    seed = tf.cast(layer.seed_generator.next(), "int32")
    return tf.nn.experimental.stateless_dropout(inputs, layer.rate, seed, rng_alg="philox")
