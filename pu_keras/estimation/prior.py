"""The share of positives, by best-bin estimation (Garg et al. 2021) with exact binomial bounds.

Above a threshold, let q_P and q_U be the shares of P and U. Then q_U / q_P is at least the prior,
and equals it where only positives score that high.
"""

import numpy as np
from scipy.stats import beta

from pu_keras.estimation.scores import HeldOut

CONFIDENCE = 0.99
HIGHEST = 0.999
SMALLEST_SHARE = 0.1
"""Among many thresholds that few positives pass, one always looks good by chance."""


def best_threshold(held: HeldOut) -> float:
    """The threshold whose q_U / q_P has the lowest upper confidence bound."""
    levels = np.linspace(0, 1 - SMALLEST_SHARE, 200)
    thresholds = np.unique(np.quantile(held.positive, levels, method="lower"))
    n_p, n_u = len(held.positive), len(held.population)
    share_p, share_u = held.shares_above(thresholds)
    above_p, above_u = np.round(share_p * n_p), np.round(share_u * n_u)
    bound = (1 - _lower_bound(n_u - above_u, n_u)) / _lower_bound(above_p, n_p)
    return float(thresholds[np.argmin(bound)])


def point_prior(held: HeldOut) -> float:
    """q_U / q_P at the best threshold, kept inside (0, 1)."""
    share_p, share_u = held.shares_above(best_threshold(held))
    return float(np.clip(share_u / share_p, 0.5 / len(held.population), HIGHEST))


def purer_threshold(held: HeldOut) -> float:
    """A threshold well above the best one, from which intervals take their lower end.

    Where classes overlap, some negatives pass the best threshold and the estimate is too high.
    The smaller the share of P that passes it, the more overlap there is, and the higher we go.
    """
    share = float(held.shares_above(best_threshold(held))[0])
    share *= float(np.clip(share, 0.25, 0.6))
    count = min(len(held.positive), max(5, round(share * len(held.positive))))
    return float(held.positive[-count])


def _lower_bound(successes: np.ndarray, trials: np.ndarray | int) -> np.ndarray:
    bound = beta.ppf(1 - CONFIDENCE, np.maximum(successes, 1), trials - successes + 1)
    return np.where(successes > 0, bound, 0.0)
