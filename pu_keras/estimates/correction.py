"""Learns from verdicts how likely an unlabeled row really is to be positive.

Let h = Pr(labeled | x), which all rows teach, and q = Pr(positive | x, unlabeled), which only
verdicts teach. Without any assumption q = odds(h)·(1 − e)/e, where e(x) is the chance that a
positive is labeled. Random labeling makes e constant. Otherwise e is usually simple, so a logistic
regression on a few hundred verdicts can bend the assumed q into the true one.

No such bend lifts a kind of positive that was never labeled, whose assumed q is nearly 0. So a
document or a picture has a second way to be positive: it looks like those that the model missed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from pu_keras.data.inputs.spec import Column
from pu_keras.data.pudata import PUData
from pu_keras.estimates.calibration import calibrate, given_unlabeled
from pu_keras.estimates.prior import point_prior
from pu_keras.estimates.scores import HeldOut
from pu_keras.estimates.similarity import Similarity
from pu_keras.estimates.verdicts import Verdicts

DOUBT_OF_OFFSET, DOUBT_OF_SLOPES = 2.5, 0.5
"""How far the offset and the slopes are expected to lie from those of random labeling."""
COLUMN_PENALTY = 3.0
"""The L1 penalty on each column's weight, for 200 verdicts. Labeling follows few columns."""
MOST_CATEGORIES = 12
NEW_KIND, DOUBT_OF_NEW_KIND = (-5.0, 2.0), (2.0, 1.5)
"""The offset and the slope that are expected of the second way, and how far off they may be."""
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
    """A chance that is the assumed one bent, or else that of a new kind.

    Attributes:
        weights: Those of an offset, of two functions of the assumed chance, and of the columns.
        new_kind: The offset and the slope of the likeness to the missed positives.
    """

    weights: np.ndarray
    new_kind: np.ndarray

    @classmethod
    def fit(
        cls,
        assumed: np.ndarray,
        features: np.ndarray,
        positive: np.ndarray,
        like_missed: np.ndarray | None = None,
    ) -> "Correction":
        """Fits the reviewed rows' verdicts, starting from the belief that `assumed` is right."""
        x = _terms(assumed)
        penalties = np.full(features.shape[1], COLUMN_PENALTY * np.sqrt(max(len(x), 50) / 200))
        weights = _fitted(x, positive, features, penalties, like_missed).weights
        # A column that clearly matters is then shrunk less, and the others no less.
        lighter = penalties / (0.75 + 2.5 * np.abs(weights[x.shape[1] :]))
        return _fitted(x, positive, features, lighter, like_missed)

    def __call__(
        self, assumed: np.ndarray, features: np.ndarray, like_missed: np.ndarray | None = None
    ) -> np.ndarray:
        bent = expit(np.hstack([_terms(assumed), features]) @ self.weights)
        if like_missed is None:
            return bent
        return bent + (1 - bent) * expit(self.new_kind[0] + self.new_kind[1] * like_missed)


def _terms(assumed: np.ndarray) -> np.ndarray:
    """The second function is 0 for unlikely rows, so that it bends the top alone."""
    z = log_odds(assumed)
    return np.stack([np.ones(len(z)), z, np.logaddexp(0, z)], axis=1)


def _fitted(
    x: np.ndarray,
    y: np.ndarray,
    sparse: np.ndarray,
    penalties: np.ndarray,
    like_missed: np.ndarray | None,
) -> Correction:
    """The likeliest correction, from the `_terms` in `x` and the columns in `sparse`.

    The columns' weights are pulled towards 0 by L1 `penalties`, and the others to what is expected.
    """
    belief = np.array([*NEW_KIND, 0.0, 1.0, 0.0])
    doubt = np.array([*DOUBT_OF_NEW_KIND, DOUBT_OF_OFFSET, DOUBT_OF_SLOPES, DOUBT_OF_SLOPES])
    penalties, dense, precision = np.tile(penalties, 2), len(belief), doubt**-2.0
    design = np.hstack([x, sparse, -sparse])  # each weight as two positive parts

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        z, away = design @ weights[2:], weights[:dense] - belief
        new = -np.inf if like_missed is None else weights[0] + weights[1] * like_missed
        log_negative = np.minimum(log_expit(-z) + log_expit(-new), -1e-100)
        chance = -np.expm1(log_negative)
        value = -(y * np.log(chance) + (1 - y) * log_negative).sum()
        value += precision @ away**2 / 2 + penalties @ weights[dense:]
        by_z, by_new = (expit(way) * (1 - y / chance) for way in (z, new))
        slopes = by_new.sum(), 0 if like_missed is None else by_new @ like_missed
        return value, np.append(slopes, by_z @ design) + np.append(precision * away, penalties)

    start = np.append(belief, np.zeros(len(penalties)))
    bounds = [(None, None)] * dense + [(0, None)] * len(penalties)
    fit = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x
    return Correction(np.append(fit[2:dense], np.subtract(*np.split(fit[dense:], 2))), fit[:2])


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

    likeness: Similarity

    def fitted(
        self, assumed: np.ndarray, rows: np.ndarray, targets: np.ndarray
    ) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """Learns the `targets` of `rows`. The result takes positions and their `columns`."""
        if not self.likeness.applies:
            fit = Correction.fit(assumed[rows], self.columns(rows), targets)
            return lambda at, columns: fit(assumed[at], columns)
        looks, like_missed = self._looks(assumed, rows, targets)
        features = np.column_stack([self.columns(rows), looks[rows]])
        fit = Correction.fit(assumed[rows], features, targets, like_missed[rows])
        return lambda at, columns: fit(
            assumed[at], np.column_stack([columns, looks[at]]), like_missed[at]
        )

    def _looks(self, assumed: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """How much each row is like the positives, and like those that the model missed."""
        random = np.random.default_rng(0)
        labeled = random.permutation(self.likeness.data.positive)[: max(10, int(targets.sum()))]
        both = np.column_stack([targets, targets * (1 - assumed[rows])])
        both = np.vstack([both, np.tile([1, 0], (len(labeled), 1))])
        order = random.permutation(len(both))
        found = self.likeness.held_out_fit(np.append(rows, labeled)[order], both[order])
        found = (found - np.median(found, axis=0)) / (found.std(axis=0) + 1e-9)
        return (found * (LOOKS, 1)).T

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
        Corrector(Similarity(data, vectors)),
        teaching_rows(verdicts, assumed),
    )
    others = (folds[rows] != k for k in range(folds.max() + 1))
    fits = [corrector.fitted(assumed, rows[kept], targets[kept]) for kept in others]
    chances, width = np.empty((len(fits), len(data)), np.float32), corrector.columns(rows).shape[1]
    for part in np.array_split(np.arange(len(data)), len(data) * width // 2**22 + 1):
        columns = corrector.columns(part)
        chances[:, part] = [fit(part, columns) for fit in fits]
    return chances
