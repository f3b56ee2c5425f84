"""Turns a trained Keras network into a backbone: the user's own, or one from the zoo."""

from pathlib import Path
from typing import Any
from zipfile import BadZipFile, is_zipfile

import keras
import numpy as np
from keras import layers, ops

from pu_keras.networks.copying import dtype_policy, float32_copy
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.internals import node_behind, sublayers
from pu_keras.utils.limits import GivenModel
from pu_keras.utils.shipped import zoo_models, zoo_networks

Shape = tuple[int, ...]
EMBEDDER = "embedder"
"""The name of a backbone without its head, inside a larger network."""
LUMINANCE = (0.299, 0.587, 0.114)
"""The weights of red, green and blue in grey (ITU-R BT.601)."""


def is_keras_network(source: Any) -> bool:
    """Whether `source` is a Keras model, a `.keras` file or a zoo model's name."""
    if isinstance(source, keras.Layer | GivenModel):
        return True
    return str(source).lower().endswith(".keras") or (source in zoo_models())


def features(source: Any, shape: Shape, images: bool, side: int | None = None) -> keras.Model:
    """A copy of the network without its head, from rows of `shape` to one vector for each.

    Args:
        source: Anything that `is_keras_network`.
        images: Whether the rows are images in [0, 1], which are then fitted to the network.
        side: The side to which images are resized, if the network takes any size.
    """
    network = _opened(source)
    declared = getattr(network, "inputs", None) or [keras.Input(shape)]
    if len(declared) != 1 or declared[0].dtype == "string":
        found = ", ".join(f"{each.name} ({each.dtype})" for each in declared)
        raise PUError(f"A backbone must take one array of numbers. Received the inputs: {found}")
    own_shape = tuple(declared[0].shape[1:])
    if side is not None and not images:
        raise PUError(f"`side` is for images. Received rows of shape {shape}")

    rows = x = keras.Input(shape)
    if images:
        x = _resized(_with_channels(x, own_shape), own_shape, side)
        x = _in_own_range(x, network, declared[0].dtype)
    if images and len(own_shape) == 2 and x.shape[-1] == 1:  # grey, without an axis of channels
        x = layers.Reshape(x.shape[1:-1])(x)
    given = tuple(x.shape[1:])
    if len(given) != len(own_shape) or any(
        own not in (None, size) for own, size in zip(own_shape, given, strict=True)
    ):
        raise PUError(f"The backbone takes rows of shape {own_shape}. Received: {shape}")

    blank = ops.zeros((1, *given), declared[0].dtype)
    copy = float32_copy(network, blank)
    if frozen := [layer for layer in sublayers(copy) if not layer.trainable]:
        for layer in frozen:
            layer.trainable = True
        copy = float32_copy(copy, blank)  # Keras never thaws the weights of a layer built frozen
    body = _without_head(copy, len(copy.weights))
    if x is rows and body is copy and copy.name == EMBEDDER and len(copy.output.shape) == 2:
        return copy  # an earlier result, which every update would otherwise wrap once more
    x = body(x)
    if not isinstance(x, keras.KerasTensor) or set(x.shape[1:]) <= {1}:
        raise PUError(
            "A backbone must give one array of several features for each row, as its output or "
            "before its last Dense layer. Build such a model from the layers of "
            f"{network.name!r}. Received: {keras.tree.map_structure(lambda t: t.shape, x)}"
        )
    if body is copy:
        progress.say(f"The backbone {network.name} is used whole: no head was found to drop.")
    pooling = {3: layers.GlobalAveragePooling1D, 4: layers.GlobalAveragePooling2D}
    x = x if len(x.shape) == 2 else pooling.get(len(x.shape), layers.GlobalAveragePooling3D)()(x)
    return keras.Model(rows, x, name=EMBEDDER)


def _opened(source: Any) -> keras.Layer:
    if isinstance(source, keras.Layer | GivenModel):
        model = source.model if isinstance(source, GivenModel) else source
    else:
        path = zoo_networks().get(str(source), source)
        if source in zoo_models() and source not in zoo_networks():
            raise PUError(f"The zoo's {source} has no network. Use one of {list(zoo_networks())}.")
        if not Path(path).is_file():
            raise PUError(f"The backbone {source} must be a file, but there is none of that name.")
        if not is_zipfile(path):
            raise PUError(f"The backbone {source} must be a file that `model.save` wrote whole.")
        try:
            with dtype_policy("float32"):
                model = keras.saving.load_model(path, compile=False, safe_mode=True)
        except (OSError, ValueError, TypeError, KeyError, BadZipFile) as error:
            reason = str(error).rpartition("Exception encountered: ")[2].partition(". ")[0]
            raise PUError(
                f"The backbone {source} can't be loaded: {reason[:300]}. If it has classes of "
                "your own, load it in Python and pass the model. Those of pu-keras need `import "
                "pu_keras.keras_objects`. A Lambda with a Python lambda can't be saved in a model "
                "folder, so replace that by a layer."
            ) from error
    is_method = hasattr(model, "to_classifier") and hasattr(model, "network")
    network = model.network if is_method else model
    if not network.weights:
        raise PUError(f"A backbone must have trained weights, but {network.name!r} has none.")
    return network


def _with_channels(x: keras.KerasTensor, own_shape: Shape) -> keras.KerasTensor:
    """Repeats a grey image's channel, or turns a colour image grey, if the network needs that."""
    change = x.shape[-1], {2: 1, 3: own_shape[-1]}.get(len(own_shape))
    if change == (1, 3):
        return layers.Concatenate()([x, x, x])
    if change == (3, 1):
        grey = layers.Conv2D(1, 1, use_bias=False, trainable=False)
        x = grey(x)
        grey.set_weights([np.reshape(LUMINANCE, (1, 1, 3, 1))])
    return x


def _resized(x: keras.KerasTensor, own_shape: Shape, side: int | None) -> keras.KerasTensor:
    if len(own_shape) not in (2, 3):
        return x
    size = tuple(own or side or x.shape[1 + axis] for axis, own in enumerate(own_shape[:2]))
    if side is not None and size != (side, side):
        raise PUError(f"The backbone takes images of {size} pixels alone. Received `side`: {side}")
    # Bilinear resizing reads four pixels, so a large image is first averaged down.
    factors = tuple(max(1, have // want) for have, want in zip(x.shape[1:3], size, strict=True))
    x = x if factors == (1, 1) else layers.AveragePooling2D(factors)(x)
    return x if x.shape[1:3] == size else ops.image.resize(x, size)


def _in_own_range(x: keras.KerasTensor, network: keras.Layer, dtype: str) -> keras.KerasTensor:
    """Pixels from 0 to 255 if the network takes integers, or scales its input down itself.

    One that first scales it up by 255 has been given that step here before, or by its classifier.
    """
    whole = keras.backend.is_int_dtype(dtype)
    scalings = (layer for layer in sublayers(network) if isinstance(layer, layers.Rescaling))
    scales = [float(np.max(np.abs(layer.scale))) for layer in scalings]
    if not whole and (min(scales, default=1) >= 0.01 or 255 in scales):
        return x
    progress.say(f"The backbone {network.name} scales pixels itself, so it gets them as 0 to 255.")
    return layers.Rescaling(255.0, 0.5 if whole else 0.0, dtype="float32")(x)  # a cast rounds down


def _without_head(network: keras.Layer, total_weights: int) -> keras.Layer:
    """The network up to its head, if it has one that gives logits or probabilities.

    A head that holds all the `total_weights` of the outermost network stays.
    """
    outputs = getattr(network, "outputs", None) or []
    if len(outputs) != 1:
        return network
    ends = _last_layers(outputs[0])
    last, hidden = ends[0]
    if len(ends) == 1 and isinstance(last, keras.Model):
        body = _without_head(last, total_weights)
        return network if body is last else keras.Model(network.inputs[0], body(hidden))
    is_head = all(
        isinstance(layer, layers.Dense) and _ends_a_head(layer) and given is hidden
        for layer, given in ends
    )
    if is_head and total_weights > sum(len(layer.weights) for layer, _ in ends):
        return keras.Model(network.inputs[0], layers.Identity()(hidden))
    return network


def _last_layers(output: keras.KerasTensor, activated: bool = False) -> list[tuple[Any, Any]]:
    """The layers that gave an output's values, each with its input.

    It looks behind what only joins or reshapes logits, or makes probabilities of them. Batch
    normalization counts as that if it is `activated` so afterwards.
    """
    layer, arguments = node_behind(output)
    given = next(iter(arguments), None)
    if isinstance(layer, layers.Concatenate):
        return [end for part in keras.tree.flatten(given) for end in _last_layers(part, activated)]
    activates = isinstance(layer, layers.Softmax) or (
        isinstance(layer, layers.Activation) and _ends_a_head(layer)
    )
    normalizes = activated and isinstance(layer, layers.BatchNormalization)
    if activates or normalizes or isinstance(layer, layers.Reshape | layers.Flatten):
        return _last_layers(given, activated or activates)
    return [(layer, given)]


def _ends_a_head(layer: layers.Dense | layers.Activation) -> bool:
    """Whether the layer's activation leaves logits, or gives probabilities."""
    return layer.activation.__name__ in ("linear", "sigmoid", "softmax", "log_softmax")
