"""Small tables with every true label, and the ways in which some of their positives get labeled."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tasks
from scipy.stats import rankdata
from sklearn import datasets
from sklearn.cluster import KMeans

import pu_keras as pu

FRESH_ROWS = 5000
Rows = tuple[pd.DataFrame, np.ndarray]


class Problem(NamedTuple):
    """The training rows with their labels and truth, and fresh rows of the same population."""

    x: pd.DataFrame
    labeled: np.ndarray
    y: np.ndarray
    fresh: pd.DataFrame
    fresh_y: np.ndarray


def _frame(x: np.ndarray, y: np.ndarray) -> Rows:
    return pd.DataFrame(x).add_prefix("x"), y.astype(bool)


@cache
def _real(name: str, root: Path) -> Rows:
    x, y, more_x, more_y = {
        "adult": lambda: tasks._adult(root),
        "grid": lambda: tasks._grid(root, 0),
        "avila": lambda: tasks._avila(root, "A"),
        "page-blocks": lambda: tasks._page_blocks(root, 0),
    }[name]()
    if isinstance(x, pd.DataFrame):
        return pd.concat([x, more_x]), np.append(y, more_y)
    return _frame(np.vstack([x, more_x]), np.append(y, more_y))


def _gaussians(random: np.random.Generator, rows: int) -> Rows:
    y = random.random(rows) < random.uniform(0.08, 0.4)
    return _frame(random.normal(size=(rows, 5)) + y[:, None] * random.uniform(1.5, 4) / 5**0.5, y)


def _clusters(random: np.random.Generator, rows: int) -> Rows:
    x, y = datasets.make_classification(
        rows,
        12,
        n_informative=6,
        weights=[random.uniform(0.6, 0.9)],
        flip_y=random.choice([0, 0.01, 0.05]),
        class_sep=random.uniform(0.8, 2),
        random_state=random.integers(2**31),
    )
    return _frame(x, y)


def _moons(random: np.random.Generator, rows: int) -> Rows:
    positives = round(rows * random.uniform(0.1, 0.4))
    noise, seed = random.uniform(0.1, 0.4), random.integers(2**31)
    x, y = datasets.make_moons((rows - positives, positives), noise=noise, random_state=seed)
    return _frame(np.hstack([x, random.normal(size=(rows, 2))]), y)


def _friedman(random: np.random.Generator, rows: int) -> Rows:
    noise, seed = random.uniform(0, 3), random.integers(2**31)
    x, value = datasets.make_friedman1(rows, 8, noise=noise, random_state=seed)
    return _frame(x, value > np.quantile(value, random.uniform(0.65, 0.92)))


GENERATORS: dict[str, Callable[[np.random.Generator, int], Rows]] = {
    "gaussians": _gaussians,
    "clusters": _clusters,
    "moons": _moons,
    "friedman": _friedman,
}
TABLES = ("adult", "gaussians", "grid", "clusters", "page-blocks", "moons", "avila", "friedman")


def _labels(labeling: str, x: pd.DataFrame, y: np.ndarray, random: np.random.Generator) -> Any:
    seed = int(random.integers(2**31))
    if labeling in ("obvious", "column"):
        return pu.PUData.simulate(x, y, bias=labeling, seed=seed).labeled
    if labeling == "30 labeled":
        return np.isin(np.arange(len(y)), random.choice(np.flatnonzero(y), 30, replace=False))
    ranks = x.select_dtypes("number")[y].rank(pct=True).to_numpy()
    if labeling == "random":
        chance = random.uniform(0.15, 0.6)
    elif labeling == "one place":  # somebody looked only where one column is high
        chance = np.where(rankdata(random.choice(ranks.T), "ordinal") > 0.6 * y.sum(), 0.6, 0.03)
    elif labeling == "one kind":  # of three kinds of positive, the largest is the one that is known
        kinds = KMeans(3, random_state=seed).fit_predict(ranks)
        chance = np.where(kinds == np.bincount(kinds).argmax(), 0.5, 0.05)
    elif labeling == "mildly obvious":
        obvious = pu.PUData.simulate(x, y, bias="obvious", seed=seed).labeled[y]
        chance = np.where(obvious, 0.5, 0.1)
    labeled = y.copy()
    labeled[y] = random.random(y.sum()) < chance
    return labeled


def problem(root: Path, table: str, labeling: str, seed: int, count: int = 0) -> Problem:
    """`count` rows of `table`, by default 800 to 2,500, and up to `FRESH_ROWS` others."""
    random = np.random.default_rng([seed, *f"{table} {labeling}".encode()])
    count = count or int(random.integers(800, 2500))
    made = table in GENERATORS
    x, y = GENERATORS[table](random, count + FRESH_ROWS) if made else _real(table, root)
    train, fresh = np.split(random.permutation(len(y))[: count + FRESH_ROWS], [count])
    rows = x.iloc[train].reset_index(drop=True)
    labeled = _labels(labeling, rows, y[train], random)
    return Problem(rows, labeled, y[train], x.iloc[fresh].reset_index(drop=True), y[fresh])
