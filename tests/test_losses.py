"""`pu.losses` with stock Keras models. σ(±ln 3) is 3/4 and 1/4."""

from itertools import product
from math import log

import keras
import numpy as np
import pytest
import tensorflow as tf
import toys
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import pu_keras as pu

LOGITS = np.float32([log(3), 0, -log(3), -log(3)])[:, None]  # E_P Φ = 5/8, and E_U Φ = 7/16
LABELS = np.array([1, 1, 0, 0])
LOSSES = [pu.losses.UPU(0.4), pu.losses.NNPU(0.4), pu.losses.VPU()]
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: type(loss).__name__)


@pytest.mark.parametrize("labels", [LABELS, LABELS == 1, 2 * LABELS[:, None] - 1])
@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (pu.losses.UPU(0.4), 0.4 * 3 / 8 + 7 / 16 - 0.4 * 5 / 8),
        (pu.losses.UPU(0.8), 0.8 * 3 / 8 + 7 / 16 - 0.8 * 5 / 8),
        (pu.losses.NNPU(0.4), 0.4 * 3 / 8 + 7 / 16 - 0.4 * 5 / 8),
        (pu.losses.NNPU(0.8), 0.8 * 3 / 8),
        (pu.losses.VPU(), log(7 / 16) - log(3 / 8) / 2),
    ],
)
def test_value(loss, expected, labels):
    assert float(loss(labels, LOGITS)) == pytest.approx(expected, abs=1e-6)


def gradient(loss, labels):
    logits = tf.constant(LOGITS)
    with tf.GradientTape() as tape:
        tape.watch(logits)
        value = loss(labels, logits)
    return np.ravel(tape.gradient(value, logits))


def test_nnpu_climbs_a_negative_risk_below_beta():
    slope = np.array([3 / 16, 1 / 4, 3 / 16, 3 / 16])
    of_r = slope * (1 / 4 - 0.8 * LABELS / 2)  # r = -1/16
    climbing = gradient(pu.losses.NNPU(0.8, gamma=0.5), LABELS)
    np.testing.assert_allclose(climbing, -0.5 * of_r, atol=1e-6)
    descending = gradient(pu.losses.NNPU(0.8, beta=0.1), LABELS)
    np.testing.assert_allclose(descending, of_r - slope * 0.8 * LABELS / 2, atol=1e-6)


@every_loss
def test_a_batch_without_a_labeled_row_teaches_nothing(loss):
    assert float(loss(np.zeros(4), LOGITS)) == 0
    assert not gradient(loss, np.zeros(4)).any()


@settings(max_examples=3, deadline=None, derandomize=True)
@given(st.floats(0.02, 0.6), st.floats(0.05, 0.9), st.floats(-3, 3), st.floats(-3, 3))
def test_upu_is_unbiased_over_all_batches_of_three_rows(prior, share, on_positive, on_negative):
    kinds = [  # the chance, the label and the logit
        (prior * share, 1, on_positive),
        (prior * (1 - share), 0, on_positive),
        (1 - prior, 0, on_negative),
    ]
    expected = 0.0
    for rows in product(kinds, repeat=3):
        chances, labels, logits = np.transpose(rows)
        expected += chances.prod() * float(pu.losses.UPU(prior)(labels, logits))
    true_risk = prior * expit(-on_positive) + (1 - prior) * expit(on_negative)
    constant = 1 - (1 - prior * share) ** 2  # the chance of a labeled row among the other two
    assert expected / constant == pytest.approx(true_risk, abs=1e-5)


def plain(units=1, activation=None):
    keras.utils.set_random_seed(0)
    hidden = keras.layers.Dense(8, "relu")
    return keras.Sequential([keras.Input((2,)), hidden, keras.layers.Dense(units, activation)])


@every_loss
def test_a_stock_model_learns_though_most_batches_have_no_labeled_row(loss, tmp_path):
    x, y = toys.gaussians(6000)
    labels = y & (np.arange(len(y)) < 500)
    model = plain()
    model.compile(keras.optimizers.Adam(0.01), loss, jit_compile=True, steps_per_execution=25)
    model.fit(x, labels, batch_size=16, epochs=3, verbose=0)
    model.save(tmp_path / "plain.keras")
    loaded = keras.saving.load_model(tmp_path / "plain.keras")
    assert type(loaded.loss) is type(loss)
    scores = expit(np.ravel(loaded(x)))
    assert np.mean((scores / scores.max() > 0.5) == y) > 0.93


def test_every_argument_is_saved():
    loss = pu.losses.NNPU(0.3, beta=0.1, gamma=0.5, surrogate="logistic", name="risk")
    copy = keras.losses.deserialize(keras.losses.serialize(loss))
    assert (copy.prior, copy.beta, copy.gamma) == (0.3, 0.1, 0.5)
    assert (copy.surrogate, copy.name) == ("logistic", "risk")


@pytest.mark.parametrize(
    ("network", "arguments", "message"),
    [
        ({"activation": "sigmoid"}, {}, "Received: a probability"),
        ({"units": 2}, {}, "one logit for each row"),
        ({}, {"class_weight": {0: 1.0, 1: 5.0}}, "Remove `sample_weight` or `class_weight`"),
    ],
)
def test_a_misuse_is_refused(network, arguments, message):
    model = plain(**network)
    model.compile("adam", pu.losses.NNPU(0.4))
    with pytest.raises(pu.PUError, match=message):
        model.fit(np.zeros((4, 2)), LABELS, verbose=0, **arguments)


def test_labels_of_several_classes_are_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be 1, 0 or -1"):
        pu.losses.VPU()([2, 1, 1, 2], LOGITS)
