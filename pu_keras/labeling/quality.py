"""Accuracy, precision, recall, F1 and AUC without negatives, with intervals."""

from typing import Any

import numpy as np

from pu_keras.labeling.prior import HIGHEST, best_threshold, point_prior, purer_threshold
from pu_keras.labeling.scores import Estimate, HeldOut

DRAWS = 1000
TAILS = (0.01, 0.99)
"""Wider than 95%, since the bootstrap sees neither the choice of model nor the folds' averaging."""


def rates(recall: Any, called: Any, prior: Any, target: Any = None) -> dict[str, Any]:
    """The metrics of a decision that calls `recall` of P and `called` of U positive.

    They are for a population with the prior `target`, by default that of U. For example, a prior
    of 0.4, a recall of 0.9 and 0.42 called give a precision of 0.4·0.9/0.42 = 6/7.
    """
    target = prior if target is None else target
    false_alarms = np.clip((called - prior * recall) / (1 - prior), 0, 1)
    hits, wrong = target * recall, (1 - target) * false_alarms
    return {
        "accuracy": hits + (1 - target) - wrong,
        "precision": hits / np.maximum(hits + wrong, 1e-12),
        "recall": recall,
        "f1": 2 * hits / (hits + wrong + target),
    }


def true_auc(pu_auc: Any, prior: Any) -> Any:
    """The AUC against negatives, from that of P against U."""
    return np.clip((pu_auc - prior / 2) / (1 - prior), 0, 1)


def estimate_quality(
    held: HeldOut,
    threshold: float,
    prior: float | None = None,
    target: float | None = None,
    lowest: float | None = None,
) -> dict[str, Estimate]:
    """The prior and the metrics of calling scores of at least `threshold` positive.

    Intervals come from a Bayesian bootstrap of the score histogram. Unless `prior` is given, each
    draw estimates it anew, at the best and at a purer threshold, and the interval spans both. No
    estimate of it lies below `lowest`, which is by default the share of U that is labeled.
    """
    lowest = held.labeled_share if lowest is None else lowest
    used = max(point_prior(held), lowest) if prior is None else prior
    recall, called = held.shares_above(threshold)
    point = {"prior": used, **rates(recall, called, used, target), "auc": true_auc(held.auc, used)}

    cuts = [threshold, best_threshold(held), purer_threshold(held)]
    grid = [np.quantile(s, np.linspace(0, 1, 100)) for s in (held.positive, held.unlabeled)]
    edges = np.unique(np.concatenate([cuts, *grid]))
    share_p, share_u = _bootstrap(held, edges, cuts)
    above_p, above_u = (np.cumsum(s[:, ::-1], axis=1)[:, ::-1] for s in (share_p, share_u))
    pu_auc = (share_p * (1 - above_u + share_u / 2)).sum(axis=1)
    pu_auc += held.auc - pu_auc.mean()
    decision, *tops = np.searchsorted(edges, cuts, "right")

    priors = [np.clip(above_u[:, i] / above_p[:, i], max(lowest, 1e-9), HIGHEST) for i in tops]
    priors[1] = np.minimum(*priors)  # a purer threshold can only lower the bound
    ends: dict[str, list[float]] = {name: [float(value)] for name, value in point.items()}
    for drawn in priors if prior is None else [np.full(DRAWS, prior)]:
        draws = rates(above_p[:, decision], above_u[:, decision], drawn, target)
        for name, values in {"prior": drawn, **draws, "auc": true_auc(pu_auc, drawn)}.items():
            ends[name] += np.quantile(values, TAILS).tolist()
    result = {name: Estimate(value[0], min(value), max(value)) for name, value in ends.items()}

    if prior is None and not held.informative:
        # Scores that say nothing look like a population of positives alone, in which calling
        # everything positive is perfect. All that is known then is the recall.
        result |= {name: Estimate(0.5, 0.0, 1.0) for name in result.keys() - {"recall", "prior"}}
        result["prior"] = Estimate(used, lowest, 1.0)
    return result if target is None else {**result, "prior": Estimate(target, target, target)}


def _bootstrap(held: HeldOut, edges: np.ndarray, cuts: list[float]) -> list[np.ndarray]:
    """Draws of the shares of P and of U in each bin."""
    random = np.random.default_rng(0)
    counts = []
    for scores in (held.positive, held.unlabeled):
        found = np.bincount(np.searchsorted(edges, scores, "right"), minlength=len(edges) + 1)
        weight = found * held.independence
        # Jeffreys' half a row on each side of the decision: zero errors seen is not zero errors.
        weight[np.searchsorted(edges, cuts[0], "right") - np.array([0, 1])] += 0.5
        above = np.searchsorted(edges, cuts[1], "right")
        if not found[
            above:
        ].any():  # nor do zero unlabeled rows at the top show that none is hidden
            weight[-1] += 0.5
        counts.append(random.gamma(weight + 1e-9, size=(DRAWS, len(weight))) + 1e-12)
    if held.single_sample:
        counts[1] += counts[0]
    return [count / count.sum(axis=1, keepdims=True) for count in counts]


def precision_recall(
    held: HeldOut, prior: float, target: float | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rising score thresholds, and the estimated precision and recall at each."""
    thresholds = np.unique(np.quantile(held.positive, np.linspace(0, 1, 500), method="lower"))
    found = rates(*held.shares_above(thresholds), prior, target)
    return thresholds, found["precision"], found["recall"]
