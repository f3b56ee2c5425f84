"""Boosted and bagged trees on labeled against unlabeled rows."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import keras
import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from threadpoolctl import threadpool_limits

from pu_keras.labeling.calibration import given_unlabeled
from pu_keras.labeling.likelihood import fit_labels
from pu_keras.learners.base import Arrays, Learner, Member, Task
from pu_keras.networks.trees import Tree, Trees

T = TypeVar("T")
BINS = 255
NODE_BYTES = 20


class TreeLearner(Learner):
    """A model is the arrays of `_pack`."""

    def layer(self, models: Sequence[Arrays], shape: tuple[int, ...], weight: float) -> keras.Layer:
        return Trees.of([t._replace(value=t.value * weight) for m in models for t in _unpack(m)])

    def size(self, model: Arrays) -> int:
        return NODE_BYTES * len(model[0])


@dataclass(frozen=True)
class Boosted(TreeLearner):
    """Gradient boosting, cut off at the round with the best held-out loss.

    With `two_steps`, inner folds first tell how likely each unlabeled row is positive, and such
    rows then weigh little, while labeled rows weigh much. That pays where the classes hardly
    overlap.
    """

    leaves: int
    rounds: int
    two_steps: bool = False

    def fit(self, task: Task) -> Member:
        size, deadline = task.size, task.deadline
        labeled, folds = task.labeled, task.folds
        x, edges = _binned(task.x)
        rounds = int(np.clip(size / (2 * self.leaves * NODE_BYTES), 1, self.rounds))
        weights = np.where(labeled, 2 * (~labeled).sum() / labeled.sum(), 1.0)

        def boost(
            rows: np.ndarray, rounds: int, weights: np.ndarray
        ) -> HistGradientBoostingClassifier:
            if time.monotonic() > deadline:
                raise TimeoutError
            return HistGradientBoostingClassifier(
                max_iter=rounds,
                max_leaf_nodes=self.leaves,
                max_depth=24,
                min_samples_leaf=int(np.clip(len(x) // 50, 2, 20)),
                l2_regularization=0.1 if self.two_steps else 3.0,
                max_features=float(np.clip(20 / x.shape[1], 0.3, 1)),
                early_stopping=False,
                random_state=task.seed,
            ).fit(x[rows], labeled[rows], weights[rows] if self.two_steps else None)

        def fit(k: int) -> HistGradientBoostingClassifier:
            rows, half = folds != k, (folds - k) % task.count % 2 == 0
            inner = [rows & half, rows & ~half]
            if not self.two_steps or any(len(np.unique(labeled[part])) < 2 for part in inner):
                return boost(rows, rounds, weights)
            scores = np.zeros(len(x))
            for seen, unseen in (inner, inner[::-1]):
                scores[unseen] = boost(seen, 50, weights).decision_function(x[unseen])
            first = fit_labels(scores[rows], labeled[rows])
            hidden = given_unlabeled(expit(scores * first.weights[0] + first.offset), first.ceiling)
            return boost(rows, rounds, np.where(labeled, weights, (1 - hidden) ** 2 + 1e-3))

        models = _each_fold(fit, task.count, deadline)
        stops = np.unique(np.geomspace(min(5, rounds), rounds, 12).round().astype(int))
        staged = np.zeros((len(stops), len(x)))
        with threadpool_limits(1, "openmp"):
            for k, model in enumerate(models):
                for done, scores in enumerate(model.staged_decision_function(x[folds == k]), 1):
                    staged[np.ix_(stops == done, folds == k)] = (
                        scores.ravel() - model._baseline_prediction.item()
                    )
        curve = [fit_labels(scores, labeled).loss for scores in staged]
        best = int(np.argmin(curve))
        forests = [
            [_boosted_tree(p[0].nodes, edges) for p in m._predictors[: stops[best]]] for m in models
        ]
        return Member(staged[best], [_pack(forest) for forest in forests], curve)


@dataclass(frozen=True)
class Bagged(TreeLearner):
    """A random forest, with both sides weighted alike."""

    trees: int
    leaves: int

    def fit(self, task: Task) -> Member:
        size, deadline = task.size, task.deadline
        x, labeled, folds = task.x, task.labeled, task.folds
        leaves = int(np.clip(size / (2 * self.trees * NODE_BYTES), 2, self.leaves))

        def fit(k: int) -> RandomForestClassifier:
            return RandomForestClassifier(
                self.trees,
                criterion="entropy",
                max_depth=20,
                min_samples_leaf=3,
                max_features=min(0.8, 2 / np.sqrt(x.shape[1])),
                max_leaf_nodes=leaves,
                max_samples=min(len(x) // 2 + 1, 12_000, int((folds != k).sum())),
                class_weight="balanced",
                random_state=task.seed,
            ).fit(x[folds != k], labeled[folds != k])

        models = _each_fold(fit, task.count, deadline)
        scores = np.zeros(len(x))
        for k, model in enumerate(models):
            scores[folds == k] = model.predict_proba(x[folds == k])[:, 1]
        forests = [[_bagged_tree(tree.tree_, self.trees) for tree in m.estimators_] for m in models]
        return Member(scores, [_pack(forest) for forest in forests])


def _each_fold(fit: Callable[[int], T], count: int, deadline: float) -> list[T]:
    """A thread for each fold. OpenMP inside one fit crawls when another program needs a core."""

    def alone(k: int) -> T:
        if time.monotonic() > deadline:
            raise TimeoutError
        with threadpool_limits(1, "openmp"):
            return fit(k)

    with ThreadPoolExecutor(min(count, os.cpu_count() or 1)) as pool:
        return list(pool.map(alone, range(count)))


def _binned(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's bin, and each column's edges. scikit-learn's binning is slow with weights."""
    codes, edges = np.empty(x.shape), np.full((x.shape[1], BINS), np.finfo(np.float32).max, float)
    for i, column in enumerate(x.T):
        values, counts = np.unique(column.astype(float), return_counts=True)
        below = np.arange(len(values) - 1)
        if len(values) > BINS:  # a value that fills a bin alone needs no more than one
            filled = np.cumsum(np.minimum(counts, len(column) / BINS))
            below = np.flatnonzero(np.diff(np.floor(filled / filled[-1] * (BINS - 1))))
        edges[i, : len(below)] = (values[below] + values[below + 1]) / 2
        codes[:, i] = np.searchsorted(edges[i], column)
    return codes, edges


def _boosted_tree(nodes: np.ndarray, edges: np.ndarray) -> Tree:
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
    feature, right = nodes["feature_idx"], nodes["right"].astype(int)
    threshold = edges[feature, np.clip(nodes["num_threshold"], 0, BINS - 1).astype(int)]
    return Tree(feature, threshold, left, right, nodes["value"], int(nodes["depth"].max()))


def _bagged_tree(tree: Any, count: int) -> Tree:
    value = tree.value[:, 0, 1] / count
    return Tree(
        tree.feature, tree.threshold, tree.children_left, tree.children_right, value, tree.max_depth
    )


def _pack(trees: Sequence[Tree]) -> list[np.ndarray]:
    """The trees' nodes end to end, then each tree's depth and length."""
    *nodes, depths = zip(*trees, strict=True)
    lengths = np.array([len(tree.left) for tree in trees])
    return [*map(np.concatenate, nodes), np.array(depths), lengths]


def _unpack(model: list[np.ndarray]) -> list[Tree]:
    *nodes, depths, lengths = model
    columns = [np.split(column, np.cumsum(lengths)[:-1]) for column in nodes]
    return [Tree(*fields) for fields in zip(*columns, depths, strict=True)]
