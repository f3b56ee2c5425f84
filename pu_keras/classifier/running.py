"""Runs a Keras model on any number of raw rows."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras.errors import Diverged
from pu_keras.inputs import raw
from pu_keras.inputs.raw import Raw
from pu_keras.limits import cores

BATCH_ROWS, BATCH_VALUES = 2048, 2**18


def runner(model: keras.Model) -> Callable[[Raw], Any]:
    """`model` as a function of any number of rows, traced once and run on a few at a time.

    It runs as a plain graph. XLA would take seconds to compile for each size of batch, and is no
    faster on the automatic method's layers.
    """
    specs = raw.each(lambda tensor: tf.TensorSpec(tensor.shape, tensor.dtype), _inputs(model))
    shapes = [tensor.shape[1:] for tensor in model.inputs]
    pictures = any(len(shape) > 1 for shape in shapes)
    step = int(np.clip(BATCH_VALUES // max(1, sum(map(math.prod, shapes))), 8, BATCH_ROWS))
    step = min(step, 256) if pictures else step
    function = tf.function(lambda x: model(x, training=False), autograph=False)
    traced = function.get_concrete_function(specs)

    def run_batch(rows: Raw) -> Any:
        return tf.nest.map_structure(lambda t: t.numpy(), traced(raw.each(tf.constant, rows)))

    def run(rows: Raw) -> Any:
        starts = range(0, raw.count(rows), step)
        if len(starts) < 2:
            return run_batch(rows)
        # A convolution keeps all cores busy by itself. Small operations on columns don't.
        with ThreadPoolExecutor(1 if pictures else cores()) as pool:
            results = pool.map(run_batch, (raw.pick(rows, slice(i, i + step)) for i in starts))
            return tf.nest.map_structure(lambda *parts: np.concatenate(parts), *results)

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
