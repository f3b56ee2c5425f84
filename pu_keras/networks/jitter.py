"""Quick augmentation for small images."""

from typing import Any

import keras
import tensorflow as tf


@keras.saving.register_keras_serializable("pu_keras")
class Jitter(keras.layers.Layer):
    """Shifts, stretches and mirrors each image at random while training.

    `strength` and `mirror` are weights, so they can change without compiling again. The
    resampling is two small matrix products, which is far quicker than a general warp.
    """

    SHIFT, STRETCH = 0.08, 0.12

    def __init__(self, **kwargs: Any):
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.strength = self.add_weight((), "ones", trainable=False, name="strength")
        self.mirror = self.add_weight((), "zeros", trainable=False, name="mirror")
        self.seeds = keras.random.SeedGenerator(0)
        self.built = True

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training:
            return images
        _, height, width, channels = images.shape
        draw = keras.random.uniform((5, tf.shape(images)[0], 1, 1), -1, 1, "float32", self.seeds)
        sign = tf.where(draw[4] * self.mirror > 0, -1.0, 1.0)
        rows = self._resampler(height, draw[0], draw[1], 1.0)
        columns = self._resampler(width, draw[2], draw[3], sign)
        images = rows @ tf.reshape(images, (-1, height, width * channels))
        return tf.einsum(
            "bvw,bhwc->bhvc", columns, tf.reshape(images, (-1, height, width, channels))
        )

    def _resampler(self, length: int, shift: tf.Tensor, stretch: tf.Tensor, sign: Any) -> tf.Tensor:
        """Linear interpolation weights, from each new pixel to each old one."""
        edge = (length - 1) / 2
        pixels = tf.range(length, dtype="float32") - edge
        source = pixels[:, None] * sign * (1 + self.STRETCH * self.strength * stretch)
        source = tf.clip_by_value(source + self.SHIFT * length * self.strength * shift, -edge, edge)
        return tf.nn.relu(1 - tf.abs(source - pixels))
