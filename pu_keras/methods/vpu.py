"""VPU (Chen et al. 2020), with the regularizers of Koźmiński and Mielniczuk."""

import math
from typing import Any

import keras
from keras import ops

from pu_keras.backends import backend
from pu_keras.data.drawn import Batch
from pu_keras.methods.base import Method
from pu_keras.methods.model import Batches
from pu_keras.methods.terms import (
    Scored,
    Tensor,
    beta_weights,
    blend,
    logits,
    mean,
    rows_in,
)
from pu_keras.utils.errors import PUError, check_choice, check_positive, check_prior


@keras.saving.register_keras_serializable("pu_keras")
class VPU(Method):
    """R^I = log E_U Φ − E_P log Φ, plus `weight` times a regularizer. It needs no prior.

    The posterior is Φ / sup Φ, where the supremum is taken over the training data when `fit` ends.

    Args:
        regularizer: `"mixup"`, E (log Φ̃ − log Φ(x̃))² on blends of P and U; `"prior"`,
            (log E_U Φ − log π)²; `"mixed"`, MixUp + `prior_weight`·Prior; or None.
        prior: π, which `"prior"` and `"mixed"` need.
        alpha: MixUp's blends are drawn from Beta(alpha, alpha).

    With Φ near 1 on P and 1/2 on U, R^I = log(1/2):

    >>> model = VPU(keras.layers.Dense(1))
    >>> round(float(model.objective(ops.array([20.0]), ops.array([0.0]))), 3)
    -0.693
    """

    def __init__(
        self,
        network: keras.Layer,
        *,
        regularizer: str | None = "mixup",
        weight: float = 0.1,
        prior: float | None = None,
        prior_weight: float = 1.0,
        alpha: float = 0.3,
        **kwargs: Any,
    ):
        super().__init__(network, **kwargs)
        check_choice("regularizer", regularizer, ("mixup", "prior", "mixed", None))
        if regularizer in ("prior", "mixed") and prior is None:
            raise PUError(f"regularizer={regularizer!r} needs a `prior`. See `estimate_prior`.")
        for name, changed, used in (
            ("weight", weight != 0.1, regularizer is not None),
            ("prior_weight", prior_weight != 1.0, regularizer == "mixed"),
            ("alpha", alpha != 0.3, regularizer in ("mixup", "mixed")),
        ):
            if changed and not used:
                raise PUError(f"`{name}` has no effect with regularizer={regularizer!r}.")
        self.regularizer = regularizer
        self.weight = check_positive("weight", weight, allow_zero=True)
        self.prior = None if prior is None else check_prior(prior)
        self.prior_weight = check_positive("prior_weight", prior_weight, allow_zero=True)
        self.alpha = check_positive("alpha", alpha)
        self.log_supremum = self._state("log_supremum", 0.0)
        self._blends = regularizer in ("mixup", "mixed")

    def objective(self, positive: Tensor, unlabeled: Tensor) -> Tensor:
        return variational_risk(positive, unlabeled)

    def batch_loss(self, batch: Batch, training: bool) -> Scored:
        """Held-out batches get R^I alone, by which the original code picks its epoch."""
        if not training or self.regularizer is None:
            return super().batch_loss(batch, training)
        rows, penalty = [batch["positive"], batch["unlabeled"]], 0.0
        if self._blends:
            share = beta_weights(self.alpha, rows_in(rows[1]), self._seed(0))
            p, u, mixed = logits(self.network, *rows, blend(share, *rows), training=True)
            penalty = mixup_penalty(share, u, mixed)
        else:
            p, u = logits(self.network, *rows, training=True)
        all_p, all_u = backend.gathered(p), backend.gathered(u)
        if self.prior is not None and self.regularizer != "mixup":
            penalty += self.prior_weight * ops.square(_log_mean(all_u) - math.log(self.prior))
        return self.objective(all_p, all_u) + self.weight * penalty, p, u

    def posterior(self, logit: Tensor) -> Tensor:
        return ops.exp(ops.minimum(ops.log_sigmoid(logit) - self.log_supremum, 0.0))

    def _end_fit(self, training: Batches) -> None:
        seen = self._logits_of(training)
        largest = float(max(seen.positive[-1], seen.unlabeled[-1]))
        self.log_supremum.assign(ops.log_sigmoid(largest))


def variational_risk(positive: Tensor, unlabeled: Tensor, in_p: Tensor | None = None) -> Tensor:
    """R^I, from logits. `in_p` marks those of `positive` that count, if not all do."""
    return _log_mean(unlabeled) - mean(ops.log_sigmoid(positive), in_p)


def mixup_penalty(share: Tensor, unlabeled: Tensor, mixed: Tensor) -> Tensor:
    """E (log Φ̃ − log Φ(x̃))², from the logits of U and of its blends with this `share` of P."""
    target = ops.log(share + (1 - share) * ops.sigmoid(unlabeled) + 1e-12)
    return mean(ops.square(target - ops.log_sigmoid(mixed)))


def _log_mean(logit: Tensor) -> Tensor:
    """log E Φ of each column, without underflow."""
    count = ops.cast(ops.shape(logit)[0], "float32")
    return ops.logsumexp(ops.log_sigmoid(logit), 0) - ops.log(count)
