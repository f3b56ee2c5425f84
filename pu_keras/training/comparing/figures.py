"""The arithmetic and the tables that comparisons and the zoo share."""

import math
import statistics
from collections.abc import Sequence

import numpy as np


def true_metrics(y: np.ndarray, called: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """How the decisions `called` and the ranking by `scores` fare against the true classes."""
    from sklearn import metrics

    return {
        "accuracy": metrics.accuracy_score(y, called),
        "f1": metrics.f1_score(y, called),
        "precision": metrics.precision_score(y, called, zero_division=0),
        "recall": metrics.recall_score(y, called),
        "auc": metrics.roc_auc_score(y, scores),
    }


def rounded(metrics: dict[str, float]) -> dict[str, float]:
    return {name: round(float(value), 5) for name, value in metrics.items()}


def mean_and_error(values: Sequence[float]) -> tuple[float, float]:
    """The mean and its standard error. Either is NaN where there are too few values."""
    mean = statistics.fmean(values) if values else math.nan
    return mean, statistics.stdev(values) / math.sqrt(len(values)) if values[1:] else math.nan


def shown(mean: float, error: float) -> str:
    if math.isnan(mean):
        return "no figure"
    return f"{mean:.3f}" if math.isnan(error) else f"{mean:.3f} ± {error:.3f}"


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
