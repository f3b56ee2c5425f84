"""What keeps a named method's network from learning its rows by heart: noise and mirroring."""

import keras
import numpy as np
import pytest
import toys
from sklearn.metrics import roc_auc_score

import pu_keras as pu
from pu_keras.networks import reuse
from pu_keras.networks.jitter import jitter_of
from pu_keras.training import named
from pu_keras.training.choice import MethodChoice
from pu_keras.training.trainer import Trainer
from pu_keras.utils.internals import sublayers


def plan_for(width, labeled, method="vpu", **arguments):
    x = np.random.default_rng(0).normal(size=(labeled + 50, width))
    data = named.prepared(pu.PUData.from_arrays(x[:labeled], x[labeled:]))
    return MethodChoice(method, **arguments).plan(data, 0.4)


@pytest.mark.parametrize(
    ("width", "labeled", "arguments", "noise", "decay"),
    [
        (24, 30, {}, 0, None),
        (40, 30, {}, 0.5, 1.5),
        (60, 720, {}, 1, 3),
        (60, 1080, {}, 0.5, 1.5),
        (60, 1440, {}, 0, None),
        (60, 1440, {"method": "upu"}, 0, 1),
        (60, 30, {"network": "mlp"}, 0, None),
        (60, 30, {"options": {"noise": 0}}, 0, None),
        (60, 30, {"options": {"weight_decay": 0}}, 1, None),
        (2, 30, {"options": {"noise": 0.2}}, 0.2, None),
    ],
)
def test_the_default_follows_the_features_and_the_labeled_rows(
    width, labeled, arguments, noise, decay
):
    plan = plan_for(width, labeled, **arguments)
    assert (plan.network.noise, plan.schedule.weight_decay) == (noise, decay)


@pytest.mark.parametrize("noise", [-0.1, 1.5, "much", True])
def test_a_wrong_noise_is_refused(noise):
    with pytest.raises(pu.PUError, match=r"`noise` must lie in \[0, 1\]"):
        MethodChoice("vpu", options={"noise": noise})


def test_the_noise_is_reported_and_acts_only_in_training(tmp_path):
    random = np.random.default_rng(0)
    y = random.random(1000) < 0.4
    x = random.normal(size=(1000, 60)) + 0.7 * y[:, None]
    classifier = pu.train(pu.PUData.simulate(x, y, n_labeled=80), method="nnpu", epochs=3)
    assert classifier.report["training"]["noise"] == 1
    probability = classifier.predict_proba(x)
    assert roc_auc_score(y, probability) > 0.98
    classifier.save(tmp_path / "model")
    loaded = pu.Classifier.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict_proba(x), probability, atol=1e-4)

    network = classifier.network
    assert any(isinstance(layer, keras.layers.GaussianNoise) for layer in sublayers(network))
    np.testing.assert_array_equal(network(x), network(x))
    assert reuse.features(network, (60,), images=False).output_shape == (None, 128)


@pytest.mark.slow
@pytest.mark.parametrize("side_matters", [False, True])
def test_a_named_method_mirrors_images_only_where_left_and_right_are_alike(side_matters):
    images, upright = toys.bars(1200)
    if side_matters:  # a bright left half marks the positives, and a bright right half the others
        images = images // 4
        images[upright, :, :6] += 150
        images[~upright, :, 6:] += 150
    data = pu.PUData.simulate(images, upright, n_labeled=300)
    train, valid = named.rehearsed_split(data, choice := MethodChoice("vpu", epochs=7))
    model = Trainer(choice.plan(train, None), train, valid).fit()
    assert jitter_of(model.network).mirror.numpy() == (not side_matters)


def test_vpu_has_weight_decay_on_images_unless_it_is_turned_off():
    data = named.prepared(pu.PUData.simulate(*toys.bars(100), n_labeled=20))
    for options, decay in [({}, 1.0), ({"weight_decay": 0}, None)]:
        assert MethodChoice("vpu", options=options).plan(data, None).schedule.weight_decay == decay
