"""Draws a row of numbers, such as a time series, for a reviewer."""

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT, CAPTION = 512, 320, 14
MOST_CURVES = 8


def plot(series: np.ndarray) -> np.ndarray:
    """The pixels of a curve for each channel of `series`, or with many channels of a heat map.

    Each fills its own panel, under a caption with its lowest and highest value.
    """
    image = Image.new("RGB", (WIDTH, HEIGHT), "white")
    draw, channels = ImageDraw.Draw(image), series.shape[1]
    if channels > MOST_CURVES:
        draw.text((2, 0), f"{channels} channels, black to white: {_range(series)}", "black")
        grey = Image.fromarray((255 * _from_0_to_1(series.T)).astype(np.uint8))
        image.paste(grey.resize((WIDTH, HEIGHT - CAPTION), Image.Resampling.BOX), (0, CAPTION))
        return np.asarray(image)
    across, panel = np.linspace(2, WIDTH - 3, max(2, len(series))), HEIGHT // channels
    for channel, values in enumerate(series.T):
        draw.text((2, channel * panel), f"channel {channel}: {_range(values)}", "black")
        down = (channel + 1) * panel - 3 - (panel - CAPTION - 3) * _from_0_to_1(values)
        draw.line(np.stack(np.broadcast_arrays(across, down), 1).ravel().tolist(), "navy", 2)
    return np.asarray(image)


def _from_0_to_1(values: np.ndarray) -> np.ndarray:
    values = values.astype(float)
    return (values - values.min()) / (np.ptp(values) or 1)


def _range(values: np.ndarray) -> str:
    return f"{values.min():.4g} to {values.max():.4g}"
