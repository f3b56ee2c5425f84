"""`pu.losses` with stock Keras models. σ(±ln 3) is 3/4 and 1/4."""

from itertools import product
from math import log

import keras
import numpy as np
import pytest
import several_labels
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


def gradient(loss, labels, logits=LOGITS):
    logits = tf.constant(logits)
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


@pytest.mark.parametrize("loss", LOSSES[:2], ids=["UPU", "NNPU"])
def test_labeled_rows_are_lifted_from_where_the_sigmoid_is_flat(loss):
    logits = np.full((4, 1), -30, "float32")
    assert float(loss(LABELS, logits)) == pytest.approx(0.4)  # every positive is missed
    np.testing.assert_allclose(gradient(loss, LABELS, logits), [-0.2, -0.2, 0, 0], atol=1e-6)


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
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"must be 1, 0 or -1.*\s7\b"):
        pu.losses.VPU()([1, 0, 7, 1], LOGITS)


@every_loss
def test_under_xla_such_labels_give_nan_and_leave_the_weights_alone(loss):
    model = plain()
    model.compile("adam", loss, jit_compile=True)
    before = model.get_weights()
    assert np.isnan(model.train_on_batch(np.ones((4, 2)), np.array([1, 1, 0, 2])))
    np.testing.assert_equal(model.get_weights(), before)


@pytest.mark.parametrize("kind", [pu.losses.VPU, pu.metrics.PUAUC])
def test_a_prior_in_the_place_of_the_name_is_refused(kind):
    with pytest.raises(pu.PUError, match=r"no place for a prior\. Received: 0\.3"):
        kind(0.3)


PRIORS = [0.4, 0.8, 0.3]
MATRIX = np.stack([LABELS, LABELS, np.zeros(4)], axis=1)  # the last column has no labeled row


@pytest.mark.parametrize(
    ("loss", "columns"),
    [
        (pu.losses.UPU(PRIORS), [0.15 + 3 / 16, 0.3 - 1 / 16]),
        (pu.losses.NNPU(np.array(PRIORS)), [0.15 + 3 / 16, 0.3]),
        (pu.losses.VPU(), [log(7 / 16) - log(3 / 8) / 2] * 2),
    ],
)
def test_several_labels_give_the_mean_of_their_columns(loss, columns):
    copy = keras.losses.deserialize(keras.losses.serialize(loss))
    assert float(copy(MATRIX, np.tile(LOGITS, 3))) == pytest.approx(sum(columns) / 3, abs=1e-6)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_each_column_gets_the_gradient_that_it_would_get_alone(seed):
    random = np.random.default_rng(seed)
    logits, labels = 3 * random.normal(size=(6, 3)).astype("f"), random.random((6, 3)) < 0.25
    for make in (pu.losses.UPU, pu.losses.NNPU, lambda _: pu.losses.VPU()):
        together = gradient(make(PRIORS), labels, logits).reshape(6, 3)
        for k, prior in enumerate(PRIORS):
            alone = gradient(make(prior), labels[:, k], logits[:, k])
            np.testing.assert_allclose(3 * together[:, k], alone, atol=1e-6)


@pytest.mark.parametrize(
    ("prior", "labels", "message"),
    [
        (0.4, MATRIX, "one share for each of the model's 3 outputs"),
        ([0.4, 0.2], MATRIX, "one share for each of the model's 3 outputs"),
        (PRIORS, MATRIX[:, :2], r"outputs of shape \(4, 3\), labels of shape \(4, 2\)"),
        ([0.4, 1.0, 0.3], MATRIX, r"`prior\[1\]` must lie in"),
    ],
)
def test_priors_and_labels_must_fit_the_outputs(prior, labels, message):
    with pytest.raises(pu.PUError, match=message):
        pu.losses.NNPU(prior)(labels, np.tile(LOGITS, 3))


@pytest.mark.parametrize(
    ("metric", "columns"),
    [
        # Column 0: R = 1/2 and Q = 1/2. Column 1: R = 1 and Q = 1/4. U is all four rows.
        (pu.metrics.EstimatedRecall(), [0.5, 1]),
        (pu.metrics.EstimatedPrecision([0.6, 0.25, 0.5]), [0.6, 1]),
        (pu.metrics.EstimatedAccuracy([0.6, 0.25, 0.5]), [0.5, 1]),
        (pu.metrics.EstimatedF1([0.6, 0.25, 0.5]), [0.6 / 1.1, 1]),
        (pu.metrics.PUAUC(), [(3.5 + 1.5) / 8, 3.5 / 4]),
        (pu.metrics.EstimatedAUC([0.6, 0.25, 0.5]), [(5 / 8 - 0.3) / 0.4, 1]),
    ],
)
def test_metrics_average_the_columns_and_one_without_a_labeled_row_counts_as_0(metric, columns):
    labels = np.array([[1, 0, 0], [1, -1, 0], [0, 1, 0], [0, 0, 0]])
    logits = np.float32([[3, -1, 5], [-1, -2, 5], [0.2, 0.3, 5], [-2, -3, 5]])
    metric = keras.metrics.deserialize(keras.metrics.serialize(metric))
    for outputs in (logits, expit(logits)):
        metric.reset_state()
        metric.update_state(labels[:1], outputs[:1])
        metric.update_state(labels[1:], outputs[1:])
        assert float(metric.result()) == pytest.approx(np.mean([*columns, 0]), abs=1e-5)


def test_logits_that_look_like_probabilities_can_be_declared():
    found = [
        float(pu.metrics.EstimatedRecall(from_logits=declared)([1, 0], [0.2, 0.1]))
        for declared in (None, True)
    ]
    assert found == [0, 1]


def test_a_tagger_learns_every_label_and_goes_on_after_it_is_saved(tmp_path):
    several_labels.check_tagger(tmp_path)


def test_a_probability_is_refused_behind_layers_that_make_no_logit_of_it():
    several_labels.check_probabilities_are_refused()


def test_train_and_the_methods_point_to_the_losses_for_several_labels():
    x = np.zeros((4, 2))
    with pytest.raises(pu.PUError, match=r"one label for each row.*`pu.losses`"):
        pu.PUData.from_labels(x, MATRIX)
    model = pu.NNPU(plain(3), 0.4)
    model.compile()
    with pytest.raises(pu.PUError, match=r"`pu\.losses`"):
        model.fit(x, MATRIX, verbose=0)
    for priors in ([0.1, 0.3], np.array([0.1, 0.3])):
        with pytest.raises(pu.PUError, match=r"one number.*`pu\.losses`"):
            pu.NNPU(plain(3), priors)


@pytest.mark.parametrize(("label", "several"), [("a,b", True), ("A, b", True), ("a,c", False)])
def test_a_list_of_columns_as_the_label_points_to_the_losses(tmp_path, label, several):
    (tmp_path / "tags.csv").write_text("x,a,b\n1.5,1,0\n2.5,0,1\n3.5,0,0\n")
    with pytest.raises(pu.PUError, match="has no column") as refusal:
        pu.PUData.from_table(tmp_path / "tags.csv", label=label)
    assert ("`pu.losses`" in str(refusal.value)) == several
