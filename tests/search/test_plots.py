"""The plot of a row of numbers."""

import numpy as np
import pytest

from pu_keras.search.pages.plots import plot


def test_a_late_spike_of_one_step_shows_in_its_channels_panel():
    series = np.zeros((5000, 2), np.float32)
    series[4500, 1] = 3
    is_curve = (plot(series) == (0, 0, 128)).all(axis=2)
    assert not is_curve[:150].any()  # the first channel lies flat at its panel's foot
    assert np.abs(np.flatnonzero(is_curve[200]) - 0.9 * 512).max() < 5


def test_many_channels_make_a_heat_map_with_time_across():
    series = np.zeros((10, 20), np.float32)
    series[9, 19] = 1
    pixels = plot(series)
    assert pixels[-1, -1].tolist() == [255] * 3
    assert not pixels[20:300].any() and not pixels[20:, :450].any()


@pytest.mark.parametrize("shape", [(1, 2), (70, 1), (3, 8)])
def test_flat_and_short_rows_are_drawn(shape):
    assert np.ptp(plot(np.full(shape, 3e38, np.float32))[20:]) == 255
