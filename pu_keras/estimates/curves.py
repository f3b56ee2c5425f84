"""Smooth curves over the bins of scores: how often rows are labeled, or are found positive."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit, ndtr

from pu_keras.estimates.inference import BinomialModel
from pu_keras.estimates.likelihood import fit_labels
from pu_keras.estimates.posterior import POSTERIOR_SAMPLES

FITTED_ROWS = 100
"""The weight of the parametric fit against the bins' own counts, as a number of labeled rows."""
BUMPS = 8
"""The number of Gaussian radial basis functions, which lie evenly over the bins."""


class CurvePrior(NamedTuple):
    """How far a curve may lie from its prior mean. `benchmarks/constants.py review` varies these.

    Attributes:
        level, slope, bumps: The standard deviations of those three changes of its log-odds.
        floor: The highest rate of positives that the score may miss altogether. The rate is this
            times the cube of a uniform number, so its median is an eighth of this.
        selection: The median of the log odds ratio between rows that were taken for their rank
            and other rows with the same score. The ratio's log is log-normal, with σ = 1.
    """

    level: float
    slope: float
    bumps: float
    floor: float
    selection: float = 0.0


OF_LABELS = CurvePrior(2.0, 0.4, 0.4, 0.0)
OF_VERDICTS = CurvePrior(2.5, 0.4, 0.8, 0.1, 0.5)


class LabelCurve(NamedTuple):
    """Each bin's log-odds of a label, and its rows' probability of being positive under SCAR."""

    log_odds: np.ndarray
    probabilities: np.ndarray


def label_curve(centres: np.ndarray, labeled: np.ndarray, others: np.ndarray) -> LabelCurve:
    """A rising curve, from each bin's mean score and its numbers of labeled and of other rows."""
    sides = np.repeat([True, False], len(centres))
    fit = fit_labels(np.tile(centres, 2), sides, 0.02, np.append(labeled, others) + 1e-9)
    fitted, rows = expit(centres * fit.weights[0] + fit.offset), labeled + others + 1e-9
    trust = labeled.sum() / (labeled.sum() + FITTED_ROWS)
    shares = trust * labeled / rows + (1 - trust) * fit.ceiling * fitted
    shares = isotonic_regression(shares, weights=rows).x
    return LabelCurve(logit(np.clip(shares, 1e-9, 1 - 1e-4)), fitted)


class Counts(NamedTuple):
    """Counts of yes and no in groups of rows, each of which lies in one of the `bins`.

    A group's probability of yes is `scale` times the curve in its bin, plus `shift`.
    """

    bins: np.ndarray
    yes: np.ndarray
    no: np.ndarray
    scale: Any = 1.0
    shift: Any = 0.0


NO_COUNTS = Counts(np.empty(0, int), np.empty(0), np.empty(0))


@dataclass(frozen=True)
class RateCurve:
    """A Bayesian logistic regression of the rate of yes on the bins.

    The log-odds are `prior_mean` with another level, another slope and bumps. Beneath the curve
    lies a floor, for positives that the score misses.

    Attributes:
        counts: Those of rows that are like the others of their bin.
        suspects: Those of rows that were taken for their rank, which may be positive more often.
    """

    prior_mean: np.ndarray
    prior: CurvePrior
    counts: Counts
    suspects: Counts = NO_COUNTS

    def estimate(self) -> np.ndarray:
        """The posterior mode without a floor, so that doubt alone makes no row a suspect."""
        return self._rates(self._mode[None], floor=0.0)[0]

    def sample(self, count: int = POSTERIOR_SAMPLES) -> np.ndarray:
        """`count` posterior samples of the curve, with a column for each bin."""
        floor = self.prior.floor
        return self._rates(self._model(floor).sample(count, near=self._mode), floor)

    @cached_property
    def _mode(self) -> np.ndarray:
        return self._model(floor=0.0).mode()

    def _model(self, floor: float) -> BinomialModel:
        """Its parameters are the weights of `_basis`, and then the selection and the floor."""
        yes, no = (
            np.append(*pair) for pair in zip(self.counts[1:3], self.suspects[1:3], strict=True)
        )
        return BinomialModel(partial(self._probabilities, floor), len(self._basis) + 2, yes, no)

    def _probabilities(self, floor: float, parameters: np.ndarray) -> np.ndarray:
        rates, counts = self._rates(parameters, floor), self.counts
        selection = self.prior.selection * np.exp(np.minimum(parameters[:, [-2]], 5))
        selected = expit(logit(rates[:, self.suspects.bins]) + selection)
        return np.hstack([counts.scale * rates[:, counts.bins] + counts.shift, selected])

    def _rates(self, parameters: np.ndarray, floor: float) -> np.ndarray:
        floors = floor * ndtr(parameters[:, [-1]]) ** 3
        curves = expit(self.prior_mean + parameters[:, :-2] @ self._basis)
        return np.clip(floors + (1 - floors) * curves, 1e-12, 1 - 1e-12)

    @cached_property
    def _basis(self) -> np.ndarray:
        """The basis functions, each scaled by its prior standard deviation."""
        mean, counts = self.prior_mean, self.counts
        rows = np.bincount(counts.bins, counts.yes + counts.no, len(mean)) + 1e-9
        pivot = np.average(mean, weights=rows * expit(mean) * expit(-mean))  # of the slope
        bumps = np.exp(-((np.linspace(0, BUMPS - 1, len(mean)) - np.arange(BUMPS)[:, None]) ** 2))
        scales = np.repeat(self.prior[:3], [1, 1, BUMPS])
        return scales[:, None] * np.vstack([np.ones(len(mean)), mean - pivot, bumps])
