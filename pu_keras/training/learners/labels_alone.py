"""What the two ways of training the folds' convnets from P and U alone have in common.

After each round, the out-of-fold scores give the prior π. Each network then ranks its own unlabeled
rows, and believes the ends of that ranking. No network sees another's labels, so the folds stay
honest.
"""

from collections.abc import Callable
from dataclasses import replace

import keras
import numpy as np

from pu_keras.estimates.calibration import SETTLED_STEPS
from pu_keras.estimates.likelihood import fit_labels
from pu_keras.estimates.prior import point_prior
from pu_keras.estimates.scores import HeldOut
from pu_keras.estimates.scores import rates as rates_of
from pu_keras.training.learners.base import Member, Task
from pu_keras.training.learners.fold_training import FoldTraining

POOL = 8000
"""How many unlabeled rows a round ranks and draws from."""
ERROR = (0.065, 0.035)
"""The held-out balanced error at a separation of 0 and of 1."""


class FromLabelsAlone(FoldTraining):
    """Learns from `task.labeled`, in place of soft labels.

    Its `state` also holds the `"hidden_share"` of positives in U, which is 0 in the first round,
    and the classes' `"separation"`, which rises from 0 to 1 as the held-out error falls.
    """

    def __init__(self, task: Task, build: Callable[[], keras.Model], steps: int):
        super().__init__(task, build, steps)
        self.state |= {"hidden_share": 0.0, "separation": 0.0}
        # Later rounds win ties: the likelihood sees little of the few rows that they put right.
        self.training.slack = 0.01 + 5 / sum(map(len, self.watched))

    def trained_share(self) -> float:
        """The weight of the positives among the rows that the later rounds give a class."""
        raise NotImplementedError

    def fit(self) -> Member:
        member, kept = super().fit(), self.training.kept
        # The first round's negatives are all of U, so its border is not that of the classes.
        settled = kept > 1 and kept * self.length >= SETTLED_STEPS
        return replace(member, trained_share=self.trained_share() if settled else None)

    def ranked(
        self, unlabeled: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Some of the `unlabeled` positions and their logits, from the highest logit down."""
        pool = random.permutation(unlabeled)[:POOL]
        scores = self.score(pool)
        order = np.argsort(-scores)
        return pool[order], scores[order]

    def judge(self, scores: np.ndarray, rows: np.ndarray) -> float:
        state, labeled = self.state, self.task.labeled[rows]
        held = HeldOut(scores[labeled], scores[~labeled])
        state["hidden_share"] = min(point_prior(held), 0.95)
        balanced = rates_of(*held.shares_above(held.positive), state["hidden_share"], target=0.5)
        separation = float(np.interp(1 - balanced["accuracy"].max(), ERROR[::-1], (1, 0)))
        state["separation"] += 0.6 * (separation - state["separation"])
        return fit_labels(scores, labeled).loss
