"""PU losses for any Keras model that returns one logit for each row.

They go with stock `compile` and `fit`. The label is 1 for a labeled positive, and 0 or −1 for any
other row. Shuffle the rows, as `fit` does with arrays, since each batch stands for all the data.
"""

from typing import Any

import keras
from keras import ops

from pu_keras.backends import backend
from pu_keras.methods.risk import SURROGATES, class_risks, non_negative_risk
from pu_keras.methods.terms import Tensor
from pu_keras.methods.vpu import variational_risk
from pu_keras.utils.errors import PUError, check_choice, check_positive, check_share

__all__ = ["NNPU", "UPU", "VPU"]


class _Loss(keras.losses.Loss):
    """A loss of a whole batch. It is 0, without a gradient, if the batch has no labeled row.

    Taking the means over P as 0 there would teach the model that every row is negative.
    """

    def __init__(self, name: str | None = None):
        super().__init__(name=name, dtype="float32")

    def _batch_loss(self, logit: Tensor, labeled: Tensor, n_labeled: Tensor) -> Tensor:
        """The loss, from this replica's rows and the number that is labeled in all replicas."""
        raise NotImplementedError

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Tensor:
        if sample_weight is not None:
            raise PUError(
                "A PU loss weighs the rows itself. Remove `sample_weight` or `class_weight`."
            )
        return super().__call__(y_true, y_pred)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        _check_logit(ops.convert_to_tensor(y_pred))
        labels, logit = ops.reshape(y_true, [-1]), ops.reshape(y_pred, [-1])
        known = ops.all((labels == 1) | (labels == 0) | (labels == -1))
        backend.require(known, "The labels of a PU loss must be 1, 0 or -1. Received:", labels)
        labeled = labels == 1
        n_labeled = ops.sum(backend.gathered(ops.cast(labeled, "float32")))
        loss = ops.where(n_labeled > 0, self._batch_loss(logit, labeled, n_labeled), 0.0)
        return loss * ops.ones_like(logit)  # Keras takes the mean, and divides it among replicas

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name}


@keras.saving.register_keras_serializable("pu_keras.losses")
class UPU(_Loss):
    """The unbiased risk of `pu.UPU`, on single-sample labels: all rows together are U.

    The rows of a batch that has just one labeled row would overstate the labeled share, since
    batches without any are skipped. So that row is left out of U, which keeps the risk unbiased.

    Args:
        prior: The share of positives among all rows, labeled ones included.
        surrogate: `"sigmoid"` or `"logistic"`.

    >>> loss = UPU(prior=0.4)
    >>> round(float(loss([1, 1, 0, 0], [9.0, 9.0, -9.0, -9.0])), 3)
    0.1
    """

    def __init__(self, prior: float, *, surrogate: str = "sigmoid", name: str | None = None):
        super().__init__(name)
        check_choice("surrogate", surrogate, SURROGATES)
        self.prior = check_share("prior", prior)
        self.surrogate = surrogate

    def _batch_loss(self, logit: Tensor, labeled: Tensor, n_labeled: Tensor) -> Tensor:
        in_u = ~labeled | (n_labeled > 1)
        risks = class_risks(logit, logit, self.prior, self.surrogate, labeled, in_u)
        share = ops.mean(backend.gathered(ops.cast(in_u, "float32")))
        return share * self._combine(*risks)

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
    """

    def __init__(
        self,
        prior: float,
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


def _check_logit(output: Tensor) -> None:
    squashed = backend.is_probability(output)
    if squashed or tuple(output.shape[1:]) not in ((), (1,)):
        raise PUError(
            "A PU loss needs one logit for each row, as Dense(1) without an activation returns. "
            f"Received: {'a probability' if squashed else f'shape {output.shape}'}"
        )
