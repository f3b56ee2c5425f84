"""Keras metrics that need no negatives. `y_true` is 1 for rows of P and 0 for rows of U.

Those that need a prior take a fixed one. A prior estimated anew for each epoch would favour a
useless model, whose estimate is near 1.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.utils.errors import check_share


class _Metric(keras.metrics.Metric):
    """Counts P and U in bins of the predicted probability."""

    def __init__(self, edges: np.ndarray, name: str, **kwargs: Any):
        super().__init__(name=name, **{**kwargs, "dtype": "float32"})
        self._edges = edges.astype(np.float32)
        self._direction = "up"  # EarlyStopping and ModelCheckpoint read this
        self.counts = self.add_variable((2, len(edges) + 1), "zeros", name="counts")

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        y_true, y_pred = (ops.reshape(ops.cast(y, "float32"), [-1]) for y in (y_true, y_pred))
        weight = (
            1.0 if sample_weight is None else ops.cast(ops.reshape(sample_weight, [-1]), "float32")
        )
        bins = ops.searchsorted(ops.convert_to_tensor(self._edges), y_pred, side="right")
        sides = ops.stack([y_true * weight, (1 - y_true) * weight], axis=1)
        counts = ops.segment_sum(sides, bins, len(self._edges) + 1)
        self.counts.assign_add(ops.transpose(counts))

    def _shares(self) -> list[Any]:
        counts = ops.convert_to_tensor(self.counts.value)
        return ops.unstack(ops.divide_no_nan(counts, ops.sum(counts, 1, keepdims=True)))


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

    def result(self) -> Any:
        positive, unlabeled = self._shares()
        return ops.sum(positive * (ops.cumsum(unlabeled) - unlabeled / 2))


@keras.saving.register_keras_serializable("pu_keras")
class EstimatedAUC(PUAUC):
    """The AUC against negatives: (AUC of P against U − π/2) / (1 − π).

    >>> metric = EstimatedAUC(prior=0.2)
    >>> metric.update_state([1, 1, 0, 0, 0, 0], [0.9, 0.4, 0.8, 0.3, 0.2, 0.1])
    >>> round(float(metric.result()), 3)
    0.969
    """

    def __init__(self, prior: float, name: str = "estimated_auc", **kwargs: Any):
        super().__init__(name, **kwargs)
        self.prior = check_share("prior", prior)

    def result(self) -> Any:
        return ops.clip((super().result() - self.prior / 2) / (1 - self.prior), 0, 1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "prior": self.prior}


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

    def result(self) -> Any:
        return self._shares()[0][1]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "threshold": self.threshold}


class _DecisionMetric(EstimatedRecall):
    _label: str

    def __init__(
        self, prior: float, threshold: float = 0.5, name: str | None = None, **kwargs: Any
    ):
        super().__init__(threshold, name or self._label, **kwargs)
        self.prior = check_share("prior", prior)

    def _hits_and_called(self) -> tuple[Any, Any]:
        """π·R, and Q, the share of U that is called positive, within what π·R allows."""
        positive, unlabeled = self._shares()
        hits = self.prior * positive[1]
        return hits, ops.clip(unlabeled[1], hits, hits + 1 - self.prior)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "prior": self.prior}


@keras.saving.register_keras_serializable("pu_keras")
class EstimatedAccuracy(_DecisionMetric):
    """The accuracy is 2π·R + (1 − Q) − π, where R of P and Q of U are called positive.

    >>> metric = EstimatedAccuracy(prior=0.4)
    >>> metric.update_state([1, 1, 0, 0, 0, 0], [0.9, 0.4, 0.8, 0.3, 0.2, 0.1])
    >>> round(float(metric.result()), 3)
    0.75
    """

    _label = "estimated_accuracy"

    def result(self) -> Any:
        hits, called = self._hits_and_called()
        return 2 * hits + 1 - called - self.prior


@keras.saving.register_keras_serializable("pu_keras")
class EstimatedPrecision(_DecisionMetric):
    """The precision is π·R / Q, where R of P and Q of U are called positive.

    >>> metric = EstimatedPrecision(prior=0.4)
    >>> metric.update_state([1, 1, 0, 0, 0, 0], [0.9, 0.4, 0.8, 0.3, 0.2, 0.1])
    >>> round(float(metric.result()), 3)
    0.8
    """

    _label = "estimated_precision"

    def result(self) -> Any:
        return ops.divide_no_nan(*self._hits_and_called())


@keras.saving.register_keras_serializable("pu_keras")
class EstimatedF1(_DecisionMetric):
    """The F1 is 2π·R / (Q + π), where R of P and Q of U are called positive.

    >>> metric = EstimatedF1(prior=0.4)
    >>> metric.update_state([1, 1, 0, 0, 0, 0], [0.9, 0.4, 0.8, 0.3, 0.2, 0.1])
    >>> round(float(metric.result()), 3)
    0.615
    """

    _label = "estimated_f1"

    def result(self) -> Any:
        hits, called = self._hits_and_called()
        return 2 * hits / (called + self.prior)
