"""The one loop in which learners train: the models of all folds together, a round at a time.

A learner plans a number of rounds, each of a fixed amount of work. So what it learns depends on
the data and the seed alone, unless the task has a deadline.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pu_keras.training.learners.base import Task


class Round(NamedTuple):
    """The folds' models after a round, their out-of-fold scores, and the loss of those."""

    loss: float
    models: Any
    scores: Any = None


@dataclass
class Training:
    """Runs a learner's rounds, and keeps the best.

    Attributes:
        patience: How many rounds in a row may fail to improve the loss.
        fewest: How many rounds it runs even so.
        slack: A later round counts as better unless its loss is higher by this much.
        curve: The loss of each round so far.
        kept: The number of the `best` round, from 1.
    """

    task: Task
    patience: float = math.inf
    fewest: int = 1
    slack: float = 0.0
    curve: list[float] = field(default_factory=list)
    kept: int = 0
    best: Round = field(init=False)

    def run(self, rounds: Iterable[Round]) -> Round:
        """Draws rounds until they end, the loss stalls, or another would pass the deadline."""
        before = self.task.seconds_left
        for found in rounds:
            if not self.curve or found.loss < min(self.curve) + self.slack:
                self.best, self.kept = found, len(self.curve) + 1
            self.curve.append(float(found.loss))
            done, left = len(self.curve), self.task.seconds_left
            stalled = done >= self.fewest and done - self.kept >= self.patience
            if stalled or self.task.late or 2 * left < before:
                break
            before = left
        return self.best


def looks(first: int, last: int, count: int) -> list[int]:
    """At most `count` steps at which to end a round, ever further apart, up to `last`."""
    return np.unique(np.geomspace(min(first, last), last, count).round().astype(int)).tolist()


class Sides:
    """Draws the batches of fold `k`'s network, in which positives and negatives weigh the same.

    Half of a batch is drawn by weight times label, and half by weight times one minus label. With
    soft labels, `balanced` is what a drawn row's label becomes, and `shift` restores the log-odds.
    """

    def __init__(self, task: Task, k: int):
        labels, weights = task.labels(k), task.row_weights * (task.folds != k)
        share = float(np.clip(np.average(labels, weights=weights), 1e-6, 1 - 1e-6))
        positive, negative = labels / share + 1e-12, (1 - labels) / (1 - share) + 1e-12
        self.chances = [weights * side / (weights @ side) for side in (positive, negative)]
        self.totals = [np.cumsum(chances) for chances in self.chances]
        self.balanced = positive / (positive + negative)
        self.shift = 0.0 if task.targets is None else float(np.log(share / (1 - share)))

    def draw(
        self, random: np.random.Generator, steps: int, batch: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each step's batch, and their labels."""
        pairs = zip(self.totals, random.random((2, steps, batch // 2)), strict=True)
        rows = np.hstack([np.searchsorted(total, at * total[-1], "right") for total, at in pairs])
        return rows, self.balanced[rows]
