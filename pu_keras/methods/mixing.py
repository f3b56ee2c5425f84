"""MixUp's random weights and blends."""

from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy.special import betaincinv

from pu_keras.methods.engine import rows_in


def beta_weights(alpha: float, count: tf.Tensor | int, seed: tf.Tensor) -> tf.Tensor:
    """Draws from Beta(alpha, alpha), through a table of quantiles, which XLA compiles."""
    quantiles = betaincinv(alpha, alpha, (np.arange(1024) + 0.5) / 1024).astype(np.float32)
    return tf.gather(quantiles, tf.random.stateless_uniform([count], seed, 0, 1024, "int32"))


def blend(weight: tf.Tensor, first: Any, second: Any) -> Any:
    """weight·first + (1 − weight)·second, for each row and input. A shorter `first` repeats."""
    return keras.tree.map_structure(partial(_blend_one, weight), first, second)


def _blend_one(weight: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    first = tf.gather(first, tf.range(rows_in(second)) % rows_in(first))
    weight = tf.reshape(weight, [-1] + [1] * (len(second.shape) - 1))
    return weight * first + (1 - weight) * second
