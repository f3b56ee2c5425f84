"""Judges and combines out-of-fold scores by how well they predict which rows are labeled.

In both scenarios Pr(labeled | x) = c·sigmoid(z), where z is the posterior's log-odds plus a
constant, and c is a ceiling that positives share. This likelihood needs no prior. Unlike the AUC,
it ignores the order among rows that are all surely positive, which is noise.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit


class Blend(NamedTuple):
    """z = scores @ weights + offset, and the mean negative log-likelihood of the labels."""

    weights: np.ndarray
    offset: float
    ceiling: float
    loss: float


def blend(scores: np.ndarray, labeled: np.ndarray, ridge: float = 0.5) -> Blend:
    """Fits weights of at least 0 for the columns of `scores`. `ridge` spreads them out."""
    scores = scores.reshape(len(labeled), -1).astype(np.float64)
    centre = (scores[labeled].mean(0) + scores[~labeled].mean(0)) / 2
    scale = np.sqrt((scores[labeled].var(0) + scores[~labeled].var(0)) / 2) + 1e-6
    standard = (scores - centre) / scale
    positive, other = standard[labeled], standard[~labeled]

    def loss(parameters: np.ndarray, ridge: float) -> tuple[float, np.ndarray]:
        offset, ceiling, weights = parameters[0], expit(parameters[1]), parameters[2:]
        z_p, p_u = positive @ weights + offset, expit(other @ weights + offset)
        value = -(log_expit(z_p) + np.log(ceiling)).sum() - np.log1p(-ceiling * p_u).sum()
        odds = ceiling * p_u / (1 - ceiling * p_u)
        by_p, by_u = -expit(-z_p), odds * (1 - p_u)
        by_weights = by_p @ positive + by_u @ other + 2 * ridge * weights
        by_ceiling = (1 - ceiling) * (odds.sum() - len(z_p))
        gradient = np.concatenate([[by_p.sum() + by_u.sum(), by_ceiling], by_weights])
        return value + ridge * weights @ weights, gradient

    share = min(0.9, 2 * labeled.mean())
    count = scores.shape[1]
    start = np.concatenate([[0, np.log(share / (1 - share))], np.full(count, 1 / count)])
    bounds = [(-30, 30), (-15, 8)] + [(0, 30)] * count
    fit = minimize(loss, start, (ridge,), "L-BFGS-B", True, bounds=bounds, options={"ftol": 1e-8}).x
    weights = fit[2:] / scale
    return Blend(weights, fit[0] - centre @ weights, expit(fit[1]), loss(fit, 0)[0] / len(labeled))
