"""What a route through training returns, and how that becomes a classifier with its report."""

from dataclasses import dataclass, field, replace
from typing import Any

import keras
import numpy as np
from matplotlib.figure import Figure

from pu_keras import progress
from pu_keras.classifier import Classifier
from pu_keras.classifier.parts import Parts
from pu_keras.data.sample import Sample
from pu_keras.report import page
from pu_keras.report.findings import SCENARIOS, findings, percent
from pu_keras.report.plots import Curves


@dataclass(frozen=True)
class CrossFit:
    """An ensemble, and for each row the score from the part of it that didn't train on that row."""

    scorer: keras.Model
    scores: np.ndarray
    choices: dict[str, Any]
    curves: Curves


@dataclass(frozen=True)
class Outcome:
    """A calibrated model, out-of-fold `scores` for ranking all rows, and what the report shows."""

    parts: Parts
    scores: np.ndarray
    choices: dict[str, Any]
    curves: Curves = field(default_factory=dict)
    generated: Figure | None = None


def announce(sample: Sample) -> None:
    labeled = len(sample.positive)
    progress.say(
        f"{labeled:,} labeled positives and {len(sample) - labeled:,} unlabeled rows. "
        f"Assuming {sample.scenario} data: {SCENARIOS[sample.scenario]}."
    )


def finish(outcome: Outcome, sample: Sample) -> Classifier:
    """Adds the report and the hidden positives, and tells the verdict."""
    parts = outcome.parts
    report = findings(parts, sample, outcome.choices)
    hidden, order = page.rank_hidden(
        sample, outcome.scores, parts.prior if parts.prior_given else None
    )
    parts = replace(parts, report=report, hidden=hidden)
    parts = replace(
        parts, page=page.render(parts, sample, order, outcome.curves, outcome.generated)
    )

    progress.say(report["verdict"])
    for name in (
        ("prior", "accuracy", "precision", "recall", "auc") if parts.held.informative else ()
    ):
        estimate, low, high = map(percent, report[name].values())
        progress.say(f"  {name:<10}{estimate:>7}  ({low} to {high})")
    for warning in report["warnings"]:
        progress.say(f"Warning: {warning}")
    return Classifier(parts)
