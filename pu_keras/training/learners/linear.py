"""Logistic regressions for text: two on n-grams, and one on a sentence encoder's vectors.

A few labeled documents say little about thousands of features. So each learner first maps the
features in a way that favours likely directions. The maps are linear, so a trained model is one
weight for each of the view's own features.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import keras
import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from pu_keras.data.inputs.text.encoding import main_directions
from pu_keras.training.learners.base import Arrays, Learner, Member, Task
from pu_keras.training.learners.judging import fit_scores

VARIANCES = (0.7, 2.0, 6.0)
"""The prior variances of the weights that are tried, where a labeled row weighs 1."""

SOFT_VARIANCES = (2.0, 8.0, 32.0)
"""Soft labels are less noisy than labeled against unlabeled rows, and bear a weaker penalty."""

PSEUDO_DOCUMENTS = 6
TOPIC_WEIGHT = 3
_SOLVER = {"maxiter": 40, "maxcor": 5, "ftol": 1e-6}


class Mapped(NamedTuple):
    """A linear map of the features less `centre`, and the way back for the weights on it."""

    features: Any
    back: Callable[[np.ndarray], np.ndarray]
    centre: np.ndarray | float = 0.0


class Linear(Learner):
    """Tries several penalties, and keeps the one that does best out of fold."""

    @abstractmethod
    def mapped(self, task: Task) -> Iterator[Mapped]:
        """Yields the features of all rows, for each fold's model in turn."""

    def fit(self, task: Task) -> Member:
        folds = zip(range(task.count), self.mapped(task), strict=False)
        paths = [list(_path(task, k, mapped)) for k, mapped in folds]
        # Past the deadline a path ends early. Only the penalties that all folds reached count.
        members = [self._member(task, list(models)) for models in zip(*paths, strict=False)]
        return min(members, key=lambda member: fit_scores(member.scores, task).loss)

    def _member(self, task: Task, models: list[Arrays]) -> Member:
        scores = np.empty(len(task.folds))
        for k, model in enumerate(models):
            scores[task.folds == k] = self.predict(model, task.x)[task.folds == k]
        return Member(scores, models)

    def predict(self, model: Arrays, x: Any) -> np.ndarray:
        return np.ravel(x @ model[0] + model[1])

    def layer(self, models: Sequence[Arrays], shape: tuple[int, ...], weight: float) -> keras.Layer:
        dense = keras.layers.Dense(1)
        dense.build((None, *shape))
        dense.set_weights([weight * sum(arrays) for arrays in zip(*models, strict=True)])
        return dense


class Contrasted(Linear):
    """Scales up the n-grams that are commoner in one class than in the other.

    The scale is the root of naive Bayes' log ratio, after Wang and Manning (2012).
    """

    def mapped(self, task: Task) -> Iterator[Mapped]:
        present = task.x.sign().T
        for k in range(task.count):
            counts = present @ _class_weights(task, k)
            totals = counts.sum(axis=0) + 1
            rates = counts / totals + PSEUDO_DOCUMENTS / totals.sum()
            scale = np.sqrt(np.abs(np.log(rates[:, 1] / rates[:, 0])))
            diagonal = sparse.diags(scale / (scale.mean() or 1), dtype=np.float32)
            yield Mapped(task.x @ diagonal, diagonal.dot)


class Topical(Linear):
    """Adds the main directions of all documents, so that n-grams which go together share weight."""

    def mapped(self, task: Task) -> Iterator[Mapped]:
        width = task.x.shape[1]
        topics = TOPIC_WEIGHT * main_directions(task.x)
        features = sparse.hstack([task.x, task.x @ topics], format="csr")
        return repeat(Mapped(features, lambda found: found[:width] + topics @ found[width:]))


class Centred(Linear):
    """Centres vectors and gives them a total variance of 1, whichever encoder they come from."""

    def mapped(self, task: Task) -> Iterator[Mapped]:
        centre, spread = task.x.mean(axis=0), np.sqrt(task.x.var(axis=0).sum()) or 1
        return repeat(Mapped((task.x - centre) / spread, lambda found: found / spread, centre))


def _class_weights(task: Task, k: int) -> np.ndarray:
    """What each row weighs as a negative and as a positive, for the model of fold `k`."""
    positive, weights = task.labels(k), (task.folds != k) * task.row_weights
    return np.stack([(1 - positive) * weights, positive * weights], axis=1)


def _path(task: Task, k: int, mapped: Mapped) -> Iterator[Arrays]:
    """Yields the kernel and the bias of fold `k` under each penalty, the strongest first."""
    as_negative, as_positive = _class_weights(task, k).T
    if task.targets is None:
        as_negative *= as_positive.sum() / as_negative.sum()
    x, weights = mapped.features, as_negative + as_positive

    def loss(parameters: np.ndarray, variance: float) -> tuple[float, np.ndarray]:
        bias, kernel = parameters[0], parameters[1:]
        z = x @ kernel.astype(np.float32) + bias
        errors = (weights * expit(z) - as_positive).astype(np.float32)
        value = weights @ np.logaddexp(0, z) - as_positive @ z + kernel @ kernel / (2 * variance)
        return value, np.append(errors.sum(), errors @ x + kernel / variance)

    found = np.zeros(1 + x.shape[1])
    for variance in VARIANCES if task.targets is None else SOFT_VARIANCES:
        found = minimize(loss, found, (variance,), "L-BFGS-B", jac=True, options=_SOLVER).x
        kernel = mapped.back(found[1:])
        bias = found[:1] - np.sum(mapped.centre * kernel)
        yield [kernel[:, None].astype(np.float32), bias.astype(np.float32)]
        if task.late:
            return
