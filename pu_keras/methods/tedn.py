"""(TED)ⁿ: transform, estimate and discard (Garg et al. 2021)."""

import math
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.backends import backend
from pu_keras.data.drawn import Batch
from pu_keras.estimates.prior import point_prior
from pu_keras.estimates.scores import HeldOut
from pu_keras.methods.base import Method
from pu_keras.methods.model import Batches
from pu_keras.methods.terms import (
    Scored,
    Tensor,
    balanced_entropy,
    logits,
)
from pu_keras.networks.copying import NotRebuildable
from pu_keras.utils.errors import check_count, check_prior

MOST_DISCARDED = 0.95
"""A weak early network estimates a prior near 1, and would then have no negatives to learn from."""


class PriorEstimating(Method):
    """A method that estimates `discarded`, the share of positives in U, after each epoch.

    It starts after `warmup_epochs`, and uses `validation_data`. Without any it uses the training
    data, which understates the share once the network overfits. A given `prior` replaces it.
    """

    def __init__(
        self,
        network: keras.Layer,
        *,
        prior: float | None = None,
        warmup_epochs: int = 2,
        **kwargs: Any,
    ):
        super().__init__(network, **kwargs)
        self.prior = None if prior is None else check_prior(prior)
        self.warmup_epochs = self._warmup = check_count("warmup_epochs", warmup_epochs)
        self.discarded = self._state("discarded", 0.0)

    def _end_epoch(self, training: Batches, held_out: Batches) -> None:
        if self.epoch.numpy() >= self.warmup_epochs:
            held = self._logits_of(held_out)
            self.discarded.assign(self._hidden_share(held))

    def _hidden_share(self, held: HeldOut) -> float:
        return self.prior or min(point_prior(held), MOST_DISCARDED)


@dataclass
class _Ranking:
    """The network as it was when the epoch began, and the logit above which it discards a row.

    Both follow from the model's weights. Keras doesn't look inside this class, so it saves neither.
    """

    network: keras.Layer
    cutoff: keras.Variable


@keras.saving.register_keras_serializable("pu_keras")
class TEDn(PriorEstimating):
    """Trains P against U for `warmup_epochs`, and then against U without its top π share.

    The loss is the mean of H(f, 1) on P and of H(f, 0) on the rest of U. Before each epoch, π is
    estimated from `validation_data`, and U is ranked without dropout or augmentation.

    >>> model = TEDn(keras.layers.Dense(1))
    >>> round(float(model.objective(ops.zeros(8), ops.zeros(8))), 3)
    0.693
    """

    _ranking: _Ranking

    def objective(self, positive: Tensor, unlabeled: Tensor) -> Tensor:
        return balanced_entropy(positive, unlabeled)

    def _begin_epoch(self, training: Batches) -> None:
        if not self._warm:
            return
        if not hasattr(self, "_ranking"):
            with backend.scope(self._strategy):
                try:
                    network = self._network_copy()
                except NotRebuildable:  # it then ranks with its weights as they are in each step
                    network = self.network
                self._ranking = _Ranking(network, keras.Variable(math.inf, dtype="float32"))
        self._ranking.network.set_weights(self.network.get_weights())
        scores = self._logits_of(training).unlabeled
        self._ranking.cutoff.assign(np.quantile(scores, 1 - self.discarded.numpy()))

    def batch_loss(self, batch: Batch, training: bool) -> Scored:
        if not self._warm:
            return super().batch_loss(batch, training)
        p, u = logits(self.network, batch["positive"], batch["unlabeled"], training=training)
        if training:
            (ranked,) = logits(self._ranking.network, batch["unlabeled"], training=False)
            kept = ranked <= self._ranking.cutoff.value
        else:  # held-out rows have no place in the ranking of the training rows
            kept = _rank(u) < 1 - self.discarded
        return balanced_entropy(p, u, None, kept), p, u


def _rank(logit: Tensor) -> Tensor:
    """Each logit's place in its batch, from near 0 for the lowest to near 1 for the highest."""
    place = ops.cast(ops.argsort(ops.argsort(logit)), "float32")
    return (place + 0.5) / ops.cast(ops.size(logit), "float32")
