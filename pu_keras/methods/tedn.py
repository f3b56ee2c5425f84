"""(TED)ⁿ: transform, estimate and discard (Garg et al. 2021)."""

from typing import Any

import keras
import tensorflow as tf

from pu_keras.errors import check_count, check_share
from pu_keras.labeling.prior import point_prior
from pu_keras.labeling.scores import HeldOut
from pu_keras.methods.base import Method, entropy, mean

MOST_DISCARDED = 0.95
"""A weak early network estimates a prior near 1, and would then have no negatives to learn from."""


class PriorEstimating(Method):
    """A method that estimates `discarded`, the share of positives in U, after each epoch.

    It starts after `warmup_epochs`, and uses `validation_data`. Without any it uses the training
    data, which understates the share once the network overfits. A given `prior` replaces it.
    """

    def __init__(
        self,
        network: keras.layers.Layer,
        *,
        prior: float | None = None,
        warmup_epochs: int = 2,
        **kwargs: Any,
    ):
        super().__init__(network, **kwargs)
        self.prior = None if prior is None else check_share("prior", prior)
        self.warmup_epochs = check_count("warmup_epochs", warmup_epochs)
        self.discarded = self._state("discarded", 0.0)

    def _end_epoch(self, training: tf.data.Dataset, validation: tf.data.Dataset | None) -> None:
        if self.epoch.numpy() >= self.warmup_epochs:
            held = self._logits_of(training if validation is None else validation)
            self.discarded.assign(self._hidden_share(held))

    def _hidden_share(self, held: HeldOut) -> float:
        return self.prior or min(point_prior(held), MOST_DISCARDED)


@keras.saving.register_keras_serializable("pu_keras")
class TEDn(PriorEstimating):
    """Trains P against U for `warmup_epochs`, and then against U without its top π share."""

    def objective(self, positive: tf.Tensor, unlabeled: tf.Tensor) -> tf.Tensor:
        kept = rank(unlabeled) < 1 - self.discarded
        return (mean(entropy(positive, 1)) + mean(entropy(unlabeled, 0), kept)) / 2


def rank(logit: tf.Tensor) -> tf.Tensor:
    """Each logit's place in its batch, from near 0 for the lowest to near 1 for the highest."""
    place = tf.cast(tf.argsort(tf.argsort(logit)), "float32")
    return (place + 0.5) / tf.cast(tf.size(logit), "float32")
