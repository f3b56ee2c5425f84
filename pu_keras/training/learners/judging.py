"""How well out-of-fold scores predict a task's labels."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from pu_keras.estimates.likelihood import LabelModel, fit_labels
from pu_keras.training.learners.base import Task

BINS = 512


def fit_scores(scores: np.ndarray, task: Task) -> LabelModel:
    """The weights for the columns of `scores` that best predict the labels, and their loss."""
    scores, labels, weights = _held_out(scores, task)
    if task.targets is not None:
        return _fit_soft_labels(scores.reshape(len(labels), -1).astype(float), labels, weights)
    if scores.ndim == 1:
        return fit_binned(scores, labels > 0, weights)
    return fit_labels(scores, labels > 0, row_weights=weights)


def held_out_loss(scores: np.ndarray, task: Task) -> float:
    """The loss of one learner's scores. Those for soft labels count as log-odds as they are."""
    if task.targets is None:
        return fit_scores(scores, task).loss
    return cross_entropy(*_held_out(scores, task))


def _held_out(scores: np.ndarray, task: Task) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scores, labels and weights of the rows that some model didn't learn from."""
    held = task.folds >= 0
    return scores[held], task.held_out_labels[held], task.row_weights[held]


def fit_binned(scores: np.ndarray, labeled: np.ndarray, weights: np.ndarray) -> LabelModel:
    """`fit_labels` with rows of nearly the same score taken together, which is much quicker."""
    bins = ((scores - scores.min()) * (BINS / (np.ptp(scores) or 1))).astype(int)
    cells = 2 * bins + labeled
    totals = np.bincount(cells, weights)
    filled = np.flatnonzero(totals)
    means = np.bincount(cells, weights * scores)[filled] / totals[filled]
    return fit_labels(means, filled % 2 == 1, row_weights=totals[filled])


def cross_entropy(log_odds: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The weighted mean loss of soft labels."""
    return float(np.average(np.logaddexp(0, log_odds) - labels * log_odds, weights=weights))


def _fit_soft_labels(columns: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> LabelModel:
    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        z = parameters[0] + columns @ parameters[1:]
        errors = (expit(z) - labels) * weights / weights.sum()
        return cross_entropy(z, labels, weights), np.append(errors.sum(), errors @ columns)

    count = columns.shape[1]
    start, bounds = np.append(0, np.full(count, 1 / count)), [(-30, 30)] + [(0, 30)] * count
    fit = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B")
    return LabelModel(fit.x[1:], fit.x[0], 1.0, fit.fun)
