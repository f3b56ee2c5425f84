"""PN, the supervised reference."""

import keras
import tensorflow as tf

from pu_keras.data.batches import Batch
from pu_keras.methods.base import Method, entropy, mean
from pu_keras.methods.engine import logits

WITH_NEGATIVES = (("positive", "unlabeled", "negative"), ("positive", "negative"))


@keras.saving.register_keras_serializable("pu_keras")
class PN(Method):
    """A supervised reference, not a PU method: P against true negatives, by cross-entropy.

    It trains on `data.batches(negative=...)`.

    >>> model = PN(keras.layers.Dense(1))
    >>> round(float(model.objective(tf.zeros(8), tf.zeros(8))), 3)
    0.693
    """

    _streams = WITH_NEGATIVES

    def objective(self, positive: tf.Tensor, unlabeled: tf.Tensor) -> tf.Tensor:
        return (mean(entropy(positive, 1)) + mean(entropy(unlabeled, 0))) / 2

    def batch_loss(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        other = batch["negative" if "negative" in batch else "unlabeled"]
        p, n = logits(self.network, batch["positive"], other, training=training)
        return self.objective(p, n), p, n
