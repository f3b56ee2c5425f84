"""Copies of a user's network, and the precision that layers are made with."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.utils.errors import PUError
from pu_keras.utils.internals import sublayers


class NotRebuildable(PUError):
    """A network that Keras can't copy or save."""


class Unsavable(keras.layers.Layer):
    """Runs a network that can't be rebuilt, and gives that `error` to whoever tries to save it."""

    def __init__(self, network: keras.layers.Layer, error: NotRebuildable):
        super().__init__(name="network", dtype="float32")
        self.network, self._message = network, str(error)
        self.built = True

    def call(self, rows: Any) -> Any:
        return ops.cast(self.network(rows, training=False), "float32")

    def get_config(self) -> dict[str, Any]:
        raise NotRebuildable(self._message)


@contextmanager
def dtype_policy(name: str) -> Iterator[None]:
    """Sets Keras's global dtype policy inside the block."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def fresh_copy(network: keras.layers.Layer) -> keras.layers.Layer:
    """The same architecture with new weights. What its layers have adapted to stays."""
    copy = _rebuild(network, _config_of(network))
    for layer, twin in zip(sublayers(network), sublayers(copy), strict=False):
        if isinstance(twin, keras.layers.Normalization) and layer.built and twin.built:
            twin.set_weights(layer.get_weights())
            twin.finalize_state()
    return copy


def float32_copy(network: keras.layers.Layer, rows: Any) -> keras.layers.Layer:
    """A copy with the same weights that computes in float32, whatever the network trained in.

    `rows` is a batch to build the copy on.
    """
    with dtype_policy("float32"):
        copy = _rebuild(network, _in_float32(_config_of(network)))
        copy(rows)
    if [w.shape for w in copy.weights] != [w.shape for w in network.weights]:
        raise _not_rebuildable(network, "its config leads to weights of other shapes")
    copy.set_weights(network.get_weights())
    for layer in sublayers(copy):
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()  # it computes with constants that it derives from its weights
    # Keras gives a subclassed model a config of its default arguments, whatever it was made with.
    if has_own_classes(network) and not _agree(network, copy, rows):
        raise _not_rebuildable(network, "its config leads to other outputs")
    return copy


def has_own_classes(network: keras.layers.Layer) -> bool:
    """Whether a class of the user's is in the network."""
    packages = {type(layer).__module__.partition(".")[0] for layer in sublayers(network)}
    return not packages <= {"keras", "keras_hub", "pu_keras"}


def _agree(network: keras.layers.Layer, copy: keras.layers.Layer, rows: Any) -> bool:
    def varied(tensor: Any) -> Any:
        floats = keras.backend.is_float_dtype(tensor.dtype)
        return keras.random.uniform(tensor.shape, seed=0) if floats else tensor

    rows = keras.tree.map_structure(varied, rows)
    outputs = [ops.cast(each(rows, training=False), "float32") for each in (network, copy)]
    first, second = map(ops.convert_to_numpy, outputs)
    exact = all(layer.compute_dtype == layer.variable_dtype for layer in sublayers(network))
    tolerance = 1e-4 if exact else 0.2
    return bool(np.allclose(first, second, tolerance, tolerance, equal_nan=True))


def _config_of(network: keras.layers.Layer) -> dict[str, Any]:
    try:
        return dict(keras.saving.serialize_keras_object(network))
    except (TypeError, NotImplementedError) as error:
        raise _not_rebuildable(network, "it has no config") from error


def _not_rebuildable(network: keras.layers.Layer, reason: str) -> NotRebuildable:
    return NotRebuildable(
        f"The network {network.name!r} must be one that Keras can rebuild from its config, but "
        f"{reason}. Give each class of your own a `get_config` that returns the arguments of its "
        "`__init__`."
    )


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
        copy = keras.saving.deserialize_keras_object(_unshared(config), known, safe_mode=False)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise _not_rebuildable(network, "that fails") from error
    # An adapted vocabulary is neither in the config nor among the weights.
    for layer, twin in zip(lookups(network), lookups(copy), strict=False):
        if not layer.get_vocabulary():
            continue
        weights = layer.idf_weights.numpy() if layer.output_mode == "tf_idf" else None
        twin.set_vocabulary(layer.get_vocabulary(), weights)
    return copy


def lookups(network: keras.layers.Layer) -> list[keras.layers.Layer]:
    """The network's layers that have a vocabulary."""
    kinds = keras.layers.StringLookup | keras.layers.IntegerLookup
    return [layer for layer in sublayers(network) if isinstance(layer, kinds)]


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
