"""Rank Pruning (Northcutt et al. 2017)."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras.classifier import Classifier
from pu_keras.data.batches import Batch
from pu_keras.errors import PUError, check_count
from pu_keras.inputs.raw import Raw
from pu_keras.methods.base import Method, entropy, mean
from pu_keras.methods.engine import logits, rows_in
from pu_keras.networks.copying import fresh_copy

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

    def __init__(self, network: keras.layers.Layer, *, fold_epochs: int = 5, **kwargs: Any):
        super().__init__(network, **kwargs)
        self.fold_epochs = check_count("fold_epochs", fold_epochs)
        self.rankers = [fresh_copy(network) for _ in range(FOLDS)]
        self.cutoff = self._state("cutoff", 0.0)
        self.positive_share = self._state("positive_share", 0.5)

    def _build_networks(self, shape: Any) -> None:
        for network in (self.network, *self.rankers):
            self._check_logit("network", network, shape)

    def _optimized(self) -> list[tuple[keras.Optimizer, list[keras.Variable]]]:
        return [(self.optimizer, self.trainable_variables)]

    def _phase(self) -> int:
        return int(self.epoch.numpy() >= self.fold_epochs)

    def _learning(self) -> list[keras.layers.Layer]:
        return [self.network] if self._traced_phase else list(self.rankers)

    def batch_loss(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        positive, unlabeled, hidden = batch["positive"], batch["unlabeled"], _unknown(batch)
        if self._traced_phase:
            kept = hidden & (self._out_of_fold(unlabeled) < self.cutoff)
            p, u = logits(self.network, positive, unlabeled, training=training)
            share = self.positive_share
            return share * mean(entropy(p, 1)) + (1 - share) * mean(entropy(u, 0), kept), p, u
        folds = _fold(positive), _fold(unlabeled)
        loss, held_p, held_u = 0.0, 0.0, 0.0
        for k, ranker in enumerate(self.rankers):
            p, u = logits(ranker, positive, unlabeled, training=training)
            in_p, in_u = (tf.not_equal(fold, k) for fold in folds)
            loss += (mean(entropy(p, 1), in_p) + mean(entropy(u, 0), in_u & hidden)) / (2 * FOLDS)
            held_p, held_u = tf.where(in_p, held_p, p), tf.where(in_u, held_u, u)
        return loss, held_p, held_u

    def _out_of_fold(self, rows: Raw) -> tf.Tensor:
        every = tf.stack([logits(ranker, rows, training=False)[0] for ranker in self.rankers], 1)
        return tf.stop_gradient(tf.gather(every, _fold(rows), batch_dims=1))

    def _end_epoch(self, training: tf.data.Dataset, validation: tf.data.Dataset | None) -> None:
        if self.epoch.numpy() != self.fold_epochs:
            return
        run = tf.function(self._out_of_fold, reduce_retracing=True, autograph=False)
        found = [(run(b["positive"]), run(b["unlabeled"]), _unknown(b)) for b in training]
        p, u, unknown = (np.concatenate(side) for side in zip(*found, strict=True))
        hidden = hidden_share(*(np.asarray(tf.sigmoid(g)) for g in (p, u[unknown])))
        self.cutoff.assign(np.quantile(u[unknown], 1 - hidden))
        self.positive_share.assign(np.clip(1 - unknown.mean() * (1 - hidden), 0.01, 0.99))

    def to_classifier(
        self,
        valid: Any = None,
        labels: Any = None,
        *,
        prior: float | None = None,
        calibrate: bool | None = None,
    ) -> Classifier:
        if self.epoch.numpy() <= self.fold_epochs:
            raise PUError(
                f"Rank Pruning trains its network after `fold_epochs`={self.fold_epochs}, so it "
                f"needs more epochs than that. Received: {self.epoch.numpy()}"
            )
        return super().to_classifier(valid, labels, prior=prior, calibrate=calibrate)


def hidden_share(positive: np.ndarray, unlabeled: np.ndarray) -> float:
    """The paper's ρ₁/(1−ρ₁)·|P| hidden positives, as a share of the unlabeled rows, from g."""
    bar = min(positive.mean(), positive.max())
    return float(min(np.mean(unlabeled >= bar) / np.mean(positive >= bar), 0.95))


def _unknown(batch: Batch) -> tf.Tensor:
    """Which rows of U are not labeled: the method needs the two sets disjoint."""
    return ~batch["labeled"] if "labeled" in batch else tf.ones(rows_in(batch["unlabeled"]), "bool")


def _fold(rows: Raw) -> tf.Tensor:
    """A fold for each row, from a hash of its bits."""
    parts = [tf.reshape(_bits(t), (-1, int(np.prod(t.shape[1:])))) for t in tf.nest.flatten(rows)]
    bits = tf.concat(parts, 1)
    factors = np.random.default_rng(0).integers(1, 2**15, bits.shape[1])
    return tf.reduce_sum(bits % 1_000_003 * factors, axis=1) % 65_521 % FOLDS


def _bits(values: tf.Tensor) -> tf.Tensor:
    if values.dtype == tf.string:
        return tf.strings.to_hash_bucket_fast(values, 2**31)
    if values.dtype.is_floating:
        values = tf.bitcast(tf.cast(values, "float32"), "int32")
    return tf.cast(values, "int64")
