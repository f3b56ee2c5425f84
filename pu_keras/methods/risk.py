"""uPU (du Plessis et al. 2015) and nnPU (Kiryo et al. 2017)."""

from typing import Any

import keras
import tensorflow as tf

from pu_keras.data.batches import Batch
from pu_keras.errors import check_choice, check_positive, check_share
from pu_keras.methods.base import Method, mean
from pu_keras.methods.engine import logits

SURROGATES = {"sigmoid": lambda z: tf.sigmoid(-z), "logistic": lambda z: tf.nn.softplus(-z)}


@keras.saving.register_keras_serializable("pu_keras")
class UPU(Method):
    """The unbiased risk π·E_P ℓ(f) + r, where r = E_U ℓ(−f) − π·E_P ℓ(−f).

    With all logits 0 and the sigmoid loss it is π/2 + (1/2 − π/2) = 1/2.

    Args:
        prior: π, the share of positives in the population.
        surrogate: ℓ, `"sigmoid"` or `"logistic"`.
    """

    _streams = (("positive", "unlabeled"), ("rows", "labeled"))
    prior: float

    def __init__(
        self,
        network: keras.layers.Layer,
        prior: float,
        *,
        surrogate: str = "sigmoid",
        **kwargs: Any,
    ):
        super().__init__(network, **kwargs)
        check_choice("surrogate", surrogate, SURROGATES)
        self.prior = check_share("prior", prior)
        self.surrogate = surrogate

    def objective(self, positive: tf.Tensor, unlabeled: tf.Tensor) -> tf.Tensor:
        return self._risk(positive, unlabeled, None, None)

    def batch_loss(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        if "rows" not in batch:
            return super().batch_loss(batch, training)
        (f,) = logits(self.network, batch["rows"], training=training)
        return self._risk(f, f, batch["labeled"], ~batch["labeled"]), f, f

    def _risk(self, p: tf.Tensor, u: tf.Tensor, in_p: Any, in_u: Any) -> tf.Tensor:
        loss = SURROGATES[self.surrogate]
        negative_risk = mean(loss(-u), in_u) - self.prior * mean(loss(-p), in_p)
        return self._combine(self.prior * mean(loss(p), in_p), negative_risk)

    def _combine(self, positive_risk: tf.Tensor, negative_risk: tf.Tensor) -> tf.Tensor:
        return positive_risk + negative_risk


@keras.saving.register_keras_serializable("pu_keras")
class NNPU(UPU):
    """uPU while r ≥ −beta. Below that it descends −gamma·r alone, to undo overfitting.

    The reported loss is π·E_P ℓ(f) + max(0, r), whichever quantity is descended.
    """

    def __init__(
        self,
        network: keras.layers.Layer,
        prior: float,
        *,
        beta: float = 0.0,
        gamma: float = 1.0,
        surrogate: str = "sigmoid",
        **kwargs: Any,
    ):
        super().__init__(network, prior, surrogate=surrogate, **kwargs)
        self.beta = check_positive("beta", beta, allow_zero=True)
        self.gamma = check_positive("gamma", gamma)

    def _combine(self, positive_risk: tf.Tensor, negative_risk: tf.Tensor) -> tf.Tensor:
        descended = tf.where(
            negative_risk >= -self.beta, positive_risk + negative_risk, -self.gamma * negative_risk
        )
        reported = positive_risk + tf.maximum(0.0, negative_risk)
        return descended + tf.stop_gradient(reported - descended)
