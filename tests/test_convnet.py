"""The convnet learner. tests/test_train.py has its training from end to end."""

from dataclasses import replace

import keras
import numpy as np
import pytest
import toys
from scipy.special import expit

from pu_keras.networks.jitter import Jitter
from pu_keras.training.learners.base import Member, Task
from pu_keras.training.learners.convnet import Convnet
from pu_keras.training.learners.labels_alone import FromLabelsAlone
from pu_keras.training.learners.variational import UNDECIDED, VariationalTraining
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


@pytest.mark.parametrize(
    ("scarce", "claimed_share"), [(800, 0.5), (50, pytest.approx(0.25, abs=0.06))]
)
def test_a_settled_network_claims_its_border_and_a_broken_run_ends_the_same(
    tmp_path, monkeypatch, scarce, claimed_share
):
    """Self-training balances the classes. VPU leaves them as in U, where 0.2 / 0.8 are positive."""
    monkeypatch.setattr("pu_keras.training.learners.labels_alone.SETTLED_STEPS", 30)
    monkeypatch.setattr("pu_keras.training.learners.convnet.SCARCE", scarce)
    images, upright = toys.bars(400, prior=0.4)
    x, position = (images / 255).astype(np.float32), np.arange(400)
    task = Task(x, upright & (position % 4 < 2), position % 2, 0, limits=Limits(quick=True))
    task, kept, judge = replace(task, checkpoint=tmp_path / "rounds.npz"), [], FromLabelsAlone.judge

    def watched(self, *arguments):
        kept.append(task.checkpoint.exists() and task.checkpoint.read_bytes())
        return judge(self, *arguments)

    monkeypatch.setattr(FromLabelsAlone, "judge", watched)
    member = Convnet("pixels", steps=60).fit(task)
    assert member.trained_share == claimed_share
    assert np.mean((member.scores > 0) == upright) > 0.9
    member.save(tmp_path / "member.npz")
    assert Member.load(tmp_path / "member.npz").trained_share == member.trained_share

    rounds = len(kept)
    task.checkpoint.write_bytes(kept[-1])  # as it was before the last round
    resumed = Convnet("pixels", steps=60).fit(task)
    assert len(kept) == rounds + 1 and resumed.curve == member.curve
    np.testing.assert_array_equal(resumed.scores, member.scores)
    assert resumed.trained_share == member.trained_share


def brightness_learner(values, labeled):
    """The variational training of a network whose logit is the value of an image's one pixel."""

    def build():
        head = keras.layers.Dense(1, kernel_initializer="ones")
        return keras.Sequential([keras.Input((1, 1, 1)), Jitter(), keras.layers.Flatten(), head])

    x = np.reshape(values, (-1, 1, 1, 1)).astype(np.float32)
    return VariationalTraining(Task(x, labeled, np.arange(len(x)) % 2, 0), build, 800)


def test_the_variational_loss_has_its_three_terms():
    training = brightness_learner(np.zeros(4), np.arange(4) < 2)
    p, u, share = np.array([2.0, 1.0]), np.array([-1.0, 0.5]), np.array([0.25, 1.0])
    risk = np.log(expit(u).mean()) - np.log(expit(p)).mean()
    gaps = np.log(share + (1 - share) * expit(u)) - np.log(expit(share * p + (1 - share) * u))
    agreement = -np.log(1 - expit(u[0])) / 2  # the first row is a negative, the second undecided
    images = np.float32([*p, *u]).reshape(4, 1, 1, 1)
    loss = training.loss(images, np.float32([0, UNDECIDED, *share]))
    assert float(loss) == pytest.approx(risk + 0.1 * np.mean(gaps**2) + agreement, rel=1e-5)


def test_rows_near_the_border_get_no_pseudo_label_and_no_fold_sees_its_own_rows():
    values = np.arange(440.0)
    training = brightness_learner(values, values >= 400)
    _, targets = training.lesson(0, np.random.default_rng(0))
    assert (np.hsplit(targets, 2)[0] == UNDECIDED).all()  # there is no prior yet

    training.state["hidden_share"] = 0.25  # so the border of the 400 unlabeled rows is at 300
    rows, targets = training.lesson(0, np.random.default_rng(0))
    (labeled, unlabeled), pseudo_labels = np.hsplit(rows, 2), np.hsplit(targets, 2)[0]
    assert (rows % 2 == 1).all() and labeled.min() >= 400 > unlabeled.max()
    expected = np.select([unlabeled > 310, unlabeled < 270], [1, 0], UNDECIDED)
    np.testing.assert_array_equal(pseudo_labels, expected)
