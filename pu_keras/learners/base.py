"""What every learner gets, does and returns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import keras
import numpy as np

from pu_keras import archive
from pu_keras.limits import Limits

Arrays = list[np.ndarray]
"""One trained model, in a form that only its learner needs to understand."""


@dataclass(frozen=True)
class Task:
    """Rows to learn from, and the limits for doing so.

    Attributes:
        x: The rows in the learner's view. Pictures are read as they are indexed.
        labeled: Which rows are labeled positives.
        folds: Each row's fold. Model k must not learn from the rows of fold k.
        targets: None, to tell the labeled rows from the others. Or soft labels of shape (folds,
            rows): model k then learns `targets[k]` by cross-entropy, and returns log-odds.
        weights: Each row's weight, or None where all are 1.
        size: The bytes that one fold's model may take.
        deadline: The `time.monotonic()` at which to stop, with `TimeoutError` if nothing is ready.
        checkpoint: A file in which a slow learner may keep its progress.
    """

    x: Any
    labeled: np.ndarray
    folds: np.ndarray
    seed: int
    targets: np.ndarray | None = None
    weights: np.ndarray | None = None
    size: float = math.inf
    deadline: float = math.inf
    limits: Limits = field(default_factory=Limits)
    checkpoint: Path | None = None

    @property
    def count(self) -> int:
        """The number of folds."""
        return int(self.folds.max()) + 1


@dataclass(frozen=True)
class Member:
    """A learner that was trained once without each fold.

    Attributes:
        scores: Each row's score from the model that didn't see its fold.
        models: Each fold's model. All have the same number of arrays.
        curve: The held-out loss as training went on.
        notes: What the report should say about it, as JSON.
    """

    scores: np.ndarray
    models: list[Arrays]
    curve: list[float] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        arrays = [self.scores, *(array for model in self.models for array in model)]
        archive.write(path, arrays, each=len(self.models[0]), curve=self.curve, notes=self.notes)

    @classmethod
    def load(cls, path: Path) -> "Member":
        (scores, *arrays), facts = archive.read(path)
        models = [arrays[i : i + facts["each"]] for i in range(0, len(arrays), facts["each"])]
        return cls(scores, models, facts["curve"], facts["notes"])


@dataclass(frozen=True)
class Learner(ABC):
    """One model of the automatic method: rows in, and scores and a Keras layer out.

    Attributes:
        view: The name of the encoding that it reads. It takes part if the input kind has that.
    """

    view: str

    seconds: ClassVar[float] = 180
    """The time budget that it needs, unless the user sets one."""

    def folds(self, limits: Limits) -> int:
        """The most folds that it can afford."""
        return 5

    def suits(self, shape: tuple[int, ...]) -> bool:
        """Whether it is worth trying on encoded rows of this shape."""
        return True

    @abstractmethod
    def fit(self, task: Task) -> Member:
        """Trains a model for each fold."""

    @abstractmethod
    def layer(self, models: Sequence[Arrays], shape: tuple[int, ...], weight: float) -> keras.Layer:
        """`weight` times the sum of the `models`, as a layer on encoded rows of `shape`."""

    def size(self, model: Arrays) -> int:
        """The bytes that one model's weights take in its layer."""
        return sum(array.nbytes for array in model)
