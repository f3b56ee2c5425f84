"""The convnet learner on soft labels. tests/test_train.py has its self-training."""

import numpy as np
import toys
from scipy.special import expit

from pu_keras.learners.base import Task
from pu_keras.learners.convnet import Convnet
from pu_keras.limits import Limits


def test_it_returns_the_weighted_mean_of_the_soft_labels_outside_its_fold():
    images, upright = toys.bars(800, prior=0.2)
    x, position = (images / 255).astype(np.float32), np.arange(800)
    folds, heavy = position % 2, position % 4 < 2
    # Upright bars average (3·1 + 0.2) / 4 = 0.8. Each model's own fold says the opposite.
    wanted = np.where(upright, np.where(heavy, 1.0, 0.2), 0.05)
    targets = np.stack([np.where(folds == k, 1 - wanted, wanted) for k in (0, 1)])
    task = Task(x, upright & heavy, folds, 0, targets, 1.0 + 2 * heavy, limits=Limits(quick=True))
    learner = Convnet("pixels", steps=120)
    member = learner.fit(task)
    probability = expit(member.scores)
    np.testing.assert_allclose(probability[upright].mean(), 0.8, atol=0.08)
    np.testing.assert_allclose(probability[~upright].mean(), 0.05, atol=0.02)
    layer = learner.layer(member.models[:1], x.shape[1:], 1.0)
    np.testing.assert_allclose(np.ravel(layer(x[::2])), member.scores[::2], atol=1e-3)
