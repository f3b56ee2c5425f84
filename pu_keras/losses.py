"""PU losses for any Keras model that returns logits: one for each row, or one for each label.

They go with stock `compile` and `fit`. The label is 1 for a labeled positive, and 0 or −1 for any
other row. Shuffle the rows, as `fit` does with arrays, since each batch stands for all the data.

With several labels, each column is a PU problem of its own, and the loss is their mean.
"""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from pu_keras.backends import backend
from pu_keras.estimates.label_columns import are_valid, as_columns, check_name
from pu_keras.methods.risk import SURROGATES, class_risks, non_negative_risk
from pu_keras.methods.terms import Tensor, check_no_probability, mean
from pu_keras.methods.vpu import variational_risk
from pu_keras.utils.errors import PUError, check_choice, check_positive, check_priors

__all__ = ["NNPU", "UPU", "VPU"]

LOWEST_LOGIT = -4.0
"""Where the labeled rows' mean logit is below this, the sigmoid loss gets a gradient that lifts it.

With a low prior, the first steps push all rows down, to where the sigmoid is flat and the model
would call them negative for good. At this logit the sigmoid still has 7% of its greatest slope.
"""


class _Loss(keras.losses.Loss):
    """A loss of a whole batch. A column without a labeled row adds 0, and has no gradient.

    Taking the means over P as 0 there would teach the model that every row is negative.
    """

    prior: float | list[float] | None = None

    def __init__(self, name: str | None = None):
        check_name(self, name)
        super().__init__(name=name, dtype="float32")

    def _batch_loss(self, logit: Tensor, labeled: Tensor, n_labeled: Tensor) -> Tensor:
        """Each column's loss, from this replica's rows and all replicas' number of labeled ones."""
        raise NotImplementedError

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Tensor:
        if sample_weight is not None:
            raise PUError(
                "A PU loss weighs the rows itself. Remove `sample_weight` or `class_weight`."
            )
        return super().__call__(y_true, y_pred)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        check_no_probability(y_pred, "A PU loss")
        labels, logit = as_columns(y_true, y_pred, self.prior)
        valid = are_valid(labels)
        first_wrong = ops.take(ops.ravel(labels), ops.argmin(ops.cast(ops.ravel(valid), "int32")))
        rule = "The labels of a PU loss must be 1, 0 or -1. Received:"
        backend.require(ops.all(valid), rule, first_wrong)
        labeled = labels == 1
        n_labeled = ops.sum(backend.gathered(ops.cast(labeled, "float32")), 0)
        losses = ops.where(n_labeled > 0, self._batch_loss(logit, labeled, n_labeled), 0.0)
        losses = ops.where(ops.all(valid), losses, math.nan)  # TensorFlow's XLA can't raise errors
        # Keras takes the mean over the rows, and divides it among replicas.
        return ops.mean(losses) * ops.ones_like(logit[:, 0])

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name}


@keras.saving.register_keras_serializable("pu_keras.losses")
class UPU(_Loss):
    """The unbiased risk of `pu.UPU`, on single-sample labels: all rows together are U.

    The rows of a batch that has just one labeled row would overstate the labeled share, since
    batches without any are skipped. So that row is left out of U, which keeps the risk unbiased.

    Args:
        prior: The share of positives among all rows, labeled ones included. For several labels,
            a list with the share of each.
        surrogate: `"sigmoid"` or `"logistic"`.

    >>> loss = UPU(prior=0.4)
    >>> round(float(loss([1, 1, 0, 0], [9.0, 9.0, -9.0, -9.0])), 3)
    0.1
    """

    def __init__(
        self, prior: float | Sequence[float], *, surrogate: str = "sigmoid", name: str | None = None
    ):
        super().__init__(name)
        check_choice("surrogate", surrogate, SURROGATES)
        self.prior = check_priors(prior)
        self.surrogate = surrogate

    def _batch_loss(self, logit: Tensor, labeled: Tensor, n_labeled: Tensor) -> Tensor:
        in_u = ~labeled | (n_labeled > 1)
        prior = ops.convert_to_tensor(self.prior, "float32")
        risks = class_risks(logit, logit, prior, self.surrogate, labeled, in_u)
        share = ops.mean(backend.gathered(ops.cast(in_u, "float32")), 0)
        loss = share * self._combine(*risks)
        if self.surrogate != "sigmoid":
            return loss
        shortfall = prior * ops.relu(LOWEST_LOGIT - mean(logit, labeled))
        return loss + (shortfall - ops.stop_gradient(shortfall))  # a gradient, and no value

    def _combine(self, positive_risk: Tensor, negative_risk: Tensor) -> Tensor:
        return positive_risk + negative_risk

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "prior": self.prior, "surrogate": self.surrogate}


@keras.saving.register_keras_serializable("pu_keras.losses")
class NNPU(UPU):
    """The non-negative risk of `pu.NNPU`, with that class's arguments, on labels as for `UPU`.

    A row is called positive where the model's output is above 0.

    >>> model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    >>> model.compile("adam", NNPU(prior=0.4))
    >>> tagger = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3)])
    >>> tagger.compile("adam", NNPU(prior=[0.1, 0.3, 0.05]))
    """

    def __init__(
        self,
        prior: float | Sequence[float],
        *,
        beta: float = 0.0,
        gamma: float = 1.0,
        surrogate: str = "sigmoid",
        name: str | None = None,
    ):
        super().__init__(prior, surrogate=surrogate, name=name)
        self.beta = check_positive("beta", beta, allow_zero=True)
        self.gamma = check_positive("gamma", gamma)

    def _combine(self, positive_risk: Tensor, negative_risk: Tensor) -> Tensor:
        return non_negative_risk(positive_risk, negative_risk, self.beta, self.gamma)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "beta": self.beta, "gamma": self.gamma}


@keras.saving.register_keras_serializable("pu_keras.losses")
class VPU(_Loss):
    """The variational loss of `pu.VPU`, on single-sample labels. It needs no prior.

    A loss never sees the inputs, so it has no MixUp. The probability of being positive is the
    sigmoid of the model's output, divided by its largest value on the training rows.

    >>> round(float(VPU()([1, 0], [9.0, -9.0])), 3)
    -0.693
    """

    def _batch_loss(self, logit: Tensor, labeled: Tensor, n_labeled: Tensor) -> Tensor:
        return variational_risk(logit, backend.gathered(logit), labeled)
