"""A linear model that relabels its own unlabeled rows, for embeddings."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pu_keras.estimates.likelihood import fit_labels
from pu_keras.estimates.prior import point_prior
from pu_keras.estimates.scores import HeldOut
from pu_keras.training.learners.base import Member, Task
from pu_keras.training.learners.dense import DenseLearner
from pu_keras.training.learners.neural import Neural
from pu_keras.training.learners.rounds import Round, Training


@dataclass(frozen=True)
class Relabeled(DenseLearner):
    """Logistic regression on P against U, and then on the labels that it last gave U.

    Pretrained embeddings fall into clusters, so the many unlabeled rows place the border better
    than the few labeled ones alone. Each fold's model relabels only its own training rows. Soft
    labels need no relabeling.
    """

    rounds: int = 6

    def fit(self, task: Task) -> Member:
        if task.targets is not None:
            return Neural(self.view, (), 100 * self.rounds, 1e-3, decay=1.0).fit(task)
        training = Training(task, slack=math.inf)
        last = training.run(self._rounds(task))
        return Member(last.scores, last.models, training.curve)

    def _rounds(self, task: Task) -> Iterator[Round]:
        # Tables don't need scikit-learn, which takes a second to import.
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        x, labeled, folds = task.x, task.labeled, task.folds
        models = [
            LogisticRegression(class_weight="balanced", max_iter=25, warm_start=True)
            for _ in range(task.count)
        ]
        scores, share = np.zeros(len(x)), 0.0
        for done in range(self.rounds):
            for k, model in enumerate(models):
                rows, positive = folds != k, labeled
                if done:
                    own = model.decision_function(x)
                    sure, doubtful = np.quantile(
                        own[rows & ~labeled], [1 - 0.95 * share, 1 - share]
                    )
                    positive = labeled | (own > sure)
                    rows = rows & (positive | (own <= doubtful))
                model.set_params(C=(3 if done else 0.1) / x.shape[1])
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    model.fit(
                        x[rows], positive[rows], np.where(labeled[rows], 5.0 if done else 1.0, 1.0)
                    )
                scores[folds == k] = model.decision_function(x[folds == k])
            share = min(point_prior(HeldOut(scores[labeled], scores[~labeled])), 0.95)
            arrays = [[np.float32(m.coef_.T), np.float32(m.intercept_)] for m in models]
            yield Round(fit_labels(scores, labeled).loss, arrays, scores.copy())
