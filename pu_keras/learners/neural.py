"""Small networks, one for each fold, trained as one batched computation."""

import time
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import tensorflow as tf

from pu_keras.labeling.likelihood import fit_labels, label_losses
from pu_keras.learners.base import Member, Task
from pu_keras.learners.dense import DenseLearner

HALF_BATCH = 64
CHUNK = 25


@dataclass(frozen=True)
class Neural(DenseLearner):
    """A ReLU network and how to train it. `sparsity` is an L1 penalty on the first layer.

    With `features`, each fold's network reads only that many: those in which its own training rows'
    P and U differ most.
    """

    units: tuple[int, ...]
    steps: int
    rate: float = 3e-3
    decay: float = 0.0
    sparsity: float = 0.0
    dropout: float = 0.0
    features: int | None = None

    def suits(self, shape: tuple[int, ...]) -> bool:
        return self.features is None or shape[0] > 2.5 * self.features

    def fit(self, task: Task) -> Member:
        recipe, width, size = self, task.x.shape[1], task.size
        while (
            recipe.units[:1] > (4,) and 4 * (width + recipe.units[0] + 3) * recipe.units[0] > size
        ):
            recipe = replace(recipe, units=tuple(n // 2 for n in recipe.units))
        return _train(task, recipe, task.deadline)


def _train(task: Task, recipe: Neural, deadline: float) -> Member:
    """Descends the labels' likelihood, and keeps the averaged weights that do best out of fold."""
    x, labeled, folds, count = task.x, task.labeled, task.folds, task.count
    random = np.random.default_rng(task.seed)
    chosen = [
        _most_different(x[folds != k], labeled[folds != k], recipe.features) for k in range(count)
    ]
    stack = _Stack([len(chosen[0]), *recipe.units, 1], chosen, recipe, random)
    pools = [
        [np.flatnonzero((folds != k) & side) for side in (labeled, ~labeled)] for k in range(count)
    ]
    rows, held = tf.constant(x), [x[folds == k][:, chosen[k]] for k in range(count)]
    chunks = max(1, recipe.steps // CHUNK)
    stops = set(np.geomspace(1, chunks, 16).round().astype(int))
    curve: list[float] = []
    for chunk in range(1, chunks + 1):
        draws = [[random.choice(pool, (CHUNK, HALF_BATCH)) for pool in pair] for pair in pools]
        stack.train(rows, tf.constant(np.transpose(draws, (2, 0, 1, 3)).reshape(CHUNK, count, -1)))
        late = time.monotonic() > deadline
        if chunk in stops or late:
            weights = [average.numpy() for average in stack.averages]
            scores = np.zeros(len(x))
            for k in range(count):
                scores[folds == k] = _forward([w[k] for w in weights], held[k])
            curve.append(fit_labels(scores, labeled).loss)
            if curve[-1] == min(curve):
                best, best_scores = weights, scores
            if late or (len(curve) - np.argmin(curve) > 4 and chunk >= 12):
                break
    models = [
        [np.zeros((x.shape[1], best[0].shape[2]), np.float32), *(w[k] for w in best[1:])]
        for k in range(count)
    ]
    for k, model in enumerate(models):
        model[0][chosen[k]] = best[0][k]
    return Member(best_scores, models, curve)


def _most_different(x: np.ndarray, labeled: np.ndarray, count: int | None) -> np.ndarray:
    """The `count` standardized features whose mean or spread differs most between the two sides."""
    if count is None:
        return np.arange(x.shape[1])
    gaps = [(v[labeled].mean(0) - v[~labeled].mean(0)) / (v.std(0) + 1e-9) for v in (x, np.abs(x))]
    return np.argsort(-np.hypot(*gaps), kind="stable")[:count]


class _Stack:
    """Kernels and biases with the fold as their first axis, and Adam."""

    def __init__(
        self,
        sizes: list[int],
        chosen: list[np.ndarray],
        recipe: Neural,
        random: np.random.Generator,
    ):
        self.recipe, self.seed = recipe, int(random.integers(2**31))
        self.chosen, count = np.array(chosen), len(chosen)
        start = []
        for inputs, outputs in pairwise(sizes):
            scale = np.sqrt(1 / inputs) * (0.1 if outputs == 1 else 1.0)
            start += [
                random.normal(0, scale, (count, inputs, outputs)),
                np.zeros((count, 1, outputs)),
            ]
        self.weights = [tf.Variable(value, dtype="float32") for value in start]
        self.averages = [tf.Variable(value, dtype="float32") for value in start]
        self.ceiling = tf.Variable(np.ones((count, 1)), dtype="float32")
        learned = [*self.weights, self.ceiling]
        self.moments = [[tf.Variable(tf.zeros_like(w)) for _ in range(2)] for w in learned]
        self.step = tf.Variable(0.0)
        self.train = tf.function(self._train, jit_compile=True, autograph=False)

    def _train(self, rows: tf.Tensor, draws: tf.Tensor) -> None:
        def body(i: tf.Tensor) -> list[tf.Tensor]:
            self._update(tf.gather(rows, draws[i]))
            return [i + 1]

        tf.while_loop(lambda i: i < CHUNK, body, [0])

    def _update(self, x: tf.Tensor) -> None:
        recipe, step = self.recipe, self.step.assign_add(1.0)
        if recipe.features:
            x = tf.gather(x, self.chosen, axis=2, batch_dims=1)
        if recipe.dropout:
            seed = tf.stack([self.seed, tf.cast(step, "int32")])
            kept = tf.random.stateless_uniform(x.shape[1:], seed) >= recipe.dropout
            x *= tf.cast(kept, "float32") / (1 - recipe.dropout)
        learned = [*self.weights, self.ceiling]
        with tf.GradientTape() as tape:
            for i in range(0, len(self.weights), 2):
                x = (tf.nn.relu(x) if i else x) @ self.weights[i] + self.weights[i + 1]
            z_p, z_u = x[:, :HALF_BATCH, 0], x[:, HALF_BATCH:, 0]
            labeled, other = label_losses(z_p, z_u, self.ceiling, tf.nn.softplus)
            loss = tf.reduce_sum(labeled + other) / (2 * HALF_BATCH)
            loss += recipe.sparsity * tf.reduce_sum(tf.abs(self.weights[0]))
        rate = recipe.rate * tf.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        for weight, gradient, (first, second) in zip(
            learned, tape.gradient(loss, learned), self.moments, strict=True
        ):
            m = first.assign(0.9 * first + 0.1 * gradient)
            v = second.assign(0.99 * second + 0.01 * gradient * gradient)
            change = rate * m / (tf.sqrt(v) + 1e-7)
            if weight is self.ceiling:
                weight.assign_sub(change * (0.02 / recipe.rate))
            else:
                weight.assign_sub(change + recipe.rate * recipe.decay * weight)
        for average, weight in zip(self.averages, self.weights, strict=True):
            average.assign_add((weight - average) * tf.minimum(1.0, 6 / step))


def _forward(weights: list[np.ndarray], x: np.ndarray) -> np.ndarray:
    for i in range(0, len(weights), 2):
        x = (np.maximum(x, 0) if i else x) @ weights[i] + weights[i + 1]
    return x[:, 0]
