"""Rank Pruning (Northcutt et al. 2017)."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.backends import backend
from pu_keras.backends.steps import as_array
from pu_keras.data.drawn import Batch
from pu_keras.data.inputs.raw import Raw
from pu_keras.methods.base import Method
from pu_keras.methods.feeding import each_batch
from pu_keras.methods.model import Batches
from pu_keras.methods.terms import (
    Scored,
    Tensor,
    balanced_entropy,
    entropy,
    logits,
    mean,
    rows_in,
)
from pu_keras.networks.copying import fresh_copy
from pu_keras.utils.errors import PUError, check_count

FOLDS = 3


@keras.saving.register_keras_serializable("pu_keras")
class RankPruning(Method):
    """Drops the unlabeled rows that out-of-fold scores rank as hidden positives, and refits.

    For the first `fold_epochs`, three copies of the network learn g(x) = Pr(labeled | x), each
    without one fold. Later epochs train the network itself on P against what is left of U. A row's
    fold follows from its content, so augment inside the network and not in the pipeline.

    >>> len(RankPruning(keras.layers.Dense(1), fold_epochs=2).rankers)
    3
    """

    def __init__(self, network: keras.Layer, *, fold_epochs: int = 5, **kwargs: Any):
        super().__init__(network, **kwargs)
        self.fold_epochs = self._warmup = check_count("fold_epochs", fold_epochs)
        self.rankers = [fresh_copy(network) for _ in range(FOLDS)]
        self.cutoff = self._state("cutoff", 0.0)
        self.positive_share = self._state("positive_share", 0.5)

    def _networks(self) -> list[keras.Layer]:
        return [self.network, *self.rankers]

    def _learning(self) -> list[keras.Layer]:
        return [self.network] if self._warm else list(self.rankers)

    def batch_loss(self, batch: Batch, training: bool) -> Scored:
        positive, unlabeled, hidden = batch["positive"], batch["unlabeled"], _unknown(batch)
        if self._warm:
            kept = hidden & (self._out_of_fold(unlabeled) < self.cutoff)
            p, u = logits(self.network, positive, unlabeled, training=training)
            share = self.positive_share
            return share * mean(entropy(p, 1)) + (1 - share) * mean(entropy(u, 0), kept), p, u
        folds = _fold(positive), _fold(unlabeled)
        loss, held_p, held_u = 0.0, 0.0, 0.0
        for k, ranker in enumerate(self.rankers):
            p, u = logits(ranker, positive, unlabeled, training=training)
            in_p, in_u = (ops.not_equal(fold, k) for fold in folds)
            loss += balanced_entropy(p, u, in_p, in_u & hidden) / FOLDS
            held_p, held_u = ops.where(in_p, held_p, p), ops.where(in_u, held_u, u)
        return loss, held_p, held_u

    def _out_of_fold(self, rows: Raw) -> Tensor:
        every = ops.stack([logits(ranker, rows, training=False)[0] for ranker in self.rankers], 1)
        return ops.stop_gradient(ops.take_along_axis(every, _fold(rows)[:, None], 1)[:, 0])

    def _end_epoch(self, training: Batches, held_out: Batches) -> None:
        if self.epoch.numpy() != self.fold_epochs:
            return
        run = backend.compiled(self._out_of_fold)
        found = [
            as_array((run(batch["positive"]), run(batch["unlabeled"]), _unknown(batch)))
            for batch in each_batch(training)
        ]
        p, u, unknown = (np.concatenate(side) for side in zip(*found, strict=True))
        hidden = hidden_share(*(as_array(ops.sigmoid(g)) for g in (p, u[unknown])))
        self.cutoff.assign(np.quantile(u[unknown], 1 - hidden))
        self.positive_share.assign(np.clip(1 - unknown.mean() * (1 - hidden), 0.01, 0.99))

    def _check_trained(self, before: str) -> None:
        if self.epoch.numpy() <= self.fold_epochs:
            raise PUError(
                f"Rank Pruning trains its network after `fold_epochs`={self.fold_epochs}, so it "
                f"needs more epochs than that. Received: {self.epoch.numpy()}"
            )


def hidden_share(positive: np.ndarray, unlabeled: np.ndarray) -> float:
    """The paper's ρ₁/(1−ρ₁)·|P| hidden positives, as a share of the unlabeled rows, from g."""
    bar = min(positive.mean(), positive.max())
    return float(min(np.mean(unlabeled >= bar) / np.mean(positive >= bar), 0.95))


def _unknown(batch: Batch) -> Tensor:
    """Which rows of U are not labeled: the method needs the two sets disjoint."""
    if "labeled" in batch:
        return ~batch["labeled"]
    return ops.ones([rows_in(batch["unlabeled"])], "bool")


def _fold(rows: Raw) -> Tensor:
    """A fold for each row, from a hash of its bits."""
    parts = [backend.as_integers(tensor) for tensor in keras.tree.flatten(rows)]
    bits = ops.concatenate([ops.reshape(t, (-1, math.prod(t.shape[1:]))) for t in parts], 1)
    factors = np.random.default_rng(0).integers(1, 2**15, bits.shape[1])
    terms = bits % 1_000_003 % 65_521 * ops.convert_to_tensor(factors, bits.dtype)  # below 2³¹
    return ops.sum(terms % 65_521, axis=1) % 65_521 % FOLDS
