"""Pretrained image backbones from keras-hub, with the preprocessing that each was trained with."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from PIL import Image

from pu_keras.backends.steps import as_array
from pu_keras.networks import presets, reuse
from pu_keras.networks.presets import import_keras_hub
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError, check_count
from pu_keras.utils.hub import backbone_forms

USUAL_SIDE = 224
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


class Preprocessing(NamedTuple):
    """How a backbone saw its images. The mean and the deviation are of pixels in [0, 1]."""

    side: int | None
    mean: Sequence[float]
    deviation: Sequence[float]


@keras.saving.register_keras_serializable("pu_keras")
class BackboneInput(keras.layers.Layer):
    """Turns images in [0, 1] into square RGB ones that are normalized channel by channel.

    Bicubic resizing is two matrix products here, since neither XLA nor TFLite has the operation.
    """

    def __init__(
        self,
        side: int,
        mean: Sequence[float] = IMAGENET_MEAN,
        deviation: Sequence[float] = IMAGENET_DEVIATION,
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        self.side = side
        self.mean, self.deviation = np.array(mean, float), np.array(deviation, float)

    def build(self, input_shape: tuple[int, ...]) -> None:
        self._rows, self._columns = (self.resizer(n) for n in input_shape[1:3])

    def resizer(self, length: int) -> np.ndarray:
        """The matrix that resizes a line of `length` pixels to `side` pixels."""
        identity = Image.fromarray(np.eye(length, dtype=np.float32))
        return np.array(identity.resize((self.side, length), Image.Resampling.BICUBIC))

    def call(self, x: Any) -> Any:
        _, height, width, channels = x.shape
        constants = self._rows, self._columns, self.mean, self.deviation
        rows, columns, mean, deviation = (ops.convert_to_tensor(c, "float32") for c in constants)
        x = ops.reshape(ops.transpose(x, (0, 3, 1, 2)), (-1, width)) @ columns
        x = ops.transpose(ops.reshape(x, (-1, channels, height, self.side)), (0, 1, 3, 2))
        x = ops.reshape(x, (-1, height)) @ rows
        x = ops.transpose(ops.reshape(x, (-1, channels, self.side, self.side)), (0, 3, 2, 1))
        return (x - mean) / deviation

    def get_config(self) -> dict[str, Any]:
        normalization = {"mean": self.mean.tolist(), "deviation": self.deviation.tolist()}
        return {**super().get_config(), "side": self.side, **normalization}


def backbone(input_shape: tuple[int, ...], preset: Any, *, side: int | None = None) -> keras.Model:
    """A copy of a trained network with a new last layer, ready for fine-tuning.

    It takes images in [0, 1], and resizes, normalizes and pools them as its preset says. To train
    the last layer alone, set `network.get_layer("embedder").trainable = False`.

    Args:
        input_shape: (height, width, channels) for images, or the shape of any other row.
        preset: A zoo model's name, a Keras model or its `.keras` file. For images of one channel
            or three, also a keras-hub preset, such as `hf://timm/resnet18.a1_in1k`, or its folder.
        side: The side to which images are resized. By default it is the preset's own.

    >>> backbone((32, 32, 3), "dgan-mnist-8").output_shape
    (None, 1)
    """
    shape, side = tuple(input_shape), None if side is None else check_count("side", side)
    if reuse.is_keras_network(preset):
        features = reuse.features(preset, shape, len(shape) == 3, side)
    elif not isinstance(preset, str | os.PathLike):
        raise PUError(
            "`preset` must be a name, a path or a Keras model, such as `classifier.network`. "
            f"Received: {type(preset).__name__}"
        )
    elif len(shape) != 3 or shape[2] not in (1, 3):
        raise PUError(
            f"The backbone {preset} is no Keras network, and a keras-hub preset needs images of 1 "
            f"or 3 channels. Received: rows of shape {shape}. {backbone_forms()}"
        )
    else:
        features = _features(str(preset), shape, side)
    rows = keras.Input(shape)
    logit = keras.layers.Dense(1, kernel_initializer="zeros", dtype="float32")(features(rows))
    return keras.Model(rows, logit)


def embedder(name: str, image_shape: tuple[int, ...], side: int | None = None) -> keras.Model:
    """A frozen network from images in [0, 1] to embeddings.

    Args:
        name: A keras-hub preset, such as `hf://facebook/dinov2-small`, or a folder that holds one.
        image_shape: The shape of the images, with one channel or three.
        side: The side to which they are resized. By default it is the preset's own.
    """
    frozen = _features(name, image_shape, side)
    frozen.trainable = False
    return frozen


def _features(name: str, image_shape: tuple[int, ...], side: int | None) -> keras.Model:
    hub = import_keras_hub()
    with presets.loading(name) as preset:
        own = _from_processor(preset) or _from_converter(hub, preset)
        side = side or (own and own.side) or _stored_side(hub, preset)
        network = hub.models.Backbone.from_preset(preset, image_shape=(side, side, 3))
    if own is None:
        progress.say(f"The backbone {name} states no normalization, so ImageNet's is used.")
        own = Preprocessing(side, IMAGENET_MEAN, IMAGENET_DEVIATION)

    images = keras.Input(image_shape)
    x = BackboneInput(side, own.mean, own.deviation, dtype="float32")(images)
    x = network(dict.fromkeys(network.input, x) if isinstance(network.input, dict) else x)
    return keras.Model(images, _pooled(x, network, side), name=reuse.EMBEDDER)


def input_side(embedder: keras.Model) -> int:
    """The side at which a network from `embedder` sees its images."""
    return embedder.layers[1].side


def _from_processor(preset: str) -> Preprocessing | None:
    """What a preset in the format of Hugging Face's transformers states. keras-hub ignores it."""
    stated = presets.settings(preset, "preprocessor_config.json")
    if "image_mean" not in stated:
        return None
    cropped = stated.get("do_center_crop", True) and stated.get("crop_size")
    size = cropped or stated.get("size")
    side = size.get("height", size.get("shortest_edge")) if isinstance(size, dict) else size
    if not stated.get("do_normalize", True):
        return Preprocessing(side, [0.0] * 3, [1.0] * 3)
    return Preprocessing(side, stated["image_mean"], stated["image_std"])


def _from_converter(hub: Any, preset: str) -> Preprocessing | None:
    """What the preset's image converter does to a black and to a white image."""
    try:
        converter = hub.layers.ImageConverter.from_preset(preset)
    except FileNotFoundError:
        return None
    except ValueError as error:  # which is also how keras-hub reports that Kaggle is down
        if "Unable to find a subclass" in str(error):  # this kind of backbone has no converter
            return None
        raise
    if converter is None:
        return None
    black, white = (
        as_array(converter(np.full((1, 8, 8, 3), level, np.float32))).mean((0, 1, 2), float)
        for level in (0, 255)
    )
    deviation = 1 / (white - black)
    side = converter.image_size and converter.image_size[0]
    return Preprocessing(side, (-black * deviation).round(5).tolist(), deviation.round(5).tolist())


def _stored_side(hub: Any, preset: str) -> int:
    """The side that the backbone was built for, where its preset states no other."""
    network = hub.models.Backbone.from_preset(preset, load_weights=False)
    return network.inputs[0].shape[1] or USUAL_SIDE


def _pooled(x: keras.KerasTensor, network: keras.Model, side: int) -> keras.KerasTensor:
    """The mean over the image, after a transformer's class token if it has one."""
    if len(x.shape) == 2:
        return x
    if len(x.shape) == 4:
        return keras.layers.GlobalAveragePooling2D()(x)
    patches = int(np.prod(side // np.broadcast_to(getattr(network, "patch_size", 1), 2)))
    leading = x.shape[1] - patches  # the class token, and any register or distillation tokens
    if leading <= 0:
        return keras.layers.GlobalAveragePooling1D()(x)
    mean = keras.layers.GlobalAveragePooling1D()(keras.layers.Cropping1D((leading, 0))(x))
    token = keras.layers.Flatten()(keras.layers.Cropping1D((0, x.shape[1] - 1))(x))
    return keras.layers.Concatenate()([token, mean])
