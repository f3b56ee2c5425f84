"""Corrects the probabilities for biased labeling, by a logistic regression on the verdicts.

Let h = Pr(labeled | x), which all rows teach, and q = Pr(positive | x, unlabeled), which only
verdicts teach. Without any assumption q = odds(h)·(1 − e)/e, where the propensity e(x) is the
probability that a positive is labeled. Random labeling makes e constant, which gives the *assumed*
q. Otherwise e is usually simple, so a few hundred verdicts can correct the assumed q.

No such correction lifts a kind of positive that was never labeled, whose assumed q is nearly 0. So
for documents and pictures a second term, joined by a noisy-or, rises with the similarity to the
positives that the model missed.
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

OFFSET_SD, SLOPE_SD = 2.5, 0.5
"""The prior standard deviations of the offset and the slopes, around those of random labeling."""
COLUMN_PENALTY = 3.0
"""The L1 penalty on each column's weight, for 200 verdicts. Labeling follows few columns."""
MOST_CATEGORIES = 12
NEW_KIND, NEW_KIND_SD = (-5.0, 2.0), (2.0, 1.5)
"""The prior means and standard deviations of the offset and the slope of the second term."""
SIMILARITY_SCALE = 4.0
"""The scale of the similarity to the positives. It is large, so that the L1 penalty spares it."""


@dataclass(frozen=True)
class RankScale:
    """Turns columns into features: a number into its standardized rank, a category one-hot."""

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
        for reference, is_category, found in zip(
            self.references, self.categorical, values.T, strict=True
        ):
            if is_category:
                parts.append(1.5 * (found[:, None] == reference))
            else:
                rank = np.where(np.isnan(found), 0.5, ranks(found, reference))
                parts.append(np.sqrt(12) * (rank[:, None] - 0.5))
        return np.hstack(parts)


def ranks(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The share of the sorted values `among` that lie below each value, with ties as halves."""
    below = np.searchsorted(among, values, "left") + np.searchsorted(among, values, "right")
    return below / (2 * max(1, len(among)))


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """The logit, clipped so that no row counts as certain."""
    return logit(np.clip(probabilities, 1e-5, 1 - 1e-3))


@dataclass(frozen=True)
class Correction:
    """The noisy-or of the corrected probability and the probability of a new kind of positive.

    Attributes:
        weights: Those of an offset, of two functions of the assumed logit, and of the columns.
        new_kind: The offset and the slope of the similarity to the missed positives.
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
        """Fits the reviewed rows' verdicts, with a prior centred on `assumed`."""
        x = _terms(assumed)
        penalties = np.full(features.shape[1], COLUMN_PENALTY * np.sqrt(max(len(x), 50) / 200))
        weights = _fitted(x, positive, features, penalties, like_missed).weights
        # The adaptive lasso: a column that clearly matters is shrunk less in a second fit.
        lighter = penalties / (0.75 + 2.5 * np.abs(weights[x.shape[1] :]))
        return _fitted(x, positive, features, lighter, like_missed)

    def __call__(
        self, assumed: np.ndarray, features: np.ndarray, like_missed: np.ndarray | None = None
    ) -> np.ndarray:
        corrected = expit(np.hstack([_terms(assumed), features]) @ self.weights)
        if like_missed is None:
            return corrected
        return corrected + (1 - corrected) * expit(
            self.new_kind[0] + self.new_kind[1] * like_missed
        )


def _terms(assumed: np.ndarray) -> np.ndarray:
    """An intercept, the logit, and its softplus, which changes the slope at the top alone."""
    z = log_odds(assumed)
    return np.stack([np.ones(len(z)), z, np.logaddexp(0, z)], axis=1)


def _fitted(
    x: np.ndarray,
    y: np.ndarray,
    sparse: np.ndarray,
    penalties: np.ndarray,
    like_missed: np.ndarray | None,
) -> Correction:
    """The posterior mode, from the `_terms` in `x` and the columns in `sparse`.

    The columns' weights are pulled towards 0 by L1 `penalties`, and the others to their priors.
    """
    prior_mean = np.array([*NEW_KIND, 0.0, 1.0, 0.0])
    prior_sd = np.array([*NEW_KIND_SD, OFFSET_SD, SLOPE_SD, SLOPE_SD])
    penalties, dense, precision = np.tile(penalties, 2), len(prior_mean), prior_sd**-2.0
    design = np.hstack([x, sparse, -sparse])  # each weight as two positive parts

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        z, away = design @ weights[2:], weights[:dense] - prior_mean
        new = -np.inf if like_missed is None else weights[0] + weights[1] * like_missed
        log_negative = np.minimum(log_expit(-z) + log_expit(-new), -1e-100)
        probability = -np.expm1(log_negative)
        value = -(y * np.log(probability) + (1 - y) * log_negative).sum()
        value += precision @ away**2 / 2 + penalties @ weights[dense:]
        by_z, by_new = (expit(way) * (1 - y / probability) for way in (z, new))
        slopes = by_new.sum(), 0 if like_missed is None else by_new @ like_missed
        return value, np.append(slopes, by_z @ design) + np.append(precision * away, penalties)

    start = np.append(prior_mean, np.zeros(len(penalties)))
    bounds = [(None, None)] * dense + [(0, None)] * len(penalties)
    fit = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x
    return Correction(np.append(fit[2:dense], np.subtract(*np.split(fit[dense:], 2))), fit[:2])


def teaching_rows(verdicts: Verdicts, assumed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions that a correction learns from, and their targets.

    A reviewer may skip the hard rows, so a skipped row's target is its assumed probability.
    """
    answered, sampled = np.flatnonzero(verdicts.teaching), verdicts.sampled
    skipped = sampled[verdicts.values[sampled] == 0]
    return np.append(answered, skipped), np.append(verdicts.values[answered] > 0, assumed[skipped])


def assumed_probabilities(scores: np.ndarray, data: PUData) -> np.ndarray:
    """Each row's probability of being positive if it is unlabeled, and the labeling was random."""
    held = HeldOut.of(scores, data)
    prior = max(point_prior(held), held.labeled_share)
    return given_unlabeled(calibrate(held, prior).probability(scores), held.labeled_share / prior)


@dataclass(frozen=True, eq=False)
class Corrector:
    """Corrects the assumed probabilities of the rows, by their columns and their similarity."""

    similarity: Similarity

    def fitted(
        self, assumed: np.ndarray, rows: np.ndarray, targets: np.ndarray
    ) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """Learns the `targets` of `rows`. The result takes positions and their `columns`."""
        if not self.similarity.applies:
            fit = Correction.fit(assumed[rows], self.columns(rows), targets)
            return lambda at, columns: fit(assumed[at], columns)
        like_positives, like_missed = self._similarities(assumed, rows, targets)
        features = np.column_stack([self.columns(rows), like_positives[rows]])
        fit = Correction.fit(assumed[rows], features, targets, like_missed[rows])
        return lambda at, columns: fit(
            assumed[at], np.column_stack([columns, like_positives[at]]), like_missed[at]
        )

    def _similarities(
        self, assumed: np.ndarray, rows: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Each row's similarity to the positives, and to those that the model missed."""
        random = np.random.default_rng(0)
        labeled = random.permutation(self.similarity.data.positive)[: max(10, int(targets.sum()))]
        both = np.column_stack([targets, targets * (1 - assumed[rows])])
        both = np.vstack([both, np.tile([1, 0], (len(labeled), 1))])
        order = random.permutation(len(both))
        found = self.similarity.held_out_fit(np.append(rows, labeled)[order], both[order])
        found = (found - np.median(found, axis=0)) / (found.std(axis=0) + 1e-9)
        return (found * (SIMILARITY_SCALE, 1)).T

    def columns(self, positions: np.ndarray) -> np.ndarray:
        data = self.similarity.data
        if not self._scale.references or not len(positions):
            return np.empty((len(positions), 0))
        return self._scale(data.spec.features(data.raw(positions))[1])

    @cached_property
    def _scale(self) -> RankScale:
        data = self.similarity.data
        return RankScale.of(*data.spec.features(data.raw(data.some_positions(20_000))))


def corrected_probabilities(
    assumed: np.ndarray,
    data: PUData,
    verdicts: Verdicts,
    folds: np.ndarray,
    vectors: np.ndarray | None = None,
) -> np.ndarray:
    """The corrected probabilities, of shape (folds, rows). Each line leaves out one fold."""
    corrector, (rows, targets) = (
        Corrector(Similarity(data, vectors)),
        teaching_rows(verdicts, assumed),
    )
    others = (folds[rows] != k for k in range(folds.max() + 1))
    fits = [corrector.fitted(assumed, rows[kept], targets[kept]) for kept in others]
    probabilities, width = (
        np.empty((len(fits), len(data)), np.float32),
        corrector.columns(rows).shape[1],
    )
    for part in np.array_split(np.arange(len(data)), len(data) * width // 2**22 + 1):
        columns = corrector.columns(part)
        probabilities[:, part] = [fit(part, columns) for fit in fits]
    return probabilities
