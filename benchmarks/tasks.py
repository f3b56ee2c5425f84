"""The benchmark tasks. Only the test labels of a `Task` are ever compared with predictions.

The data folder is the zoo's `--data`, with `uci/adult-{train,test}.csv.gz` too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits, make_classification

import pu_keras as pu
from pu_keras.zoo import datasets

VEHICLES = [datasets.CIFAR.index(name) for name in ("airplane", "automobile", "ship", "truck")]
ADULT_COLUMNS = (
    "age workclass fnlwgt education education_num marital_status occupation relationship race sex "
    "capital_gain capital_loss hours_per_week native_country income"
)
Split = tuple[Any, np.ndarray, Any, np.ndarray]


@dataclass(frozen=True)
class Task:
    """`data` to train on, the same as `x` and `labeled` for other libraries, and the truth."""

    data: pu.PUData
    x: Any
    labeled: np.ndarray | None
    prior: float
    x_test: Any
    y_test: np.ndarray


def _images(root: Path, name: str, positive: list[int]) -> Split:
    x, y, x_test, y_test, _ = datasets.load(name, root)
    return x, np.isin(y, positive), x_test, np.isin(y_test, positive)


def _uci(root: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(root / "uci" / name, header=None, sep=r"[,\s]+", engine="python")


def _avila(root: Path, positive: str) -> Split:
    train, test = _uci(root, "avila-tr.txt"), _uci(root, "avila-ts.txt")
    parts = [(t.iloc[:, :10].to_numpy(float), t[10].to_numpy() == positive) for t in (train, test)]
    return *parts[0], *parts[1]


def _adult(root: Path, only_categories: bool = False) -> Split:
    parts = []
    for split in ("train", "test"):
        path = root / "uci" / f"adult-{split}.csv.gz"
        table = pd.read_csv(path, names=ADULT_COLUMNS.split(), skipinitialspace=True).dropna()
        y = table.pop("income").str.startswith(">50K").to_numpy(bool)
        parts += [table.select_dtypes(exclude="number") if only_categories else table, y]
    return tuple(parts)


def _held_out(x: np.ndarray, y: np.ndarray, seed: int) -> Split:
    """40% for the test."""
    test = np.random.default_rng([seed, 1]).permutation(len(y)) < 0.4 * len(y)
    return x[~test], y[~test], x[test], y[test]


def _grid(root: Path, seed: int) -> Split:
    table = _uci(root, "stable_.csv").to_numpy(float)
    return _held_out(table[:, :12], table[:, 13] == 1, seed)  # column 13 gives the label away


def _page_blocks(root: Path, seed: int) -> Split:
    table = _uci(root, "pageblocks.txt").to_numpy(float)
    return _held_out(table[:, :10], table[:, 10] > 1, seed)


def _wide(seed: int) -> Split:
    x, y = make_classification(4000, 500, n_informative=12, n_redundant=24, random_state=seed)
    return _held_out(x, y == 1, seed)


def _labeled(split: Split, seed: int, count: int | float) -> Task:
    """`count` labeled positives beside all rows, or that share of them labeled in place."""
    x, y, x_test, y_test = split
    positives = np.random.default_rng([seed, 2]).permutation(np.flatnonzero(y))
    in_place = isinstance(count, float)
    labeled = np.isin(np.arange(len(y)), positives[: round(count * y.sum()) if in_place else count])
    data = pu.PUData.from_labels(x, labeled) if in_place else pu.PUData.from_arrays(x[labeled], x)
    return Task(data, x, labeled, float(y.mean()), x_test, y_test)


def _one_vs_rest(root: Path, seed: int) -> Task:
    x, y, x_test, y_test = _images(root, "mnist", [8])
    return Task(
        pu.PUData.simulate(x, y, rho=0.5, prior=0.5, seed=seed), x, None, 0.5, x_test, y_test
    )


def _rare(root: Path, seed: int, prior: float) -> Task:
    """MNIST's 7s thinned to `prior` of U, with 300 further 7s labeled."""
    x, y, x_test, y_test = _images(root, "mnist", [7])
    sevens = np.random.default_rng([seed, 2]).permutation(np.flatnonzero(y))
    hidden = sevens[300 : 300 + round((~y).sum() * prior / (1 - prior))]
    data = pu.PUData.from_arrays(x[sevens[:300]], x[np.union1d(np.flatnonzero(~y), hidden)])
    return Task(data, x, None, prior, x_test, y_test)


def _bundled(loader: Callable[..., Any], positive: list[int], seed: int) -> Split:
    x, y = loader(return_X_y=True)
    return _held_out(x, np.isin(y, positive), seed)


TASKS: dict[str, Callable[[Path, int], Task]] = {
    "mnist-8": _one_vs_rest,
    "mnist-even": lambda r, s: _labeled(_images(r, "mnist", [0, 2, 4, 6, 8]), s, 1000),
    "fashion": lambda r, s: _labeled(_images(r, "fashion_mnist", [1, 4, 7]), s, 3000),
    "cifar": lambda r, s: _labeled(_images(r, "cifar10", VEHICLES), s, 1000),
    "avila": lambda r, s: _labeled(_avila(r, "A"), s, 2000),
    "grid": lambda r, s: _labeled(_grid(r, s), s, 1000),
    "page-blocks": lambda r, s: _labeled(_page_blocks(r, s), s, 100),
    "adult": lambda r, s: _labeled(_adult(r), s, 0.4),
    "rare-1": lambda r, s: _rare(r, s, 0.01),
    "rare-0.5": lambda r, s: _rare(r, s, 0.005),
    "small": lambda r, s: _labeled(_bundled(load_breast_cancer, [0], s), s, 0.4),
    "wide": lambda r, s: _labeled(_wide(s), s, 0.4),
    "categorical": lambda r, s: _labeled(_adult(r, only_categories=True), s, 0.4),
    "5-percent": lambda r, s: _labeled(_avila(r, "H"), s, 0.4),
    "80-percent": lambda r, s: _labeled(_bundled(load_digits, list(range(2, 10)), s), s, 0.4),
    "30-labeled": lambda r, s: _labeled(_grid(r, s), s, 30),
}
