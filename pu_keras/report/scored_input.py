"""One pass over the input of `evaluate`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pu_keras.classifier import scoring
from pu_keras.classifier.checking import InputCheck
from pu_keras.classifier.classifier import Classifier
from pu_keras.classifier.new_input import NewInput
from pu_keras.data.inputs.kind import UNKNOWN
from pu_keras.report import suspects
from pu_keras.report.new_data import NewLabels


@dataclass(frozen=True)
class ScoredInput:
    """What one pass over the new rows leaves.

    Attributes:
        scores: The scorer's number for each row.
        labels: 1, -1 or 0 for each row.
        top: The highest rows without a label.
        check: Knows how the input differs from the training data.
    """

    source: NewInput
    scores: np.ndarray
    flagged: np.ndarray
    labels: np.ndarray
    top: scoring.Picked
    check: InputCheck


def score_input(classifier: Classifier, source: NewInput, labels: NewLabels | None) -> ScoredInput:
    """Scores every row, and keeps the highest."""
    run = scoring.Scoring(classifier, source)
    scores, flagged, cells = [], [], []

    def chunks() -> Iterator[scoring.Scored]:
        for scored in run:
            scoring.refuse_unreadable(scored.chunk)
            scores.append(scored.scores)
            flagged.append(scored.prediction == 1)
            if labels and labels.column:
                kept = dict(scored.chunk.kept)
                cells.append(kept.pop(labels.column_among(kept)))
                scored = replace(scored, chunk=scored.chunk._replace(kept=kept))
            yield scored

    # Which rows have a label is known only at the end, so more are kept than will be shown.
    kept_rows = suspects.SHOWN * (50 if labels else 1)
    top = scoring.highest(classifier.spec, chunks(), kept_rows, show=True)
    signs = np.full(run.rows, UNKNOWN)
    if labels:
        signs = labels.parse(np.concatenate(cells) if cells else None, run.rows)
    top = top.take(np.flatnonzero(signs[top.numbers] == UNKNOWN)[: suspects.SHOWN])
    arrays = np.concatenate(scores), np.concatenate(flagged), signs
    return ScoredInput(source, *arrays, top, run.check)
