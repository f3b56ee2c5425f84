"""Gives a classifier its report, its page and its ranking of the hidden positives."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pu_keras import progress
from pu_keras.classifier import Classifier
from pu_keras.data.pudata import PUData
from pu_keras.report import page
from pu_keras.report.findings import findings, percent
from pu_keras.report.plots import Curves


def with_report(
    classifier: Classifier,
    data: PUData,
    chances: np.ndarray,
    *,
    training: dict[str, Any],
    curves: Curves,
    generated: Figure | None,
    warnings: Sequence[str],
) -> Classifier:
    """Adds all three, and tells the verdict.

    Args:
        chances: For each row of `data`, the chance that it is a hidden positive. It is NaN for the
            rows that are no suspects: labeled ones, known negatives and reviewed ones.
        training: How it was trained.
        warnings: What went wrong in training.
    """
    report = findings(classifier, data, training)
    report["warnings"] += warnings
    hidden, order = page.rank_hidden(data, chances)
    classifier = replace(classifier, report=report, hidden=hidden)
    classifier = replace(classifier, page=page.render(classifier, data, order, curves, generated))

    progress.say(report["verdict"])
    if classifier.labeling.informative:
        for name in ("prior", "accuracy", "precision", "recall", "auc"):
            estimate, low, high = map(percent, report[name].values())
            progress.say(f"  {name:<10}{estimate:>7}  ({low} to {high})")
    for warning in report["warnings"]:
        progress.say(f"Warning: {warning}")
    return classifier
