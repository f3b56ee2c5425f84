"""Dist-PU (Zhao et al. 2022)."""

from typing import Any

import keras
import tensorflow as tf

from pu_keras.data.batches import Batch
from pu_keras.errors import check_count, check_positive, check_share
from pu_keras.methods.base import Method, entropy, mean
from pu_keras.methods.engine import logits, rows_in
from pu_keras.methods.mixing import beta_weights, blend


@keras.saving.register_keras_serializable("pu_keras")
class DistPU(Method):
    """(1 − E_P Φ) + |E_U Φ − π| / 2π, plus `entropy_weight` times the entropy of Φ on U.

    After `warmup_epochs` it adds `mixup_weight` times the cross-entropy on blends of rows, drawn
    from Beta(alpha, alpha), against the same blend of their scores (1 for P).
    """

    prior: float

    def __init__(
        self,
        network: keras.layers.Layer,
        prior: float,
        *,
        entropy_weight: float = 0.002,
        mixup_weight: float = 5.0,
        alpha: float = 6.0,
        warmup_epochs: int = 10,
        **kwargs: Any,
    ):
        super().__init__(network, **kwargs)
        self.prior = check_share("prior", prior)
        self.entropy_weight = check_positive("entropy_weight", entropy_weight, allow_zero=True)
        self.mixup_weight = check_positive("mixup_weight", mixup_weight, allow_zero=True)
        self.alpha = check_positive("alpha", alpha)
        self.warmup_epochs = check_count("warmup_epochs", warmup_epochs, minimum=0)

    def objective(self, positive: tf.Tensor, unlabeled: tf.Tensor) -> tf.Tensor:
        scores = tf.sigmoid(unlabeled)
        alignment = (
            1 - mean(tf.sigmoid(positive)) + abs(mean(scores) - self.prior) / (2 * self.prior)
        )
        return alignment + self.entropy_weight * mean(entropy(unlabeled, scores))

    def _phase(self) -> int:
        return int(self.epoch.numpy() >= self.warmup_epochs)

    def batch_loss(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        if not training or not self._traced_phase:
            return super().batch_loss(batch, training)
        rows = tf.concat([batch["positive"], batch["unlabeled"]], 0)
        partner = tf.argsort(tf.random.stateless_uniform([rows_in(rows)], self._seed(0)))
        share = beta_weights(self.alpha, rows_in(rows), self._seed(1))
        blended = blend(share, rows, tf.gather(rows, partner))
        p, u, mixed = logits(
            self.network, batch["positive"], batch["unlabeled"], blended, training=True
        )
        scores = tf.concat([tf.ones_like(p), tf.stop_gradient(tf.sigmoid(u))], 0)
        mixup = mean(entropy(mixed, blend(share, scores, tf.gather(scores, partner))))
        return self._pooled(p, u) + self.mixup_weight * mixup, p, u
