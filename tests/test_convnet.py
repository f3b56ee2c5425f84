"""The convnet learner. tests/test_train.py has its self-training from end to end."""

from dataclasses import replace

import numpy as np
import pytest
import toys
from scipy.special import expit

from pu_keras.training.learners.base import Member, Task
from pu_keras.training.learners.convnet import Convnet
from pu_keras.training.learners.self_training import SelfTraining
from pu_keras.utils.limits import Limits

pytestmark = pytest.mark.slow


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
    assert member.trained_share is None
    layer = learner.layer(member.models[:1], x.shape[1:], 1.0)
    np.testing.assert_allclose(np.ravel(layer(x[::2])), member.scores[::2], atol=1e-3)


def test_a_settled_network_claims_the_border_and_a_broken_run_ends_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr("pu_keras.training.learners.self_training.SETTLED_STEPS", 30)
    images, upright = toys.bars(400, prior=0.4)
    x, position = (images / 255).astype(np.float32), np.arange(400)
    task = Task(x, upright & (position % 4 < 2), position % 2, 0, limits=Limits(quick=True))
    task, kept, judge = replace(task, checkpoint=tmp_path / "rounds.npz"), [], SelfTraining.judge

    def watched(self, *arguments):
        kept.append(task.checkpoint.exists() and task.checkpoint.read_bytes())
        return judge(self, *arguments)

    monkeypatch.setattr(SelfTraining, "judge", watched)
    member = Convnet("pixels", steps=60).fit(task)
    assert member.trained_share == 0.5
    assert np.mean((member.scores > 0) == upright) > 0.9
    member.save(tmp_path / "member.npz")
    assert Member.load(tmp_path / "member.npz").trained_share == 0.5

    rounds = len(kept)
    task.checkpoint.write_bytes(kept[-1])  # as it was before the last round
    resumed = Convnet("pixels", steps=60).fit(task)
    assert len(kept) == rounds + 1 and resumed.curve == member.curve
    np.testing.assert_array_equal(resumed.scores, member.scores)
