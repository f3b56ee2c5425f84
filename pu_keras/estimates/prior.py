"""The share of positives, by best-bin estimation (Garg et al. 2021) with a steadier choice of bin.

Above a threshold, let q_P and q_U be the shares of P and U. Then q_U / q_P is at least the prior,
and equals it where only positives score that high.
"""

from functools import lru_cache

import numpy as np
from scipy.special import betaincinv

from pu_keras.estimates.likelihood import fit_labels
from pu_keras.estimates.scores import HeldOut

CONFIDENCE = 0.99
HIGHEST = 0.999


@lru_cache(maxsize=2)
def best_threshold(held: HeldOut) -> float:
    """The threshold at which q_U / q_P should be nearest to the prior.

    Taking the lowest of many noisy ratios would understate the prior, so a smooth fit of the
    posterior chooses. The threshold with the lowest exact upper bound overrules it if that bound
    lies below the smooth choice's ratio, and the rows between the two are clearly labeled less
    often than those above. Among 200 thresholds, the second alone happens by chance in 1% of runs.
    """
    from scipy.stats import fisher_exact  # slow to import, and scoring doesn't need it

    n_p, n_u = len(held.positive), len(held.population)
    levels = np.linspace(0, 1 - np.clip(8 / n_p, 0.1, 0.6), 200)
    thresholds = np.unique(np.quantile(held.positive, levels, method="lower"))
    share_p, share_u = held.shares_above(thresholds)
    above_p, above_u = np.round(share_p * n_p), np.round(share_u * n_u)
    bound = (1 - _lower_bound(n_u - above_u, n_u)) / _lower_bound(above_p, n_p)
    smooth, bounded = np.argmin(_expected_error(held, above_p.astype(int))), np.argmin(bound)
    others = above_u - above_p if held.single_sample else above_u
    top = np.array([above_p[bounded], others[bounded]])
    between = np.array([above_p[smooth], others[smooth]]) - top
    too_high = bounded > smooth and bound[bounded] < share_u[smooth] / share_p[smooth]
    overruled = too_high and fisher_exact([top, between], "greater").pvalue < 0.003
    return float(thresholds[bounded if overruled else smooth])


def _expected_error(held: HeldOut, counts: np.ndarray) -> np.ndarray:
    """The squared relative error of q_U / q_P, above each count of the top labeled rows."""
    n_p, n_u = len(held.positive), len(held.population)
    scores = np.concatenate([held.positive, held.unlabeled])
    fit = fit_labels(scores, np.arange(len(scores)) < n_p, ridge=0.02)
    c = fit.ceiling
    odds_against = np.exp(np.minimum(-held.positive * fit.weights[0] - fit.offset, 30))
    if held.single_sample:
        variance = (1 - c) / counts
    else:
        odds_against /= 1 - c
        above_u = counts * (1 - c) / c
        variance = 1 / counts - 1 / n_p + np.maximum(1 / above_u - 1 / n_u, 0)
    negatives_per_positive = np.cumsum(odds_against[::-1])[counts - 1] / counts
    return negatives_per_positive**2 + variance


def point_prior(held: HeldOut) -> float:
    """q_U / q_P at the best threshold, kept inside (0, 1)."""
    share_p, share_u = held.shares_above(best_threshold(held))
    return float(np.clip(share_u / share_p, 0.5 / len(held.population), HIGHEST))


def _lower_bound(successes: np.ndarray, trials: np.ndarray | int) -> np.ndarray:
    bound = betaincinv(np.maximum(successes, 1), trials - successes + 1, 1 - CONFIDENCE)
    return np.where(successes > 0, bound, 0.0)
