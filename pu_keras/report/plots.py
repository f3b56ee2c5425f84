"""Figures, drawn without pyplot so that they touch no global state."""

import io
import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image

from pu_keras.data.pudata import PUData
from pu_keras.estimates.posterior import Posterior

POSITIVE, UNLABELED, GENERATED = "#c2571a", "#3b6ea5", "#2a8c5b"
Curves = dict[str, dict[str, list[float]]]
"""For each panel's title, each line's name and values."""


def png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=140, metadata={"Software": None})
    return file.getvalue()


def thumbnail(pixels: np.ndarray) -> bytes:
    image = Image.fromarray(_visible(pixels).squeeze())
    image.thumbnail((96, 96))
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def distributions(positive: np.ndarray, unlabeled: np.ndarray, threshold: float) -> Figure:
    return _histograms({"Unlabeled": unlabeled, "Labeled positives": positive}, threshold)


def old_and_new(trained: np.ndarray, new: np.ndarray, threshold: float) -> Figure:
    return _histograms({"In training": trained, "New rows": new}, threshold)


def _histograms(probabilities: dict[str, np.ndarray], threshold: float) -> Figure:
    figure, axes = _figure("Probability of being positive", "Share of rows")
    for (name, values), colour in zip(probabilities.items(), (UNLABELED, POSITIVE), strict=True):
        counts, edges = np.histogram(values, 25, range=(0, 1))
        axes.stairs(counts / len(values), edges, fill=True, label=name, color=colour, alpha=0.6)
    axes.axvline(threshold, color="0.3", linestyle=":", label="Threshold")
    _in_percent(axes)
    _legend(figure)
    return figure


def effort(posterior: Posterior, most: int) -> Figure:
    figure, axes = _figure("Rows checked", "Positives found")
    checked = np.unique(np.linspace(1, most, 40).astype(int))
    found, low, high = np.transpose([posterior.hits(rows) for rows in checked])
    axes.fill_between(checked, low, high, color=POSITIVE, alpha=0.18, linewidth=0)
    axes.plot(checked, found, color=POSITIVE, linewidth=2, label="From the top")
    at_random = checked * posterior.hidden.estimate / posterior.open_rows
    axes.plot(checked, at_random, color="0.45", linestyle="--", label="In random order")
    axes.set(xlim=(0, None), ylim=(0, None))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True))
        axis.set_major_formatter("{x:,.0f}")
    _legend(figure)
    return figure


def precision_recall(
    precision: np.ndarray, recall: np.ndarray, chosen: tuple[float, float]
) -> Figure:
    figure, axes = _figure("Estimated recall", "Estimated precision")
    axes.plot(recall, precision, color=UNLABELED)
    axes.plot(*chosen, "o", color=POSITIVE, label="At the threshold")
    axes.set(xlim=(0, 1.02), ylim=(0, 1.03))
    _in_percent(axes)
    _legend(figure)
    return figure


def curves(lines: dict[str, list[float]]) -> Figure:
    figure, axes = _figure("Checkpoint", "")
    for name, values in lines.items():
        axes.plot(np.arange(1, len(values) + 1), values, ".-", label=name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(figure)
    return figure


def real_rows(data: PUData, most: int = 512) -> tuple[np.ndarray, np.ndarray]:
    """Some encoded rows of P and of U."""
    random = np.random.default_rng(0)
    p, u = (data.raw(random.permutation(side)[:most]) for side in (data.positive, data.population))
    return data.encoder(p), data.encoder(u)


def samples(generated: np.ndarray, real: tuple[np.ndarray, np.ndarray] | None = None) -> Figure:
    """A grid of images, or a scatter plot of vectors (on two principal axes if they have more)."""
    if generated.ndim == 4:
        images = _visible(np.clip(generated[:96] * 255, 0, 255).astype(np.uint8))
        grid = np.vstack([np.hstack(list(row)) for row in images.reshape(8, 12, *images.shape[1:])])
        figure = Figure((5, 3.4), layout="constrained")
        axes = figure.subplots()
        axes.imshow(grid.squeeze(), cmap="gray", vmin=0, vmax=255)
        axes.set_axis_off()
        return figure
    clouds = {"Generated": (generated, GENERATED)}
    if real is not None:
        clouds = {
            "Unlabeled": (real[1], UNLABELED),
            "Labeled positives": (real[0], POSITIVE),
            **clouds,
        }
    width = math.prod(generated.shape[1:])
    first = next(iter(clouds.values()))[0].reshape(-1, width)
    onto = np.eye(width, 2)
    if width > 2:
        onto = np.linalg.svd(first - first.mean(0), full_matrices=False)[2][:2].T
    figure, axes = _figure(*(f"{'Principal axis' if width > 2 else 'Feature'} {i}" for i in (1, 2)))
    for name, (rows, colour) in clouds.items():
        axes.scatter(*(rows.reshape(-1, width) @ onto).T, s=6, alpha=0.5, color=colour, label=name)
    _legend(figure)
    return figure


def histograms(by_epoch: dict[int, np.ndarray]) -> Figure:
    figure, axes = _figure("D(x) on unlabeled rows", "Epoch")
    extent = (0, 1, min(by_epoch) - 0.5, max(by_epoch) + 0.5)
    shares = np.sqrt(list(by_epoch.values()))
    axes.imshow(shares, aspect="auto", origin="lower", extent=extent, cmap="magma")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _in_percent(axes: Any) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))


def _legend(figure: Figure) -> None:
    figure.legend(frameon=False, fontsize=9, loc="outside upper center", ncols=3)


def _visible(pixels: np.ndarray) -> np.ndarray:
    return pixels[..., : 3 if pixels.shape[-1] >= 3 else 1]


def _figure(x: str, y: str) -> tuple[Figure, Any]:
    figure = Figure((5, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes
