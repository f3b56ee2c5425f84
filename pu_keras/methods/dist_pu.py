"""Dist-PU (Zhao et al. 2022)."""

import math
from functools import partial
from typing import Any

import keras
from keras import ops

from pu_keras.backends import backend
from pu_keras.data.drawn import Batch
from pu_keras.data.inputs.raw import each
from pu_keras.methods.base import Method
from pu_keras.methods.terms import (
    Scored,
    Tensor,
    beta_weights,
    blend,
    entropy,
    joined,
    logits,
    mean,
    rows_in,
)
from pu_keras.utils.errors import check_count, check_positive, check_prior

LARGEST_LOGIT = 10.0
"""The authors clamp logits to this size in every entropy, and in all terms after the warm-up."""


@keras.saving.register_keras_serializable("pu_keras")
class DistPU(Method):
    """(1 − E_P Φ) + |E_U Φ − π| / 2π, plus `entropy_weight` times the entropy of Φ on U.

    After the warm-up it also trains on blends of rows, against the same blend of their scores,
    where a row of P scores 1.

    Args:
        prior: π, the share of positives in the population.
        entropy_weight: When the warm-up ends, this weight starts again from 0, and rises to twice
            its value over `ramp_epochs`.
        mixup_weight: The weight of the cross-entropy on the blends.
        mixed_entropy_weight: The weight of the entropy of Φ on the blends.
        alpha: Each batch's blend is drawn from Beta(alpha, alpha).

    >>> model = DistPU(keras.layers.Dense(1), prior=0.5, entropy_weight=0)
    >>> float(model.objective(ops.zeros(8), ops.zeros(8)))
    0.5
    """

    prior: float
    _blends = True

    def __init__(
        self,
        network: keras.Layer,
        prior: float,
        *,
        entropy_weight: float = 0.002,
        mixup_weight: float = 5.0,
        alpha: float = 6.0,
        warmup_epochs: int = 10,
        mixed_entropy_weight: float = 0.04,
        ramp_epochs: int = 10,
        **kwargs: Any,
    ):
        super().__init__(network, **kwargs)
        self.prior = check_prior(prior)
        self.entropy_weight = check_positive("entropy_weight", entropy_weight, allow_zero=True)
        self.mixup_weight = check_positive("mixup_weight", mixup_weight, allow_zero=True)
        self.alpha = check_positive("alpha", alpha)
        self.warmup_epochs = self._warmup = check_count("warmup_epochs", warmup_epochs, minimum=0)
        self.mixed_entropy_weight = check_positive(
            "mixed_entropy_weight", mixed_entropy_weight, allow_zero=True
        )
        self.ramp_epochs = check_count("ramp_epochs", ramp_epochs)

    def objective(self, positive: Tensor, unlabeled: Tensor) -> Tensor:
        return self._alignment(positive, unlabeled) + self.entropy_weight * _own_entropy(unlabeled)

    def _alignment(self, positive: Tensor, unlabeled: Tensor) -> Tensor:
        gap = abs(mean(ops.sigmoid(unlabeled)) - self.prior)
        return 1 - mean(ops.sigmoid(positive)) + gap / (2 * self.prior)

    def batch_loss(self, batch: Batch, training: bool) -> Scored:
        if not training or not self._warm:
            return super().batch_loss(batch, training)
        rows = joined(batch["positive"], batch["unlabeled"])
        partner = backend.permutation(rows_in(rows), self._seed(0))
        share = beta_weights(self.alpha, 1, self._seed(1))
        blended = blend(share, rows, each(partial(ops.take, indices=partner, axis=0), rows))
        found = logits(self.network, batch["positive"], batch["unlabeled"], blended, training=True)
        p, u, mixed = map(_clamped, found)
        scores = ops.concatenate([ops.ones_like(p), ops.stop_gradient(ops.sigmoid(u))])
        targets = blend(share, scores, ops.take(scores, partner))
        loss = (
            self._alignment(backend.gathered(p), backend.gathered(u))
            + 2 * self.entropy_weight * self._ramp() * _own_entropy(u)
            + self.mixed_entropy_weight * _own_entropy(mixed)
            + self.mixup_weight * mean(entropy(mixed, targets))
        )
        return loss, p, u

    def _ramp(self) -> Tensor:
        """0 in the first epoch after the warm-up, rising along a quarter of a cosine to 1."""
        epochs = ops.cast(self.epoch.value, "float32") - self.warmup_epochs
        return 1 - ops.cos(ops.minimum(epochs / self.ramp_epochs, 1.0) * math.pi / 2)


def _clamped(logit: Tensor) -> Tensor:
    return ops.clip(logit, -LARGEST_LOGIT, LARGEST_LOGIT)


def _own_entropy(logit: Tensor) -> Tensor:
    """The mean entropy of Φ, which is low where the network is sure."""
    logit = _clamped(logit)
    return mean(entropy(logit, ops.sigmoid(logit)))
