"""Ranks a search's open rows anew from its verdicts, in a fraction of a second."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from pu_keras.estimates.correction import Corrector
from pu_keras.estimates.similarity import Similarity
from pu_keras.ledger.events import PICKED
from pu_keras.ledger.standing import Standing
from pu_keras.search.content_ranking import ContentRanker

FEW_POSITIVES = 100
"""A model of documents or pictures that knew fewer is no better than the quick one."""
RANKED_ANEW = 10_000
"""In a table, verdicts move only so many rows at the top."""
MOST_KNOWN = 3000
STEEPNESS = 6
"""Turns the quick model's scores into rough chances, by which draws lean to the top."""


@dataclass(frozen=True, eq=False)
class Ranker:
    """For the rows of `likeness`, which had the `chances` after the last training.

    `learned` are the positions that had a verdict or a label then.
    """

    likeness: Similarity
    chances: np.ndarray
    learned: np.ndarray

    def ranked(self, standing: Standing) -> np.ndarray:
        """Each row's chance of being positive, as far as it serves to choose rows."""
        signs, labels = standing.signs(), standing.roster.labels
        known = np.where(signs == 0, labels, signs)
        if self.likeness.applies and (known[self.learned] > 0).sum() < FEW_POSITIVES:
            return self._by_looks(known)
        chosen = standing.mask(p for p, event in standing.answers.items() if event.chosen != PICKED)
        rows = np.flatnonzero(chosen & (signs != 0) & ~self.learned)[-MOST_KNOWN:]
        if not len(rows):
            return self.chances
        corrected = self._corrector.fitted(self.chances, rows, (signs[rows] > 0).astype(float))
        (top, columns), chances = self._top, self.chances.copy()
        chances[top] = corrected(top, columns)
        if len(top) < len(chances):  # the others follow the lowest of those
            rest = ~standing.mask(top.tolist())
            chances[rest] *= min(1, chances[top[-100:]].mean() / self.chances[top[-100:]].mean())
        return chances

    def _by_looks(self, known: np.ndarray) -> np.ndarray:
        scores = self._looks.scores(known)
        return expit(STEEPNESS * (scores - np.quantile(scores, 0.95)))

    @cached_property
    def _looks(self) -> ContentRanker:
        documents, vectors = self.likeness.documents(), self.likeness.vectors
        pictures = self.likeness.pixels() if documents is None and vectors is None else None
        return ContentRanker(documents, pictures, vectors)

    @cached_property
    def _corrector(self) -> Corrector:
        return Corrector(self.likeness)

    @cached_property
    def _top(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions that verdicts may move, and their columns."""
        values = self.likeness.data.values
        top = np.argsort(-self.chances * (1 if values is None else values), kind="stable")
        top = top if self.likeness.applies else top[:RANKED_ANEW]
        return top, self._corrector.columns(top)
