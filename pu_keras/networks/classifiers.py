"""Networks from a row to one logit."""

from collections.abc import Sequence

import keras
from keras import layers

from pu_keras.utils.errors import PUError, check_choice, check_count, check_rate

Shape = Sequence[int]
SIZES = ("compact", "paper")


def mlp(
    input_shape: Shape,
    units: Sequence[int] = (256, 256),
    *,
    dropout: float = 0.0,
    batch_norm: bool = False,
) -> keras.Model:
    """A ReLU network with a hidden layer for each entry of `units`.

    >>> mlp((3,), units=(4,)).count_params()
    21
    """
    return _model(input_shape, _dense_layers(units, dropout, batch_norm))


def convnet(
    input_shape: Shape, size: str = "compact", *, dropout: float | None = None
) -> keras.Model:
    """A convolutional network: a quick `"compact"` one, or the D-GAN `"paper"`'s (its Fig. 4c).

    >>> convnet((28, 28, 1)).output_shape
    (None, 1)
    """
    check_choice("size", size, SIZES)
    side = check_image(input_shape)
    if size == "paper":
        hidden = [*_pooled(32, 5), *_pooled(64, 5)]
        head = _dense_layers([1024], 0.5 if dropout is None else dropout)
    else:
        hidden = normalized_convolution(32, 5, 2 if side > 16 else 1)
        side = side // 2 if side > 16 else side
        while side > 7:
            hidden += normalized_convolution(48, 3, 2)
            side //= 2
        hidden += [*normalized_convolution(48, 3, 1), layers.MaxPooling2D(padding="same")]
        head = _dense_layers([128], dropout or 0.0)
    return _model(input_shape, hidden + head)


def nnpu_mlp(input_shape: Shape, *, convolutional: bool = False) -> keras.Model:
    """nnPU's four layers of 300 with batch norm. D-GAN's Fig. 11 has a `convolutional` first.

    >>> nnpu_mlp((784,)).output_shape
    (None, 1)
    """
    hidden = []
    if convolutional:
        check_image(input_shape)
        hidden = [layers.Conv2D(64, 4, 2, "same"), _batch_norm(), layers.ReLU()]
    hidden += _dense_layers([300] * (3 if convolutional else 4), batch_norm=True)
    return _model(input_shape, hidden)


def vpu_mlp(input_shape: Shape) -> keras.Model:
    """VPU's seven-layer network for tables: six hidden layers of 300.

    >>> vpu_mlp((10,)).output_shape
    (None, 1)
    """
    return _model(input_shape, _dense_layers([300] * 6))


def lenet(input_shape: Shape) -> keras.Model:
    """LeNet, as VPU uses it for Fashion-MNIST.

    >>> lenet((28, 28, 1)).output_shape
    (None, 1)
    """
    check_image(input_shape, smallest=12)
    hidden = [*_pooled(6, 5), *_pooled(16, 5, "valid"), *_dense_layers([120])]
    return _model(input_shape, hidden + _dense_layers([84], batch_norm=True))


def vpu_convnet(input_shape: Shape) -> keras.Model:
    """VPU's network for CIFAR-10, or for STL-10 if the images have 64 pixels a side or more.

    >>> vpu_convnet((32, 32, 3)).output_shape
    (None, 1)
    """
    if check_image(input_shape, smallest=5) < 64:
        plan = [(96, 3, 1), (96, 3, 2), (192, 1, 1), (10, 1, 1)]
        hidden = [layers.Conv2D(*layer, activation="relu") for layer in plan]
        hidden += _dense_layers([1000, 1000])
    else:
        hidden = [*_pooled(6, 3, "valid"), layers.Conv2D(6, 3, activation="relu")]
        hidden += [*_pooled(16, 5, "valid"), *_pooled(32, 5, "valid"), *_dense_layers([120, 84])]
    return _model(input_shape, hidden)


def check_image(shape: Shape, smallest: int = 1) -> int:
    """Returns the shorter side of an image shape."""
    if len(shape) != 3 or min(shape[:2]) < smallest:
        raise PUError(
            "This `network` is for images: rows of (height, width, channels), with sides of at "
            f"least {smallest}. Received: {tuple(shape)}"
        )
    return min(shape[:2])


def normalized_convolution(filters: int, kernel: int, stride: int) -> list[layers.Layer]:
    return [
        layers.Conv2D(filters, kernel, stride, "same", use_bias=False),
        _batch_norm(),
        layers.ReLU(),
    ]


def _pooled(filters: int, kernel: int, padding: str = "same") -> list[layers.Layer]:
    convolution = layers.Conv2D(filters, kernel, padding=padding)
    return [convolution, layers.MaxPooling2D(padding=padding), layers.ReLU()]


def _batch_norm() -> layers.Layer:
    return layers.BatchNormalization(momentum=0.9)


def _dense_layers(
    units: Sequence[int], dropout: float = 0.0, batch_norm: bool = False
) -> list[layers.Layer]:
    result = [layers.Flatten()]
    for width in units:
        result.append(layers.Dense(check_count("units", width), use_bias=not batch_norm))
        result += [_batch_norm(), layers.ReLU()] if batch_norm else [layers.ReLU()]
        result += [layers.Dropout(dropout)] if check_rate("dropout", dropout) else []
    return result


def _model(input_shape: Shape, hidden: list[layers.Layer]) -> keras.Model:
    logit = layers.Dense(1, dtype="float32")
    return keras.Sequential([keras.Input(tuple(input_shape)), *hidden, logit])
