"""PNU: learning from positives, known negatives and unlabeled rows (Sakai et al. 2017)."""

import numbers
from typing import Any

import keras

from pu_keras.backends import backend
from pu_keras.data.drawn import Batch
from pu_keras.methods.base import Method
from pu_keras.methods.risk import SURROGATES, class_risks, non_negative_risk
from pu_keras.methods.terms import (
    Scored,
    Tensor,
    logits,
    mean,
)
from pu_keras.utils.errors import PUError, check_choice, check_prior


@keras.saving.register_keras_serializable("pu_keras")
class PNU(Method):
    """(1 − |eta|) times the supervised risk, plus |eta| times a risk that uses U.

    The supervised risk is π·E_P ℓ(f) + (1 − π)·E_N ℓ(−f), where N is the known negatives, which
    must be a random sample of all negatives. The other risk is nnPU's. With a negative `eta` it is
    its mirror image, which learns from N and U.

    Args:
        prior: π, the share of positives in the population.
        eta: From −1 (N and U alone) through 0 (P and N alone) to 1 (P and U alone).
        surrogate: ℓ, `"logistic"` or `"sigmoid"`.

    >>> model = PNU(keras.layers.Dense(1), prior=0.4, eta=0.5)
    >>> model.compile("adam")
    """

    _streams = (("positive", "unlabeled", "negative"),)
    prior: float
    eta: float
    surrogate: str

    def __init__(
        self,
        network: keras.Layer,
        prior: float,
        *,
        eta: float = 0.5,
        surrogate: str = "logistic",
        **kwargs: Any,
    ):
        super().__init__(network, **kwargs)
        check_choice("surrogate", surrogate, SURROGATES)
        if isinstance(eta, bool) or not isinstance(eta, numbers.Real) or not -1 <= float(eta) <= 1:
            raise PUError(f"`eta` must lie in [-1, 1]. Received: {eta!r}")
        self.prior = check_prior(prior)
        self.eta = float(eta)
        self.surrogate = surrogate

    def objective(self, positive: Tensor, unlabeled: Tensor) -> Tensor:
        """nnPU's risk, which is also the loss of held-out batches that have no negatives."""
        return non_negative_risk(*class_risks(positive, unlabeled, self.prior, self.surrogate))

    def batch_loss(self, batch: Batch, training: bool) -> Scored:
        if "negative" not in batch:
            return super().batch_loss(batch, training)
        rows = batch["positive"], batch["unlabeled"], batch["negative"]
        p, u, n = logits(self.network, *rows, training=training)
        return self._risk(*map(backend.gathered, (p, u, n))), p, u

    def _risk(self, p: Tensor, u: Tensor, n: Tensor) -> Tensor:
        loss = SURROGATES[self.surrogate]
        supervised = self.prior * mean(loss(p)) + (1 - self.prior) * mean(loss(-n))
        if self.eta >= 0:
            with_u = self.objective(p, u)
        else:
            with_u = non_negative_risk(*class_risks(-n, -u, 1 - self.prior, self.surrogate))
        return (1 - abs(self.eta)) * supervised + abs(self.eta) * with_u
