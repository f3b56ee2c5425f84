"""Each objective against numbers worked out by hand. σ(±ln 3) is 3/4 and 1/4."""

from math import e, log

import keras
import numpy as np
import pytest
import tensorflow as tf
import toys

import pu_keras as pu
from pu_keras.methods import dist_pu, vpu
from pu_keras.methods.rank_pruning import hidden_share
from pu_keras.methods.terms import beta_weights, blend

L3 = log(3)
P, U = tf.constant([L3, 0.0]), tf.constant([-L3, 0.0])  # Φ: 3/4, 1/2 and 1/4, 1/2
BATCH = {"positive": P[:, None], "unlabeled": U[:, None]}
LOG_P = (log(3 / 4) + log(1 / 2)) / 2  # E_P log Φ, and also E_U log (1 − Φ)
LOG_U = (log(1 / 4) + log(1 / 2)) / 2  # E_U log Φ, and also E_P log (1 − Φ)
R1 = log(3 / 8) - LOG_P


def identity():
    return toys.linear([1.0])


def entropy(p, target):
    return -target * log(p) - (1 - target) * log(1 - p)


@pytest.mark.parametrize(
    ("method", "arguments", "expected"),
    [
        (pu.UPU, {"prior": 0.4}, 0.4 * 3 / 8 + 3 / 8 - 0.4 * 5 / 8),
        (pu.UPU, {"prior": 0.8}, 0.8 * 3 / 8 + 3 / 8 - 0.8 * 5 / 8),
        (pu.UPU, {"prior": 0.4, "surrogate": "logistic"}, -0.4 * LOG_P - LOG_P + 0.4 * LOG_U),
        (pu.NNPU, {"prior": 0.4}, 0.15 + 0.125),
        (pu.NNPU, {"prior": 0.8}, 0.3),
        (pu.PUSB, {"prior": 0.4}, -0.4 * LOG_P - LOG_P + 0.4 * LOG_U),
        (pu.PUSB, {"prior": 0.8}, -0.8 * LOG_P),
        (pu.VPU, {"regularizer": None}, R1),
        (pu.VPU, {"regularizer": "prior", "prior": 0.75, "weight": 2}, R1 + 2 * log(2) ** 2),
        (
            pu.VPUR2,
            {"prior": 0.5},
            log(4 / 3) + log(2) - (log(2 * e * log(4)) + log(2 * e * log(2))) / 2,
        ),
        (pu.VPUR3, {"prior": 0.5}, 3 / 4 - log(3 / 2) / 2 - 1),
        (pu.VPUDual, {"prior": 0.5, "penalty": 9}, 9 * (2 / 3 - 1) ** 2 - L3 / 2),
        (pu.DistPU, {"prior": 0.5}, 3 / 8 + 1 / 8 + 0.002 * (entropy(1 / 4, 1 / 4) + log(2)) / 2),
        (pu.TEDn, {}, -LOG_P),
        (pu.PN, {}, -LOG_P),
        (pu.PUDiscriminator, {}, -2 * LOG_U),
    ],
)
def test_value(method, arguments, expected):
    loss = method(identity(), **arguments).batch_loss(BATCH, training=True)[0]
    assert float(loss) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "on_p", "on_u"),
    [
        ({"prior": 0.4}, -0.8, 1),  # r = 1/8: the whole risk
        ({"prior": 0.8, "gamma": 0.5}, 0.4, -0.5),  # r = -1/8: -γ·r alone
        ({"prior": 0.8, "beta": 0.2}, -1.6, 1),  # r = -1/8, but above -β
    ],
)
def test_nnpu_gradient_on_both_branches(arguments, on_p, on_u):
    with tf.GradientTape() as tape:
        tape.watch([P, U])
        loss = pu.NNPU(identity(), **arguments).objective(P, U)
    slope = np.array([3 / 16, 1 / 4]) / 2  # Φ(1 − Φ), over the batch size
    np.testing.assert_allclose(tape.gradient(loss, [P, U]), [on_p * slope, on_u * slope], atol=1e-6)


def test_a_mixed_batch_has_the_same_risk_and_survives_without_positives():
    model, rows = pu.UPU(identity(), 0.4), tf.concat([P, U], 0)[:, None]
    for labeled, expected in (([True, True, False, False], 0.275), ([False] * 4, 0.5)):
        loss = model.batch_loss({"rows": rows, "labeled": tf.constant(labeled)}, True)[0]
        assert float(loss) == pytest.approx(expected)


def test_vpu_mixup(monkeypatch):
    monkeypatch.setattr(vpu, "beta_weights", lambda *_: tf.constant([0.5, 0.5]))
    mixup = (log((5 / 8) / 0.5) ** 2 + log((3 / 4) / 0.5) ** 2) / 2  # both blends have the logit 0
    assert float(pu.VPU(identity(), weight=2).batch_loss(BATCH, True)[0]) == pytest.approx(
        R1 + 2 * mixup
    )
    mixed = pu.VPU(identity(), regularizer="mixed", weight=2, prior=0.75, prior_weight=3)
    assert float(mixed.batch_loss(BATCH, True)[0]) == pytest.approx(
        R1 + 2 * (mixup + 3 * log(2) ** 2)
    )
    assert float(mixed.batch_loss(BATCH, False)[0]) == pytest.approx(R1)


@pytest.mark.parametrize(("epoch", "ramp"), [(1, 0), (3, 1 / 2), (4, 1), (9, 1)])
def test_dist_pu_adds_mixup_and_entropies_after_its_warm_up(monkeypatch, epoch, ramp):
    monkeypatch.setattr(dist_pu, "beta_weights", lambda *_: tf.ones(1))  # each blend is its row
    model = pu.DistPU(identity(), 0.5, entropy_weight=0.1, warmup_epochs=1, ramp_epochs=3)
    model.epoch.assign(epoch)
    model._follow_warmup()
    own = (entropy(1 / 4, 1 / 4) + log(2)) / 2  # the same on U and on the blends
    expected = 0.5 + 0.2 * ramp * own + 0.04 * own + 5 * (own - LOG_P) / 2
    assert float(model.batch_loss(BATCH, True)[0]) == pytest.approx(expected)


def test_dist_pu_clamps_logits_in_its_entropy():
    model, sure = pu.DistPU(identity(), 0.5, entropy_weight=100), tf.constant([30.0, -30.0])
    at_ten = 1 / (1 + e**10)
    expected = 100 * entropy(at_ten, at_ten)
    assert float(model.objective(sure[:1], sure)) == pytest.approx(expected, rel=1e-2)


@pytest.mark.parametrize(
    ("prior", "eta", "expected"),
    [
        (0.4, 0.0, 0.4 * 3 / 8 + 0.6 / 4),
        (0.4, 0.25, 0.75 * 0.3 + 0.25 * 0.275),
        (0.8, 1.0, 0.3),  # r = -1/8 counts as 0
        (0.4, -0.25, 0.75 * 0.3 + 0.25 * (0.6 / 4 + 5 / 8 - 0.6 * 3 / 4)),
    ],
)
def test_pnu(prior, eta, expected):
    model = pu.PNU(identity(), prior, eta=eta, surrogate="sigmoid")
    batch = {**BATCH, "negative": tf.constant([[-L3]])}
    assert float(model.batch_loss(batch, True)[0]) == pytest.approx(expected)


@pytest.mark.parametrize("eta", [1.5, float("nan"), "0", True])
def test_pnu_refuses_other_weights(eta):
    with pytest.raises(pu.PUError, match="`eta` must lie"):
        pu.PNU(identity(), 0.4, eta=eta)


def lbe(warmup_epochs=0):
    model = pu.LBE(identity(), warmup_epochs=warmup_epochs)
    model.build((None, 1))
    model._follow_warmup()
    return model


def test_lbe_has_the_likelihood_of_the_labels():
    single = {**BATCH, "labeled": tf.constant([False, True])}
    expected = -(LOG_P + log(1 / 2)) / 2 - log(1 - 1 / 8) / 2  # e = 1/2, and half is labeled
    assert float(lbe().batch_loss(single, True)[0]) == pytest.approx(expected)
    assert float(lbe(1).batch_loss(single, True)[0]) == pytest.approx(expected - LOG_P)
    case_control = -(log(3 / 7) + log(1 / 3) + log(4 / 5) + log(2 / 3)) / 4  # the odds are Φ
    assert float(lbe().batch_loss(BATCH, True)[0]) == pytest.approx(case_control)


def test_lbe_has_the_gradient_of_an_m_step():
    model = lbe()
    with tf.GradientTape() as tape:
        loss = model.batch_loss({**BATCH, "labeled": tf.constant([False, True])}, True)[0]
    biases = [model.network.layers[-1].bias, model.propensity_network.dense.bias]
    hidden = (1 / 8) / (1 - 1 / 8)  # the E-step for the unlabeled row, with Φ = 1/4 and e = 1/2
    for_classifier = ((5 / 8 - 1) + (1 / 4 - hidden)) / 2
    for_propensity = ((1 / 2 - 1) + hidden / 2) / 2
    found = np.ravel(tape.gradient(loss, biases))
    np.testing.assert_allclose(found, [for_classifier, for_propensity], atol=1e-6)


@pytest.mark.parametrize("alpha", [0.3, 6])
def test_mixing_weights_have_the_variance_of_a_beta(alpha):
    assert np.var(beta_weights(alpha, 20_000, tf.constant([0, 0]))) == pytest.approx(
        1 / (8 * alpha + 4), rel=0.05
    )


def test_tedn_discards_the_top_of_all_of_u_as_ranked_when_the_epoch_began():
    model = pu.TEDn(identity())
    model.build((None, 1))
    model.epoch.assign(2)
    model.discarded.assign(0.5)
    model._follow_warmup()
    high = {**BATCH, "unlabeled": tf.constant([[4.0], [5.0]])}
    model._begin_epoch([BATCH, high])
    assert float(model.batch_loss(BATCH, True)[0]) == pytest.approx(-LOG_P)  # all of it stays
    assert float(model.batch_loss(high, True)[0]) == pytest.approx(-LOG_P / 2)  # all of it goes
    assert float(model.batch_loss(BATCH, False)[0]) == pytest.approx((-LOG_P - log(3 / 4)) / 2)
    model.network.set_weights(toys.linear([0.0]).get_weights())
    assert float(model.batch_loss(high, True)[0]) == pytest.approx(log(2) / 2)


def test_blends_mix_each_named_input_by_the_same_weight():
    first = {"a": tf.ones((1, 2)), "b": tf.zeros((1,))}
    second = {"a": tf.zeros((2, 2)), "b": tf.ones((2,))}
    mixed = blend(tf.constant([0.25, 1.0]), first, second)
    np.testing.assert_allclose(mixed["a"], [[0.25, 0.25], [1, 1]])
    np.testing.assert_allclose(mixed["b"], [0.75, 0])


def test_rank_pruning_counts_hidden_positives_as_the_paper_does():
    positive, unlabeled = np.array([0.9, 0.8, 0.5, 0.2]), np.array([0.7] + [0.1] * 9)
    rho = 1 / 3  # of the three rows at or above the mean 0.6, one is unlabeled
    assert hidden_share(positive, unlabeled) == pytest.approx(rho / (1 - rho) * 4 / 10)


def generator():
    return keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])


@pytest.mark.parametrize(
    ("method", "arguments", "d_loss", "g_loss"),
    [
        (pu.DGAN, {}, -2 * LOG_U + log(4), log(4 / 3)),
        (pu.DGAN, {"positive_weight": 3}, -4 * LOG_U + log(4), log(4 / 3)),
        (pu.PGAN, {}, -LOG_U + log(4), log(4 / 3)),
        (pu.DGAN, {"least_squares": True}, ((L3 + 1) ** 2 + 1) / 2 + 1.5 * L3**2, (L3 - 1) ** 2),
        (pu.PGAN, {"least_squares": True}, ((L3 + 1) ** 2 + 1) / 2 + L3**2, (L3 - 1) ** 2),
    ],
)
def test_gan_losses(method, arguments, d_loss, g_loss):
    gan, fakes = method(generator(), identity(), **arguments), [tf.constant([[L3]])]
    assert float(gan._discriminator_loss(BATCH, fakes, True)) == pytest.approx(d_loss)
    assert float(gan._generator_loss(fakes)) == pytest.approx(g_loss, abs=1e-6)


def test_pngan_learns_from_the_negatives():
    batch = {**BATCH, "negative": tf.constant([[0.0]])}
    loss = pu.PNGAN(generator(), identity())._discriminator_loss(batch, [tf.constant([[L3]])], True)
    assert float(loss) == pytest.approx(log(2) + log(4))


def test_genpu_losses():
    gan = pu.GenPU(generator(), identity(), 0.25, lambda_p=2, lambda_n=3, lambda_u=5)
    for network in gan._networks():
        network.set_weights(identity().get_weights())
    fakes = [tf.constant([[L3]]), tf.constant([[0.0]])]  # of G_n and of G_p
    d_u = -LOG_U + 0.75 * log(4) + 0.25 * log(2)
    expected = 5 * d_u + 0.75 * 3 * (-LOG_P + log(4)) + 0.25 * 2 * (-LOG_P + log(2))
    assert float(gan._discriminator_loss(BATCH, fakes, True)) == pytest.approx(expected)
    expected = 5 * (0.75 * log(4 / 3) + 0.25 * log(2)) + 0.75 * 3 * log(4) + 0.25 * 2 * log(2)
    assert float(gan._generator_loss(fakes)) == pytest.approx(expected)


def test_lbe_on_integers_needs_a_network_for_the_labeling():
    inputs = {"shop": keras.Input((), dtype="int32", name="shop")}
    network = keras.Model(inputs, keras.layers.Embedding(4, 1)(inputs["shop"]))
    x, labels = {"shop": np.arange(40, dtype=np.int32) % 4}, np.arange(40) % 8 == 0
    linear, copied = pu.LBE(network), pu.LBE(network, propensity="network")
    for model in (linear, copied):
        model.compile(run_eagerly=True)
    with pytest.raises(pu.PUError, match='Use propensity="network"'):
        linear.fit(x, labels, verbose=0)
    assert np.isfinite(copied.fit(x, labels, verbose=0).history["loss"]).all()
