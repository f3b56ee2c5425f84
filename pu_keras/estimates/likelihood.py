"""The likelihood of which rows are labeled, if the labeled ones are a random part of the positives.

In both scenarios Pr(labeled | x) = c·sigmoid(z), where z is the posterior's log-odds plus a
constant, and c is a ceiling that all positives share. This needs no prior. Unlike the AUC, it
ignores the order among rows that are all surely positive, which is noise. Networks descend it,
blends and epochs are chosen by it, and calibration maximizes it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

MOST_EXACT_ROWS, POOLS = 20_000, 2048


def pooled(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Very many scores as fewer: the mean and the total weight of each run of nearly equal ones.

    A run spans at most one in `POOLS` of the range and of the rows. So a smooth loss hardly
    changes, and fitting it takes no longer for more rows.
    """
    if len(scores) <= MOST_EXACT_ROWS:
        return scores, weights
    order = np.argsort(scores)
    scores, weights = scores[order], weights[order]
    runs = ((scores - scores[0]) / (np.ptp(scores) or 1) * POOLS).astype(int)
    runs += np.arange(len(scores)) * POOLS // len(scores)
    totals = np.bincount(runs, weights)
    return np.bincount(runs, weights * scores)[totals > 0] / totals[totals > 0], totals[totals > 0]


def _softplus(values: Any) -> np.ndarray:
    return -log_expit(-values)


def label_losses(
    z_labeled: Any, z_other: Any, ceiling: Any, softplus: Callable[[Any], Any] = _softplus
) -> tuple[Any, Any]:
    """−log(c·σ(z)) for each labeled row and −log(1 − c·σ(z)) for each other, with c = σ(ceiling).

    With Keras's `softplus`, it works on tensors.
    """
    labeled = softplus(-z_labeled) + softplus(-ceiling)
    other = softplus(z_other) - softplus(z_other - softplus(ceiling))
    return labeled, other


def label_slopes(
    z_labeled: np.ndarray, z_other: np.ndarray, ceiling: float, w_labeled: Any = 1, w_other: Any = 1
) -> tuple[np.ndarray, np.ndarray, float]:
    """The derivatives of the weighted sum of `label_losses` by each z, and by `ceiling`."""
    c, hidden = expit(ceiling), expit(z_other - _softplus(ceiling))
    labeled = np.broadcast_to(w_labeled, z_labeled.shape).sum()
    by_ceiling = c * np.sum(w_other * hidden) - (1 - c) * labeled
    return -w_labeled * expit(-z_labeled), w_other * (expit(z_other) - hidden), float(by_ceiling)


class LabelModel(NamedTuple):
    """z = scores @ weights + offset, the ceiling c, and the mean loss of the labels under them."""

    weights: np.ndarray
    offset: float
    ceiling: float
    loss: float


def fit_labels(
    scores: np.ndarray,
    labeled: np.ndarray,
    ridge: float = 0.5,
    row_weights: np.ndarray | None = None,
) -> LabelModel:
    """Fits weights of at least 0 for the columns of `scores`. `ridge` spreads them out."""
    scores = scores.reshape(len(labeled), -1).astype(np.float64)
    row_weights = np.ones(len(labeled)) if row_weights is None else row_weights
    w_p, w_u = row_weights[labeled], row_weights[~labeled]
    sides = (scores[labeled], w_p), (scores[~labeled], w_u)
    means = [np.average(rows, 0, w) for rows, w in sides]
    variances = [np.average((r - m) ** 2, 0, w) for (r, w), m in zip(sides, means, strict=True)]
    centre, scale = np.mean(means, 0), np.sqrt(np.mean(variances, 0)) + 1e-6
    standard = (scores - centre) / scale
    positive, other = standard[labeled], standard[~labeled]
    if scores.shape[1] == 1:
        other, w_u = pooled(other[:, 0], w_u)
        other = other[:, None]

    def loss(parameters: np.ndarray, ridge: float) -> tuple[float, np.ndarray]:
        offset, ceiling, weights = parameters[0], parameters[1], parameters[2:]
        z = positive @ weights + offset, other @ weights + offset
        on_p, on_u = label_losses(*z, ceiling)
        value = w_p @ on_p + w_u @ on_u
        by_p, by_u, by_ceiling = label_slopes(*z, ceiling, w_p, w_u)
        by_weights = by_p @ positive + by_u @ other + 2 * ridge * weights
        gradient = np.concatenate([[by_p.sum() + by_u.sum(), by_ceiling], by_weights])
        return value + ridge * weights @ weights, gradient

    share = min(0.9, 2 * w_p.sum() / row_weights.sum())
    count = scores.shape[1]
    start = np.concatenate([[0, np.log(share / (1 - share))], np.full(count, 1 / count)])
    bounds = [(-30, 30), (-15, 8)] + [(0, 30)] * count
    fit = minimize(loss, start, (ridge,), "L-BFGS-B", True, bounds=bounds, options={"ftol": 1e-8}).x
    weights = fit[2:] / scale
    mean_loss = loss(fit, 0)[0] / row_weights.sum()
    return LabelModel(weights, fit[0] - centre @ weights, expit(fit[1]), mean_loss)
