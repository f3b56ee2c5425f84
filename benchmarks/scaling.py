"""How the time and the peak memory of `pu-keras train` and `predict` grow with ten times the input.

Both run as commands on generated files, start-up included. `speed.py` reports these measures.
"""

import multiprocessing
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from files import command
from PIL import Image


def write_table(folder, count):
    random = np.random.default_rng(0)
    with (folder / "rows.csv").open("wb") as file:
        for start in range(0, count, 50_000):
            x = random.normal(size=(50_000, 20)).round(4)
            label = (x[:, 0] + x[:, 1] > 1) & (random.random(len(x)) < 0.3)
            pl.DataFrame(x).with_columns(label=label).write_csv(file, include_header=not start)


def write_images(folder, count):
    """Colour images of 32×32 with a bar, upright in the positives. A tenth are labeled."""
    random = np.random.default_rng(0)
    for i in range(count):
        labeled = i % 10 == 0
        image, at = random.integers(0, 120, (32, 32, 3), np.uint8), random.integers(28)
        (image.swapaxes(0, 1) if labeled or random.random() < 0.4 else image)[at : at + 4] = 255
        path = folder / "images" / ("p" if labeled else "u") / f"{i}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)


def run(kind, count):
    """The seconds and megabytes of `train`, and those of `predict`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        {"table": write_table, "images": write_images}[kind](folder, count)
        if kind == "table":
            source = folder / "rows.csv"
            inputs = source, "--label", "label"
        else:
            source = folder / "images"
            inputs = "--positive", source / "p", "--unlabeled", source / "u"
            inputs += "--method", "nnpu", "--epochs", 3
        return (
            command("train", *inputs, "--out", folder / "model"),
            command("predict", folder / "model", source, "--out", folder / "scores.csv"),
        )


def growth(kind):
    """For each command, its seconds and megabytes on the small input and on the large one."""
    count = {"table": 100_000, "images": 5_000}[kind]
    # A child's peak memory starts from its parent's, so the parent must be a small process.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        small, large = pool.starmap(run, [(kind, count), (kind, 10 * count)])
    return dict(zip(("train", "predict"), zip(small, large, strict=True), strict=True))
