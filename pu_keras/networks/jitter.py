"""Quick augmentation for small images."""

from typing import Any

import keras
from keras import ops

from pu_keras.backends import backend
from pu_keras.utils.internals import sublayers


@keras.saving.register_keras_serializable("pu_keras")
class Jitter(keras.layers.Layer):
    """Shifts, stretches, shears, turns and mirrors each image at random while training.

    `strength` and `mirror` are weights, so they can change without compiling again. Unlike Keras's
    own augmentation layers, it compiles under XLA and resamples only once.
    """

    SHIFT, STRETCH, TURN, SHEAR = 0.07, 0.12, 0.15, 0.1

    def __init__(self, **kwargs: Any):
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.strength = self.add_weight((), "ones", trainable=False, name="strength")
        self.mirror = self.add_weight((), "zeros", trainable=False, name="mirror")
        self.seeds = keras.random.SeedGenerator(0)
        self.built = True

    def call(self, images: Any, training: bool = False) -> Any:
        if not training:
            return images
        _, height, width, channels = images.shape
        draw = keras.random.uniform((7, ops.shape(images)[0], 1, 1), -1, 1, "float32", self.seeds)
        down, right, tall, wide, turn, shear = ops.unstack(draw[:6] * self.strength.value)
        y = ops.arange(height, dtype="float32")[:, None] - (height - 1) / 2
        x = ops.arange(width, dtype="float32") - (width - 1) / 2
        x = x * (1 - 2 * ops.cast(draw[6] * self.mirror.value > 0, "float32"))
        rows = (1 + self.STRETCH * tall) * y + self.TURN * turn * x + self.SHIFT * height * down
        columns = (1 + self.STRETCH * wide) * x + (self.SHEAR * shear - self.TURN * turn) * y
        columns = columns + self.SHIFT * width * right

        pixels = ops.reshape(images, (-1, channels))
        first = ops.arange(ops.shape(images)[0])[:, None, None] * (height * width)
        return sum(
            backend.gather(pixels, first + row * width + column) * (share * part)[..., None]
            for row, share in _neighbours(rows, height)
            for column, part in _neighbours(columns, width)
        )


def jitter_of(network: keras.Layer) -> Jitter:
    """The network's `Jitter`, which it must have."""
    return next(layer for layer in sublayers(network) if isinstance(layer, Jitter))


def is_mirroring_harmless(gain: float, mirrored_gain: float) -> bool:
    """From what a network gains over knowing nothing, on held-out images and on their mirrors."""
    return mirrored_gain > 0.95 * gain > 0


def _neighbours(place: Any, length: int) -> list[tuple[Any, Any]]:
    """The two pixels around each place, which is counted from the centre, and their weights."""
    place = ops.clip(place + (length - 1) / 2, 0, length - 1)
    before = ops.cast(place, "int32")
    beyond = place - ops.floor(place)
    return [(before, 1 - beyond), (ops.minimum(before + 1, length - 1), beyond)]
