"""Small networks, one for each fold, trained side by side as one batched computation.

All their weights lie in one flat variable. The optimizer then takes a dozen operations a step, and
the plain graph runs nearly as fast as XLA's, which would take a second or more to compile.
"""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.backends import backend
from pu_keras.data.inputs.encoding import Encoder
from pu_keras.estimates.likelihood import label_losses
from pu_keras.training.learners.base import Arrays, Member, Task
from pu_keras.training.learners.dense import DenseLearner
from pu_keras.training.learners.judging import held_out_loss
from pu_keras.training.learners.rounds import Round, Sides, Training, looks

CHUNK = 25
"""The steps that one compiled call takes."""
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
        stops = looks(1, max(1, self.steps // CHUNK), 12)
        training = Training(task, patience=3, fewest=1 + sum(s < FEWEST_CHUNKS for s in stops))
        best = training.run(stack.rounds(stops))
        return Member(best.scores, best.models, training.curve)

    def _fitting(self, width: int, size: float) -> "Neural":
        """The recipe, with its layers halved until a model fits in `size` bytes."""
        units = self.units
        while units[:1] > (4,) and 4 * (width + units[0] + 3) * units[0] > size:
            units = tuple(n // 2 for n in units)
        return replace(self, units=units)


def _most_different(x: np.ndarray, sides: Sides, count: int) -> np.ndarray:
    """The `count` standardized features whose mean or spread differs most between the sides."""
    contrast = (sides.chances[0] - sides.chances[1]).astype(np.float32)
    gaps = [contrast @ values / (values.std(0) + 1e-9) for values in (x, np.abs(x))]
    return np.argsort(-np.hypot(*gaps), kind="stable")[:count]


class _Stack:
    """The networks of all folds, with the fold as the first axis of each kernel and bias."""

    def __init__(self, recipe: Neural, task: Task):
        self.recipe, self.task, self.random = recipe, task, np.random.default_rng(task.seed)
        self.sides = [Sides(task, k) for k in range(task.count)]
        self.chosen = np.tile(np.arange(task.x.shape[1]), (task.count, 1))
        if recipe.features:
            self.chosen = np.array(
                [_most_different(task.x, s, recipe.features) for s in self.sides]
            )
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
        self.weights, self.average = keras.Variable(flat), keras.Variable(flat, trainable=False)
        self.optimizer = keras.optimizers.AdamW(recipe.rate, recipe.decay, beta_2=0.99)
        self.optimizer.build([self.weights])
        self.rows = ops.convert_to_tensor(task.x)
        self._chunk = backend.repeated(self._step)

    def rounds(self, stops: list[int]) -> Iterator[Round]:
        """Trains in chunks of steps. A round ends after each number of them in `stops`."""
        task, recipe = self.task, self.recipe
        held = [task.x[task.folds == k] for k in range(task.count)]
        for chunk in range(1, stops[-1] + 1):
            lessons = [side.draw(self.random, CHUNK, recipe.batch) for side in self.sides]
            self._chunk(self.rows, *(np.stack(part, 1) for part in zip(*lessons, strict=True)))
            if chunk in stops or task.late:
                models, scores = self._models(), np.zeros(len(task.x))
                for k, model in enumerate(models):
                    scores[task.folds == k] = recipe.predict(model, held[k])
                yield Round(held_out_loss(scores, task), models, scores)

    def _models(self) -> list[Arrays]:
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

    def _step(self, rows: Any, draws: Any, labels: Any) -> None:
        x = self._inputs(backend.gather(rows, draws))
        backend.descend(self.optimizer, [self.weights], lambda: (self._loss(x, labels), 0))
        pace = ops.minimum(1.0, 6 / ops.cast(self.optimizer.iterations, "float32"))
        self.average.assign_add((self.weights.value - self.average.value) * pace)

    def _inputs(self, x: Any) -> Any:
        recipe = self.recipe
        if recipe.features:
            x = ops.stack([backend.gather(x[k], own, axis=1) for k, own in enumerate(self.chosen)])
        if recipe.dropout:
            seed = backend.stream(self.task.seed, self.optimizer.iterations.value)
            kept = backend.uniform(x.shape[1:], seed) >= recipe.dropout
            x *= ops.cast(kept, "float32") / (1 - recipe.dropout)
        return x

    def _loss(self, x: Any, labels: Any) -> Any:
        recipe, parts = (
            self.recipe,
            ops.split(self.weights.value, np.cumsum(self.sizes)[:-1].tolist()),
        )
        *layers, ceiling = map(ops.reshape, parts, self.shapes)
        activation = keras.activations.get(recipe.activation)
        for i in range(0, len(layers), 2):
            x = (activation(x) if i else x) @ layers[i] + layers[i + 1]
        z = ops.squeeze(x, 2)
        if self.task.targets is None:
            labeled, other = ops.split(z, 2, axis=1)
            scaled = ceiling * self.ceiling_scale
            losses = operator.add(*label_losses(labeled, other, scaled, ops.softplus))
        else:
            losses = ops.softplus(z) - labels * z
        return ops.sum(losses) / recipe.batch + recipe.sparsity * ops.sum(abs(layers[0]))
