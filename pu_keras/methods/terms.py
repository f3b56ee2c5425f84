"""The terms that the methods' losses are made of."""

from itertools import accumulate, pairwise
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.special import betaincinv

from pu_keras.backends import backend
from pu_keras.data.inputs.raw import Raw
from pu_keras.utils.errors import PUError

Tensor = Any
"""A tensor of the back end."""
Scored = tuple[Tensor, Tensor, Tensor]
"""A batch's loss, and the logits of its P and of its U."""


def mean(values: Tensor, marked: Tensor | None = None) -> Tensor:
    """The mean, or each column's mean over its `marked` rows; 0 if none is marked."""
    if marked is None:
        return ops.mean(values)
    # Replicas mark different numbers of rows, so the mean of their means would be off.
    values, weights = map(backend.gathered, (values, ops.cast(marked, values.dtype)))
    return ops.divide_no_nan(ops.sum(values * weights, 0), ops.sum(weights, 0))


def entropy(logit: Tensor, target: Tensor) -> Tensor:
    """H, the binary cross-entropy of each logit against a target in [0, 1]."""
    return target * ops.softplus(-logit) + (1 - target) * ops.softplus(logit)


def balanced_entropy(
    positive: Tensor, negative: Tensor, in_p: Tensor | None = None, in_n: Tensor | None = None
) -> Tensor:
    """The mean of H(f, 1) on one set of logits and of H(f, 0) on another, or on the marked ones."""
    return (mean(entropy(positive, 1), in_p) + mean(entropy(negative, 0), in_n)) / 2


def logits(network: keras.Layer, *batches: Raw, training: bool) -> list[Tensor]:
    """The network's float32 logits for each batch, from one pass over them all."""
    found = ops.reshape(ops.cast(network(joined(*batches), training=training), "float32"), [-1])
    check_no_probability(found, "A method")
    borders = accumulate(map(rows_in, batches), initial=0)
    return [found[start:end] for start, end in pairwise(borders)]


def check_no_probability(output: Tensor, reader: str) -> None:
    """Refuses the output of a sigmoid or a softmax, which `reader` would take for logits."""
    if backend.is_probability(ops.convert_to_tensor(output)):
        raise PUError(
            f"{reader} needs logits, as a Dense layer without an activation returns. "
            "Received: a probability"
        )


def joined(*batches: Raw) -> Raw:
    """The batches end to end."""
    return keras.tree.map_structure(lambda *parts: ops.concatenate(parts), *batches)


def rows_in(batch: Raw) -> Any:
    """The batch's length, as a Python number where its shape is static."""
    return ops.shape(keras.tree.flatten(batch)[0])[0]


def penalties(networks: list[keras.Layer]) -> Tensor:
    """The networks' own regularization losses, after their last call."""
    return sum(ops.cast(loss, "float32") for network in networks for loss in network.losses)


def beta_weights(alpha: float, count: Any, seed: Tensor) -> Tensor:
    """MixUp's draws from Beta(alpha, alpha), through a table of quantiles, which XLA compiles."""
    quantiles = betaincinv(alpha, alpha, (np.arange(1024) + 0.5) / 1024).astype(np.float32)
    return ops.take(quantiles, backend.integers(count, 1024, seed))


def blend(weight: Tensor, first: Raw, second: Raw) -> Raw:
    """weight·first + (1 − weight)·second, for each row and input. A shorter `first` repeats."""

    def blend_one(one: Tensor, other: Tensor) -> Tensor:
        one = ops.take(one, ops.arange(rows_in(other)) % rows_in(one), axis=0)
        share = ops.reshape(weight, [-1] + [1] * (len(other.shape) - 1))
        return share * one + (1 - share) * other

    return keras.tree.map_structure(blend_one, first, second)
