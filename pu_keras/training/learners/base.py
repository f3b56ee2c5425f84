"""What every learner gets, does and returns."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import keras
import numpy as np

from pu_keras.data.inputs.encoding import Encoder
from pu_keras.utils import archive
from pu_keras.utils.limits import Limits

Arrays = list[np.ndarray]
"""One trained model, in a form that only its learner needs to understand."""


@dataclass(frozen=True)
class Task:
    """Rows to learn from, and the limits for doing so.

    Attributes:
        x: The rows in the learner's view. Pictures are read as they are indexed.
        labeled: Which rows are labeled positives.
        folds: Each row's fold. Model k must not learn from the rows of fold k. Every model learns
            from the rows of fold -1, which get the score 0 and judge none.
        targets: None, to tell the labeled rows from the others. Or soft labels of shape (models,
            rows): model k then learns `targets[k]` by cross-entropy, and returns log-odds. A model
            whose number no fold has learns from all rows.
        weights: Each row's weight, or None where all are 1.
        categories: The columns of `x` that hold codes of categories.
        size: The bytes that one fold's model may take.
        deadline: The `time.monotonic()` at which to stop with what is ready. Only a user's time
            budget sets one. Without it no learner reads the clock.
        interrupted: Is set when nobody waits for the result any more.
        checkpoint: A file in which a slow learner may keep its progress.
    """

    x: Any
    labeled: np.ndarray
    folds: np.ndarray
    seed: int
    targets: np.ndarray | None = None
    weights: np.ndarray | None = None
    categories: tuple[int, ...] = ()
    size: float = math.inf
    deadline: float = math.inf
    interrupted: threading.Event = field(default_factory=threading.Event)
    limits: Limits = field(default_factory=Limits)
    checkpoint: Path | None = None

    @property
    def count(self) -> int:
        """The number of models to train."""
        return int(self.folds.max()) + 1 if self.targets is None else len(self.targets)

    @property
    def seconds_left(self) -> float:
        return self.deadline if math.isinf(self.deadline) else self.deadline - time.monotonic()

    @property
    def late(self) -> bool:
        """Whether training should end with what it has."""
        return self.seconds_left < 0 or self.interrupted.is_set()

    @cached_property
    def row_weights(self) -> np.ndarray:
        """Each row's weight, also where all are 1."""
        return np.ones(len(self.folds)) if self.weights is None else self.weights

    def of_rows(self, rows: np.ndarray) -> "Task":
        """The task on some of its rows, before they are encoded."""
        return replace(
            self,
            labeled=self.labeled[rows],
            folds=self.folds[rows],
            targets=None if self.targets is None else self.targets[:, rows],
            weights=self.row_weights[rows],
        )

    def labels(self, k: int) -> np.ndarray:
        """What model k should predict for each row, between 0 and 1."""
        return (self.labeled if self.targets is None else self.targets[k]).astype(np.float32)

    @cached_property
    def held_out_labels(self) -> np.ndarray:
        """What each row's out-of-fold score should predict."""
        if self.targets is None:
            return self.labels(0)
        return self.targets[self.folds, np.arange(len(self.folds))]


@dataclass(frozen=True)
class Member:
    """A learner that was trained once without each fold.

    Attributes:
        scores: Each row's score from the model that didn't see its fold.
        models: Each fold's model. All have the same number of arrays.
        curve: The held-out loss as training went on.
        notes: What the report should say about it, as JSON.
        trained_share: The weight of the positives, if its loss set them against real negatives.
    """

    scores: np.ndarray
    models: list[Arrays]
    curve: list[float] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)
    trained_share: float | None = None

    def save(self, path: Path) -> None:
        arrays = [self.scores, *(array for model in self.models for array in model)]
        facts = {"curve": self.curve, "notes": self.notes, "trained_share": self.trained_share}
        archive.write(path, arrays, each=len(self.models[0]), **facts)

    @classmethod
    def load(cls, path: Path) -> "Member":
        (scores, *arrays), facts = archive.read(path)
        models = [arrays[i : i + facts["each"]] for i in range(0, len(arrays), facts["each"])]
        return cls(scores, models, facts["curve"], facts["notes"], facts["trained_share"])


@dataclass(frozen=True)
class Learner(ABC):
    """One model of the automatic method: rows in, and scores and a Keras layer out.

    Several learners train at once, each in a thread of its own.

    Attributes:
        view: The name of the encoding that it reads. It takes part if the input kind has that.
    """

    view: str

    seconds: ClassVar[float] = 180
    """The time budget that its usual work stands for. A user's budget scales the work by it."""

    def folds(self, limits: Limits) -> int:
        """The most folds that it can afford."""
        return 5

    def suits(self, view: Encoder) -> bool:
        """Whether it is worth trying on these rows."""
        return True

    @abstractmethod
    def fit(self, task: Task) -> Member:
        """Trains a model for each fold."""

    @abstractmethod
    def layer(self, models: Sequence[Arrays], shape: tuple[int, ...], weight: float) -> keras.Layer:
        """`weight` times the sum of the `models`, as a layer on encoded rows of `shape`."""

    def predict(self, model: Arrays, x: Any) -> np.ndarray:
        """One model's scores of encoded rows. Most learners have a quicker way than the layer."""
        return keras.ops.convert_to_numpy(self.layer([model], x.shape[1:], 1.0)(x)).ravel()

    def size(self, model: Arrays) -> int:
        """The bytes that one model's weights take in its layer."""
        return sum(array.nbytes for array in model)
