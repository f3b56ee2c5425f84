"""Keras metrics that need no negatives, for `compile(metrics=...)` and `EarlyStopping`."""

from pu_keras.estimates.keras_metrics import (
    PUAUC,
    EstimatedAccuracy,
    EstimatedAUC,
    EstimatedF1,
    EstimatedPrecision,
    EstimatedRecall,
)

__all__ = [
    "PUAUC",
    "EstimatedAUC",
    "EstimatedAccuracy",
    "EstimatedF1",
    "EstimatedPrecision",
    "EstimatedRecall",
]
