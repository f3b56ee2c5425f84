"""Learns from verdicts how likely an unlabeled row really is to be positive.

Let h = Pr(labeled | x), which all rows teach, and q = Pr(positive | x, unlabeled), which only
verdicts teach. Without any assumption q = odds(h)·(1 − e)/e, where e(x) is the chance that a
positive is labeled. Random labeling makes e constant. Otherwise e is usually simple, so a logistic
regression on a few hundred verdicts can bend the assumed q into the true one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from pu_keras.data.pudata import PUData
from pu_keras.inputs.spec import Column
from pu_keras.labeling.calibration import calibrate, given_unlabeled
from pu_keras.labeling.prior import point_prior
from pu_keras.labeling.scores import HeldOut
from pu_keras.labeling.verdicts import Verdicts

DOUBT_OF_OFFSET, DOUBT_OF_SLOPES = 2.5, 0.5
"""How far the offset and the slopes are expected to lie from those of random labeling."""
COLUMN_PENALTY = 3.0
"""The L1 penalty on each column's weight, for 200 verdicts. Labeling follows few columns."""
MOST_CATEGORIES = 12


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


def _teaching_rows(verdicts: Verdicts, assumed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions that a correction learns from, and their targets.

    A reviewer may skip the hard rows, so each skipped row stands in with its assumed chance.
    """
    answered = np.flatnonzero(verdicts.drawn)
    skipped = np.concatenate([r.rows[verdicts.values[r.rows] == 0] for r in verdicts.rounds])
    return np.append(answered, skipped), np.append(verdicts.values[answered] > 0, assumed[skipped])


def assumed_chances(scores: np.ndarray, data: PUData) -> np.ndarray:
    """Each row's chance of being positive if it is unlabeled, and the labeling was random."""
    held = HeldOut.of(scores, data)
    prior = max(point_prior(held), held.labeled_share)
    return given_unlabeled(calibrate(held, prior).probability(scores), held.labeled_share / prior)


def corrected_chances(
    assumed: np.ndarray, data: PUData, verdicts: Verdicts, folds: np.ndarray
) -> np.ndarray:
    """The chances as the verdicts correct them, of shape (folds, rows): each without one fold."""
    columns, values = data.spec.features(data.raw(data.some_positions(20_000)))
    scale = RankScale.of(columns, values)

    def features(positions: np.ndarray) -> np.ndarray:
        if not columns:
            return np.empty((len(positions), 0))
        return scale(data.spec.features(data.raw(positions))[1])

    rows, targets = _teaching_rows(verdicts, assumed)
    known = features(rows)
    fits = [
        Correction.fit(assumed[rows[kept]], known[kept], targets[kept])
        for kept in (folds[rows] != k for k in range(folds.max() + 1))
    ]
    chances = np.empty((len(fits), len(data)), np.float32)
    for part in np.array_split(np.arange(len(data)), len(data) * known.shape[1] // 2**22 + 1):
        found = features(part)
        chances[:, part] = [fit(assumed[part], found) for fit in fits]
    return chances
