"""Trains the folds' convnets where few rows are labeled, on the labels that each round believed.

A network soon knows a few positives by heart, and then ranks no others. So it gets full
augmentation and short rounds, which bring in positives from U before that. The first round sets P
against U. Each later one takes the bottom 1 − π of U as negatives, as (TED)ⁿ does, and adds the
surest of the others to P.

As the classes' separation rises, so do the share of U that joins P and the attention to hard rows.
Where classes overlap, both would mostly amplify wrong labels.
"""

from collections.abc import Callable

import keras
import numpy as np
from scipy.special import expit

from pu_keras.training.learners.base import Task
from pu_keras.training.learners.fold_training import HALF_BATCH, Lesson, two_classes
from pu_keras.training.learners.labels_alone import FromLabelsAlone

SURE = (0.7, 0.97)
"""The share of the hidden positives that join P, at a separation of 0 and of 1."""
MOST_FOUND = 0.85
"""The most that they make up of a batch's positives."""


class SelfTraining(FromLabelsAlone):
    """A batch is half positives and half negatives, under the cross-entropy."""

    def __init__(self, task: Task, build: Callable[[], keras.Model], steps: int):
        super().__init__(task, build, steps)
        self.length = min(self.length, max(15, int(task.labeled.sum()) // 4))
        self.state["rounds"] = max(self.state["rounds"], min(steps // self.length, 16))

    def strength(self) -> float:
        return 1.0

    def lesson(self, k: int, random: np.random.Generator) -> Lesson:
        hidden_share, separation = self.state["hidden_share"], self.state["separation"]
        labeled, unlabeled = self.by_label(self.task.folds != k)
        shape = (self.length, HALF_BATCH)
        positives, negatives = random.choice(labeled, shape), random.choice(unlabeled, shape)
        if hidden_share:
            pool, scores = self.ranked(unlabeled, random)
            sure, hidden = (
                min(round(part * hidden_share * len(pool)), len(pool) - 1)
                for part in (np.interp(separation, (0, 1), SURE), 1)
            )
            chances = _attention(scores[hidden:], separation)
            negatives = random.choice(pool[hidden:], shape, p=chances)
            if sure:
                chances = _attention(-scores[:sure], separation)
                found = random.choice(pool[:sure], shape, p=chances)
                n_hidden = hidden_share * len(unlabeled)
                share = min(MOST_FOUND, n_hidden / (n_hidden + len(labeled)))
                positives = np.where(random.random(shape) < share, found, positives)
        return two_classes(positives, negatives)

    def trained_share(self) -> float:
        return 0.5


def _attention(wrongness: np.ndarray, separation: float) -> np.ndarray:
    """The chance to draw each row: up to half of it by how near the row is to being misjudged."""
    error = np.minimum(expit(wrongness), 0.3) ** 2 + 1e-9
    return (1 - separation / 2) / len(error) + separation / 2 * error / error.sum()
