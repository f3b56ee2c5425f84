"""Metrics that are measured against true labels, which some rows may lack."""

import numpy as np
from sklearn.metrics import roc_auc_score

from pu_keras.inputs.kind import POSITIVE, UNKNOWN
from pu_keras.labeling.scores import Estimate

DRAWS = 4000
BANDS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9)
PSEUDO_COUNT = 0.5
"""Half a positive and half a negative are added to the flagged rows, and as much to the others."""


def measured(
    truth: np.ndarray, probability: np.ndarray, flagged: np.ndarray
) -> tuple[dict[str, Estimate], Estimate]:
    """The prior and the metrics, and how many of the rows without a true label are positive.

    Rows without a label are taken to be like those with one in the same band of probabilities. So
    it does no harm if high scores were checked more often.

    >>> truth, probability = np.array([1, 1, -1, -1]), np.array([0.9, 0.2, 0.8, 0.1])
    >>> measured(truth, probability, probability >= 0.5)[0]["precision"].estimate
    0.5
    """
    keys, band = np.unique(2 * np.digitize(probability, BANDS) + flagged, return_inverse=True)
    is_flagged = keys % 2 == 1
    rows, known, positive, expected = (
        np.bincount(band, weights)
        for weights in (np.ones(len(band)), truth != UNKNOWN, truth == POSITIVE, probability)
    )
    # A band without any label falls back on its probabilities, with an interval that allows all.
    rate = np.where(known > 0, positive / np.maximum(known, 1), expected / rows)
    point = _metrics(rows * rate, rows * (1 - rate), is_flagged)

    random = np.random.default_rng(0)
    bands_alike = np.where(is_flagged, is_flagged.sum(), (~is_flagged).sum())
    extra = np.where(known < rows, PSEUDO_COUNT / 2, PSEUDO_COUNT / bands_alike)
    rates = random.beta(positive + extra, known - positive + extra, (DRAWS, len(keys)))
    sizes = random.gamma(rows, size=rates.shape)
    draws = _metrics(sizes * rates, sizes * (1 - rates), is_flagged)
    estimates = {name: _around(point[name], draws[name]) for name in point}
    estimates["auc"] = _auc(truth, probability, (rows / np.maximum(known, 1))[band])
    open_rows = (rows - known).astype(int)
    hidden = _around(open_rows @ rate, random.binomial(open_rows, rates).sum(axis=1))
    return estimates, Estimate(*map(round, hidden))


def _metrics(positive: np.ndarray, negative: np.ndarray, flagged: np.ndarray) -> dict:
    hits, false_alarms = positive @ flagged, negative @ flagged
    positives, negatives = positive.sum(axis=-1), negative.sum(axis=-1)
    return {
        "prior": positives / (positives + negatives),
        "accuracy": (hits + negatives - false_alarms) / (positives + negatives),
        "precision": hits / np.maximum(hits + false_alarms, 1e-12),
        "recall": hits / np.maximum(positives, 1e-12),
        "f1": 2 * hits / np.maximum(hits + false_alarms + positives, 1e-12),
    }


def _around(point: float, draws: np.ndarray) -> Estimate:
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return Estimate(float(point), min(low, float(point)), max(high, float(point)))


def _auc(truth: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> Estimate:
    """With Hanley and McNeil's standard error (1982), on the effective numbers of rows."""
    known = truth != UNKNOWN
    positive, weights = truth[known] == POSITIVE, weights[known]
    auc = float(roc_auc_score(positive, probability[known], sample_weight=weights))
    p, n = (weights[side].sum() ** 2 / (weights[side] ** 2).sum() for side in (positive, ~positive))
    a = np.clip(auc, 0.5 / min(p, n), 1 - 0.5 / min(p, n))
    spread = a * (1 - a) + (p - 1) * (a / (2 - a) - a**2) + (n - 1) * (2 * a**2 / (1 + a) - a**2)
    reach = 1.96 * float(np.sqrt(spread / (p * n)))
    return Estimate(auc, max(0.0, auc - reach), min(1.0, auc + reach))
