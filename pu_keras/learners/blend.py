"""Weighs the learners by their out-of-fold scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from pu_keras.errors import PUError
from pu_keras.labeling.likelihood import fit_labels
from pu_keras.learners.base import Task

SMALLEST_PART = 0.03


def blend(
    scores: dict[str, np.ndarray], sizes: dict[str, int], task: Task, size: float
) -> dict[str, float]:
    """Each member's weight. The one that adds least goes, until all count and fit in `size`.

    `sizes` and `size` are bytes for one fold.
    """
    names = [name for name in scores if sizes[name] <= size]
    if not names:
        smallest = min(sizes.values()) * task.count
        raise PUError(
            f"`max_size` must allow the smallest model, which takes {smallest / 1e6:.3g} MB."
        )
    while len(names) > 1:
        columns = np.stack([scores[name] for name in names], axis=1)
        weights = np.maximum(_weights(columns, task), 1e-3)
        parts = weights * columns.std(axis=0)
        if (
            sum(sizes[name] for name in names) <= size
            and parts.min() >= SMALLEST_PART * parts.sum()
        ):
            return dict(zip(names, weights.tolist(), strict=True))
        names.pop(int(parts.argmin()))
    return {names[0]: 1.0}


def _weights(columns: np.ndarray, task: Task) -> np.ndarray:
    if task.targets is None:
        return fit_labels(columns, task.labeled).weights
    targets = task.targets[task.folds, np.arange(len(columns))]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        z = parameters[0] + columns @ parameters[1:]
        errors = (expit(z) - targets) / len(z)
        return np.mean(np.logaddexp(0, z) - targets * z), np.append(errors.sum(), errors @ columns)

    count = columns.shape[1]
    start, bounds = np.append(0, np.full(count, 1 / count)), [(-30, 30)] + [(0, 30)] * count
    return minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x[1:]
