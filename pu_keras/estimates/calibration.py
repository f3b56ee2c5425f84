"""From scores to probabilities: a rising, piecewise-linear map to the log-odds."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from pu_keras.estimates.likelihood import label_losses, label_slopes, pooled
from pu_keras.estimates.scores import HeldOut

MOST_POINTS = 20_000
SMOOTHNESS = 5.0
"""The penalty on the squared differences between the log slopes of neighbouring segments."""
BOUNDARY_SD = 0.5
"""The prior standard deviation, in log-odds, of the error of a network's own decision boundary."""
SETTLED_STEPS = 1000
"""With fewer steps of training, a convnet's boundary can be much further off."""
SLOPES = (0.02, 30.0)
"""The range of slopes, per deviation of the scores. Flat would lose the ranking, and steeper
would magnify rounding errors in exported files."""


@dataclass(frozen=True)
class Calibration:
    """The log-odds `values` at the rising scores `knots`, joined and continued by lines."""

    knots: tuple[float, ...]
    values: tuple[float, ...]

    @property
    def slopes(self) -> np.ndarray:
        return np.diff(self.values) / np.diff(self.knots)

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        return _extended(scores, self.knots, self.values)

    def probability(self, scores: np.ndarray) -> np.ndarray:
        return expit(self.log_odds(scores))

    def score_at(self, probability: float) -> float:
        """The score that has this probability."""
        return float(_extended(logit(probability), self.values, self.knots))

    def shifted(self, prior: float, new_prior: float) -> "Calibration":
        """For a population with `new_prior`: the odds change by the ratio of the priors' odds."""
        shift = float(logit(new_prior) - logit(prior))
        return Calibration(self.knots, tuple(value + shift for value in self.values))


def calibrate(held: HeldOut, prior: float, trained_share: float | None = None) -> Calibration:
    """Fits the posterior p(score) by the likelihood of which held-out rows are labeled.

    A row is labeled with odds k·p in case-control data, and with probability k·p in single-sample
    data, where k = |P| / (prior·|U|). A penalty on bends leaves Platt scaling when P is small.

    A network that learned to tell the true classes apart, with the positives weighted as
    `trained_share` of all rows, has already put its boundary at the score 0. The fit then has that
    as its prior, since few held-out rows lie near a sharp boundary.
    """
    unlabeled, counts = pooled(held.unlabeled, np.ones(len(held.unlabeled)))
    scores = np.concatenate([held.positive, unlabeled])
    n_p = len(held.positive)
    k = n_p / (prior * len(held.population))
    if held.single_sample:
        ceiling, shift = logit(min(k, 1 - 1e-6)), 0.0  # at most all positives are labeled
    else:
        ceiling, shift = np.log(k), np.log1p(k)  # odds of k·σ(z) mean Pr = c·σ(z + shift)
    levels = np.linspace(0.02, 0.98, int(np.clip(n_p // 40, 2, 24)))
    both = np.concatenate([np.quantile(s, levels) for s in (held.positive, held.unlabeled)])
    scale = max(float(both.std()), 0.01)
    knots = np.quantile(both, np.linspace(0, 1, int(np.clip(n_p // 40, 2, 9))))
    knots = knots[np.diff(knots, prepend=-np.inf) > 0.01 * scale]
    knots = knots if len(knots) > 1 else knots[0] + np.array([0, scale])
    basis = ramps(scores, knots) / scale
    centre = basis[:n_p].mean(0) / 2 + np.average(basis[n_p:], 0, counts) / 2
    basis -= centre
    boundary = ramps(np.zeros(1), knots)[0] / scale - centre
    believed = logit(prior) - logit(trained_share or 0.5)
    trust = 0 if trained_share is None else 1 / BOUNDARY_SD

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        log_slopes = parameters[1:]
        z = parameters[0] + basis @ np.exp(log_slopes)
        sides = z[:n_p] + shift, z[n_p:] + shift, ceiling
        on_p, on_u = label_losses(*sides)
        value = on_p.sum() + np.sum(counts * on_u)
        by_z = np.concatenate(label_slopes(*sides, w_other=counts)[:2])
        bends = np.diff(log_slopes)
        steepness = log_slopes.mean() - 1  # a weak pull that keeps separable scores finite
        value += SMOOTHNESS * bends @ bends + 0.5 * steepness**2
        by_slope = np.exp(log_slopes) * (by_z @ basis) + steepness / len(log_slopes)
        by_slope -= 2 * SMOOTHNESS * np.diff(bends, prepend=0, append=0)
        miss = trust * (parameters[0] + boundary @ np.exp(log_slopes) - believed)
        by_slope += trust * miss * boundary * np.exp(log_slopes)
        return value + miss**2 / 2, np.concatenate([[by_z.sum() + trust * miss], by_slope])

    bounds = [(-30, 30)] + [tuple(np.log(SLOPES))] * (len(knots) - 1)
    fit = minimize(loss, np.zeros(len(knots)), jac=True, bounds=bounds, method="L-BFGS-B").x
    values = fit[0] + (ramps(knots, knots) / scale - centre) @ np.exp(fit[1:])
    return Calibration(tuple(knots.tolist()), tuple(values.tolist()))


def calibrate_to(scores: np.ndarray, positives: np.ndarray, negatives: np.ndarray) -> Calibration:
    """Fits the posterior to sorted `scores`, from the positives and the negatives at each."""
    every = len(scores) // MOST_POINTS + 1
    starts = np.arange(0, len(scores), every)
    positives, negatives = (np.add.reduceat(side, starts) for side in (positives, negatives))
    scores = scores[np.minimum(starts + every // 2, len(scores) - 1)]
    balanced = np.cumsum(sum(side / max(side.sum(), 1e-12) for side in (positives, negatives))) / 2
    knots = scores[np.searchsorted(balanced, np.linspace(0.02, 0.98, 7)).clip(max=len(scores) - 1)]
    scale = max(float(knots.std()), 0.01)
    knots = knots[np.diff(knots, prepend=-np.inf) > 0.01 * scale]
    knots = knots if len(knots) > 1 else knots[0] + np.array([0, scale])
    centre = ramps(knots, knots).mean(0)
    basis = (ramps(scores, knots) - centre) / scale

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, bends = np.exp(parameters[1:]), np.diff(parameters[1:])
        z = parameters[0] + basis @ slopes
        value = positives @ np.logaddexp(0, -z) + negatives @ np.logaddexp(0, z)
        by_z = (positives + negatives) * expit(z) - positives
        by_slope = slopes * (by_z @ basis) - 2 * SMOOTHNESS * np.diff(bends, prepend=0, append=0)
        return value + SMOOTHNESS * bends @ bends, np.append(by_z.sum(), by_slope)

    bounds = [(-30, 30)] + [tuple(np.log(SLOPES))] * (len(knots) - 1)
    fit = minimize(loss, np.zeros(len(knots)), jac=True, bounds=bounds, method="L-BFGS-B").x
    values = fit[0] + (ramps(knots, knots) - centre) / scale @ np.exp(fit[1:])
    return Calibration(tuple(knots.tolist()), tuple(values.tolist()))


def ramp_limits(knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each segment reaches below and above its first knot. The outer ones go on."""
    low, high = np.zeros(len(knots) - 1), np.diff(knots)
    low[0], high[-1] = -1e4, 1e4
    return low, high


def ramps(scores: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """How far each score has come along each segment."""
    return np.clip(scores[:, None] - knots[:-1], *ramp_limits(knots))


def _extended(at: np.ndarray, x: tuple[float, ...], y: tuple[float, ...]) -> np.ndarray:
    below = np.minimum(at - x[0], 0) * (y[1] - y[0]) / (x[1] - x[0])
    above = np.maximum(at - x[-1], 0) * (y[-1] - y[-2]) / (x[-1] - x[-2])
    return np.interp(at, x, y) + below + above


def given_unlabeled(probability: np.ndarray, labeled_share: float) -> np.ndarray:
    """The probability of being positive for a row of single-sample data that is not labeled."""
    share = min(labeled_share, 0.999)
    return (1 - share) * probability / (1 - share * probability)
