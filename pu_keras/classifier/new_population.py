"""Estimates for a new population, from its scores alone.

They assume that positives and negatives each look as they did, and that only their shares moved.
If a cut flags a share R of the positives and flagged Q of the training population, whose prior was
π, then a population in which it flags Q′ has the prior π + (Q′ − Q)·(1 − π)/(R − Q). This is
Forman's adjusted count (2005).
"""

from typing import Any

import numpy as np

from pu_keras.labeling.base import Labeling
from pu_keras.labeling.calibration import Calibration
from pu_keras.labeling.scores import Estimate

DRAWS = 2000
TAILS = (0.01, 0.99)
LOWEST, HIGHEST = 1e-6, 0.999
SCALE_DOUBT = 0.2
"""How far, in log-odds, the classifier may stand from the models that made the held-out scores."""


def new_prior(labeling: Labeling, calibration: Calibration, scores: np.ndarray) -> Estimate:
    """The share of positives among rows with these `scores`."""
    if not labeling.informative:
        return Estimate(labeling.prior, 0.0, 1.0)
    levels = {float(np.clip(labeling.prior, 0.02, 0.9)), 0.3, 0.5, 0.7}
    found = [_adjusted_count(labeling, calibration, level, scores) for level in sorted(levels)]
    return min(found, key=lambda estimate: estimate.high - estimate.low)


def carried_over(labeling: Labeling, cut: float, prior: Estimate) -> dict[str, Estimate]:
    """The metrics in a population with that `prior`. Their intervals span its interval."""
    at = [labeling.estimates(cut, float(np.clip(share, LOWEST, HIGHEST))) for share in prior]
    spanned = {
        name: Estimate(point.estimate, min(e[name].low for e in at), max(e[name].high for e in at))
        for name, point in at[0].items()
    }
    return spanned | {"prior": prior}


def _adjusted_count(
    labeling: Labeling, calibration: Calibration, level: float, scores: np.ndarray
) -> Estimate:
    random, held = np.random.default_rng(0), labeling.held
    cut = calibration.score_at(level)
    trained = labeling.estimates(cut)
    flagged, now = float(held.shares_above(cut)[1]), float(np.mean(scores >= cut))
    if trained["recall"].estimate - flagged < 0.05:
        return Estimate(labeling.prior, 0.0, 1.0)

    def adjusted(prior: Any, recall: Any, before: Any, after: Any) -> Any:
        moved = (after - before) * (1 - prior) / np.maximum(recall - before, 1e-3)
        return np.clip(prior + moved, 0, 1)

    def share(found: float, rows: float) -> np.ndarray:
        return random.beta(found * rows + 0.5, (1 - found) * rows + 0.5, DRAWS)

    doubt = np.log(level / (1 - level)) + SCALE_DOUBT * np.array([-1, 1])
    nearby = [np.mean(scores >= calibration.score_at(1 / (1 + np.exp(-z)))) for z in doubt]
    draws = adjusted(
        _drawn(trained["prior"], random),
        _drawn(trained["recall"], random),
        share(flagged, len(held.population) * held.independence),
        share(now, len(scores)) + _drawn(Estimate(0, nearby[1] - now, nearby[0] - now), random),
    )
    point = float(adjusted(trained["prior"].estimate, trained["recall"].estimate, flagged, now))
    low, high = np.quantile(draws, TAILS).tolist()
    return Estimate(point, min(low, point), max(high, point))


def _drawn(estimate: Estimate, random: np.random.Generator) -> np.ndarray:
    """Draws that have the estimate as their median, and its interval as their middle 95%."""
    middle, low, high = estimate
    normal = random.normal(size=DRAWS) / 1.96
    return middle + normal * np.where(normal < 0, middle - low, high - middle)
