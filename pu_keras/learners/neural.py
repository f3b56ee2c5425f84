"""Small networks, one for each fold, trained side by side as one batched computation.

All their weights lie in one flat variable. The optimizer then takes a dozen operations a step, and
the plain graph runs nearly as fast as XLA's, which would take a second or more to compile.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import keras
import numpy as np
import tensorflow as tf

from pu_keras.inputs.encoding import Encoder
from pu_keras.labeling.likelihood import label_losses
from pu_keras.learners.base import Arrays, Member, Task
from pu_keras.learners.dense import DenseLearner
from pu_keras.learners.judging import Best, looks

CHUNK = 25
"""The steps that one call into TensorFlow takes."""
FEWEST_CHUNKS = 12
CEILING_RATE = 0.02


@dataclass(frozen=True)
class Neural(DenseLearner):
    """A network with hidden layers of `units`, and how to train it.

    Attributes:
        decay: AdamW's weight decay.
        sparsity: An L1 penalty on the first layer.
        dropout: The share of the inputs that is dropped.
        features: If given, each fold's network reads only that many: those in which the two sides
            of its own training rows differ most.
    """

    units: tuple[int, ...]
    steps: int
    rate: float = 3e-3
    decay: float = 0.0
    sparsity: float = 0.0
    dropout: float = 0.0
    features: int | None = None
    batch: int = 128

    def suits(self, view: Encoder) -> bool:
        columns = sum(math.prod(tensor.shape) for tensor in view.spec.tensors.values())
        return self.features is None or min(columns, view.shape[0]) > 2.5 * self.features

    def fit(self, task: Task) -> Member:
        """Keeps the running average of the weights at the point where it does best out of fold."""
        stack = _Stack(self._fitting(task.x.shape[1], task.size), task)
        best, chunks = Best(task, patience=3), max(1, self.steps // CHUNK)
        stops = looks(1, chunks, 12)
        for chunk in range(1, chunks + 1):
            stack.train()
            late = task.late
            if chunk in stops or late:
                models, scores = stack.models(), np.zeros(len(task.x))
                for k, model in enumerate(models):
                    scores[task.folds == k] = self.predict(model, task.x[task.folds == k])
                best.look(scores, models)
                if late or (best.stalled and chunk >= FEWEST_CHUNKS):
                    break
        return Member(best.scores, best.state, best.curve)

    def _fitting(self, width: int, size: float) -> "Neural":
        """The recipe, with its layers halved until a model fits in `size` bytes."""
        units = self.units
        while units[:1] > (4,) and 4 * (width + units[0] + 3) * units[0] > size:
            units = tuple(n // 2 for n in units)
        return replace(self, units=units)


class _Sides:
    """Draws one model's batches, in which positives and negatives weigh the same.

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

    def draw(self, random: np.random.Generator, batch: int) -> np.ndarray:
        """The rows of `CHUNK` batches."""
        points = random.random((2, CHUNK, batch // 2))
        pairs = zip(self.totals, points, strict=True)
        return np.hstack([np.searchsorted(total, at * total[-1], "right") for total, at in pairs])

    def most_different(self, x: np.ndarray, count: int) -> np.ndarray:
        """The `count` standardized features whose mean or spread differs most between the sides."""
        contrast = (self.chances[0] - self.chances[1]).astype(np.float32)
        gaps = [contrast @ values / (values.std(0) + 1e-9) for values in (x, np.abs(x))]
        return np.argsort(-np.hypot(*gaps), kind="stable")[:count]


class _Stack:
    """The networks of all folds, with the fold as the first axis of each kernel and bias."""

    def __init__(self, recipe: Neural, task: Task):
        self.recipe, self.task, self.random = recipe, task, np.random.default_rng(task.seed)
        self.sides = [_Sides(task, k) for k in range(task.count)]
        self.chosen = np.tile(np.arange(task.x.shape[1]), (task.count, 1))
        if recipe.features:
            self.chosen = np.array([s.most_different(task.x, recipe.features) for s in self.sides])
        start = []
        for inputs, outputs in pairwise([self.chosen.shape[1], *recipe.units, 1]):
            scale = np.sqrt(1 / inputs) * (0.1 if outputs == 1 else 1.0)
            start.append(self.random.normal(0, scale, (task.count, inputs, outputs)))
            start.append(np.zeros((task.count, 1, outputs)))
        # Adam's steps have the size of its rate, so this scale gives the ceiling a rate of its own.
        self.ceiling_scale = CEILING_RATE / recipe.rate
        start.append(np.full((task.count, 1), 1 / self.ceiling_scale))
        self.shapes, self.sizes = [a.shape for a in start], [a.size for a in start]
        flat = np.concatenate([array.ravel() for array in start]).astype(np.float32)
        self.weights, self.average = keras.Variable(flat), tf.Variable(flat)
        self.optimizer = keras.optimizers.AdamW(recipe.rate, recipe.decay, beta_2=0.99)
        self.optimizer.build([self.weights])
        self.rows = tf.constant(task.x)
        self._chunk = tf.function(self._steps, autograph=False)

    def train(self) -> None:
        """Takes `CHUNK` steps."""
        draws = [side.draw(self.random, self.recipe.batch) for side in self.sides]
        labels = [side.balanced[rows] for side, rows in zip(self.sides, draws, strict=True)]
        self._chunk(self.rows, tf.constant(np.stack(draws, 1)), tf.constant(np.stack(labels, 1)))

    def models(self) -> list[Arrays]:
        """Each fold's averaged network, on all features."""
        parts = np.split(self.average.numpy(), np.cumsum(self.sizes)[:-1])
        *layers, _ = (part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True))
        models = []
        for k, side in enumerate(self.sides):
            first = np.zeros((self.task.x.shape[1], self.shapes[0][-1]), np.float32)
            first[self.chosen[k]] = layers[0][k]
            models.append(
                [first, *(array[k] for array in layers[1:-1]), layers[-1][k] + side.shift]
            )
        return models

    def _steps(self, rows: tf.Tensor, draws: tf.Tensor, labels: tf.Tensor) -> None:
        def step(i: tf.Tensor) -> list[tf.Tensor]:
            x, weights = self._inputs(tf.gather(rows, draws[i])), self.weights.value
            with tf.GradientTape() as tape:
                loss = self._loss(x, labels[i])
            self.optimizer.apply([tape.gradient(loss, weights)], [self.weights])
            pace = tf.minimum(1.0, 6 / tf.cast(self.optimizer.iterations, "float32"))
            self.average.assign_add((weights - self.average) * pace)
            return [i + 1]

        tf.while_loop(lambda i: i < CHUNK, step, [0])

    def _inputs(self, x: tf.Tensor) -> tf.Tensor:
        recipe = self.recipe
        if recipe.features:
            x = tf.gather(x, self.chosen, axis=2, batch_dims=1)
        if recipe.dropout:
            seed = tf.stack([self.task.seed, tf.cast(self.optimizer.iterations, "int64")])
            kept = tf.random.stateless_uniform(x.shape[1:], seed) >= recipe.dropout
            x *= tf.cast(kept, "float32") / (1 - recipe.dropout)
        return x

    def _loss(self, x: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        recipe, parts = self.recipe, tf.split(self.weights.value, self.sizes)
        *layers, ceiling = map(tf.reshape, parts, self.shapes)
        activation = keras.activations.get(recipe.activation)
        for i in range(0, len(layers), 2):
            x = (activation(x) if i else x) @ layers[i] + layers[i + 1]
        z = tf.squeeze(x, 2)
        if self.task.targets is None:
            labeled, other = tf.split(z, 2, axis=1)
            scaled = ceiling * self.ceiling_scale
            losses = tf.add_n(label_losses(labeled, other, scaled, tf.nn.softplus))
        else:
            losses = tf.nn.softplus(z) - labels * z
        return tf.reduce_sum(losses) / recipe.batch + recipe.sparsity * tf.reduce_sum(
            abs(layers[0])
        )
