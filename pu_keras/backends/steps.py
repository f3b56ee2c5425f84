"""The parts of a step that are the same on every back end."""

from typing import Any

import keras
from keras import ops

from pu_keras.backends import backend
from pu_keras.utils import internals


def loss_scaled(optimizer: Any, model: keras.Layer) -> keras.Optimizer:
    """The optimizer, with loss scaling if a layer of `model` computes in float16."""
    optimizer = keras.optimizers.get(optimizer)
    half = any(layer.compute_dtype == "float16" for layer in internals.sublayers(model))
    if half and not isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        return keras.optimizers.LossScaleOptimizer(optimizer, initial_scale=2.0**10)
    return optimizer


def reseed_layers(model: keras.Layer, seed: int, step: keras.Variable) -> None:
    """Ties dropout and augmentation to the step, since Keras doesn't save their state."""
    states = [v for v in model.variables if v.name == "seed_generator_state"]
    for i, state in enumerate(states):
        state.assign(ops.cast(backend.layer_seed(seed, i, step.value), state.dtype))


def as_array(tensor: Any) -> Any:
    """A tensor on any device, or a dict of such, as NumPy's."""
    return keras.tree.map_structure(ops.convert_to_numpy, tensor)
