"""What the papers and the theory claim, on points in the plane."""

import keras
import numpy as np
import pytest
import toys
from scipy.special import expit

import pu_keras as pu

pytestmark = pytest.mark.slow


def adam(rate, steps, **options):
    return keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(rate, steps), **options)


@pytest.mark.parametrize(
    "method",
    [lambda n: pu.VPU(n, regularizer=None), lambda n: pu.VPUR2(n, 0.4), lambda n: pu.VPUR3(n, 0.4)],
    ids=["R1", "R2", "R3"],
)
def test_variational_bounds_recover_the_posterior(method):
    keras.utils.set_random_seed(0)
    model = method(pu.networks.mlp((2,), (8,)))
    model.compile(adam(0.05, 300), steps_per_execution=50)
    model.fit(toys.case_control(30_000, 30_000, gap=3).batches(1024, steps=300), verbose=0)
    x = toys.gaussians(2000, gap=3, seed=5)[0]
    assert np.abs(np.ravel(model(x)) - toys.posterior(x, gap=3)).mean() < 0.04


@pytest.mark.parametrize("prior", [0.3, 0.7])
def test_a_discriminator_alone_predicts_the_papers_delta(prior):
    keras.utils.set_random_seed(0)
    model = pu.PUDiscriminator(pu.networks.mlp((2,), (32,)))
    model.compile(adam(0.02, 150), steps_per_execution=50)
    model.fit(toys.case_control(5000, 5000, prior, gap=8).batches(256, steps=150), verbose=0)
    x, y = toys.gaussians(1000, gap=8, seed=5)
    d = np.ravel(keras.ops.sigmoid(model.network(x)))
    assert d[y].mean() == pytest.approx(prior / (1 + prior), abs=0.02)
    assert d[~y].mean() > 0.98


@pytest.mark.parametrize(
    ("method", "arguments", "prior", "low", "high"),
    [
        (pu.DGAN, {}, 0.4, 0.0, 0.03),
        (pu.PGAN, {}, 0.4, 0.3, 0.5),
        (pu.DGAN, {}, 0.7, 0.3, 0.5),  # 2π − 1
        (pu.DGAN, {"positive_weight": 3}, 0.7, 0.0, 0.04),
    ],
)
def test_share_of_generated_positives(method, arguments, prior, low, high):
    keras.utils.set_random_seed(0)
    discriminator = pu.networks.discriminator((2,), "paper", normalization=None, dropout=0)
    gan = method(pu.networks.generator((2,), "paper", latent_dim=8), discriminator, **arguments)
    steps, rate = (2500, 2e-3) if prior == 0.7 and not arguments else (800, 4e-3)
    optimizers = adam(rate, steps, beta_1=0.5), adam(rate / 4, steps, beta_1=0.5)
    gan.compile(*optimizers, steps_per_execution=50)
    gan.fit(toys.case_control(4000, 4000, prior, gap=5).batches(128, steps=steps), verbose=0)
    samples = gan.generate(4000)
    assert low <= np.mean(samples[:, 0] > 0) <= high
    negatives = samples[samples[:, 0] < 0]
    np.testing.assert_allclose(negatives.mean(0), [-2.5, 0], atol=0.5)
    assert negatives[:, 1].std() > 0.6


def fitted(model, data):
    model.compile(adam(0.05, 600), steps_per_execution=50)
    model.fit(data.batches(256, steps=150), epochs=4, verbose=0)
    return model


def test_pusb_finds_the_positives_that_were_too_subtle_to_be_labeled():
    x, y = toys.gaussians(8000, gap=3)
    labeled = y & (np.random.default_rng(1).random(len(y)) < expit(2 * (x[:, 0] - 2.5)))
    train, valid = pu.PUData.from_labels(x, labeled).split(0.25)
    keras.utils.set_random_seed(0)
    model = fitted(pu.PUSB(toys.linear([0.0, 0.0]), 0.4), train)
    classifier = model.to_classifier(valid)
    for called in (classifier.predict(x), np.ravel(model(x)) > 0.5):
        assert called.mean() == pytest.approx(0.4, abs=0.02)
        assert np.mean(called == y) > 0.92  # the best possible is 0.935
    assert model.to_classifier(valid, prior=0.2).predict(x).mean() == pytest.approx(0.2, abs=0.02)


def test_lbe_recovers_the_posterior_and_the_bias_where_both_are_logistic():
    x, y = toys.gaussians(20_000, gap=3)
    chance = expit(1.5 * x[:, 1] - 0.5)
    labeled = y & (np.random.default_rng(1).random(len(y)) < chance)
    train, valid = pu.PUData.from_labels(x, labeled).split(0.1)
    keras.utils.set_random_seed(0)
    model = fitted(pu.LBE(toys.linear([0.0, 0.0]), warmup_epochs=1), train)
    probability = model.to_classifier(valid).predict_proba(x)
    assert np.abs(probability - toys.posterior(x, gap=3)).mean() < 0.03
    assert np.abs(expit(np.ravel(model.propensity_network(x))) - chance)[y].mean() < 0.04
