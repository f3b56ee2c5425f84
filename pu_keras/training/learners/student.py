"""One small model that learns a blend's scores, and ships in its place if it is as good.

The report must describe what ships, so the student needs out-of-fold scores of its own. For each
fold, a student learns the scores that the blend's models *of that fold* give to the other rows.
The blend's out-of-fold scores would not do: the models behind them have seen the fold's labels.
One more student, which ships, learns the mean of all folds' models on all rows.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import expit

from pu_keras.training.learners import registry
from pu_keras.training.learners.base import Task
from pu_keras.training.learners.blend import Blend, Part
from pu_keras.training.learners.judging import fit_scores

SMALLEST_LIKENESS = 0.3
TEMPERATURE = 1.3
"""Log-odds are divided by this, so that the student also learns the order of the sure rows."""


def candidates(blend: Blend) -> list[str]:
    """The students that are worth trying, beginning with the one most like the blend."""
    shares = blend.shares
    likeness = {
        name: sum(shares.get(teacher, 0) for teacher in student.teachers)
        for name, student in registry.STUDENTS.items()
    }
    names = sorted(likeness, key=likeness.__getitem__, reverse=True)
    return [name for name in names if likeness[name] >= SMALLEST_LIKENESS][:2]


class Lesson:
    """What a student must learn of a blend, and how well.

    Args:
        task: The task on which the blend was trained.
        taught: For each fold, the scores that the blend's models of that fold give to all rows.

    Attributes:
        task: The student's task.
    """

    def __init__(self, blend: Blend, task: Task, taught: np.ndarray):
        fit = fit_scores(blend.scores, task)
        self._exam, self._loss = task, fit.loss
        self._gain = fit_scores(np.zeros(len(task.folds)), task).loss - fit.loss
        log_odds = np.vstack([taught, taught.mean(axis=0)]) * fit.weights[0] + fit.offset
        self._temperature = max(TEMPERATURE, float(log_odds.std()) / 4)
        targets = expit(log_odds / self._temperature).astype(np.float32)
        # Without thinning's weights, the student spends itself on the doubtful rows.
        self.task = replace(task, targets=targets, weights=None)

    def is_passed_by(self, part: Part, tolerance: float) -> bool:
        """Whether the student predicts the held-out labels as well as the blend, and fits."""
        exam = self._exam
        fits = math.isinf(exam.size) or part.learner.size(part.member.models[-1]) <= exam.size
        return (
            fits
            and fit_scores(part.member.scores, exam).loss <= self._loss + tolerance * self._gain
        )

    def alone(self, name: str, part: Part) -> Blend:
        """The student in the place of the blend."""
        return Blend({name: part._replace(weight=self._temperature)}, shipped=[self._exam.count])
