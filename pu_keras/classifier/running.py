"""Runs a Keras model on any number of raw rows."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras.errors import Diverged
from pu_keras.inputs import raw
from pu_keras.inputs.raw import Raw


def runner(model: keras.Model) -> Callable[[Raw], Any]:
    """`model` as a function of any number of rows, traced once and run on a few at a time."""
    specs = raw.each(lambda tensor: tf.TensorSpec(tensor.shape, tensor.dtype), _inputs(model))
    shapes = [tensor.shape[1:] for tensor in model.inputs]
    step = int(np.clip(2**18 // max(1, sum(map(math.prod, shapes))), 8, 2048))
    step = min(step, 256) if any(len(shape) > 1 for shape in shapes) else step
    function = tf.function(lambda x: model(x, training=False), autograph=False)
    traced = function.get_concrete_function(specs)

    def run(rows: Raw) -> Any:
        results = [
            traced(raw.each(tf.constant, raw.pick(rows, slice(start, start + step))))
            for start in range(0, raw.count(rows), step)
        ]
        return keras.tree.map_structure(lambda *parts: np.concatenate(parts), *results)

    return run


def score(scorer: keras.Model, chunks: Iterable[Raw]) -> np.ndarray:
    """The scorer's number for each row."""
    run = runner(scorer)
    scores = np.concatenate([run(chunk) for chunk in chunks]).ravel()
    if not np.isfinite(scores).all():
        raise Diverged("The network returns NaN or infinity. Train it with a lower learning rate.")
    return scores


def _inputs(model: keras.Model) -> Raw:
    return dict(model.input) if isinstance(model.input, dict) else model.inputs[0]
