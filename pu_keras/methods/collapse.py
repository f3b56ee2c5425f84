"""Notices a network whose training has collapsed, from its scores on held-out rows."""

from collections.abc import Callable

import numpy as np

from pu_keras.estimates.scores import HeldOut

ADVICE = "Try a lower learning rate, another seed, or another method."


def collapse_warning(
    held: HeldOut,
    posterior: Callable[[np.ndarray], np.ndarray],
    other: HeldOut | None = None,
    prior: float | None = None,
) -> str | None:
    """A sentence on what shows a collapse, if anything does.

    Args:
        posterior: The method's own probability for a score.
        other: Another model's scores of the same rows, which show what the data allows.
        prior: The share of positives. If most labeled rows rank within that share of the
            population, the network should call them positive.
    """
    top = np.inf if prior is None else np.quantile(held.population, 1 - prior)
    border = 0.5 if np.median(held.positive) > top else 0.01
    if np.mean(posterior(held.positive) < border) > 0.95:
        return (
            "Training collapsed: the network calls even the labeled rows negative. For nnPU or "
            'uPU, use surrogate="logistic". Otherwise try a lower learning rate, another seed, or '
            "another method."
        )
    if np.mean(posterior(held.population) > 0.99) > 0.99:
        return f"Training collapsed: the network calls every row positive. {ADVICE}"
    if np.ptp(np.concatenate([held.positive, held.unlabeled])) < 1e-6:
        return f"Training collapsed: the network gives every row the same score. {ADVICE}"
    # An AUC's distance from 0.5 is proportional to that of the true AUC.
    if other and other.informative and other.auc - held.auc > max(0.04, (other.auc - 0.5) / 4):
        return (
            "Training collapsed, or was too short: on held-out rows, the network's AUC of labeled "
            f"against unlabeled is {held.auc:.2f}, where quick models reach {other.auc:.2f}. "
            "Try more epochs, a lower learning rate, another seed, or another method."
        )
    return None
