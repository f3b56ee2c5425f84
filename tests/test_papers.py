"""What the papers and the theory claim, on points in the plane."""

import keras
import numpy as np
import pytest
import toys

import pu_keras as pu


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
    model.compile(adam(0.02, 1000))
    model.fit(toys.case_control(30_000, 30_000, gap=3).batches(1024, steps=1000), verbose=0)
    x = toys.gaussians(2000, gap=3, seed=5)[0]
    assert np.abs(np.ravel(model(x)) - toys.posterior(x, gap=3)).mean() < 0.04


@pytest.mark.parametrize("prior", [0.3, 0.7])
def test_a_discriminator_alone_predicts_the_papers_delta(prior):
    keras.utils.set_random_seed(0)
    model = pu.PUDiscriminator(
        pu.networks.discriminator((2,), "paper", normalization=None, dropout=0)
    )
    model.compile(adam(0.002, 400))
    model.fit(toys.case_control(5000, 5000, prior, gap=8).batches(256, steps=400), verbose=0)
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
    gan.compile(adam(2e-3, 2500, beta_1=0.5), adam(5e-4, 2500, beta_1=0.5))
    gan.fit(toys.case_control(4000, 4000, prior, gap=5).batches(128, steps=2500), verbose=0)
    samples = gan.generate(4000)
    assert low <= np.mean(samples[:, 0] > 0) <= high
    negatives = samples[samples[:, 0] < 0]
    np.testing.assert_allclose(negatives.mean(0), [-2.5, 0], atol=0.5)
    assert negatives[:, 1].std() > 0.6
