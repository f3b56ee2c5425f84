"""The other variational bounds of Koźmiński and Mielniczuk. Each needs the prior."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.methods.base import Method
from pu_keras.methods.model import Batches
from pu_keras.methods.terms import (
    Tensor,
    mean,
)
from pu_keras.utils.errors import check_positive, check_prior


@keras.saving.register_keras_serializable("pu_keras")
class VPUR2(Method):
    """R^II = E_U T/e − E_P log T, with the unbounded T = e·softplus(f)/π.

    The posterior is min(1, π·T/e).

    >>> model = VPUR2(keras.layers.Dense(1), prior=0.4)
    >>> round(float(model.posterior(ops.array(0.0))), 3)
    0.693
    """

    prior: float

    def __init__(self, network: keras.Layer, prior: float, **kwargs: Any):
        super().__init__(network, **kwargs)
        self.prior = check_prior(prior)

    def objective(self, positive: Tensor, unlabeled: Tensor) -> Tensor:
        # Below -20, log softplus(f) is f in float32, and softplus would underflow in the end.
        safe = ops.log(ops.softplus(ops.maximum(positive, -20.0)))
        log_t = 1 + ops.where(positive < -20, positive, safe) - math.log(self.prior)
        return mean(ops.softplus(unlabeled)) / self.prior - mean(log_t)

    def posterior(self, logit: Tensor) -> Tensor:
        return ops.minimum(ops.softplus(logit), 1.0)


@keras.saving.register_keras_serializable("pu_keras")
class VPUR3(Method):
    """R^III = E_U T − E_P log T − 1, with T = Φ/π, so that the posterior π·T is Φ.

    With Φ = π on all rows, R^III = 1 − 0 − 1:

    >>> model = VPUR3(keras.layers.Dense(1), prior=0.5)
    >>> abs(round(float(model.objective(ops.zeros(8), ops.zeros(8))), 3))
    0.0
    """

    prior: float

    def __init__(self, network: keras.Layer, prior: float, **kwargs: Any):
        super().__init__(network, **kwargs)
        self.prior = check_prior(prior)

    def objective(self, positive: Tensor, unlabeled: Tensor) -> Tensor:
        log_t = ops.log_sigmoid(positive) - math.log(self.prior)
        return mean(ops.sigmoid(unlabeled)) / self.prior - mean(log_t) - 1


@keras.saving.register_keras_serializable("pu_keras")
class VPUDual(Method):
    """The dual form, `penalty`·(E_U e^s − 1)² − E_P s, where s is the logit, capped at 15.

    The posterior is min(1, π·e^s / E_U e^s), with the mean taken over the training data when `fit`
    ends.

    >>> model = VPUDual(keras.layers.Dense(1), prior=0.4)
    >>> float(model.objective(ops.ones(8), ops.zeros(8)))
    -1.0
    """

    prior: float
    _CAP = 15.0

    def __init__(self, network: keras.Layer, prior: float, *, penalty: float = 1.0, **kwargs: Any):
        super().__init__(network, **kwargs)
        self.prior = check_prior(prior)
        self.penalty = check_positive("penalty", penalty)
        self.log_mean = self._state("log_mean", 0.0)

    def objective(self, positive: Tensor, unlabeled: Tensor) -> Tensor:
        constraint = mean(ops.exp(ops.minimum(unlabeled, self._CAP))) - 1
        return self.penalty * ops.square(constraint) - mean(ops.minimum(positive, self._CAP))

    def posterior(self, logit: Tensor) -> Tensor:
        return ops.exp(ops.minimum(math.log(self.prior) + logit - self.log_mean, 0.0))

    def _end_fit(self, training: Batches) -> None:
        s = np.minimum(self._logits_of(training).unlabeled, self._CAP)
        self.log_mean.assign(np.logaddexp.reduce(s) - math.log(len(s)))
