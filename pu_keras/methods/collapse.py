"""Notices a network whose training has collapsed, from its scores on held-out rows."""

from collections.abc import Callable

import numpy as np

from pu_keras.estimates.scores import HeldOut

ADVICE = "Try a lower learning rate, another seed, or another method."


def collapse_warning(
    held: HeldOut, posterior: Callable[[np.ndarray], np.ndarray], other: HeldOut | None = None
) -> str | None:
    """A sentence on what shows a collapse, if anything does.

    Args:
        posterior: The method's own probability for a score.
        other: Another model's scores of the same rows, which show what the data allows.
    """
    if np.mean(posterior(held.positive) < 0.01) > 0.95:
        return f"Training collapsed: the network calls even the labeled rows negative. {ADVICE}"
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
