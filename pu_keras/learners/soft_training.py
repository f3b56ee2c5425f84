"""Trains a convnet for each fold on soft labels."""

import numpy as np
from scipy.special import logit

from pu_keras.learners.fold_training import HALF_BATCH, FoldTraining, State

STRENGTH = 0.6
"""The augmentation's strength, midway through the range that self-training uses."""


class SoftTraining(FoldTraining):
    """Minimizes the weighted cross-entropy against `task.targets`, and returns log-odds.

    Batches hold both classes equally, so that rare positives are seen. The finished network then
    adds the log-odds of the positives' share.
    """

    def train_fold(
        self, k: int, rates: np.ndarray, random: np.random.Generator, state: State
    ) -> None:
        if self.jitter.strength.numpy():
            self.jitter.strength.assign(STRENGTH)
        rows = np.flatnonzero(self.task.folds != k)
        targets, weights = self._labels(k, rows)
        share = self._positive_share(k)
        positive, either = targets / share, targets / share + (1 - targets) / (1 - share)
        chances = weights * either / (weights @ either)
        drawn = random.choice(len(rows), (len(rates), 2 * HALF_BATCH), p=chances)
        self.descend(rates, rows[drawn], (positive / either)[drawn])

    def end_round(self, state: State, scores: list[np.ndarray]) -> bool:
        losses = []
        for k, (rows, found) in enumerate(zip(self.watched, scores, strict=True)):
            targets, weights = self._labels(k, rows)
            log_odds = found + self.offset(k)
            losses.append(
                np.average(np.logaddexp(0, log_odds) - targets * log_odds, weights=weights)
            )
        state.losses.append(float(np.mean(losses)))
        return True

    def offset(self, k: int) -> float:
        return float(logit(self._positive_share(k)))

    def _positive_share(self, k: int) -> float:
        targets, weights = self._labels(k, np.flatnonzero(self.task.folds != k))
        return float(np.clip(np.average(targets, weights=weights), 1e-6, 1 - 1e-6))

    def _labels(self, k: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The targets of model `k` for some rows, and their weights."""
        assert self.task.targets is not None
        weights = np.ones(len(rows)) if self.task.weights is None else self.task.weights[rows]
        return self.task.targets[k, rows].astype(float), weights.astype(float)
