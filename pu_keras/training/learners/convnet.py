"""Small images: a convnet for each fold, trained from scratch."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np
from keras import layers

from pu_keras.backends import devices
from pu_keras.networks.classifiers import normalized_convolution as block
from pu_keras.networks.jitter import Jitter
from pu_keras.training.learners.base import Arrays, Learner, Member, Task
from pu_keras.training.learners.fold_training import FoldTraining
from pu_keras.training.learners.self_training import SelfTraining
from pu_keras.training.learners.variational import VariationalTraining
from pu_keras.utils.limits import Limits

SCARCE = 800
"""With fewer labeled rows, self-training does better than the variational loss."""


@dataclass(frozen=True)
class Convnet(Learner):
    """`steps` is the most that one fold's network trains for, on images of 28 pixels a side."""

    steps: int = 2000

    seconds = 600

    def folds(self, limits: Limits) -> int:
        return 2 if limits.quick else 3

    def fit(self, task: Task) -> Member:
        shape, width = task.x.shape[1:], 16
        while width > 2 and 4 * _convnet(shape, width).count_params() > task.size:
            width //= 2
        alone = SelfTraining if task.labeled.sum() < SCARCE else VariationalTraining
        training = alone if task.targets is None else FoldTraining
        return training(task, lambda: _convnet(shape, width), self._steps(task)).fit()

    def _steps(self, task: Task) -> int:
        """The work is set by the data and not by the clock, so that a seed gives one model."""
        rows, height, width, _ = task.x.shape
        cost = max(1, min(height, 48) * min(width, 48) / 28**2) / devices.speed()
        most = self.steps * (0.7 if rows > 20_000 else 1)  # scoring many rows takes time too
        steps = min(most / cost * task.limits.seconds(self.seconds) / self.seconds, 200 + rows / 4)
        return max(30, int(min(steps, 240) if task.limits.quick else steps))

    def layer(self, models: Sequence[Arrays], shape: tuple[int, ...], weight: float) -> keras.Layer:
        pixels, outputs = keras.Input(shape), []
        for k, model in enumerate(models):
            network = _convnet(shape, len(model[-2]) // 8)
            network.name = f"fold_{k}"
            network.set_weights([*model[:-2], model[-2] * weight, model[-1] * weight])
            outputs.append(network(pixels))
        return keras.Model(pixels, layers.Add()(outputs) if outputs[1:] else outputs[0])


def _convnet(shape: tuple[int, ...], width: int) -> keras.Model:
    stack = [keras.Input(shape), Jitter()]
    if max(shape[:2]) > 48:
        stack.append(layers.AveragePooling2D([int(np.ceil(side / 48)) for side in shape[:2]]))
    large = min(shape[:2]) > 12
    stack += block(2 * width, 5 if large else 3, 2 if large else 1)
    stack += [*block(3 * width, 3, 2), *block(3 * width, 3, 1), layers.MaxPooling2D(padding="same")]
    stack += [layers.Flatten(), layers.Dense(8 * width, "relu"), layers.Dense(1, dtype="float32")]
    return keras.Sequential(stack)
