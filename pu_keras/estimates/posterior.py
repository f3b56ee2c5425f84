"""Draws of how many positives each cell of rows holds. Every figure is a sum over them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from pu_keras.estimates.scores import Estimate, HeldOut, decision_metrics

DRAWS = 1000
DRAWN_SINGLY = 200
"""So many of the largest amounts are drawn one by one. The others' sum is nearly normal."""
METRICS = ("prior", "accuracy", "precision", "recall", "f1", "auc")
TAIL, TAIL_OF_METRICS = 0.02, 0.01
"""The share of the draws that each end of a 95% interval leaves out. No draw knows that the models
and the threshold were chosen on the same rows."""
SCALE_DOUBT = 0.2
"""How far, in log-odds, the classifier may stand from the models that made the held-out scores."""
GAIN = (0.04, 0.14)
"""The mean and the deviation of what it gains over them, in the log-odds of an error."""


class ScoredRows(NamedTuple):
    """Rising scores, and how many rows each stands for: known to be of either class, or open."""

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
        """The positive, the negative and the open rows in each cell."""
        return [binned(self.scores, edges, weights) for weights in self[1:]]


@dataclass(frozen=True, eq=False)
class Posterior:
    """What the open rows may be.

    Attributes:
        edges: The scores between the cells.
        rates: For each draw and cell, the share of the open rows that is positive.
        chances: For each of the `rows`, the estimate of that share. They give each figure's
            estimate, and `rates` its interval.
        worth: How many independent observations one row is worth.
        out_of_fold: Whether the scores came from other models than the one that ships.
        ranked: The open rows' scores in the order of the suspects, if that isn't theirs.
    """

    rows: ScoredRows
    edges: np.ndarray
    rates: np.ndarray
    chances: np.ndarray
    worth: float = 1.0
    out_of_fold: bool = False
    ranked: np.ndarray | None = None

    @cached_property
    def _sizes(self) -> np.ndarray:
        """The open rows in each cell."""
        return binned(self.rows.scores, self.edges, self.rows.open)

    @cached_property
    def _counts(self) -> np.ndarray:
        """For each draw and cell, how many of the open rows are positive."""
        whole = np.ceil(self._sizes - 1e-6).astype(int)
        drawn = np.random.default_rng(0).binomial(whole, self.rates)
        return drawn * self._sizes / np.maximum(whole, 1)

    @cached_property
    def totals(self) -> np.ndarray:
        """How many positives to expect among the open rows: the estimate, and then each draw's."""
        return np.append(self.chances @ self.rows.open, self.rates @ self._sizes)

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

        estimate = (self.chances * self.rows.open) @ taken(self.rows.open)
        drawn = self._counts @ taken(self._sizes)
        return Estimate(*map(round, _spanning(estimate, drawn)))

    def total(self, scores: np.ndarray, amounts: np.ndarray) -> Estimate:
        """The sum of the `amounts` of the positives, among open rows with these `scores`."""
        random, order = np.random.default_rng(0), np.argsort(-amounts, kind="stable")
        large, rest = order[:DRAWN_SINGLY], order[DRAWN_SINGLY:]
        rates = self.rates[:, np.searchsorted(self.edges, scores[large], "right")]
        drawn = (random.random(rates.shape) < rates) @ amounts[large]
        sums, squares = (binned(scores[rest], self.edges, amounts[rest] ** n) for n in (1, 2))
        drawn += random.normal(self.rates @ sums, np.sqrt(self.rates * (1 - self.rates) @ squares))
        return _spanning(self.chance(scores) @ amounts, np.clip(drawn, 0, amounts.sum()))

    def chance(self, scores: np.ndarray) -> np.ndarray:
        """The chance that an open row with each of these scores is positive."""
        return np.interp(scores, self.rows.scores, self.chances)

    @property
    def classes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rising scores, and how many positives and negatives each is estimated to stand for."""
        scores, positive, negative, open_ = self.rows
        return scores, positive + open_ * self.chances, negative + open_ * (1 - self.chances)

    def precision_recall(self, target: float | None = None) -> tuple[np.ndarray, ...]:
        """Rising scores, and the estimated precision and recall when each is the cut."""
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
        drawn = self._drawn_metrics(cut, target)
        prior = self.prior if target is None else Estimate(target, target, target)
        found = {name: _spanning(point[name], drawn[name], TAIL_OF_METRICS) for name in point}
        return {"prior": prior} | found

    def _estimated_metrics(self, cuts: Any, target: float | None) -> dict[str, Any]:
        scores, positives, negatives = self.classes
        recall, alarms = (
            np.append(np.cumsum(side[::-1])[::-1], 0)[np.searchsorted(scores, cuts)]
            / max(side.sum(), 1e-12)
            for side in (positives, negatives)
        )
        return decision_metrics(recall, alarms, target or positives.sum() / self._size)

    def _drawn_metrics(self, cut: float, target: float | None) -> dict[str, np.ndarray]:
        random, edges = np.random.default_rng(0), np.union1d(self.edges, [cut])
        first_flagged = np.searchsorted(edges, cut, "right")
        positive, negative, open_ = self.rows.binned(edges)
        rates = self.rates[:, np.searchsorted(self.edges, np.append(-np.inf, edges), "right")]
        sides = np.stack([positive + open_ * rates, negative + open_ * (1 - rates)]) * self.worth
        # Jeffreys' half a row on each side of the cut: that no error was seen proves little.
        sides[..., first_flagged - 1 : first_flagged + 1] += 0.5
        sides = random.gamma(sides)  # other rows of the same population
        positives, negatives = sides.sum(axis=-1)
        recall, alarms = sides[..., first_flagged:].sum(axis=-1) / sides.sum(axis=-1)
        auc = _auc(*sides)
        if self.out_of_fold:
            gain, lean = random.normal(*GAIN, DRAWS), random.normal(0, SCALE_DOUBT / 2, DRAWS)
            recall, alarms = expit(logit(recall) + gain + lean), expit(logit(alarms) - gain + lean)
            auc = expit(logit(auc) + 1.5 * gain)
        prior = positives / (positives + negatives) if target is None else target
        return decision_metrics(recall, alarms, prior) | {"auc": auc}

    def with_totals(self, totals: np.ndarray) -> "Posterior":
        """The draws with all odds multiplied by the factors that give them these `totals`."""
        chances = to_totals(log_odds(self.chances)[None], self.rows.open, totals[:1])[0]
        rates = to_totals(log_odds(self.rates), self._sizes, totals[1:])
        return replace(self, chances=chances, rates=rates)

    def without_picked(self, picked: ScoredRows) -> "Posterior":
        """The draws, if their rates were those of the open and the `picked` rows together.

        Whoever picks rows may know more than the score does, so their verdicts say nothing about
        similar rows. They only use up a part of the positives that there are. But where little is
        left open, that difference is mostly noise, and more draws keep their rates.
        """
        sizes = sum(picked.binned(self.edges))
        if not np.any(sizes):
            return self
        chances = self.chance(picked.scores) @ (picked.positive + picked.negative)
        expected = np.append(chances, self.rates @ sizes)
        trust = min(1.0, 2 * self.totals[0] / (self.totals[0] + expected[0] + 1e-9))
        used = np.append(trust, np.random.default_rng(1).random(DRAWS) < max(trust, 0.2))
        totals = self.totals + used * (expected - picked.positive.sum())
        totals[0] = max(totals[0], self.totals[0] / 2)  # so many finds show that it was too low
        return self.with_totals(totals)

    def carried_to(self, rows: ScoredRows) -> "Posterior":
        """The draws for new `rows`, whose classes look as they did, in shares that may have moved.

        The mean chance of a row is linear in the share of positives, which gives that share
        (Forman's adjusted count, 2005). The estimate follows only a move that is beyond doubt.
        """
        old, new = sum(self.rows.binned(self.edges)), sum(rows.binned(self.edges))
        rates, count = self._rates_of_all_rows(), np.sum(new)
        chance, size = rates[0], np.sum(old)
        moved = chance @ (new / count - old / size)
        spread = (chance - chance @ old / size) ** 2 @ old / size
        by_luck = np.sqrt(spread * (1 / (size * self.worth) + 1 / count))
        doubt = np.hypot(by_luck, SCALE_DOUBT * (chance * (1 - chance)) @ new / count)
        believed = moved * (1 - (2 * doubt / moved) ** 4) if abs(moved) > 2 * doubt else 0.0

        random = np.random.default_rng(2)
        moves = np.append(believed, random.normal(moved, doubt, DRAWS))
        means = [(s * old) @ chance / (s @ old + 1e-9) for s in (rates, 1 - rates)]
        shares = rates @ old / size + moves / np.maximum(means[0] - means[1], 1e-3)
        shares[0] += moved - believed  # so that without a move, it is the sum of the chances

        sharpened = expit(log_odds(rates[1:]) * np.exp(random.normal(*GAIN, (DRAWS, 1))))
        all_open = ScoredRows.of(rows.scores, np.zeros(len(rows.scores)), sum(rows[1:]))
        cells = np.searchsorted(self.edges, rows.scores, "right")
        whole = Posterior(all_open, self.edges, sharpened, chance[cells]).with_totals(
            shares * count
        )
        return replace(whole, rows=rows).without_picked(rows._replace(open=0 * rows.open))

    def _rates_of_all_rows(self) -> np.ndarray:
        """Each cell's share of positives, known ones included: the estimate, then the draws."""
        positive, negative, open_ = self.rows.binned(self.edges)
        hidden = binned(self.rows.scores, self.edges, self.chances * self.rows.open)
        estimate = hidden + 1e-9 * self.rates.mean(axis=0)  # for a cell without any row
        found = np.vstack([estimate, self.rates * (open_ + 1e-9)])
        return (positive + found) / (positive + negative + open_ + 1e-9)


def binned(scores: np.ndarray, edges: np.ndarray, weights: Any = None) -> np.ndarray:
    """The number of `scores`, or the sum of their weights, in each cell. An edge starts a cell."""
    cells = np.searchsorted(edges, scores, "right")
    return np.bincount(cells, weights, len(edges) + 1).astype(float)


def cell_edges(held: HeldOut) -> np.ndarray:
    """Cuts the scores of the labeled rows and of the others into even parts, and the top finer."""
    sides = held.positive, held.unlabeled
    even = [np.quantile(side, np.arange(1, 25) / 25, method="lower") for side in sides]
    top = held.unlabeled[-np.minimum(10 * 2 ** np.arange(20), len(held.unlabeled))]
    tail = np.quantile(held.positive, [0, 0.005, 0.01, 0.02], method="lower")
    # Edges lie between scores, so that a rounding error moves no row into another cell.
    distinct = np.unique(np.concatenate(sides))
    distinct = distinct[np.diff(distinct, prepend=-np.inf) > 1e-9 * (1 + abs(distinct))]
    starts = np.setdiff1d(np.digitize(np.concatenate([*even, top, tail]), distinct) - 1, [0])
    return (distinct[starts - 1] + distinct[starts]) / 2


def log_odds(chances: np.ndarray) -> np.ndarray:
    return logit(np.clip(chances, 1e-9, 1 - 1e-4))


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
    """From each class's counts in rising cells on the last axis."""
    ordered = (positives * (np.cumsum(negatives, axis=-1) - negatives / 2)).sum(axis=-1)
    return ordered / np.maximum(positives.sum(axis=-1) * negatives.sum(axis=-1), 1e-12)


def _spanning(estimate: float, draws: np.ndarray, tail: float = TAIL) -> Estimate:
    low, high = np.quantile(draws, (tail, 1 - tail)).tolist()
    high = 1.0 if 0.998 < high < 1 else high  # draws only come near a share that rows really reach
    return Estimate(float(estimate), min(low, float(estimate)), max(high, float(estimate)))
