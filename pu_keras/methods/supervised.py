"""PN, the supervised reference."""

import keras

from pu_keras.data.drawn import Batch
from pu_keras.methods.base import Method
from pu_keras.methods.terms import (
    Scored,
    Tensor,
    balanced_entropy,
    logits,
)

WITH_NEGATIVES = (("positive", "unlabeled", "negative"), ("positive", "negative"))


@keras.saving.register_keras_serializable("pu_keras")
class PN(Method):
    """A supervised reference, not a PU method: P against true negatives, by cross-entropy.

    It trains on `data.batches(negative=...)`.

    >>> model = PN(keras.layers.Dense(1))
    >>> round(float(model.objective(keras.ops.zeros(8), keras.ops.zeros(8))), 3)
    0.693
    """

    _streams = WITH_NEGATIVES

    def objective(self, positive: Tensor, unlabeled: Tensor) -> Tensor:
        return balanced_entropy(positive, unlabeled)

    def batch_loss(self, batch: Batch, training: bool) -> Scored:
        other = batch["negative" if "negative" in batch else "unlabeled"]
        p, n = logits(self.network, batch["positive"], other, training=training)
        return self.objective(p, n), p, n
