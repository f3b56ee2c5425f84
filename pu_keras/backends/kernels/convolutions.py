"""Convolution, its transpose and pooling, as matrix products that XLA runs well on a CPU.

Images are float32, of a static shape (rows, height, width, channels).
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from pu_keras.backends.kernels import winograd

Pair = tuple[int, int]
Padding = tuple[Pair, Pair]
SHORT_PATCH = 112
"""Up to this many values in a patch, copying the patches out beats XLA's convolution."""


def padding_of(mode: str, sides: Pair, taps: Pair, strides: Pair) -> Padding:
    """The zeros before and after each axis, for `"same"` or `"valid"`."""
    down, across = (
        max(0, (math.ceil(side / stride) - 1) * stride + count - side) if mode == "same" else 0
        for side, count, stride in zip(sides, taps, strides, strict=True)
    )
    return (down // 2, down - down // 2), (across // 2, across - across // 2)


def convolve(
    images: tf.Tensor, kernel: tf.Tensor, strides: Pair, padding: Padding
) -> tf.Tensor | None:
    """The convolution, or None where XLA's own should be as fast.

    A stride is first turned into channels: each block of stride × stride pixels becomes one pixel.
    """
    rows, _, _, channels = images.shape
    *size, _, filters = kernel.shape
    padded = [images.shape[1 + i] + sum(padding[i]) for i in (0, 1)]
    outputs = [(padded[i] - size[i]) // strides[i] + 1 for i in (0, 1)]
    taps = [math.ceil(size[i] / strides[i]) for i in (0, 1)]
    blocks = [outputs[i] + taps[i] - 1 for i in (0, 1)]
    depth = channels * strides[0] * strides[1]
    short = depth * taps[0] * taps[1] <= SHORT_PATCH
    direct = rows * math.prod(outputs) * math.prod(kernel.shape)
    if not short and winograd.cost((*blocks, rows, depth), (*taps, depth, filters)) > direct:
        return None

    images = _resized(images, 1, padding, [blocks[i] * strides[i] for i in (0, 1)])
    kernel = _resized(kernel, 0, ((0, 0), (0, 0)), [taps[i] * strides[i] for i in (0, 1)])
    if short:
        images = tf.reshape(images, (rows, blocks[0], strides[0], blocks[1], -1))
        patches = [
            images[:, i : i + outputs[0], phase, j : j + outputs[1]]
            for i in range(taps[0])
            for phase in range(strides[0])
            for j in range(taps[1])
        ]
        kernel = tf.reshape(kernel, (-1, filters))
        result = tf.matmul(tf.reshape(tf.stack(patches, 3), (-1, kernel.shape[0])), kernel)
        return tf.reshape(result, (rows, *outputs, filters))
    images = _to_blocks(strides, images)
    kernel = tf.reshape(kernel, (taps[0], strides[0], taps[1], -1, filters))
    kernel = tf.reshape(tf.transpose(kernel, (0, 2, 1, 3, 4)), (*taps, depth, filters))
    return tf.transpose(winograd.convolve(images, kernel), (2, 0, 1, 3))


def _to_blocks(strides: Pair, images: tf.Tensor) -> tf.Tensor:
    """To (blocks down, blocks across, rows, the values of a block).

    One transposition would do, but XLA makes slow code of it when it follows padding.
    """

    @tf.custom_gradient
    def move(values: tf.Tensor) -> Any:
        down, across = strides
        phases = [values[:, i::down, j::across] for i in range(down) for j in range(across)]
        blocks = tf.concat([tf.transpose(phase, (1, 2, 0, 3)) for phase in phases], 3)
        return blocks, partial(_from_blocks, strides)

    return move(images)


def _from_blocks(strides: Pair, blocks: tf.Tensor) -> tf.Tensor:
    """The inverse of `_to_blocks`. Each is also the other's gradient."""

    @tf.custom_gradient
    def move(values: tf.Tensor) -> Any:
        down, across, rows, _ = values.shape
        values = tf.reshape(values, (down, across, rows, strides[0], -1))
        shape = rows, down * strides[0], across * strides[1], -1
        images = tf.reshape(tf.transpose(values, (2, 0, 3, 1, 4)), shape)
        return images, partial(_to_blocks, strides)

    return move(blocks)


def _resized(values: tf.Tensor, axis: int, padding: Padding, sides: list[int]) -> tf.Tensor:
    """Pads two axes in front, and pads or cuts them behind to `sides`."""
    widths, kept = [(0, 0)] * 4, [slice(None)] * 4
    for i, ((before, _), side) in enumerate(zip(padding, sides, strict=True), axis):
        widths[i], kept[i] = (before, max(0, side - before - values.shape[i])), slice(side)
    return tf.pad(values, widths)[tuple(kept)]


def convolve_transposed(images: tf.Tensor, kernel: tf.Tensor, strides: Pair) -> tf.Tensor | None:
    """The transposed convolution with "same" padding: the gradient of the plain one."""
    sides = images.shape[1] * strides[0], images.shape[2] * strides[1]
    zeros = tf.zeros((images.shape[0], *sides, kernel.shape[2]))
    padding = padding_of("same", sides, kernel.shape[:2], strides)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(zeros)
        unused = convolve(zeros, kernel, strides, padding)  # XLA drops the forward pass
    return None if unused is None else tape.gradient(unused, zeros, images)


def convolve_and_pool(images: tf.Tensor, kernel: tf.Tensor, padding: Padding) -> tf.Tensor | None:
    """A convolution without stride and then 2×2 max pooling, for outputs with even sides.

    The four corners of a pooling window are one convolution of stride 2, with shifted kernels.
    """
    shifted = [
        tf.pad(kernel, [(i, 1 - i), (j, 1 - j), (0, 0), (0, 0)]) for i in (0, 1) for j in (0, 1)
    ]
    corners = convolve(images, tf.concat(shifted, 3), (2, 2), padding)
    if corners is None:
        return None
    stacked = tf.transpose(tf.reshape(corners, (-1, 4, kernel.shape[3])), (1, 0, 2))
    return tf.reshape(_largest(stacked), (*corners.shape[:3], -1))


def pool(images: tf.Tensor, mode: str) -> tf.Tensor:
    """2×2 max pooling."""
    rows, height, width, channels = images.shape
    if mode == "same":
        widths = [(0, 0), (0, height % 2), (0, width % 2), (0, 0)]
        images = tf.pad(images, widths, constant_values=-math.inf)
    height, width = images.shape[1] // 2, images.shape[2] // 2
    windows = tf.reshape(images[:, : 2 * height, : 2 * width], (-1, 2, width, 2, channels))
    stacked = tf.reshape(tf.transpose(windows, (1, 3, 0, 2, 4)), (4, -1, channels))
    return tf.reshape(_largest(stacked), (rows, height, width, channels))


@tf.custom_gradient
def _largest(four: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], Any]]:
    """The maximum over the first axis. Of equal values the first gets the gradient, as in Keras."""
    a, b, c, d = tf.unstack(four)
    most = tf.maximum(tf.maximum(a, b), tf.maximum(c, d))
    winner = tf.where(a >= most, 0.0, tf.where(b >= most, 1.0, tf.where(c >= most, 2.0, 3.0)))
    return most, lambda slope: tf.where(winner == tf.range(4.0)[:, None, None], slope, 0.0)
