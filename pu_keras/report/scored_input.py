"""One pass over the input of `evaluate`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pu_keras.classifier import scoring
from pu_keras.classifier.checking import InputCheck
from pu_keras.classifier.classifier import Classifier
from pu_keras.classifier.new_input import NewInput
from pu_keras.data.inputs.kind import UNKNOWN
from pu_keras.data.splits import hashes_of
from pu_keras.report import suspects
from pu_keras.report.new_data import NewLabels
from pu_keras.utils.errors import PUError


@dataclass(frozen=True)
class ScoredInput:
    """What one pass over the new rows leaves.

    Attributes:
        scores: The scorer's number for each row, and for a training row its held-out score.
        labels: 1, -1 or 0 for each row.
        top: The highest rows without a label.
        top_scores: Their scores.
        trained_on: How many rows are training rows, and how many of those are left out, since they
            have no held-out score.
        check: Knows how the input differs from the training data.
    """

    source: NewInput
    scores: np.ndarray
    flagged: np.ndarray
    labels: np.ndarray
    top: scoring.Picked
    top_scores: np.ndarray
    trained_on: tuple[int, int]
    check: InputCheck


def score_input(classifier: Classifier, source: NewInput, labels: NewLabels | None) -> ScoredInput:
    """Scores every row, and keeps the highest."""
    run = scoring.Scoring(classifier, source)
    scores, hashes, cells = [], [], []

    def chunks() -> Iterator[scoring.Scored]:
        for scored in run:
            scoring.refuse_unreadable(scored.chunk)
            scores.append(scored.scores)
            hashes.append(hashes_of(scored.chunk.raw) if classifier.seen else np.empty(0))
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
    own = np.concatenate(scores)
    seen, held = np.zeros(len(own), bool), own
    if classifier.seen:
        seen, held = classifier.seen.held_out(np.concatenate(hashes), own)
    if not (kept := ~np.isnan(held) | ~seen).any():
        raise PUError(f"The classifier trained on every row of {source.name}. Give other rows.")
    arrays = held[kept], classifier.decide(held[kept])[1] == 1, signs[kept]
    trained_on = int(seen.sum()), int((~kept).sum())
    return ScoredInput(source, *arrays, top, own[top.numbers], trained_on, run.check)
