"""Frozen pretrained backbones from keras-hub, as networks from pixels to one vector."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras.errors import PUError, needs_extra

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Preset:
    """A backbone that `train` may pick. Sides are multiples of `stride`."""

    name: str
    megabytes: float
    stride: int
    gigaflops_at_224: float


PRESETS = (  # best first; both are under the Apache 2.0 licence
    Preset("hf://facebook/dinov2-small", megabytes=92, stride=14, gigaflops_at_224=12.0),
    Preset("hf://timm/resnet18.a1_in1k", megabytes=47, stride=32, gigaflops_at_224=3.7),
)


class BackboneUnavailable(PUError):
    """keras-hub is missing, or the weights could not be loaded."""


@keras.saving.register_keras_serializable("pu_keras")
class BackboneInput(keras.layers.Layer):
    """Turns images in [0, 1] into square RGB ones with ImageNet's normalization.

    Bicubic resizing is two matrix products here, since neither XLA nor TFLite has the operation.
    """

    def __init__(self, side: int, **kwargs: Any):
        super().__init__(**kwargs)
        self.side = side

    def build(self, input_shape: tuple[int, ...]) -> None:
        with tf.init_scope():
            self._rows, self._columns = (self._resizer(n) for n in input_shape[1:3])

    def _resizer(self, length: int) -> np.ndarray:
        identity = tf.eye(length)[..., None]
        resized = tf.image.resize(identity, (length, self.side), "bicubic", antialias=True)
        return np.asarray(resized[..., 0])

    def call(self, x: tf.Tensor) -> tf.Tensor:
        _, height, width, channels = x.shape
        x = tf.reshape(tf.transpose(x, (0, 3, 1, 2)), (-1, width)) @ self._columns
        x = tf.transpose(tf.reshape(x, (-1, channels, height, self.side)), (0, 1, 3, 2))
        x = tf.reshape(x, (-1, height)) @ self._rows
        x = tf.transpose(tf.reshape(x, (-1, channels, self.side, self.side)), (0, 3, 2, 1))
        return (x - IMAGENET_MEAN) / IMAGENET_DEVIATION

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "side": self.side}


def import_keras_hub() -> Any:
    """Imports keras-hub, which also registers its layers for loading."""
    try:
        import keras_hub
    except ImportError as error:
        raise BackboneUnavailable(
            needs_extra("A pretrained backbone", "pretrained", error)
        ) from error
    return keras_hub


def embedder(name: str, image_shape: tuple[int, ...], side: int) -> keras.Model:
    """A frozen network from images in [0, 1] to embeddings.

    Args:
        name: A keras-hub preset, such as `hf://facebook/dinov2-small`, or a folder that holds one.
        image_shape: The shape of the images, with one channel or three.
        side: The side to which they are resized for the backbone.
    """
    hub = import_keras_hub()
    preset = str(Path(name).resolve()) if Path(name).is_dir() else name
    try:
        backbone = hub.models.Backbone.from_preset(preset, image_shape=(side, side, 3))
    except Exception as error:  # each hub's client has its own errors
        reason = str(error).strip().partition("\n")[0]
        raise BackboneUnavailable(f"The backbone {name!r} could not be loaded: {reason}") from error
    backbone.trainable = False

    images = keras.Input(image_shape)
    x = BackboneInput(side, dtype="float32")(images)
    x = backbone(dict.fromkeys(backbone.input, x) if isinstance(backbone.input, dict) else x)
    if len(x.shape) == 4:
        x = keras.layers.GlobalAveragePooling2D()(x)
    elif len(x.shape) == 3:  # a transformer: its class token, and the mean of its patches
        patches = keras.layers.GlobalAveragePooling1D()(keras.layers.Cropping1D((1, 0))(x))
        token = keras.layers.Flatten()(keras.layers.Cropping1D((0, x.shape[1] - 1))(x))
        x = keras.layers.Concatenate()([token, patches])
    return keras.Model(images, x, name="embedder")
