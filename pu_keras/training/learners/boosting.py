"""Boosted trees, by LightGBM, with its own handling of categories and missing values."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
from scipy.special import expit

from pu_keras.estimates.calibration import given_unlabeled
from pu_keras.networks.rules import Forest, Rules
from pu_keras.training.learners.base import Arrays, Learner, Member, Task
from pu_keras.training.learners.judging import fit_binned, held_out_loss
from pu_keras.training.learners.rounds import Round, Training, looks
from pu_keras.utils.errors import PUError
from pu_keras.utils.limits import cores

if TYPE_CHECKING:
    from lightgbm import Booster

LEAF_BYTES = 32
"""About the most that a leaf adds to the layer, if no column holds categories."""
FIRST_STEP_ROUNDS = 40
ONE_THREAD: dict[str, Any] = {"num_threads": 1, "verbose": -1}
"""The settings that every call to LightGBM must pass.

Its thread count belongs to the whole process, and a call without one resets it to all cores. A fit
in another thread then overruns buffers that it made for one thread, and the process crashes.
"""


@dataclass(frozen=True)
class Boosted(Learner):
    """Gradient boosting, cut off at the round with the best held-out loss.

    A model is one array: the bytes of LightGBM's text format.

    Attributes:
        emphasis: If given, the labeled rows together weigh this many times as much as the others.
        two_steps: Whether inner folds first tell how likely each unlabeled row is positive, so
            that such rows can weigh little. That pays where the classes hardly overlap.
        randomized: Whether each column offers one random split, which gives smoother borders.
    """

    leaves: int
    rounds: int
    rate: float = 0.1
    ridge: float = 3.0
    fewest_rows: int = 20
    emphasis: float | None = None
    two_steps: bool = False
    randomized: bool = False

    def fit(self, task: Task) -> Member:
        settings = self._settings(task)
        binned = (
            _lightgbm()
            .Dataset(
                task.x, task.labels(0), categorical_feature=list(task.categories), params=settings
            )
            .construct()
        )
        leaf_bytes = LEAF_BYTES * (2 if task.categories else 1)
        rounds = int(np.clip(task.size / (self.leaves * leaf_bytes), 1, self.rounds))
        training = Training(task, patience=2)

        def start(held: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> _Fold:
            part = binned.subset(np.flatnonzero(~held).tolist()).construct()
            part.set_label(labels[~held]).set_weight(weights[~held])
            return _Fold(_lightgbm().Booster(settings, part), task.x[held], task)

        def first_step(held: np.ndarray) -> np.ndarray:
            fold = start(held, task.labels(0), self._weights(task))
            return fold.grow(min(FIRST_STEP_ROUNDS, rounds))

        # A thread for each fold. OpenMP inside one fit crawls when another program needs a core.
        with ThreadPoolExecutor(min(task.count, cores()), initializer=_silence) as pool:
            weights = np.tile(self._weights(task), (task.count, 1))
            if self.two_steps and task.targets is None and task.count > 2:
                weights *= _discounts(task, partial(pool.map, first_step))
            folds = [start(task.folds == k, task.labels(k), weights[k]) for k in range(task.count)]
            best = training.run(_rounds(task, folds, looks(10, rounds, 10), pool))
        texts = [fold.booster.model_to_string(best.models) for fold in folds]
        models = [[np.frombuffer(text.encode(), np.uint8)] for text in texts]
        return Member(best.scores, models, training.curve)

    def _settings(self, task: Task) -> dict[str, Any]:
        rows, width = task.x.shape
        return {
            "objective": "cross_entropy",
            "num_leaves": self.leaves,
            "max_depth": 20,
            "learning_rate": self.rate,
            "lambda_l2": self.ridge,
            "extra_trees": self.randomized,
            "feature_fraction": float(np.clip(20 / width, 0.3, 1)),
            "min_data_in_leaf": int(np.clip(rows // 50, 2, self.fewest_rows)),
            "min_data_per_group": int(np.clip(rows // 100, 2, 100)),
            "cat_smooth": int(np.clip(rows // 200, 2, 50)),
            "cat_l2": 10 * self.ridge,
            "min_data_in_bin": 1,
            "feature_pre_filter": False,
            "seed": task.seed % 2**31,
            "deterministic": True,
            "force_col_wise": True,
            **ONE_THREAD,
        }

    def _weights(self, task: Task) -> np.ndarray:
        labeled, weights = task.labeled, task.row_weights
        if self.emphasis is None or task.targets is not None:
            return weights
        ratio = weights[~labeled].sum() / weights[labeled].sum()
        return np.where(labeled, self.emphasis * ratio, 1) * weights

    def predict(self, model: Arrays, x: Any) -> np.ndarray:
        return np.asarray(_booster(model).predict(x, raw_score=True, **ONE_THREAD))

    def layer(self, models: Sequence[Arrays], shape: tuple[int, ...], weight: float) -> keras.Layer:
        return Rules.of([forest_of(_booster(model)) for model in models], weight)

    def size(self, model: Arrays) -> int:
        return sum(array.nbytes for array in self.layer([model], (), 1.0).get_weights())


@dataclass(frozen=True)
class _Fold:
    """A model in training, and the rows that are held out from it."""

    booster: "Booster"
    held: np.ndarray
    task: Task

    def grow(self, rounds: int) -> np.ndarray:
        """Adds trees, and returns what they add to the scores of the held-out rows."""
        before = self.booster.current_iteration()
        for _ in range(rounds):
            self.booster.update()
            if self.task.interrupted.is_set() or (before and self.task.late):
                break
        if not len(self.held) or self.booster.current_iteration() == before:
            return np.zeros(len(self.held))
        return np.asarray(self.booster.predict(self.held, before, raw_score=True, **ONE_THREAD))


def _rounds(
    task: Task, folds: list[_Fold], stops: list[int], pool: ThreadPoolExecutor
) -> Iterator[Round]:
    """Grows the folds to each number of trees in `stops`, which then stands for the models."""
    scores = np.zeros(len(task.x))
    for done, stop in pairwise([0, *stops]):
        scores = scores.copy()
        for k, gain in enumerate(pool.map(partial(_Fold.grow, rounds=stop - done), folds)):
            scores[task.folds == k] += gain
        yield Round(held_out_loss(scores, task), stop, scores)


def _discounts(task: Task, score: Callable[[list[np.ndarray]], Iterable[np.ndarray]]) -> np.ndarray:
    """For each fold and row, a factor that is small if the row is probably a hidden positive.

    The model that judges a row of fold j for fold k sees neither fold, so it serves both ways.
    `score` takes masks of rows, and scores each mask's rows by a model of all the others.
    """
    pairs = list(combinations(range(task.count), 2))
    masks = [np.isin(task.folds, pair) for pair in pairs]
    scores = np.zeros((task.count, len(task.folds)))
    for (j, k), held, found in zip(pairs, masks, score(masks), strict=True):
        scores[np.where(task.folds[held] == j, k, j), held] = found
    discounts = np.ones_like(scores)
    for k in range(task.count):
        seen = task.folds != k
        fit = fit_binned(scores[k, seen], task.labeled[seen], task.row_weights[seen])
        hidden = given_unlabeled(expit(scores[k] * fit.weights[0] + fit.offset), fit.ceiling)
        discounts[k] = np.where(task.labeled, 1, (1 - hidden) ** 2 + 1e-3)
    return discounts


def _lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise PUError(
            f"Training trees needs OpenMP, and LightGBM can't load it: {error}. Install it with "
            "`apt install libgomp1`, `dnf install libgomp` or `brew install libomp`."
        ) from error
    return lightgbm


def _silence() -> None:
    """LightGBM has a level of logging for each thread, and sets it whenever it reads settings."""
    _lightgbm().Dataset(np.zeros((1, 1)), params=ONE_THREAD).construct()


def _booster(model: Arrays) -> "Booster":
    return _lightgbm().Booster(model_str=model[0].tobytes().decode())


def forest_of(booster: "Booster") -> Forest:
    """The trees of a LightGBM model."""
    queue = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
    nodes: list[tuple[Any, ...]] = []
    to_left: list[list[int]] = []
    for node in queue:  # it grows as children are found
        if "leaf_value" in node:
            nodes.append((-1, -1, 0, 0.0, False, -1, node["leaf_value"]))
            continue
        head, threshold = (len(queue), len(queue) + 1, node["split_feature"]), node["threshold"]
        queue += [node["left_child"], node["right_child"]]
        if node["decision_type"] == "==":
            nodes.append((*head, 0.0, True, len(to_left), 0.0))
            to_left.append([int(code) for code in threshold.split("||")])
        else:
            # In a column that had no missing value in training, LightGBM takes NaN for 0.
            learned = node["missing_type"] == "NaN"
            missing_right = not node["default_left"] if learned else threshold < 0
            nodes.append((*head, threshold, missing_right, -1, 0.0))
    subsets = np.ones((len(to_left), max(map(max, to_left), default=0) + 2), bool)
    for subset, codes in zip(subsets, to_left, strict=True):
        subset[codes] = False
    return Forest._make([*map(np.array, zip(*nodes, strict=True)), subsets])
