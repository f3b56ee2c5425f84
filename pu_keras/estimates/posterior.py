"""The posterior of which open rows are positive. Every count, value and metric is a sum over it.

An open row has neither a label nor a verdict. Rows are grouped into about 50 bins by their score,
and each posterior sample gives the rate of positives among each bin's open rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from pu_keras.estimates.scores import Estimate, HeldOut, decision_metrics

POSTERIOR_SAMPLES = 1000
"""The number of posterior samples."""
LARGEST_AMOUNTS = 200
"""So many of the largest amounts are simulated one by one. The others' sum is nearly normal."""
METRICS = ("prior", "accuracy", "precision", "recall", "f1", "auc")
TAIL = 0.02
"""The share of the samples that each end of a count's 95% interval leaves out. It is 2.5% less the
standard error of that share among 1,000 samples, √(0.025 · 0.975 / 1000) = 0.5%."""
TAIL_OF_METRICS = TAIL / 2
"""No sample knows that the model and the threshold were chosen on the same rows. This margin for
that is judged by the metrics' coverage in `benchmarks/figures.py`."""
REFIT_SHIFT = 0.2
"""The standard deviation, in log-odds, of the shift between the scores of the final model and those
of the folds' models. `benchmarks/constants.py refit` measures it."""
REFIT_GAIN = (0.04, 0.14)
"""The mean and the standard deviation of how much lower the final model's log-odds of an error are
than those of the folds' models. `benchmarks/constants.py refit` measures them."""


class ScoredRows(NamedTuple):
    """Sorted scores, with the number of known positive, known negative and open rows at each."""

    scores: np.ndarray
    positive: np.ndarray
    negative: np.ndarray
    open: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, signs: np.ndarray, weights: Any = 1.0) -> "ScoredRows":
        """From each row's score and its sign: 1 for positive, -1 for negative and 0 for open."""
        order = np.argsort(scores, kind="stable")
        return cls(scores[order], *(((signs == s) * weights)[order] for s in (1, -1, 0)))

    def binned(self, edges: np.ndarray) -> list[np.ndarray]:
        """The positive, the negative and the open rows in each bin."""
        return [binned(self.scores, edges, weights) for weights in self[1:]]


@dataclass(frozen=True, eq=False)
class Posterior:
    """Posterior samples of the rate of positives among the open rows, and a point estimate.

    Attributes:
        edges: The scores between the bins.
        rates: For each posterior sample and bin, the share of the open rows that is positive.
        probabilities: For each of the `rows`, the estimate of that share. These give each figure's
            point estimate, and `rates` give its interval.
        independence: The effective number of observations in one row. Below 1 for grouped rows.
        out_of_fold: Whether the scores came from other models than the final one.
        ranked: The open rows' scores in the order of the suspects, if that is not by score.
    """

    rows: ScoredRows
    edges: np.ndarray
    rates: np.ndarray
    probabilities: np.ndarray
    independence: float = 1.0
    out_of_fold: bool = False
    ranked: np.ndarray | None = None

    @cached_property
    def _sizes(self) -> np.ndarray:
        """The open rows in each bin."""
        return binned(self.rows.scores, self.edges, self.rows.open)

    @cached_property
    def _counts(self) -> np.ndarray:
        """For each posterior sample and bin, how many of the open rows are positive."""
        whole = np.ceil(self._sizes - 1e-6).astype(int)
        samples = np.random.default_rng(0).binomial(whole, self.rates)
        return samples * self._sizes / np.maximum(whole, 1)

    @cached_property
    def totals(self) -> np.ndarray:
        """The expected positives among the open rows: the point estimate, then each sample's."""
        return np.append(self.probabilities @ self.rows.open, self.rates @ self._sizes)

    @property
    def open_rows(self) -> int:
        return round(self.rows.open.sum())

    @property
    def hidden(self) -> Estimate:
        """How many of the open rows are positive."""
        return Estimate(*map(round, _spanning(self.totals[0], self._counts.sum(axis=1))))

    @property
    def prior(self) -> Estimate:
        """The share of all rows that is positive."""
        hidden = _spanning(self.totals[0], self._counts.sum(axis=1))
        return Estimate(*((self.rows.positive.sum() + np.array(hidden)) / self._size).tolist())

    @property
    def _size(self) -> float:
        return float(sum(weights.sum() for weights in self.rows[1:]))

    def hits(self, checked: int) -> Estimate:
        """How many positives the `checked` highest open rows hold."""
        if self.ranked is not None and checked < len(self.ranked):
            return Estimate(*map(round, self.total(self.ranked[:checked], np.ones(checked))))

        def taken(sizes: np.ndarray) -> np.ndarray:
            above = sizes.sum() - np.cumsum(sizes)
            return np.clip((checked - above) / np.maximum(sizes, 1e-9), 0, 1)

        estimate = (self.probabilities * self.rows.open) @ taken(self.rows.open)
        samples = self._counts @ taken(self._sizes)
        return Estimate(*map(round, _spanning(estimate, samples)))

    def total(self, scores: np.ndarray, amounts: np.ndarray) -> Estimate:
        """The sum of the `amounts` of the positives, among open rows with these `scores`."""
        random, order = np.random.default_rng(0), np.argsort(-amounts, kind="stable")
        large, rest = order[:LARGEST_AMOUNTS], order[LARGEST_AMOUNTS:]
        rates = self.rates[:, np.searchsorted(self.edges, scores[large], "right")]
        samples = (random.random(rates.shape) < rates) @ amounts[large]
        sums, squares = (binned(scores[rest], self.edges, amounts[rest] ** n) for n in (1, 2))
        samples += random.normal(
            self.rates @ sums, np.sqrt(self.rates * (1 - self.rates) @ squares)
        )
        return _spanning(self.probability(scores) @ amounts, np.clip(samples, 0, amounts.sum()))

    def probability(self, scores: np.ndarray) -> np.ndarray:
        """The probability that an open row with each of these scores is positive."""
        return np.interp(scores, self.rows.scores, self.probabilities)

    @property
    def classes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sorted scores, and the estimated numbers of positives and negatives at each."""
        scores, positive, negative, open_ = self.rows
        return (
            scores,
            positive + open_ * self.probabilities,
            negative + open_ * (1 - self.probabilities),
        )

    def precision_recall(self, target: float | None = None) -> tuple[np.ndarray, ...]:
        """Thresholds on the score, and the estimated precision and recall at each."""
        scores, positives, _ = self.classes
        shares = np.linspace(0.001, 0.999, 500) * positives.sum()
        cuts = np.unique(scores[np.searchsorted(np.cumsum(positives), shares)])
        found = self._estimated_metrics(cuts, target)
        return cuts, found["precision"], found["recall"]

    def metrics(self, cut: float, target: float | None = None) -> dict[str, Estimate]:
        """The prior and the metrics in the rows' population, if scores from `cut` on are flagged.

        With a `target`, they are for a population that has that prior.
        """
        scores, *sides = self.classes
        point = self._estimated_metrics(cut, target)
        point["auc"] = _auc(*(binned(scores, np.unique(scores), side) for side in sides))
        samples = self._sampled_metrics(cut, target)
        prior = self.prior if target is None else Estimate(target, target, target)
        found = {name: _spanning(point[name], samples[name], TAIL_OF_METRICS) for name in point}
        return {"prior": prior} | found

    def _estimated_metrics(self, cuts: Any, target: float | None) -> dict[str, Any]:
        scores, positives, negatives = self.classes
        recall, alarms = (
            np.append(np.cumsum(side[::-1])[::-1], 0)[np.searchsorted(scores, cuts)]
            / max(side.sum(), 1e-12)
            for side in (positives, negatives)
        )
        return decision_metrics(recall, alarms, target or positives.sum() / self._size)

    def _sampled_metrics(self, cut: float, target: float | None) -> dict[str, np.ndarray]:
        random, edges = np.random.default_rng(0), np.union1d(self.edges, [cut])
        first_flagged = np.searchsorted(edges, cut, "right")
        positive, negative, open_ = self.rows.binned(edges)
        rates = self.rates[:, np.searchsorted(self.edges, np.append(-np.inf, edges), "right")]
        sides = (
            np.stack([positive + open_ * rates, negative + open_ * (1 - rates)]) * self.independence
        )
        # Jeffreys' prior: half a row on each side of the threshold, so that no rate is exactly 0.
        sides[..., first_flagged - 1 : first_flagged + 1] += 0.5
        sides = random.gamma(sides)  # the Bayesian bootstrap, for new rows of the population
        positives, negatives = sides.sum(axis=-1)
        recall, alarms = sides[..., first_flagged:].sum(axis=-1) / sides.sum(axis=-1)
        auc = _auc(*sides)
        if self.out_of_fold:
            gain, lean = (
                random.normal(*REFIT_GAIN, POSTERIOR_SAMPLES),
                random.normal(0, REFIT_SHIFT / 2, POSTERIOR_SAMPLES),
            )
            recall, alarms = expit(logit(recall) + gain + lean), expit(logit(alarms) - gain + lean)
            auc = expit(logit(auc) + 1.5 * gain)
        prior = positives / (positives + negatives) if target is None else target
        return decision_metrics(recall, alarms, prior) | {"auc": auc}

    def with_totals(self, totals: np.ndarray) -> "Posterior":
        """The posterior with the odds of the estimate and of each sample scaled to these totals."""
        probabilities = to_totals(log_odds(self.probabilities)[None], self.rows.open, totals[:1])[0]
        rates = to_totals(log_odds(self.rates), self._sizes, totals[1:])
        return replace(self, probabilities=probabilities, rates=rates)

    def without_picked(self, picked: ScoredRows) -> "Posterior":
        """The posterior of the open rows, if `rates` were those of open and `picked` rows together.

        Whoever picks rows may know more than the score does, so their verdicts say nothing about
        similar rows. The positives among them are only subtracted from the total. Where few rows
        are left open, that difference is mostly noise, so more of the samples keep their rates.
        """
        sizes = sum(picked.binned(self.edges))
        if not np.any(sizes):
            return self
        probabilities = self.probability(picked.scores) @ (picked.positive + picked.negative)
        expected = np.append(probabilities, self.rates @ sizes)
        trust = min(1.0, 2 * self.totals[0] / (self.totals[0] + expected[0] + 1e-9))
        used = np.append(
            trust, np.random.default_rng(1).random(POSTERIOR_SAMPLES) < max(trust, 0.2)
        )
        totals = self.totals + used * (expected - picked.positive.sum())
        totals[0] = max(totals[0], self.totals[0] / 2)  # so many finds show that it was too low
        return self.with_totals(totals)

    def carried_to(self, rows: ScoredRows) -> "Posterior":
        """The posterior for new `rows` under label shift: only the share of positives may differ.

        The rows' mean probability is linear in that share, which identifies it (the adjusted count
        of Forman 2005). The point estimate follows only a shift of over two standard errors.
        """
        old, new = sum(self.rows.binned(self.edges)), sum(rows.binned(self.edges))
        rates, count = self._rates_of_all_rows(), np.sum(new)
        probability, size = rates[0], np.sum(old)
        moved = probability @ (new / count - old / size)
        spread = (probability - probability @ old / size) ** 2 @ old / size
        sampling_error = np.sqrt(spread * (1 / (size * self.independence) + 1 / count))
        doubt = np.hypot(
            sampling_error, REFIT_SHIFT * (probability * (1 - probability)) @ new / count
        )
        believed = moved * (1 - (2 * doubt / moved) ** 4) if abs(moved) > 2 * doubt else 0.0

        random = np.random.default_rng(2)
        moves = np.append(believed, random.normal(moved, doubt, POSTERIOR_SAMPLES))
        means = [(s * old) @ probability / (s @ old + 1e-9) for s in (rates, 1 - rates)]
        shares = rates @ old / size + moves / np.maximum(means[0] - means[1], 1e-3)
        shares[0] += moved - believed  # so that without a move, it is the sum of the probabilities

        sharpened = expit(
            log_odds(rates[1:]) * np.exp(random.normal(*REFIT_GAIN, (POSTERIOR_SAMPLES, 1)))
        )
        all_open = ScoredRows.of(rows.scores, np.zeros(len(rows.scores)), sum(rows[1:]))
        bins = np.searchsorted(self.edges, rows.scores, "right")
        whole = Posterior(all_open, self.edges, sharpened, probability[bins]).with_totals(
            shares * count
        )
        return replace(whole, rows=rows).without_picked(rows._replace(open=0 * rows.open))

    def _rates_of_all_rows(self) -> np.ndarray:
        """Each bin's share of positives, known ones included: the estimate, then the samples."""
        positive, negative, open_ = self.rows.binned(self.edges)
        hidden = binned(self.rows.scores, self.edges, self.probabilities * self.rows.open)
        estimate = hidden + 1e-9 * self.rates.mean(axis=0)  # for a bin without any row
        found = np.vstack([estimate, self.rates * (open_ + 1e-9)])
        return (positive + found) / (positive + negative + open_ + 1e-9)


def binned(scores: np.ndarray, edges: np.ndarray, weights: Any = None) -> np.ndarray:
    """The number of `scores`, or the sum of their weights, in each bin. An edge starts a bin."""
    bins = np.searchsorted(edges, scores, "right")
    return np.bincount(bins, weights, len(edges) + 1).astype(float)


def bin_edges(held: HeldOut) -> np.ndarray:
    """The bins' edges: 25 quantiles each of the labeled and the other rows, and finer tails."""
    sides = held.positive, held.unlabeled
    even = [np.quantile(side, np.arange(1, 25) / 25, method="lower") for side in sides]
    top = held.unlabeled[-np.minimum(10 * 2 ** np.arange(20), len(held.unlabeled))]
    tail = np.quantile(held.positive, [0, 0.005, 0.01, 0.02], method="lower")
    # Edges lie between scores, so that a rounding error moves no row into another bin.
    distinct = np.unique(np.concatenate(sides))
    distinct = distinct[np.diff(distinct, prepend=-np.inf) > 1e-9 * (1 + abs(distinct))]
    starts = np.setdiff1d(np.digitize(np.concatenate([*even, top, tail]), distinct) - 1, [0])
    return (distinct[starts - 1] + distinct[starts]) / 2


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """The logit, clipped so that it is finite."""
    return logit(np.clip(probabilities, 1e-9, 1 - 1e-4))


def to_totals(
    values: np.ndarray, sizes: np.ndarray, totals: np.ndarray, link: Callable[..., Any] = expit
) -> np.ndarray:
    """`link(values + shift)`, with each row shifted until `sizes` of it sum to its total."""
    shift, step = np.zeros((len(values), 1)), 16.0
    for _ in range(18):
        shift += np.where(link(values + shift) @ sizes < totals, step, -step)[:, None]
        step /= 2
    return link(values + shift)


def _auc(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """The AUC, from each class's counts in the bins, which lie along the last axis."""
    ordered = (positives * (np.cumsum(negatives, axis=-1) - negatives / 2)).sum(axis=-1)
    return ordered / np.maximum(positives.sum(axis=-1) * negatives.sum(axis=-1), 1e-12)


def _spanning(estimate: float, samples: np.ndarray, tail: float = TAIL) -> Estimate:
    """The samples' equal-tailed interval, widened where needed to hold the point estimate."""
    low, high = np.quantile(samples, (tail, 1 - tail)).tolist()
    high = (
        1.0 if 0.998 < high < 1 else high
    )  # samples only come near a share that rows really reach
    return Estimate(float(estimate), min(low, float(estimate)), max(high, float(estimate)))
