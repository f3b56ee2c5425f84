"""uPU (du Plessis et al. 2015) and nnPU (Kiryo et al. 2017)."""

from typing import Any

import keras
from keras import ops

from pu_keras.data.drawn import Batch
from pu_keras.data.inputs.raw import are_images
from pu_keras.estimates.calibration import SETTLED_STEPS
from pu_keras.methods.base import Method
from pu_keras.methods.terms import (
    Scored,
    Tensor,
    logits,
    mean,
)
from pu_keras.utils.errors import check_choice, check_positive, check_prior

SURROGATES = {"sigmoid": lambda z: ops.sigmoid(-z), "logistic": lambda z: ops.softplus(-z)}


def class_risks(
    positive: Tensor,
    unlabeled: Tensor,
    prior: float | Tensor,
    surrogate: str,
    in_p: Tensor | None = None,
    in_u: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The risk on positives, π·E_P ℓ(f), and that on negatives, r = E_U ℓ(−f) − π·E_P ℓ(−f).

    `in_p` and `in_u` mark the logits that count, where one batch holds both kinds of rows.
    """
    loss = SURROGATES[surrogate]
    negative_risk = mean(loss(-unlabeled), in_u) - prior * mean(loss(-positive), in_p)
    return prior * mean(loss(positive), in_p), negative_risk


def non_negative_risk(
    known: Tensor, estimated: Tensor, beta: float = 0.0, gamma: float = 1.0
) -> Tensor:
    """`known` + max(0, `estimated`). Below −beta, its gradient is that of −gamma·`estimated`."""
    descended = ops.where(estimated >= -beta, known + estimated, -gamma * estimated)
    reported = known + ops.maximum(0.0, estimated)
    return descended + ops.stop_gradient(reported - descended)


@keras.saving.register_keras_serializable("pu_keras")
class UPU(Method):
    """The unbiased risk π·E_P ℓ(f) + r, where r = E_U ℓ(−f) − π·E_P ℓ(−f).

    Args:
        prior: π, the share of positives in the population.
        surrogate: ℓ, `"sigmoid"` or `"logistic"`.

    With all logits 0 it is π/2 + (1/2 − π/2):

    >>> model = UPU(keras.layers.Dense(1), prior=0.4)
    >>> float(model.objective(ops.zeros(8), ops.zeros(8)))
    0.5
    """

    _streams: tuple[tuple[str, ...], ...] = (("positive", "unlabeled"), ("rows", "labeled"))
    prior: float

    def __init__(
        self,
        network: keras.Layer,
        prior: float,
        *,
        surrogate: str = "sigmoid",
        **kwargs: Any,
    ):
        super().__init__(network, **kwargs)
        check_choice("surrogate", surrogate, SURROGATES)
        self.prior = check_prior(prior)
        self.surrogate = surrogate

    def objective(self, positive: Tensor, unlabeled: Tensor) -> Tensor:
        return self._combine(*class_risks(positive, unlabeled, self.prior, self.surrogate))

    def batch_loss(self, batch: Batch, training: bool) -> Scored:
        if "rows" not in batch:
            return super().batch_loss(batch, training)
        (f,) = logits(self.network, batch["rows"], training=training)
        risks = class_risks(f, f, self.prior, self.surrogate, batch["labeled"], ~batch["labeled"])
        return self._combine(*risks), f, f

    def _combine(self, positive_risk: Tensor, negative_risk: Tensor) -> Tensor:
        return positive_risk + negative_risk

    def _trained_share(self) -> float | None:
        """Only a convnet that has trained long places a border better than held-out rows do."""
        settled = are_images(self._rows.shape) and self.step.numpy() >= SETTLED_STEPS
        return self.prior if settled else None


@keras.saving.register_keras_serializable("pu_keras")
class NNPU(UPU):
    """uPU while r ≥ −beta. Below that it descends −gamma·r alone, to undo overfitting.

    The reported loss is π·E_P ℓ(f) + max(0, r), whichever quantity is descended.

    The sigmoid loss has no gradient at large logits, so a high learning rate can leave a network
    stuck calling every row negative. Lower the rate, or use `surrogate="logistic"`, which can't.

    >>> model = NNPU(keras.layers.Dense(1), prior=0.4, surrogate="logistic")
    >>> model.compile("adam")
    """

    def __init__(
        self,
        network: keras.Layer,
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

    def _combine(self, positive_risk: Tensor, negative_risk: Tensor) -> Tensor:
        return non_negative_risk(positive_risk, negative_risk, self.beta, self.gamma)
