"""LBE: labeling bias estimation (Gong et al. 2022)."""

from typing import Any

import keras
from keras import ops

from pu_keras.backends import backend
from pu_keras.data.drawn import Batch
from pu_keras.methods.base import Method
from pu_keras.methods.terms import (
    Scored,
    Tensor,
    balanced_entropy,
    logits,
    mean,
)
from pu_keras.networks.copying import fresh_copy
from pu_keras.utils.errors import PUError, check_choice, check_count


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
        network: keras.Layer,
        *,
        propensity: str = "linear",
        warmup_epochs: int = 2,
        **kwargs: Any,
    ):
        super().__init__(network, **kwargs)
        check_choice("propensity", propensity, ("linear", "network"))
        self.propensity = propensity
        self.warmup_epochs = self._warmup = check_count("warmup_epochs", warmup_epochs, minimum=0)
        self.propensity_network = fresh_copy(network) if propensity == "network" else _Linear()

    def _build_networks(self) -> None:
        if self.propensity == "linear" and self._rows.not_floats:
            raise PUError(
                'LBE\'s linear model of the labeling needs floats. Use propensity="network". '
                f"Received the inputs {self._rows.not_floats}"
            )
        super()._build_networks()

    def _networks(self) -> list[keras.Layer]:
        return [self.network, self.propensity_network]

    def batch_loss(self, batch: Batch, training: bool) -> Scored:
        rows = batch["positive"], batch["unlabeled"]
        p, u = logits(self.network, *rows, training=training)
        g_p, g_u = logits(self.propensity_network, *rows, training=training)
        labeled = batch.get("labeled")
        if self._warm:
            return _label_loss(p, u, g_p, g_u, labeled), p, u
        labeling = _label_loss(ops.stop_gradient(p), ops.stop_gradient(u), g_p, g_u, labeled)
        return balanced_entropy(p, u) + labeling, p, u


def _label_loss(p: Tensor, u: Tensor, g_p: Tensor, g_u: Tensor, labeled: Tensor | None) -> Tensor:
    """The negative log-likelihood of the labels, from the logits of Φ and those, g, of e.

    `labeled` marks the labeled rows of U in single-sample data. Case-control data doesn't tell how
    many positives are labeled, so there the odds of P against U are Φ·exp(g).
    """
    log_sigmoid = ops.log_sigmoid
    if labeled is None:
        return balanced_entropy(log_sigmoid(p) + g_p, log_sigmoid(u) + g_u)
    share = mean(backend.gathered(ops.cast(labeled, "float32")))
    found = log_sigmoid(p) + log_sigmoid(g_p)
    # An unlabeled row is either a negative, or a positive that was missed.
    unlabeled = ops.logsumexp(ops.stack([log_sigmoid(-u), log_sigmoid(u) + log_sigmoid(-g_u)]), 0)
    return -share * mean(found) - (1 - share) * mean(unlabeled, ~labeled)


class _Linear(keras.Layer):
    """A logistic regression on all inputs, which starts from e = 1/2 for every row."""

    def __init__(self) -> None:
        super().__init__(name="propensity")
        self.flatten = keras.layers.Flatten()
        self.dense = keras.layers.Dense(1, kernel_initializer="zeros")

    def call(self, rows: Any) -> Tensor:
        columns = [self.flatten(part) for part in keras.tree.flatten(rows)]
        return self.dense(ops.concatenate(columns, 1))
