"""One run of the automatic method: its data, limits, clock and folds."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pu_keras.data.sample import Sample
from pu_keras.errors import PUError, check_positive

FEWEST_ROWS = 5


@dataclass(frozen=True)
class Limits:
    """See `train`."""

    time_budget: float | None = None
    max_size: float | None = None
    backbone: str | None = None

    def __post_init__(self) -> None:
        for name in ("time_budget", "max_size"):
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))

    @property
    def bytes(self) -> float:
        return np.inf if self.max_size is None else self.max_size * 1e6


@dataclass(frozen=True)
class Job:
    """`folder` takes checkpoints. A `quick` job does a fraction of the work."""

    sample: Sample
    limits: Limits
    seed: int
    folder: Path | None
    quick: bool = False
    start: float = field(default_factory=time.monotonic)

    def budget(self, default: float) -> float:
        return self.limits.time_budget or default

    def deadline(self, default: float) -> float:
        """When training must end, to leave time for scoring and the report."""
        return self.start + 0.8 * self.budget(default)

    def path(self, name: str) -> Path | None:
        return self.folder and self.folder / f"{name}.npz"

    def folds(self, count: int) -> np.ndarray:
        """Each row's fold. Every fold has rows, and leaves both kinds of rows to train on."""
        sample = self.sample
        sizes = len(sample.positive), len(sample) - len(sample.positive)
        if min(sizes) < FEWEST_ROWS:
            raise PUError(
                f"Training needs at least {FEWEST_ROWS} labeled and {FEWEST_ROWS} unlabeled rows. "
                f"Received: {sizes[0]} and {sizes[1]}"
            )
        folds = np.unique(
            (sample.untied().places(self.seed) * count).astype(int), return_inverse=True
        )[1]
        if any(len(np.unique(folds[side])) < 2 for side in (sample.labeled, ~sample.labeled)):
            raise PUError(
                "The labeled rows, or the unlabeled ones, can't be split into folds: they are all "
                "identical, of one group, or from one stretch of time."
            )
        return folds
