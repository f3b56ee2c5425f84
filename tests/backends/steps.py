"""Trains every method for two steps, from fixed weights, batches and noise."""

import keras
import numpy as np
from keras import layers, ops

from pu_keras.backends import NAME
from pu_keras.methods.registry import METHODS

RANDOM = np.random.default_rng(0)
SIDES = {"positive": 1.0, "unlabeled": 0.0, "negative": -1.0}
ROWS = {side: RANDOM.normal(at, 1, (16, 3)).astype("float32") for side, at in SIDES.items()}


class Fixed:
    """The same batch again and again, whichever rows `PUData.batches` would have drawn."""

    def __init__(self, negatives):
        self.batch = {side: rows for side, rows in ROWS.items() if negatives or side != "negative"}

    def take_step(self, model):
        model.reset_metrics()
        if NAME == "tensorflow":
            return model.train_step(keras.tree.map_structure(ops.convert_to_tensor, self.batch))
        model.make_train_function()
        if NAME == "jax":
            return model.train_function(([], [], [], []), iter([self.batch]))[0]
        return model.train_function([self.batch])


def network(inputs, outputs, middle):
    stack = [keras.Input((inputs,)), *middle, layers.Dense(outputs)]
    return keras.Sequential(stack)


def model_of(entry):
    arguments = entry.defaults.get("options", {}) | entry.fixed
    arguments |= {"prior": 0.4} if entry.needs_prior else {}
    normalized = [layers.Dense(4, use_bias=False), layers.BatchNormalization(), layers.ELU()]
    if not entry.two_stage:
        model = entry.cls(network(3, 1, normalized), **arguments)
        model.compile(keras.optimizers.SGD(0.1, 0.5))
        return model
    spectral = layers.SpectralNormalization(layers.Dense(4, "tanh"))
    model = entry.cls(network(2, 3, normalized), network(3, 1, [spectral]), **arguments)
    model.compile(keras.optimizers.SGD(0.1, 0.5), keras.optimizers.SGD(0.1, 0.5))
    return model


def outcome_of(model, batches):
    """The losses and the weights after two steps. A method with a warm-up gets one of each kind."""
    model.build((None, 3))
    model._build_optimizers()
    random = np.random.default_rng(1)
    for weight in model.weights:
        if len(weight.shape) and weight.name != "moving_variance":
            weight.assign(random.normal(0, 0.5, weight.shape))
    losses = [float(batches.take_step(model)["loss"])]
    if model._warmup is not None:
        model.epoch.assign(model._warmup + 1)
        model._follow_warmup()
        model._begin_epoch([batches.batch])
    losses.append(float(batches.take_step(model)["loss"]))
    return np.concatenate([losses, *map(np.ravel, model.get_weights())])


def outcomes():
    found = {}
    for name, entry in METHODS.items():
        batches, model = Fixed(entry.needs_negatives), model_of(entry)
        found[name] = outcome_of(model, batches)
        if name == "dgan":
            stage = model.second_stage(network(3, 1, []))
            stage.compile(keras.optimizers.SGD(0.1))
            found["second stage"] = outcome_of(stage, batches)
    return found


def fixed_noise():
    """In place of the back end's random numbers, which differ between back ends."""

    def draw(name, *arguments):
        return ops.convert_to_tensor(getattr(np.random.default_rng(2), name)(*arguments))

    return {
        "normal": lambda shape, _: ops.cast(draw("standard_normal", shape), "float32"),
        "integers": lambda count, below, _: draw("integers", 0, below, count),
        "permutation": lambda count, _: draw("permutation", count),
    }
