"""Where a named method's prior comes from, when few labeled rows are held out."""

import keras
import numpy as np
import pytest
import toys

import pu_keras as pu
from pu_keras.training import named


def outcome_for(n_positive, quick_noise):
    """A perfect network, and quick scores that are the same with some noise."""
    data = toys.case_control(n_positive, 2000, prior=0.4, gap=8.0)
    x = data.raw(np.arange(len(data)))
    ranking = x[:, 0] + np.random.default_rng(0).normal(0, quick_noise, len(data))
    train, valid = named.held_out_split(data, seed=0)
    model = pu.VPU(toys.linear())
    model.compile(keras.optimizers.SGD(0.0), jit_compile=False)
    model.fit(train.batches(64, steps=1), verbose=0)
    return named.outcome_of(model, data, valid.encoded_by(train.encoder), ranking, {})


def test_quick_models_that_rank_as_well_give_it_from_all_rows():
    assert outcome_for(120, quick_noise=0.5).prior == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize(("n_positive", "quick_noise"), [(120, 8.0), (600, 0.5)])
def test_the_network_gives_it_if_they_are_weaker_or_many_rows_are_held_out(n_positive, quick_noise):
    assert outcome_for(n_positive, quick_noise).prior is None
