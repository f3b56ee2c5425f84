"""Loads a model folder as a command's flags ask."""

from pathlib import Path
from typing import Any

import pu_keras
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError, check_share


def check_adjustments(
    prior: float | None, threshold: float | None, precision: float | None, recall: float | None
) -> None:
    """Refuses wrong flags, before anything slow is done."""
    if sum(value is not None for value in (threshold, precision, recall)) > 1:
        raise PUError("Give only one of --threshold, --target-precision and --target-recall.")
    given = {"prior": prior, "threshold": threshold, "precision": precision, "recall": recall}
    for name, value in given.items():
        if value is not None:
            check_share(name, value, allow_one=name in ("precision", "recall"))


def load(
    model: Path,
    prior: float | None,
    threshold: float | None,
    precision: float | None,
    recall: float | None,
) -> Any:
    """The classifier, adjusted to a prior and to one way of choosing its threshold."""
    check_adjustments(prior, threshold, precision, recall)
    classifier = pu_keras.Classifier.load(model).adjusted(prior=prior)
    if precision is None and recall is None:
        return classifier.adjusted(threshold=threshold)
    threshold = classifier.threshold_for(precision=precision, recall=recall)
    classifier = classifier.adjusted(threshold=threshold)
    found = classifier.evaluate()
    shown = ("{} {:.0%} ({:.0%} to {:.0%})".format(n, *found[n]) for n in ("precision", "recall"))
    progress.say(f"The threshold is {threshold:.6g}, for an estimated {' and '.join(shown)}.")
    return classifier
