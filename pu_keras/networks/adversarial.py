"""Generators and discriminators.

The `"paper"` size is Fig. 4 of the D-GAN paper for images below 64 pixels a side, a DCGAN pair with
four strided layers for larger ones, and two hidden layers of 128 for vectors.
"""

import math

import keras
from keras import layers

from pu_keras.networks.classifiers import SIZES, Shape
from pu_keras.utils.errors import check_choice, check_count, check_rate

NORMALIZATIONS = ("spectral", "layer", "batch", None)


def generator(output_shape: Shape, size: str = "compact", *, latent_dim: int = 100) -> keras.Model:
    """A network from noise to rows: images of any size in [0, 1], or unbounded vectors.

    >>> generator((2,), latent_dim=8).input_shape
    (None, 8)
    """
    filters, width = _plan(output_shape, size)
    stack = [keras.Input((check_count("latent_dim", latent_dim),))]
    if not filters:
        for _ in range(2):
            stack += [layers.Dense(width), layers.LeakyReLU(0.2)]
        stack += [layers.Dense(math.prod(output_shape)), layers.Reshape(tuple(output_shape))]
        return keras.Sequential(stack, name="generator")

    def normalized(layer: layers.Layer) -> list[layers.Layer]:
        return [layer, layers.BatchNormalization(momentum=0.9), layers.ReLU()]

    *sides, channels = output_shape
    factor = 2 ** len(filters)
    start = (*(math.ceil(side / factor) for side in sides), filters[-1])
    stack += normalized(layers.Dense(width, use_bias=False)) if width else []
    stack += [*normalized(layers.Dense(math.prod(start), use_bias=False)), layers.Reshape(start)]
    for count in reversed(filters[:-1]):
        stack += normalized(layers.Conv2DTranspose(count, 4, 2, "same", use_bias=False))
    stack.append(layers.Conv2DTranspose(channels, 4, 2, "same", activation="sigmoid"))
    extra = [-side % factor for side in sides]
    if any(extra):
        stack.append(layers.Cropping2D([(n // 2, n - n // 2) for n in extra]))
    return keras.Sequential(stack, name="generator")


def discriminator(
    input_shape: Shape,
    size: str = "compact",
    *,
    normalization: str | None = "spectral",
    dropout: float = 0.5,
) -> keras.Model:
    """From a row to one logit. `normalization` is "spectral", "layer", "batch" or None.

    >>> discriminator((2,), normalization="layer").output_shape
    (None, 1)
    """
    check_choice("normalization", normalization, NORMALIZATIONS)
    filters, width = _plan(input_shape, size)

    def block(layer: layers.Layer) -> list[layers.Layer]:
        if normalization == "spectral":
            # A mixed policy on the wrapper would round the kernel to 16 bits in every step.
            result = [layers.SpectralNormalization(layer, dtype="float32")]
        elif normalization == "layer":
            result = [layer, layers.LayerNormalization(axis=[1, 2, 3][: 3 if in_map(layer) else 1])]
        elif normalization == "batch":
            result = [layer, layers.BatchNormalization(momentum=0.9)]
        else:
            result = [layer]
        return [*result, layers.LeakyReLU(0.2)]

    def in_map(layer: layers.Layer) -> bool:
        return isinstance(layer, layers.Conv2D)

    stack = [keras.Input(tuple(input_shape))]
    for count in filters:
        stack += block(layers.Conv2D(count, 4, 2, "same"))
    stack.append(layers.Flatten())
    for _ in range((1 if width else 0) if filters else 2):
        stack += block(layers.Dense(width))
    stack += [layers.Dropout(dropout)] if check_rate("dropout", dropout) else []
    return keras.Sequential([*stack, layers.Dense(1, dtype="float32")], name="discriminator")


def _plan(shape: Shape, size: str) -> tuple[list[int], int]:
    """The filters of each strided layer, from the image inwards, and the dense layers' width."""
    check_choice("size", size, SIZES)
    paper = size == "paper"
    if len(shape) != 3:
        return [], 128 if paper or math.prod(shape) <= 32 else 256
    first = 64 if paper else 32
    side = max(shape[:2])
    if side < 64:
        return [first, 2 * first], 1024 if paper else 256
    depth = max(4, math.ceil(math.log2(side / 8)))
    return [first * min(2**i, 8) for i in range(depth)], 0
