"""Trains the folds' convnets where many rows are labeled: VPU, with pseudo-labels for U's two ends.

VPU's loss keeps pushing all of U down and P up, so a mistake near the border can still be undone in
a later round. Hard labels for those rows would make it permanent.
"""

from collections.abc import Callable

import keras
import numpy as np
from keras import ops

from pu_keras.methods.terms import Tensor, blend, entropy, logits
from pu_keras.methods.vpu import mixup_penalty, variational_risk
from pu_keras.training.learners.base import Task
from pu_keras.training.learners.fold_training import HALF_BATCH, Lesson
from pu_keras.training.learners.labels_alone import FromLabelsAlone

SURE = 0.9
"""The share of each class in U that gets a pseudo-label, from its end of the ranking."""
UNDECIDED = -1.0
MIXUP_WEIGHT, MIXUP_ALPHA = 0.1, 0.3
STRENGTH = (0.3, 1.0)
"""The augmentation at a separation of 0 and of 1. A hard task would learn too slowly with more."""


class VariationalTraining(FromLabelsAlone):
    """A batch is half P and half U. Its targets are U's pseudo-labels, and then MixUp's shares."""

    def __init__(self, task: Task, build: Callable[[], keras.Model], steps: int):
        super().__init__(task, build, steps)
        self.planned = self.state["rounds"]

    def strength(self) -> float:
        prolonged = self.state["rounds"] > self.planned
        return float(np.interp(max(self.state["separation"], 0.35 * prolonged), (0, 1), STRENGTH))

    def trained_share(self) -> float:
        return float(self.state["hidden_share"])

    def lesson(self, k: int, random: np.random.Generator) -> Lesson:
        (labeled, pool), share = self.by_label(self.task.folds != k), self.state["hidden_share"]
        pseudo_labels = np.full(len(pool), UNDECIDED)
        if share:
            pool = self.ranked(pool, random)[0]
            place = (np.arange(len(pool)) + 0.5) / len(pool)
            ends = [place < SURE * share, 1 - place < SURE * (1 - share)]
            pseudo_labels = np.select(ends, [1.0, 0.0], UNDECIDED)
        drawn = random.integers(len(pool), size=(self.length, HALF_BATCH))
        return _lesson(
            random.choice(labeled, drawn.shape), pool[drawn], pseudo_labels[drawn], random
        )

    def trial_lesson(self, p: np.ndarray, u: np.ndarray, random: np.random.Generator) -> Lesson:
        return _lesson(p, u, np.full(u.shape, UNDECIDED), random)

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        rows, (pseudo_labels, share) = ops.split(images, 2), ops.split(targets, 2)
        p, u, mixed = logits(self.network, *rows, blend(share, *rows), training=True)
        agreement = ops.where(pseudo_labels == UNDECIDED, 0.0, entropy(u, pseudo_labels))
        penalty = MIXUP_WEIGHT * mixup_penalty(share, u, mixed)
        return variational_risk(p, u) + penalty + ops.mean(agreement)

    def judge(self, scores: np.ndarray, rows: np.ndarray) -> float:
        """Also gives a task more rounds if it is still hard after four."""
        loss, state = super().judge(scores, rows), self.state
        if len(self.training.curve) == 3 and state["separation"] < 0.1 and self.planned >= 7:
            state["rounds"] = max(self.planned, min(round(1.8 * self.planned), 14))
        return loss


def _lesson(
    labeled: np.ndarray,
    unlabeled: np.ndarray,
    pseudo_labels: np.ndarray,
    random: np.random.Generator,
) -> Lesson:
    shares = random.beta(MIXUP_ALPHA, MIXUP_ALPHA, unlabeled.shape)
    return np.hstack([labeled, unlabeled]), np.hstack([pseudo_labels, shares])
