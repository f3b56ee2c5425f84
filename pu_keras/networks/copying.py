"""Copies of a user's network, and the precision that layers are made with."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

from pu_keras.errors import PUError


@contextmanager
def dtype_policy(name: str) -> Iterator[None]:
    """Sets Keras's global dtype policy inside the block."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def sublayers(network: keras.layers.Layer) -> list[keras.layers.Layer]:
    """The network and every layer in it, at any depth."""
    return list(network._flatten_layers())


def fresh_copy(network: keras.layers.Layer) -> keras.layers.Layer:
    """The same architecture with new weights."""
    return _rebuild(network, keras.saving.serialize_keras_object(network))


def float32_copy(network: keras.layers.Layer, input_shape: tuple[int, ...]) -> keras.layers.Layer:
    """A copy with the same weights that computes in float32, whatever the network trained in."""
    with dtype_policy("float32"):
        copy = _rebuild(network, _in_float32(keras.saving.serialize_keras_object(network)))
        copy(keras.ops.zeros((1, *input_shape)))
    copy.set_weights(network.get_weights())
    return copy


def _rebuild(network: keras.layers.Layer, config: dict[str, Any]) -> keras.layers.Layer:
    known: dict[str, Any] = {}
    for layer in sublayers(network):
        for used in (
            type(layer),
            getattr(layer, "activation", None),
            getattr(layer, "function", None),
        ):
            if not getattr(used, "__module__", "keras").startswith("keras"):
                known[getattr(used, "__name__", "")] = used
    try:
        # The config was made a moment ago from a live object, so its lambdas are the user's own.
        return keras.saving.deserialize_keras_object(_unshared(config), known, safe_mode=False)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise PUError(
            f"The network {network.name!r} must be one that Keras can rebuild from its config. "
            "Give each custom layer a `get_config`."
        ) from error


def _unshared(config: Any) -> Any:
    """While a model loads, Keras would hand back the same object for the same shared id."""
    if isinstance(config, dict):
        return {key: _unshared(value) for key, value in config.items() if key != "shared_object_id"}
    return type(config)(map(_unshared, config)) if isinstance(config, list | tuple) else config


def _in_float32(config: Any) -> Any:
    if isinstance(config, dict):
        return {key: _in_float32(value) for key, value in config.items()}
    if isinstance(config, list | tuple):
        return type(config)(map(_in_float32, config))
    half = ("mixed_float16", "mixed_bfloat16", "float16", "bfloat16")
    return "float32" if isinstance(config, str) and config in half else config
