"""LBE: labeling bias estimation (Gong et al. 2022)."""

from typing import Any

import keras
import tensorflow as tf

from pu_keras import replicas
from pu_keras.data.batches import Batch
from pu_keras.errors import PUError, check_choice, check_count
from pu_keras.methods.base import Method, entropy, mean
from pu_keras.methods.engine import logits
from pu_keras.networks.copying import fresh_copy


@keras.saving.register_keras_serializable("pu_keras")
class LBE(Method):
    """Fits Pr(labeled | x) = Φ(x)·e(x), where e is the chance that a positive is labeled.

    It descends the negative log-likelihood of the labels, which is EM with one gradient step after
    each E-step. For `warmup_epochs`, Φ learns P against U instead, which gives it its start. The
    labels only fix the product, so how it is split rests on that start and on the form of e.

    Args:
        propensity: The model of e: `"linear"` for a logistic regression on the inputs, or
            `"network"` for a second network of the same architecture.

    >>> model = LBE(keras.layers.Dense(1), propensity="linear")
    >>> model.compile("adam")
    """

    _calibrates = False

    def __init__(
        self,
        network: keras.layers.Layer,
        *,
        propensity: str = "linear",
        warmup_epochs: int = 2,
        **kwargs: Any,
    ):
        super().__init__(network, **kwargs)
        check_choice("propensity", propensity, ("linear", "network"))
        self.propensity = propensity
        self.warmup_epochs = check_count("warmup_epochs", warmup_epochs, minimum=0)
        self.propensity_network = fresh_copy(network) if propensity == "network" else _Linear()

    def _build_networks(self, shape: Any) -> None:
        if self.propensity == "linear" and self._rows.not_floats:
            raise PUError(
                'LBE\'s linear model of the labeling needs floats. Use propensity="network". '
                f"Received the inputs {self._rows.not_floats}"
            )
        for network in self._learning():
            self._check_logit("network", network, shape)

    def _optimized(self) -> list[tuple[keras.Optimizer, list[keras.Variable]]]:
        return [(self.optimizer, self.trainable_variables)]

    def _learning(self) -> list[keras.layers.Layer]:
        return [self.network, self.propensity_network]

    def _phase(self) -> int:
        return int(self.epoch.numpy() >= self.warmup_epochs)

    def batch_loss(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        rows = batch["positive"], batch["unlabeled"]
        p, u = logits(self.network, *rows, training=training)
        g_p, g_u = logits(self.propensity_network, *rows, training=training)
        labeled = batch.get("labeled")
        if self._traced_phase:
            return _label_loss(p, u, g_p, g_u, labeled), p, u
        start = (mean(entropy(p, 1)) + mean(entropy(u, 0))) / 2
        return (
            start + _label_loss(tf.stop_gradient(p), tf.stop_gradient(u), g_p, g_u, labeled),
            p,
            u,
        )


def _label_loss(
    p: tf.Tensor, u: tf.Tensor, g_p: tf.Tensor, g_u: tf.Tensor, labeled: tf.Tensor | None
) -> tf.Tensor:
    """The negative log-likelihood of the labels, from the logits of Φ and those, g, of e.

    `labeled` marks the labeled rows of U in single-sample data. Case-control data doesn't tell how
    many positives are labeled, so there the odds of P against U are Φ·exp(g).
    """
    log_sigmoid = tf.math.log_sigmoid
    if labeled is None:
        return (mean(entropy(log_sigmoid(p) + g_p, 1)) + mean(entropy(log_sigmoid(u) + g_u, 0))) / 2
    share = mean(replicas.gathered(tf.cast(labeled, "float32")))
    found = log_sigmoid(p) + log_sigmoid(g_p)
    # An unlabeled row is either a negative, or a positive that was missed.
    unlabeled = tf.reduce_logsumexp([log_sigmoid(-u), log_sigmoid(u) + log_sigmoid(-g_u)], 0)
    return -share * mean(found) - (1 - share) * mean(unlabeled, ~labeled)


class _Linear(keras.layers.Layer):
    """A logistic regression on all inputs, which starts from e = 1/2 for every row."""

    def __init__(self) -> None:
        super().__init__(name="propensity")
        self.flatten = keras.layers.Flatten()
        self.dense = keras.layers.Dense(1, kernel_initializer="zeros")

    def call(self, rows: Any) -> tf.Tensor:
        columns = [self.flatten(part) for part in keras.tree.flatten(rows)]
        return self.dense(tf.concat(columns, 1))
