"""Held-out scores, and an estimate with its interval."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pu_keras.data.pudata import PUData
from pu_keras.utils.errors import PUError


class Estimate(NamedTuple):
    """An estimate and its 95% interval.

    >>> Estimate(0.3, 0.25, 0.36).high
    0.36
    """

    estimate: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The scores of rows that the scorer didn't train on. Higher means more likely positive.

    Attributes:
        positive: The labeled rows' scores, sorted.
        unlabeled: The other rows' scores, sorted.
        single_sample: Whether the labeled rows are part of the population sample.
        independence: The effective number of observations in one row. Below 1 for grouped rows.
    """

    positive: np.ndarray
    unlabeled: np.ndarray
    single_sample: bool = False
    independence: float = 1.0

    def __post_init__(self) -> None:
        for name in ("positive", "unlabeled"):
            scores = np.asarray(getattr(self, name), np.float64)
            if scores.shape[1:] not in ((), (1,)):
                raise PUError(
                    f"The {name} scores must be one number a row. Received shape: {scores.shape}"
                )
            scores = np.sort(scores.ravel())
            if not len(scores) or not np.isfinite(scores).all():
                raise PUError(f"The {name} scores must be finite and not empty. Received: {scores}")
            object.__setattr__(self, name, scores)

    @classmethod
    def of(cls, scores: np.ndarray, data: PUData) -> "HeldOut":
        """From a score for each row of `data`, which is NaN where the row wasn't held out."""
        if np.isnan(scores).any():
            data, scores = data.take(~np.isnan(scores)), scores[~np.isnan(scores)]
        independence = 1.0
        if data.groups is not None:  # as if the rows of a group were copies of one another
            sizes = np.unique(data.groups[data.labeled], return_counts=True)[1]
            independence = float(sizes.sum() / (sizes**2).sum())
        labeled = data.labeled
        return cls(scores[labeled], scores[~labeled], data.single_sample, independence)

    @cached_property
    def population(self) -> np.ndarray:
        """The scores of U, sorted."""
        if self.single_sample:
            return np.sort(np.concatenate([self.positive, self.unlabeled]))
        return self.unlabeled

    @property
    def labeled_share(self) -> float:
        """The share of U that is labeled."""
        return len(self.positive) / len(self.population) if self.single_sample else 0.0

    def shares_above(self, thresholds: Any) -> tuple[np.ndarray, np.ndarray]:
        """The shares of P and of U that score at least each threshold."""
        return (
            1 - np.searchsorted(self.positive, thresholds) / len(self.positive),
            1 - np.searchsorted(self.population, thresholds) / len(self.population),
        )

    @cached_property
    def auc(self) -> float:
        """The AUC of P against U. It ranks scorers as the true AUC does, and needs no prior."""
        return float(_ranks(self.positive, self.population).mean())

    @cached_property
    def informative(self) -> bool:
        """Whether P scores above U by clearly more than chance."""
        sides = (_ranks(self.positive, self.unlabeled), _ranks(self.unlabeled, self.positive))
        independence = max(self.independence, 0.1)  # a few large groups aren't a few rows
        error = np.sqrt(sum(max(side.var(), 0.02) / len(side) for side in sides) / independence)
        return bool(sides[0].mean() - 0.5 > 3 * error)


def decision_metrics(recall: Any, false_alarms: Any, prior: Any) -> dict[str, Any]:
    """The metrics of a decision that flags those shares of the positives and of the negatives."""
    hits, wrong = prior * recall, (1 - prior) * false_alarms
    return {
        "accuracy": hits + (1 - prior) - wrong,
        "precision": hits / np.maximum(hits + wrong, 1e-12),
        "recall": recall,
        "f1": 2 * hits / np.maximum(hits + wrong + prior, 1e-12),
    }


def rates(recall: Any, called: Any, prior: Any, target: Any = None) -> dict[str, Any]:
    """The same from the flagged shares of P and of U, for comparing models under one `prior`.

    They are for a population with the prior `target`, by default that of U. For example, a prior
    of 0.4, a recall of 0.9 and 0.42 called give a precision of 6/7.
    """
    false_alarms = np.clip((called - prior * recall) / (1 - prior), 0, 1)
    return decision_metrics(recall, false_alarms, prior if target is None else target)


def true_auc(pu_auc: Any, prior: Any) -> Any:
    """The AUC against negatives, from that of P against U."""
    return np.clip((pu_auc - prior / 2) / (1 - prior), 0, 1)


def _ranks(scores: np.ndarray, among: np.ndarray) -> np.ndarray:
    below = np.searchsorted(among, scores, "left") + np.searchsorted(among, scores, "right")
    return below / (2 * len(among))
