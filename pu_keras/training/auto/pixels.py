"""Small images: a convnet for each fold, trained from scratch by `self_training`."""

import keras
import numpy as np
from keras import layers

from pu_keras.errors import PUError
from pu_keras.networks.classifiers import normalized_convolution as block
from pu_keras.networks.jitter import Jitter
from pu_keras.training.auto import self_training
from pu_keras.training.auto.job import Job
from pu_keras.training.outcome import CrossFit

BUDGET = 600
STEPS = 2000


def cross_fit(job: Job) -> CrossFit:
    shape, folds = job.sample.spec.shape, job.folds(2 if job.quick else 3)
    count = int(folds.max()) + 1
    width = 16
    while 4 * count * _convnet(shape, width).count_params() > job.limits.bytes:
        if width == 2:
            size = 4e-6 * count * _convnet(shape, width).count_params()
            raise PUError(f"`max_size` must allow the smallest model, which takes {size:.3g} MB.")
        width //= 2
    # The work is set by the data and not by the clock, so that a seed gives one model.
    cost = min(shape[0], 48) * min(shape[1], 48) / 28**2
    most = STEPS * (0.7 if len(job.sample) > 20_000 else 1)  # scoring many rows takes time too
    steps = min(most / max(cost, 1) * job.budget(BUDGET) / BUDGET, 200 + len(job.sample) / 4)
    steps = min(steps, 240) if job.quick else steps
    encoder = job.sample.fit_encoder("standard")
    return self_training.cross_fit(
        job, folds, encoder, lambda: _convnet(shape, width), int(steps), BUDGET
    )


def _convnet(shape: tuple[int, ...], width: int) -> keras.Model:
    stack = [keras.Input(shape), Jitter()]
    if max(shape[:2]) > 48:
        stack.append(layers.AveragePooling2D([int(np.ceil(side / 48)) for side in shape[:2]]))
    large = min(shape[:2]) > 12
    stack += block(2 * width, 5 if large else 3, 2 if large else 1)
    stack += [*block(3 * width, 3, 2), *block(3 * width, 3, 1), layers.MaxPooling2D(padding="same")]
    stack += [layers.Flatten(), layers.Dense(8 * width, "relu"), layers.Dense(1, dtype="float32")]
    return keras.Sequential(stack)
