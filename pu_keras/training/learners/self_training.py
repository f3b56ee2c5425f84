"""Trains a network for each fold in rounds, each on the labels that the round before believed.

The first round sets P against U. After each round, the out-of-fold scores give the prior π. Each
network then takes the bottom 1 − π of its own unlabeled rows as negatives, as (TED)ⁿ does, and adds
the surest of the others to P. No network sees another's labels, so the folds stay honest.

Training starts gently. As the held-out error falls, the classes' *separation* rises from 0 to 1,
and with it the augmentation, the share of U that joins P and the attention to hard rows. Where
classes overlap, all three would mostly amplify wrong labels.
"""

from collections.abc import Callable
from dataclasses import replace

import keras
import numpy as np
from scipy.special import expit

from pu_keras.estimates.calibration import SETTLED_STEPS
from pu_keras.estimates.likelihood import fit_labels
from pu_keras.estimates.prior import point_prior
from pu_keras.estimates.scores import HeldOut
from pu_keras.estimates.scores import rates as rates_of
from pu_keras.training.learners.base import Member, Task
from pu_keras.training.learners.fold_training import HALF_BATCH, FoldTraining, Lesson, two_classes

SCARCE = 800
"""With fewer labeled rows, a full round would show each of them too often."""
POOL = 8000
"""How many unlabeled rows a round ranks and draws from."""
SURE, STRENGTH, ERROR = (0.7, 0.97), (0.3, 1.0), (0.065, 0.035)
"""At a separation of 0 and of 1: the share of the hidden positives that join P, the augmentation,
and the held-out balanced error."""


class SelfTraining(FoldTraining):
    """Learns from `task.labeled` alone, in place of soft labels."""

    def __init__(self, task: Task, build: Callable[[], keras.Model], steps: int):
        super().__init__(task, build, steps)
        # A network soon knows a few positives by heart, and then ranks no others. So it gets short
        # rounds, which bring in positives from U before that, and full augmentation.
        labeled = int(task.labeled.sum())
        self.scarce, self.planned = labeled < SCARCE, self.state["rounds"]
        if self.scarce:
            self.length = min(self.length, max(15, labeled // 4))
            self.planned = max(self.planned, min(steps // self.length, 16))
        self.state = {"rounds": self.planned, "hidden_share": 0.0, "separation": 0.0}
        # Later rounds win ties: the likelihood sees little of the few rows that they put right.
        self.training.slack = 0.01 + 5 / sum(map(len, self.watched))

    def strength(self) -> float:
        prolonged = self.state["rounds"] > self.planned
        boldness = max(self.state["separation"], 0.35 * prolonged, self.scarce)
        return float(np.interp(boldness, (0, 1), STRENGTH))

    def lesson(self, k: int, random: np.random.Generator) -> Lesson:
        hidden_share, separation = self.state["hidden_share"], self.state["separation"]
        labeled, unlabeled = self.by_label(self.task.folds != k)
        shape = (self.length, HALF_BATCH)
        positives, negatives = random.choice(labeled, shape), random.choice(unlabeled, shape)
        if hidden_share:
            pool = random.permutation(unlabeled)[:POOL]
            scores = self.score(pool)
            pool, scores = pool[np.argsort(-scores)], -np.sort(-scores)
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
                share = min(0.85 if self.scarce else 0.6, n_hidden / (n_hidden + len(labeled)))
                positives = np.where(random.random(shape) < share, found, positives)
        return two_classes(positives, negatives)

    def judge(self, scores: np.ndarray, rows: np.ndarray) -> float:
        state, labeled = self.state, self.task.labeled[rows]
        held = HeldOut(scores[labeled], scores[~labeled])
        state["hidden_share"] = min(point_prior(held), 0.95)
        balanced = rates_of(*held.shares_above(held.positive), state["hidden_share"], target=0.5)
        separation = float(np.interp(1 - balanced["accuracy"].max(), ERROR[::-1], (1, 0)))
        state["separation"] += 0.6 * (separation - state["separation"])
        hard = len(self.training.curve) == 3 and state["separation"] < 0.1
        if hard and self.planned >= 7 and not self.scarce:
            state["rounds"] = max(self.planned, min(round(1.8 * self.planned), 14))
        return fit_labels(scores, labeled).loss

    def fit(self) -> Member:
        member, kept = super().fit(), self.training.kept
        # The first round's negatives are all of U, so its border is not that of the classes.
        settled = kept > 1 and kept * self.length >= SETTLED_STEPS
        return replace(member, trained_share=0.5 if settled else None)


def _attention(wrongness: np.ndarray, separation: float) -> np.ndarray:
    """The chance to draw each row: up to half of it by how near the row is to being misjudged."""
    error = np.minimum(expit(wrongness), 0.3) ** 2 + 1e-9
    return (1 - separation / 2) / len(error) + separation / 2 * error / error.sum()
