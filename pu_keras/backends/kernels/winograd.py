"""Winograd's convolution (Lavin and Gray 2016), with its transforms as matrix products.

Along one axis, y = A·((G·w) ⊙ (B·x)) gives m outputs of r taps from m + r − 1 products, not m·r.
"""

import math
from functools import cache, partial
from typing import Any

import numpy as np
import tensorflow as tf

POINTS = (0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5)
"""With infinity, the points of interpolation. More would lose too many digits in float32."""
MOST_TAPS = 5


@cache
def transforms(size: int, taps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A, G and B for an axis of `size` inputs, which is cut into tiles of near-equal length."""
    outputs = size - taps + 1
    tiles = np.array_split(np.arange(outputs), math.ceil(outputs / (len(POINTS) + 2 - taps)))
    a, g, b = [], [], []
    for tile in tiles:
        count = len(tile) + taps - 1
        a.append(_evaluation(count, len(tile)) @ np.eye(outputs)[tile])
        g.append(_evaluation(count, taps))
        b.append(np.linalg.inv(_evaluation(count, count)).T @ np.eye(size)[tile[0] :][:count])
    return np.vstack(a).T, np.vstack(g), np.vstack(b)


def _evaluation(count: int, terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at `count` points, the last at infinity."""
    return np.vstack([np.vander(POINTS[: count - 1], terms, increasing=True), np.eye(terms)[-1]])


def cost(images: tuple[int, ...], kernel: tuple[int, ...]) -> float:
    """The multiplications of `convolve`, with the kernel's transform counted as 32 more rows."""
    height, width, count, inputs = images
    if max(kernel[:2]) > MOST_TAPS:
        return math.inf
    points = len(transforms(height, kernel[0])[1]) * len(transforms(width, kernel[1])[1])
    outputs = kernel[3]
    moving = (inputs + outputs) * (height + width)
    return points * (count * (inputs * outputs + moving) + 32 * inputs * outputs)


def convolve(images: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Without stride or padding. Images and result are (height, width, rows, channels)."""
    a, g, b = zip(*(transforms(images.shape[i], kernel.shape[i]) for i in (0, 1)), strict=True)
    taps = tf.reshape(kernel, (kernel.shape[0] * kernel.shape[1], -1))
    weights = tf.matmul(tf.constant(np.kron(*g), "float32"), taps)
    weights = tf.reshape(weights, (len(g[0]), len(g[1]), *kernel.shape[2:]))
    return _along_both(a, tf.matmul(_along_both(b, images), weights))


def _along_both(matrices: tuple[np.ndarray, ...], values: tf.Tensor) -> tf.Tensor:
    down, across = (matrix.astype(np.float32) for matrix in matrices)
    height, width, *rest = values.shape
    values = tf.reshape(_times(down, tf.reshape(values, (height, -1))), (len(down), width, -1))
    values = _times(np.tile(across, (len(down), 1, 1)), values)
    return tf.reshape(values, (len(down), len(across), *rest))


def _times(matrix: np.ndarray, values: tf.Tensor) -> tf.Tensor:
    """matrix · values. Its gradient transposes the constant, since XLA is slower if it must."""

    @tf.custom_gradient
    def product(right: tf.Tensor) -> Any:
        return tf.matmul(matrix, right), partial(_times, np.swapaxes(matrix, -1, -2))

    return product(values)
