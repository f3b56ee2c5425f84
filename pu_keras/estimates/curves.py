"""Smooth curves over the cells of scores: how often rows are labeled, or are found positive."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, minimize
from scipy.special import expit, logit

from pu_keras.estimates.likelihood import fit_labels
from pu_keras.estimates.posterior import DRAWS

FITTED_ROWS = 100
"""How many labeled rows the smooth fit is worth, beside the cells' own counts."""
BUMPS = 8
PROPOSALS, REACH = 5, 1.15
"""How many curves are tried for each draw, and how much wider than the approximation they lie."""


class Doubts(NamedTuple):
    """How far a curve may lie from its start.

    Attributes:
        level, slope, bumps: The deviations of those three changes of its log-odds.
        floor: The highest share of yes that the rows may have whatever their score.
    """

    level: float
    slope: float
    bumps: float
    floor: float


OF_LABELS = Doubts(2.0, 0.4, 0.4, 0.0)
OF_VERDICTS = Doubts(2.5, 0.4, 0.8, 0.1)


class LabelCurve(NamedTuple):
    """Each cell's log-odds of a label, and its rows' chance of being positive by a smooth fit."""

    log_odds: np.ndarray
    posterior: np.ndarray


def label_curve(centres: np.ndarray, labeled: np.ndarray, others: np.ndarray) -> LabelCurve:
    """From each cell's mean score, and its numbers of labeled and of other rows. It only rises."""
    sides = np.repeat([True, False], len(centres))
    fit = fit_labels(np.tile(centres, 2), sides, 0.02, np.append(labeled, others) + 1e-9)
    posterior, rows = expit(centres * fit.weights[0] + fit.offset), labeled + others + 1e-9
    trust = labeled.sum() / (labeled.sum() + FITTED_ROWS)
    shares = trust * labeled / rows + (1 - trust) * fit.ceiling * posterior
    shares = isotonic_regression(shares, weights=rows).x
    return LabelCurve(logit(np.clip(shares, 1e-9, 1 - 1e-4)), posterior)


class Seen(NamedTuple):
    """Counts of yes and no in `cells`. The chance of a yes was `scale` × the curve + `shift`."""

    cells: np.ndarray
    yes: np.ndarray
    no: np.ndarray
    scale: Any = 1.0
    shift: Any = 0.0

    def chances(self, curves: np.ndarray) -> np.ndarray:
        return np.clip(self.scale * curves[..., self.cells] + self.shift, 1e-12, 1 - 1e-12)

    def fit(self, curves: np.ndarray) -> np.ndarray:
        """The log-likelihood of each curve."""
        chances = self.chances(curves)
        return np.log(chances) @ self.yes + np.log1p(-chances) @ self.no


def curve_draws(
    start: np.ndarray, seen: Seen, doubts: Doubts, count: int = DRAWS
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest share of yes in each cell, and `count` curves that the counts allow.

    A curve is the log-odds `start` with another level, another slope, bumps and a floor. The
    likeliest has no floor, so that doubt alone gives no chance to rows that look nothing like a
    positive. The draws are resampled by their posterior from a normal approximation to it.
    """
    place, at = np.linspace(0, BUMPS - 1, len(start))[:, None], start[seen.cells]
    middle = np.average(at, weights=(seen.yes + seen.no) * expit(at) * expit(-at) + 1e-12)
    bumps = np.exp(-((place - np.arange(BUMPS)) ** 2))
    terms = np.column_stack([np.ones(len(start)), start - middle, bumps])
    terms *= np.repeat(doubts[:3], [1, 1, BUMPS])

    def slopes(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The curve, each count's chance, and how that changes with the weights."""
        curve = expit(start + terms @ weights)
        rise = seen.scale * (curve * (1 - curve))[seen.cells]
        return curve, seen.chances(curve), rise[:, None] * terms[seen.cells]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        curve, p, rise = slopes(weights)
        value = weights @ weights / 2 - seen.fit(curve)
        return value, weights - (seen.yes / p - seen.no / (1 - p)) @ rise

    best = minimize(loss, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B").x
    likeliest, p, rise = slopes(best)
    curvature = np.eye(len(best)) + rise.T * ((seen.yes + seen.no) / (p * (1 - p))) @ rise

    random, tried = np.random.default_rng(0), max(PROPOSALS * count, 2000)
    steps = random.normal(size=(tried, len(best)))
    weights = best + REACH * steps @ np.linalg.inv(np.linalg.cholesky(curvature))
    floor = doubts.floor * random.random((tried, 1)) ** 3
    curves = np.clip(floor + (1 - floor) * expit(start + weights @ terms.T), 1e-12, 1 - 1e-12)
    fit = seen.fit(curves) + (steps**2 - weights**2).sum(axis=1) / 2
    chances = np.exp(fit - fit.max())
    return likeliest, curves[random.choice(tried, count, p=chances / chances.sum())]
