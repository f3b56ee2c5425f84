"""Compares an input with the training data while it is scored, by its columns and its scores."""

import warnings

import numpy as np
from scipy.special import expit, logit

from pu_keras.classifier.changes import (
    ENOUGH_ROWS,
    FEWEST_ROWS,
    Comparison,
    RowSample,
    column_changes,
)
from pu_keras.classifier.core import Core
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.kind import Chunk
from pu_keras.data.inputs.spec import Column
from pu_keras.data.tables.cells import listing, quote
from pu_keras.utils.errors import PUError

PROBABILITIES = (0.1, 0.5, 0.9)
"""The shares of rows that reach these probabilities in the training population are compared."""
LEEWAY = 0.7
"""The log-odds by which the classifier may differ from the models that made the held-out scores."""
DESCRIBED_COLUMNS = 10


class InputCheck:
    """Keeps a sample of the rows that pass, and then says how they differ from training."""

    def __init__(self, classifier: Core, name: str):
        self._classifier, self._name = classifier, name
        self._sample = RowSample()
        self.misreadings: dict[str, None] = {}
        """The warnings that the reader has given, in their order."""
        self.columns: tuple[Column, ...] = ()
        self._new_levels: dict[str, list[str]] = {}

    def add(self, chunk: Chunk, probability: np.ndarray) -> None:
        self.misreadings |= dict.fromkeys(chunk.warnings)
        chosen = self._sample.choose(len(probability))
        if chunk.failed is not None:
            chosen = chosen[~chunk.failed[chosen]]
        if not len(chosen):
            return
        self.columns, values = self._classifier.spec.measures(raw.pick(chunk.raw, chosen))
        self._sample.add(np.column_stack([probability[chosen], values.reshape(len(chosen), -1)]))
        if chunk.inputs is not None and len(chosen) >= FEWEST_ROWS:
            self._note_new_levels(chunk.inputs.levels)

    def _note_new_levels(self, levels: dict[str, list[str]]) -> None:
        for column in self.columns:
            if column.name in levels and not self._new_levels.get(column.name):
                new = [value for value in levels[column.name] if not column.code(value)]
                self._new_levels[column.name] = new

    def tell(self, strict: bool) -> None:
        """Warns of each finding, or refuses the input if `strict`."""
        findings = self.findings()
        if strict:
            refuse([*self.misreadings, *findings])
        for finding in findings:
            warnings.warn(finding, UserWarning, stacklevel=4)  # the caller of `predict`

    def findings(self) -> list[str]:
        """A sentence for each plain change, from what the classifier's own prior would give."""
        prior = self._classifier.prior
        return self.column_findings(prior) + self.score_findings(prior)

    def _toward_positive(self, prior: float) -> float:
        trained = self._classifier.labeling.prior
        return (prior - trained) / max(1 - trained, 1e-3)

    def column_changes(self, prior: float) -> dict[str, str]:
        """The change of each column that a share of positives of `prior` doesn't explain."""
        profile = self._classifier.profile
        if profile is None or len(self._sample) < FEWEST_ROWS:
            return {}
        values, toward = self._sample.rows[:, 1:], self._toward_positive(prior)
        return column_changes(self.columns, profile, values, toward, self._new_levels)

    def column_findings(self, prior: float) -> list[str]:
        """The same in sentences."""
        changes = self.column_changes(prior)
        names = list(changes)
        found = [f"In {self._name}, {quote(n)} {changes[n]}." for n in names[:DESCRIBED_COLUMNS]]
        if names[DESCRIBED_COLUMNS:]:
            found.append(f"These have changed too: {listing(names[DESCRIBED_COLUMNS:], 200)}.")
        return found

    def score_findings(self, prior: float) -> list[str]:
        """The same for the scores."""
        if len(self._sample) < ENOUGH_ROWS:
            return []
        classifier, probability = self._classifier, self._sample.rows[:, 0]
        held = classifier.labeling.held
        scores, positives, _ = classifier.labeling.posterior.classes
        odds = logit(PROBABILITIES) + np.array([[0], [-LEEWAY], [LEEWAY]])
        cuts = np.vectorize(classifier.calibration.score_at)(expit(odds))
        population = held.shares_above(cuts)[1]
        positive = (scores >= cuts[..., None]) @ positives / positives.sum()
        moved = self._toward_positive(prior) * (positive - population)
        shifted = np.clip(population + moved, 0, 1)

        levels = classifier.final_calibration.probability(cuts[0])
        found = (probability[:, None] >= levels).mean(axis=0)
        comparison = Comparison(len(held.population) * held.independence)
        gaps = comparison.gaps(found, len(probability), np.vstack([shifted, population]))
        if not gaps.any():
            return []
        at = gaps.argmax()
        return [
            f"The scores of {self._name} are unlike those in training: {found[at]:.0%} of the rows "
            f"have a probability of {levels[at]:.2g} or more, where {shifted[0, at]:.0%} were "
            "expected. Either the rows have changed, or the share of positives has. The "
            "command evaluate estimates that share, and --prior adjusts to it."
        ]


def refuse(findings: list[str]) -> None:
    """Raises if there are any findings."""
    if findings:
        raise PUError(
            "The input differs from the training data, so its scores may be wrong. "
            f"{' '.join(findings)} Correct the input, or leave out `strict` to score it as it is."
        )
