"""Learns from verdicts how likely an unlabeled row really is to be positive.

Let h = Pr(labeled | x), which all rows teach, and q = Pr(positive | x, unlabeled), which only
verdicts teach. Without any assumption q = odds(h)·(1 − e)/e, where e(x) is the chance that a
positive is labeled. Random labeling makes e constant. Otherwise e is usually simple, so a logistic
regression on a few hundred verdicts can bend the assumed q into the true one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from pu_keras.data.pudata import PUData
from pu_keras.inputs.spec import Column
from pu_keras.labeling.calibration import calibrate, given_unlabeled
from pu_keras.labeling.likeness import Likeness
from pu_keras.labeling.prior import point_prior
from pu_keras.labeling.scores import HeldOut
from pu_keras.labeling.verdicts import Verdicts

DOUBT_OF_OFFSET, DOUBT_OF_SLOPES = 2.5, 0.5
"""How far the offset and the slopes are expected to lie from those of random labeling."""
COLUMN_PENALTY = 3.0
"""The L1 penalty on each column's weight, for 200 verdicts. Labeling follows few columns."""
MOST_CATEGORIES = 12
LOOKS = 4.0
"""The scale of the likeness to the positives. It is large, so that the penalty spares it."""


@dataclass(frozen=True)
class RankScale:
    """Turns columns into features: a number into its standardized rank, a category into marks."""

    references: list[np.ndarray]
    categorical: list[bool]

    @classmethod
    def of(cls, columns: Sequence[Column], values: np.ndarray) -> "RankScale":
        """Learns from some rows. A category keeps its commonest values, and a number all."""
        references = []
        for column, found in zip(columns, values.T, strict=True):
            found = np.sort(found[~np.isnan(found)])
            if column.kind == "category":
                levels, counts = np.unique(found, return_counts=True)
                found = levels[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]]
            references.append(found)
        return cls(references, [column.kind == "category" for column in columns])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        parts = [np.empty((len(values), 0))]
        for reference, marks, found in zip(
            self.references, self.categorical, values.T, strict=True
        ):
            if marks:
                parts.append(1.5 * (found[:, None] == reference))
            else:
                rank = np.where(np.isnan(found), 0.5, ranks(found, reference))
                parts.append(np.sqrt(12) * (rank[:, None] - 0.5))
        return np.hstack(parts)


def ranks(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The share of the sorted values `among` that lie below each value, with ties as halves."""
    below = np.searchsorted(among, values, "left") + np.searchsorted(among, values, "right")
    return below / (2 * max(1, len(among)))


def log_odds(chances: np.ndarray) -> np.ndarray:
    """The log-odds, short of the certainty that no model has."""
    return logit(np.clip(chances, 1e-5, 1 - 1e-3))


@dataclass(frozen=True)
class Correction:
    """The weights of an offset, of two functions of the assumed chance, and of the columns."""

    weights: np.ndarray

    @classmethod
    def fit(cls, assumed: np.ndarray, features: np.ndarray, positive: np.ndarray) -> "Correction":
        """Fits the reviewed rows' verdicts, starting from the belief that `assumed` is right."""
        x, belief = _terms(assumed), np.array([0.0, 1.0, 0.0])
        penalties = np.full(features.shape[1], COLUMN_PENALTY * np.sqrt(max(len(x), 50) / 200))
        weights = _logistic(x, positive, belief, features, penalties)
        # A column that clearly matters is then shrunk less, and the others no less.
        lighter = penalties / (0.75 + 2.5 * np.abs(weights[len(belief) :]))
        return cls(_logistic(x, positive, belief, features, lighter))

    def __call__(self, assumed: np.ndarray, features: np.ndarray) -> np.ndarray:
        return expit(np.hstack([_terms(assumed), features]) @ self.weights)


def _terms(assumed: np.ndarray) -> np.ndarray:
    """The second function is 0 for unlikely rows, so that it bends the top alone."""
    z = log_odds(assumed)
    return np.stack([np.ones(len(z)), z, np.logaddexp(0, z)], axis=1)


def _logistic(
    x: np.ndarray, y: np.ndarray, belief: np.ndarray, sparse: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """The weights of a logistic regression on `x`, whose first column is 1, and on `sparse`.

    Those of `x` are pulled towards `belief`, and the others towards 0 by L1 `penalties`.
    """
    penalties, dense = np.tile(penalties, 2), len(belief)
    design = np.hstack([x, sparse, -sparse])  # each weight as two positive parts
    precision = np.append(DOUBT_OF_OFFSET, np.full(dense - 1, DOUBT_OF_SLOPES)) ** -2.0

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        z, away = design @ weights, weights[:dense] - belief
        value = -(y * log_expit(z) + (1 - y) * log_expit(-z)).sum()
        value += precision @ away**2 / 2 + penalties @ weights[dense:]
        return value, (expit(z) - y) @ design + np.append(precision * away, penalties)

    start = np.append(belief, np.zeros(len(penalties)))
    bounds = [(None, None)] * dense + [(0, None)] * len(penalties)
    fit = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x
    return np.append(fit[:dense], np.subtract(*np.split(fit[dense:], 2)))


def teaching_rows(verdicts: Verdicts, assumed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions that a correction learns from, and their targets.

    A reviewer may skip the hard rows, so each skipped row stands in with its assumed chance.
    """
    answered, sampled = np.flatnonzero(verdicts.teaching), verdicts.sampled
    skipped = sampled[verdicts.values[sampled] == 0]
    return np.append(answered, skipped), np.append(verdicts.values[answered] > 0, assumed[skipped])


def assumed_chances(scores: np.ndarray, data: PUData) -> np.ndarray:
    """Each row's chance of being positive if it is unlabeled, and the labeling was random."""
    held = HeldOut.of(scores, data)
    prior = max(point_prior(held), held.labeled_share)
    return given_unlabeled(calibrate(held, prior).probability(scores), held.labeled_share / prior)


@dataclass(frozen=True, eq=False)
class Corrector:
    """Bends the assumed chances of the rows of `likeness`, by their columns and their looks."""

    likeness: Likeness

    def fitted(
        self, assumed: np.ndarray, rows: np.ndarray, targets: np.ndarray
    ) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """Learns the `targets` of `rows`. The result takes positions and their `columns`."""
        looks = np.empty((len(assumed), 0))
        if self.likeness.applies:
            labeled = np.random.default_rng(0).permutation(self.likeness.data.positive)
            labeled = labeled[: max(10, int(targets.sum()))]
            positive = np.append(targets > 0.5, np.ones(len(labeled), bool))
            looks = self.likeness.held_out_scores(np.append(rows, labeled), positive)[:, None]
            looks = LOOKS * (looks - looks.mean()) / (looks.std() + 1e-9)
        fit = Correction.fit(assumed[rows], np.hstack([self.columns(rows), looks[rows]]), targets)
        return lambda at, columns: fit(assumed[at], np.hstack([columns, looks[at]]))

    def columns(self, positions: np.ndarray) -> np.ndarray:
        data = self.likeness.data
        if not self._scale.references or not len(positions):
            return np.empty((len(positions), 0))
        return self._scale(data.spec.features(data.raw(positions))[1])

    @cached_property
    def _scale(self) -> RankScale:
        data = self.likeness.data
        return RankScale.of(*data.spec.features(data.raw(data.some_positions(20_000))))


def corrected_chances(
    assumed: np.ndarray,
    data: PUData,
    verdicts: Verdicts,
    folds: np.ndarray,
    vectors: np.ndarray | None = None,
) -> np.ndarray:
    """The chances as the verdicts correct them, of shape (folds, rows): each without one fold."""
    corrector, (rows, targets) = (
        Corrector(Likeness(data, vectors)),
        teaching_rows(verdicts, assumed),
    )
    others = (folds[rows] != k for k in range(folds.max() + 1))
    fits = [corrector.fitted(assumed, rows[kept], targets[kept]) for kept in others]
    chances, width = np.empty((len(fits), len(data)), np.float32), corrector.columns(rows).shape[1]
    for part in np.array_split(np.arange(len(data)), len(data) * width // 2**22 + 1):
        columns = corrector.columns(part)
        chances[:, part] = [fit(part, columns) for fit in fits]
    return chances
