"""The figures that follow from a reviewed sample, however the labeled rows were chosen."""

from dataclasses import asdict, dataclass, fields
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np

from pu_keras.data.pudata import PUData
from pu_keras.labeling.base import Labeling, Stored
from pu_keras.labeling.calibration import Calibration, calibrate_to
from pu_keras.labeling.quality import rates
from pu_keras.labeling.scores import Estimate, HeldOut
from pu_keras.labeling.tallies import DRAWS, Tallies, binned
from pu_keras.labeling.verdicts import Verdicts

TAIL, TAIL_OF_METRICS = 0.025, 0.0125
"""The metrics' is smaller, since the model that ships is not quite those that scored the folds."""


@dataclass(frozen=True, eq=False)
class Reviewed(Labeling):
    """Labeled rows and verdicts are counted, and the sample speaks for the other rows.

    Attributes:
        given: The prior that the user gave, which replaces the review's.
        findings: What `review` returns.
    """

    basis = "review"
    held: HeldOut
    tallies: Tallies
    given: float | None = None
    findings: dict[str, Any] | None = None

    @classmethod
    def of(
        cls,
        scores: np.ndarray,
        chances: np.ndarray,
        data: PUData,
        verdicts: Verdicts,
        prior: float | None = None,
    ) -> "Reviewed":
        """From each row's held-out score, and the chance of each row whose class is unknown.

        `data` must hold each row once. A score is NaN where the scorer trained on the row, but
        every row with a verdict needs one.
        """
        known = verdicts.values != 0
        unknown, held = ~data.labeled & ~known, ~np.isnan(scores)
        rest = np.flatnonzero(unknown & held)
        rest = rest[np.argsort(scores[rest], kind="stable")]
        rounds = verdicts.rounds
        could_be_drawn = np.array([np.where(verdicts.drawn, 1, r.others_open) for r in rounds])
        for row, each in zip(could_be_drawn, rounds, strict=True):
            row[list(each.excluded)] = 0
        sample = np.concatenate([each.rows for each in rounds])
        tallies = Tallies(
            labeled=np.sort(scores[data.labeled & held]),
            rest=scores[rest],
            rest_chances=chances[rest],
            totals=np.array([data.n_positive * data.single_sample, unknown.sum()]),
            known=scores[known],
            known_positive=verdicts.values[known] > 0,
            known_open=could_be_drawn[:, known],
            sample=scores[sample],
            sample_values=verdicts.values[sample],
            sample_weights=np.concatenate([each.weights for each in rounds]),
            sample_rounds=np.repeat(np.arange(len(rounds)), [len(each.rows) for each in rounds]),
            incomplete=np.array([each.missing > 0 for each in rounds]),
            labeled_since=np.array([each.labeled_since for each in rounds], float),
        )
        return cls(HeldOut.of(scores, data), tallies, prior)

    @property
    def review(self) -> dict[str, Any] | None:
        return self.findings

    @property
    def prior_given(self) -> bool:  # type: ignore[override]
        return self.given is not None

    @property
    def prior(self) -> float:  # type: ignore[override]
        return self.given or self.reviewed_prior

    @cached_property
    def reviewed_prior(self) -> float:
        """The share of positives that the review finds."""
        _, positives, negatives = self._rows
        share = positives.sum() / (positives + negatives).sum()
        return float(np.clip(share, 1e-6, 1 - 1e-6))

    @property
    def informative(self) -> bool:
        return self.held.informative or self.estimates(0.0)["auc"].low > 0.55

    @cached_property
    def hidden(self) -> Estimate:
        tallies = self.tallies
        if self.given is not None:
            found = tallies.totals[0] + tallies.known_positive.sum()
            rows = tallies.totals.sum() + len(tallies.known)
            count = round(np.clip(self.given * rows - found, 0, tallies.totals[1]))
            return Estimate(count, count, count)
        random = np.random.default_rng(0)
        rest = binned(tallies.rest, tallies.edges)
        if tallies.rest_weight > 1:  # only a part was held out, so the cells' sizes are estimates
            rest = tallies.totals[1] * random.dirichlet(rest + 1e-9, DRAWS)
        shares = tallies.draw_rates(tallies.edges, 0)
        counts = random.binomial(np.rint(rest).astype(int), shares).sum(axis=-1)
        point = tallies.chances.sum() * tallies.rest_weight
        return Estimate(*map(round, _spanning(point, counts, TAIL)))

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rising scores, and how many positives and negatives each of them stands for."""
        return self._weighted(self.tallies.chances)

    def _weighted(self, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        t = self.tallies
        scores = np.concatenate([t.labeled, t.known, t.rest])
        labeled = np.full(len(t.labeled), t.labeled_weight)
        positives = np.concatenate([labeled, t.known_positive, t.rest_weight * chances])
        negatives = np.concatenate([0 * labeled, ~t.known_positive, t.rest_weight * (1 - chances)])
        order = np.argsort(scores, kind="stable")
        return scores[order], positives[order], negatives[order]

    def calibrate(self) -> Calibration:
        """Follows the model's smooth chances, since a single cell's rate is noisy."""
        calibration = calibrate_to(*self._weighted(self.tallies.rest_chances))
        return calibration.shifted(self.reviewed_prior, self.prior)

    def positive_scores(self) -> tuple[np.ndarray, np.ndarray]:
        scores, positives, _ = self._rows
        return scores, positives / positives.sum()

    def precision_recall(
        self, target: float | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scores, positives, negatives = self._rows
        shares = np.linspace(0, 0.998, 500) * positives.sum()
        cuts = np.unique(scores[np.searchsorted(np.cumsum(positives), shares)])
        recall, false_alarms = (
            np.cumsum(side[::-1])[::-1][np.searchsorted(scores, cuts)] / max(side.sum(), 1e-12)
            for side in (positives, negatives)
        )
        return cuts, _metrics(recall, false_alarms, target or self.prior)["precision"], recall

    def estimates(self, cut: float, target: float | None = None) -> dict[str, Estimate]:
        target = target or self.given
        scores, positives, negatives = self._rows
        edges = self._narrow_edges(cut)
        flagged = int(np.searchsorted(edges, cut, "right"))
        sides = binned(scores, edges, positives), binned(scores, edges, negatives)
        point = _figures(*sides, flagged, target)
        drawn = _figures(*self._draw(edges, cut), flagged, target)
        if target is None:  # the prior's interval doesn't depend on the cut
            drawn["prior"] = _figures(*self._draw(self.tallies.edges, None), 0, None)["prior"]
        drawn["auc"] = self._drawn_auc  # nor does the AUC's
        tails = dict.fromkeys(point, TAIL_OF_METRICS) | {"prior": TAIL}
        return {name: Estimate(*_spanning(point[name], drawn[name], tails[name])) for name in point}

    def _narrow_edges(self, cut: float) -> np.ndarray:
        sides = self._rows[0], self.held.positive
        by_quantile = [np.quantile(scores, np.linspace(0, 1, 60)) for scores in sides]
        return np.unique(np.concatenate([self.tallies.edges, [cut], *by_quantile]))

    @cached_property
    def _drawn_auc(self) -> np.ndarray:
        """Draws that lean apart at the middle verdict, and at the AUC's turning point.

        Above that point, a negative that proves positive raises the AUC. Below it, it lowers it.
        """
        scores, positives, negatives = self._rows
        total_p, total_n = max(positives.sum(), 1e-12), max(negatives.sum(), 1e-12)
        negatives_below = np.cumsum(negatives) / total_n
        positives_above = 1 - np.cumsum(positives) / total_p
        auc = positives @ negatives_below / total_p
        gain = (negatives_below - auc) / total_p - (positives_above - auc) / total_n
        cuts = self.tallies.edges[len(self.tallies.edges) // 2], scores[np.argmax(gain >= 0)]
        draws = (self._draw(self._narrow_edges(cut), cut) for cut in cuts)
        return np.concatenate([_figures(*sides, 0, None)["auc"] for sides in draws])

    def _draw(self, edges: np.ndarray, cut: float | None) -> tuple[np.ndarray, np.ndarray]:
        """Draws of the positives and negatives in each narrow bin between `edges`.

        Their first axis holds the ways in which the cells below and above the cut can lean.
        """
        t, random = self.tallies, np.random.default_rng(0)
        cells = t.edges if cut is None else np.union1d(t.edges, [cut])
        first_flagged = 0 if cut is None else int(np.searchsorted(cells, cut, "right"))
        leaning = t.draw_rates(cells, first_flagged)
        shares = np.stack(
            [
                np.hstack([below[:, :first_flagged], above[:, first_flagged:]])
                for below, above in product(leaning, repeat=2)
            ]
        )
        # Each bin takes its cell's draw, and keeps its place within the cell.
        cell = np.searchsorted(cells, np.append(-np.inf, edges), "right")
        own, mean = (
            binned(t.rest, e, t.chances) / (binned(t.rest, e) + 1e-9) for e in (edges, cells)
        )
        mean, shares = np.clip(mean, 1e-9, 1 - 1e-9)[cell], shares[..., cell]
        shares = np.where(
            shares < mean, own * shares / mean, 1 - (1 - own) * (1 - shares) / (1 - mean)
        )

        def resampled(scores: np.ndarray, total: float) -> np.ndarray:
            """Other rows of the same population would fill the bins a little differently."""
            worth = self.held.independence
            parts = random.dirichlet(worth * binned(scores, edges) + 1e-3, DRAWS)
            return parts * random.gamma(worth * total + 1e-9, 1 / worth, (DRAWS, 1))

        rest, found = resampled(t.rest, t.totals[1]), t.known_positive
        positives = resampled(t.labeled, t.totals[0]) + resampled(t.known[found], found.sum())
        negatives = resampled(t.known[~found], (~found).sum())
        return positives + rest * shares, negatives + rest * (1 - shares)

    def to_stored(self) -> Stored:
        facts = {
            "given": self.given,
            "findings": self.findings,
            "single_sample": self.held.single_sample,
            "independence": self.held.independence,
        }
        scores = {"positive": self.held.positive, "unlabeled": self.held.unlabeled}
        return facts, scores | asdict(self.tallies)

    @classmethod
    def from_stored(cls, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        scores = arrays["positive"], arrays["unlabeled"]
        held = HeldOut(*scores, facts["single_sample"], facts["independence"])
        tallies = Tallies(**{field.name: arrays[field.name] for field in fields(Tallies)})
        return cls(held, tallies, facts["given"], facts["findings"])


def _figures(
    positives: np.ndarray, negatives: np.ndarray, flagged: int, target: float | None
) -> dict[str, Any]:
    """The prior and the metrics, from each class's counts in rising bins on the last axis."""
    totals = [np.maximum(side.sum(axis=-1), 1e-12) for side in (positives, negatives)]
    prior = totals[0] / (totals[0] + totals[1]) if target is None else 0 * totals[0] + target
    recall = positives[..., flagged:].sum(axis=-1) / totals[0]
    false_alarms = negatives[..., flagged:].sum(axis=-1) / totals[1]
    ordered = (positives * (np.cumsum(negatives, axis=-1) - negatives / 2)).sum(axis=-1)
    auc = ordered / (totals[0] * totals[1])
    return {"prior": prior, **_metrics(recall, false_alarms, prior), "auc": auc}


def _metrics(recall: Any, false_alarms: Any, prior: Any) -> dict[str, Any]:
    return rates(recall, prior * recall + (1 - prior) * false_alarms, prior)


def _spanning(point: float, draws: np.ndarray, tail: float) -> tuple[float, float, float]:
    """The point, and an interval that holds it and each row of `draws` but for its tails."""
    lows, highs = np.quantile(draws, (tail, 1 - tail), axis=-1)
    # Draws only come near 0 and 1, which a few rows really reach. So the ends are rounded outwards.
    low, high = np.floor(1e4 * lows.min()) / 1e4, np.ceil(1e4 * highs.max() - 1e-6) / 1e4
    return float(point), float(min(point, low)), float(max(point, high))
