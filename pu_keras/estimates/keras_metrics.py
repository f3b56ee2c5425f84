"""Keras metrics that need no negatives. `y_true` is 1 for a labeled positive, and else 0 or −1.

A method gives them its probabilities, with 1 for the rows of P and 0 for those of U. A stock model
under `pu.losses` gives them logits, for one label or several, and then all rows together are U.
With several labels, a metric is the mean over the columns. One without a labeled row counts as 0,
since nothing shows that its output means anything. Any other label makes a metric NaN.

Those that need a prior take a fixed one. A prior estimated anew for each epoch would favour a
useless model, whose estimate is near 1.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.estimates.label_columns import are_valid, as_columns, check_name
from pu_keras.utils.errors import PUError, check_choice, check_priors, check_share

Prior = float | Sequence[float]


class _Metric(keras.metrics.Metric):
    """Counts each column's labeled and other rows in bins of the predicted probability.

    Unless `from_logits` says which, the outputs count as logits once one lies outside [0, 1]. So
    every batch is counted under both readings, and `result` picks one.
    """

    prior: float | list[float] | None = None

    def __init__(
        self, edges: np.ndarray, name: str, from_logits: bool | None = None, **kwargs: Any
    ):
        check_name(self, name)
        super().__init__(name=name, **{**kwargs, "dtype": "float32"})
        check_choice("from_logits", from_logits, (None, True, False))
        self.from_logits, self._edges = from_logits, edges.astype(np.float32)
        self._direction = "up"  # EarlyStopping and ModelCheckpoint read this
        self.outside = self.add_variable((), "zeros", name="outside")
        self.counts = self._new_counts(1)

    def _new_counts(self, columns: int) -> keras.Variable:
        """The axes are the reading (probability or logit), the column, the bin, and the label."""
        shape = 2, columns, len(self._edges) + 1, 2
        return self.add_variable(shape, "zeros", name=f"counts_{columns}")

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        labels, output = as_columns(y_true, y_pred, self.prior)
        columns, known, width = output.shape[1], self.counts.shape[1], len(self._edges) + 1
        if columns != known and known > 1:
            raise PUError(f"{self.name} has counted {known} labels so far. Received: {columns}")
        if columns != known:
            self.counts = self._new_counts(columns)
        labeled = ops.where(are_valid(labels), ops.cast(labels == 1, "float32"), np.nan)
        sides = ops.stack([labeled, 1 - labeled], axis=2)
        if sample_weight is not None:
            weight = ops.cast(sample_weight, "float32")
            sides = sides * ops.reshape(weight, (ops.shape(sides)[0], -1, 1))

        def counted(probability: Any) -> Any:
            edges = ops.convert_to_tensor(self._edges)
            bins = ops.searchsorted(edges, ops.reshape(probability, [-1]), side="right")
            bins = ops.reshape(bins, (-1, columns)) + width * ops.arange(columns, dtype="int32")
            sums = ops.segment_sum(ops.reshape(sides, (-1, 2)), ops.ravel(bins), columns * width)
            return ops.reshape(sums, (columns, width, 2))

        self.counts.assign_add(ops.stack([counted(output), counted(ops.sigmoid(output))]))
        self.outside.assign_add(ops.sum(ops.cast(ops.abs(output - 0.5) > 0.501, "float32")))

    def result(self) -> Any:
        seen = ops.convert_to_tensor(self.outside.value) > 0
        logits = seen if self.from_logits is None else ops.convert_to_tensor(self.from_logits)
        both = ops.convert_to_tensor(self.counts.value)
        positive, others = ops.unstack(ops.where(logits, both[1], both[0]), axis=2)
        one_sample = ops.logical_or(logits, self.counts.shape[1] > 1)
        unlabeled = ops.where(one_sample, positive + others, others)
        shares = [ops.divide_no_nan(c, ops.sum(c, 1, keepdims=True)) for c in (positive, unlabeled)]
        present = ops.cast(ops.sum(positive, 1) > 0, "float32")
        value = ops.mean(self._of_shares(*shares) * present)
        return ops.where(ops.isnan(ops.sum(positive)), np.nan, value)

    def _of_shares(self, positive: Any, unlabeled: Any) -> Any:
        """Each column's value, from the shares of its P and of its U in each bin."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        prior = {} if self.prior is None else {"prior": self.prior}
        return {**super().get_config(), "from_logits": self.from_logits, **prior}


@keras.saving.register_keras_serializable("pu_keras")
class PUAUC(_Metric):
    """The AUC of P against U. It needs no prior, and ranks models as the true AUC does.

    >>> metric = PUAUC()
    >>> metric.update_state([1, 1, 0, 0, 0, 0], [0.9, 0.4, 0.8, 0.3, 0.2, 0.1])
    >>> round(float(metric.result()), 3)
    0.875
    """

    def __init__(self, name: str = "pu_auc", **kwargs: Any):
        super().__init__(1 / (1 + np.exp(-np.linspace(-16, 16, 1023))), name, **kwargs)

    def _of_shares(self, positive: Any, unlabeled: Any) -> Any:
        return ops.sum(positive * (ops.cumsum(unlabeled, 1) - unlabeled / 2), 1)


@keras.saving.register_keras_serializable("pu_keras")
class EstimatedAUC(PUAUC):
    """The AUC against negatives: (AUC of P against U − π/2) / (1 − π).

    >>> metric = EstimatedAUC(prior=0.2)
    >>> metric.update_state([1, 1, 0, 0, 0, 0], [0.9, 0.4, 0.8, 0.3, 0.2, 0.1])
    >>> round(float(metric.result()), 3)
    0.969
    """

    def __init__(self, prior: Prior, name: str = "estimated_auc", **kwargs: Any):
        super().__init__(name, **kwargs)
        self.prior = check_priors(prior)

    def _of_shares(self, positive: Any, unlabeled: Any) -> Any:
        prior = ops.convert_to_tensor(self.prior, "float32")
        return ops.clip((super()._of_shares(positive, unlabeled) - prior / 2) / (1 - prior), 0, 1)


@keras.saving.register_keras_serializable("pu_keras")
class EstimatedRecall(_Metric):
    """R, the share of P that is called positive. Calling everything positive maximizes it.

    >>> metric = EstimatedRecall()
    >>> metric.update_state([1, 1, 0, 0, 0, 0], [0.9, 0.4, 0.8, 0.3, 0.2, 0.1])
    >>> round(float(metric.result()), 3)
    0.5
    """

    def __init__(self, threshold: float = 0.5, name: str = "estimated_recall", **kwargs: Any):
        super().__init__(np.array([check_share("threshold", threshold)]), name, **kwargs)
        self.threshold = threshold

    def _of_shares(self, positive: Any, unlabeled: Any) -> Any:
        return positive[:, 1]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "threshold": self.threshold}


class _DecisionMetric(EstimatedRecall):
    _label: str

    def __init__(
        self, prior: Prior, threshold: float = 0.5, name: str | None = None, **kwargs: Any
    ):
        super().__init__(threshold, name or self._label, **kwargs)
        self.prior = check_priors(prior)

    def _of_shares(self, positive: Any, unlabeled: Any) -> Any:
        prior = ops.convert_to_tensor(self.prior, "float32")
        hits = prior * positive[:, 1]
        called = ops.minimum(ops.maximum(unlabeled[:, 1], hits), hits + 1 - prior)
        return self._of_decisions(hits, called, prior)

    def _of_decisions(self, hits: Any, called: Any, prior: Any) -> Any:
        """The value from π·R, from Q (kept within what π·R allows), and from π."""
        raise NotImplementedError


@keras.saving.register_keras_serializable("pu_keras")
class EstimatedAccuracy(_DecisionMetric):
    """The accuracy is 2π·R + (1 − Q) − π, where R of P and Q of U are called positive.

    >>> metric = EstimatedAccuracy(prior=0.4)
    >>> metric.update_state([1, 1, 0, 0, 0, 0], [0.9, 0.4, 0.8, 0.3, 0.2, 0.1])
    >>> round(float(metric.result()), 3)
    0.75
    """

    _label = "estimated_accuracy"

    def _of_decisions(self, hits: Any, called: Any, prior: Any) -> Any:
        return 2 * hits + 1 - called - prior


@keras.saving.register_keras_serializable("pu_keras")
class EstimatedPrecision(_DecisionMetric):
    """The precision is π·R / Q, where R of P and Q of U are called positive.

    >>> metric = EstimatedPrecision(prior=0.4)
    >>> metric.update_state([1, 1, 0, 0, 0, 0], [0.9, 0.4, 0.8, 0.3, 0.2, 0.1])
    >>> round(float(metric.result()), 3)
    0.8
    """

    _label = "estimated_precision"

    def _of_decisions(self, hits: Any, called: Any, prior: Any) -> Any:
        return ops.divide_no_nan(hits, called)


@keras.saving.register_keras_serializable("pu_keras")
class EstimatedF1(_DecisionMetric):
    """The F1 is 2π·R / (Q + π), where R of P and Q of U are called positive.

    >>> metric = EstimatedF1(prior=0.4)
    >>> metric.update_state([1, 1, 0, 0, 0, 0], [0.9, 0.4, 0.8, 0.3, 0.2, 0.1])
    >>> round(float(metric.result()), 3)
    0.615
    """

    _label = "estimated_f1"

    def _of_decisions(self, hits: Any, called: Any, prior: Any) -> Any:
        return 2 * hits / (called + prior)
