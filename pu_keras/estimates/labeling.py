"""`Labeling`: the held-out scores and the verdicts, and the one posterior that they give."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit

from pu_keras.data.pudata import PUData
from pu_keras.estimates import curves
from pu_keras.estimates.calibration import Calibration, calibrate, calibrate_to
from pu_keras.estimates.posterior import (
    POSTERIOR_SAMPLES,
    Posterior,
    ScoredRows,
    bin_edges,
    binned,
    log_odds,
    to_totals,
)
from pu_keras.estimates.prior import HIGHEST, point_prior
from pu_keras.estimates.sample import Sample, error_rate
from pu_keras.estimates.scores import Estimate, HeldOut
from pu_keras.estimates.verdicts import Judged, Verdicts

MOST_BIAS = 4.0
"""Without a review, ranges hold if the most obvious positives are at most this many times as likely
to be labeled as the average one. It is a stated condition, which no labels can test. Labeling a
positive in proportion to the k-th power of its rank gives k + 1, so this covers up to the cube."""
CUT_OFF_SHARE = MOST_BIAS / 10
"""From this labeled share c of the most obvious positives on, labels give no upper end. A bias of
`MOST_BIAS` means that c / `MOST_BIAS` of all positives are labeled, so a range that ended there
would rule out that only the surest tenth is labeled, which is PU-Bench's biased protocol.
`benchmarks/constants.py cut-off` tries other values."""
SMALL_SAMPLE_EXCESS = 4.0
"""Where classes overlap, the log of the best-bin prior is too high by about this over the number of
labeled rows. `benchmarks/constants.py labels` measures the bias with and without it."""
IMPURITY = (0.02, 1.1)
"""The best bin may hold negatives, which raise the log of the prior by an exponential amount. Its
mean is the first number plus the second over the square root of the number of labeled rows.
`benchmarks/constants.py labels` measures the low end's coverage with and without it."""
DRIFT = np.log(2) / 1.96
"""The standard deviation of the log of the number of positives in a batch without a sample. It
states the condition that, at 95%, the batch is within a factor of two of the older rows."""


@dataclass(frozen=True, eq=False)
class Labeling:
    """The evidence about a scorer's rows, and the posterior. It holds scores, and names no row.

    Attributes:
        held: The scores of labeled and other rows that the scorer didn't train on.
        prior: The share of positives in the training population, which the probabilities assume.
        prior_given: Whether the user gave it.
        totals: The population's labeled rows, and its open ones, which have neither a label nor a
            verdict. By default they are those of `held`.
        open: The held-out scores of open rows, if those are not all of `held.unlabeled`.
        judged: The rows that have a verdict or were sampled.
        labeled_since: How many rows have been labeled that were open when a sample was taken.
        unsampled: The share of the open rows that came after the samples, and how many fewer labels
            they have than the older rows would lead one to expect.
        opinions: See `Verdicts`.
        review: What a review found, for the report. See `review_findings`.
        trained_share: The weight of the positives in the scorer's loss, if known. See `calibrate`.
        most_bias: `MOST_BIAS`, or 1 to take the labeled positives for a random sample.
        allows_cut_off: Whether the ranges reach all rows where the labels may be a cut-off.
    """

    held: HeldOut
    prior: float
    prior_given: bool
    totals: tuple[int, int] | None = None
    open: np.ndarray | None = None
    judged: Judged = field(default_factory=lambda: Judged(*np.empty((4, 0))))
    labeled_since: float = 0.0
    unsampled: tuple[float, float] = (0.0, 0.0)
    opinions: tuple[int, int] = (0, 0)
    review: dict[str, Any] | None = None
    trained_share: float | None = None
    most_bias: float = MOST_BIAS
    allows_cut_off: bool = True

    @classmethod
    def of(
        cls,
        scores: np.ndarray,
        data: PUData,
        prior: float | None = None,
        trained_share: float | None = None,
        verdicts: Verdicts | None = None,
    ) -> "Labeling":
        """From a score for each row of `data`, which is NaN where the scorer trained on the row."""
        held, verdicts = HeldOut.of(scores, data), verdicts or Verdicts.of_labels(data.labels)
        scores = scores.astype(np.float64)
        return cls.of_rows(held, scores, data.labeled, verdicts, prior, trained_share)

    @classmethod
    def of_rows(
        cls,
        held: HeldOut,
        scores: np.ndarray,
        labeled: np.ndarray,
        verdicts: Verdicts,
        prior: float | None = None,
        trained_share: float | None = None,
    ) -> "Labeling":
        """`of`, from the rows' scores and labels in place of their data."""
        is_open, new = ~labeled & (verdicts.values == 0), verdicts.unsampled
        unsampled = 0.0, 0.0
        if new is not None and is_open[new].any():
            lacking = labeled[~new].mean() * new.sum() - labeled[new].sum()
            unsampled = float(new[is_open].mean()), float(lacking * held.single_sample)
        labeling = cls(
            held,
            prior or HIGHEST,
            prior is not None,
            (int(labeled.sum() * held.single_sample), int(is_open.sum())),
            np.sort(scores[is_open & ~np.isnan(scores)]) if verdicts.values.any() else None,
            verdicts.by_score(scores, held),
            float(max((each.labeled_since for each in verdicts.rounds), default=0)),
            unsampled,
            verdicts.opinions,
            trained_share=trained_share,
        )
        return labeling if prior else labeling.estimated()

    @classmethod
    def of_scores(cls, held: HeldOut) -> "Labeling":
        """From held-out scores alone."""
        return cls(held, HIGHEST, False).estimated()

    def estimated(self) -> "Labeling":
        """The labeling with the prior that its evidence gives, in place of any other."""
        labeling, lowest = replace(self, prior_given=False), self._rows.positive.sum() / self._size
        if self.basis == "assumption":
            excess = SMALL_SAMPLE_EXCESS / max(30, len(self.held.positive)) * self._overlap
            prior = point_prior(self.held) * np.exp(-excess * self.held.informative)
            labeling = replace(labeling, prior=float(np.clip(prior, lowest, HIGHEST)))
        if not len(self.judged.scores):
            return labeling
        prior = labeling._found.prior.estimate
        # Picked rows can show that there are more positives than the labels suggest, never fewer.
        prior = prior if self.basis == "review" else max(prior, labeling.prior)
        return replace(labeling, prior=float(np.clip(prior, 1e-6, HIGHEST)))

    @property
    def basis(self) -> str:
        """What the figures rest on: "assumption" or "review"."""
        return "review" if self.judged.weights.any() else "assumption"

    @cached_property
    def informative(self) -> bool:
        """Whether the scores tell positives from other rows by clearly more than chance."""
        reviewed = self.basis == "review"
        return self.held.informative or (reviewed and self.posterior.metrics(0.0)["auc"].low > 0.55)

    @property
    def may_be_cut_off(self) -> bool:
        """Whether the labels alone suggest that only the surest positives may have been labeled.

        Then no figure has an upper end short of all open rows. See `CUT_OFF_SHARE`.
        """
        if (
            self.prior_given
            or self.basis == "review"
            or self.most_bias == 1
            or not self.allows_cut_off
        ):
            return False
        labeled = len(self.held.positive) * self._open_weight
        hidden = self.prior * self._size - self._totals[0]
        return bool(labeled >= CUT_OFF_SHARE * (labeled + hidden))

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior for the training rows. Its point estimates agree with `prior`."""
        hidden = self.prior * self._size - self._found.rows.positive.sum()
        samples = np.full(POSTERIOR_SAMPLES, hidden) if self.prior_given else self._found.totals[1:]
        return self._found.with_totals(np.append(hidden, samples))

    def estimates(self, cut: float, target: float | None = None) -> dict[str, Estimate]:
        """The prior and the metrics. See `Posterior.metrics`."""
        found = self.posterior.metrics(cut, target or (self.prior if self.prior_given else None))
        if target is None:  # exactly, where the samples only come near it
            _, low, high = found["prior"]
            found["prior"] = Estimate(self.prior, min(low, self.prior), max(high, self.prior))
        if self.informative or self.prior_given or self.basis == "review":
            return found
        # Scores that say nothing look like a population of positives alone, in which calling
        # everything positive is perfect.
        return found | dict.fromkeys(found.keys() - {"recall", "prior"}, Estimate(0.5, 0.0, 1.0))

    def calibrate(self) -> Calibration:
        """Fits the map from a score to the log-odds in the training population."""
        if self.basis == "review":
            return calibrate_to(*self.posterior.classes)
        return calibrate(self.held, self.prior, self.trained_share)

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What a model folder keeps: facts for JSON, and arrays by their names."""
        held, names = self.held, ["prior", "prior_given", "totals", "labeled_since", "review"]
        names += ["unsampled", "opinions"]
        facts = {name: getattr(self, name) for name in names}
        facts |= {"single_sample": held.single_sample, "independence": held.independence}
        arrays = {"positive": held.positive, "unlabeled": held.unlabeled}
        arrays["judged"] = np.array(self.judged)
        return facts, arrays | ({} if self.open is None else {"open": self.open})

    @classmethod
    def from_stored(cls, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Labeling":
        """The labeling that `to_stored` described."""
        own = dict(facts)
        about_held = own.pop("single_sample"), own.pop("independence")
        held = HeldOut(arrays["positive"], arrays["unlabeled"], *about_held)
        return cls(held, open=arrays.get("open"), judged=Judged(*arrays["judged"]), **own)

    @cached_property
    def _found(self) -> Posterior:
        """The posterior from the evidence alone, before it is scaled to agree with `prior`."""
        estimate, rates = self._from_verdicts() if self.basis == "review" else self._from_labels()
        labeled, others = self._label_counts
        estimate = isotonic_regression(estimate, weights=others + 1e-3 * labeled + 1e-9).x
        probabilities = expit(np.interp(self._rows.scores, self._centres, log_odds(estimate)))
        independence = self.held.independence / self._open_weight
        posterior = Posterior(
            self._rows, self.edges, rates, probabilities, independence, out_of_fold=True
        )
        if self.basis == "review":
            return self._with_errors(self._with_unsampled(posterior))
        return posterior.without_picked(self._picked)

    def _from_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The bins' rates from the labels alone: a point estimate, and posterior samples.

        Half of the samples take the labeled positives to be selected completely at random (SCAR),
        and the estimate is their median. The other half allow for a bias towards obvious ones.
        """
        random, half = np.random.default_rng(0), POSTERIOR_SAMPLES // 2
        bias = np.append(np.ones(half), random.uniform(1, self.most_bias, half))
        priors = np.full(POSTERIOR_SAMPLES, self.prior)
        if self.may_be_cut_off:  # log-uniform up to all rows, which a tenth of this half reaches
            priors = self._unbiased_priors(random)
            priors[half:] **= np.maximum(0, random.uniform(-1 / 9, 1, half))
        elif not self.prior_given:  # about `bias` times as many, but never more than all rows
            priors = 1 - (1 - self._unbiased_priors(random)) ** bias

        labeled, others = (side * self.held.independence for side in self._label_counts)
        counts = curves.Counts(np.arange(len(labeled)), labeled, others)
        odds = logit(curves.RateCurve(self._curve.log_odds, curves.OF_LABELS, counts).sample())
        odds *= (bias ** -random.random(POSTERIOR_SAMPLES))[:, None]  # missed positives score lower
        unlabeled = self._rows.binned(self.edges)[2] + sum(self._picked.binned(self.edges))
        hidden = priors * self._size - self._totals[0]
        rates = to_totals(odds, unlabeled, hidden, lambda z: np.exp(np.minimum(z, 0)))
        return np.median(rates[: POSTERIOR_SAMPLES // 2], axis=0), rates

    def _unbiased_priors(self, random: np.random.Generator) -> np.ndarray:
        """Samples of the prior under SCAR: the best bin's sampling error, less its impurity."""
        lowest = self._totals[0] / self._size
        if not self.held.informative:
            return random.uniform(lowest, 1, POSTERIOR_SAMPLES)
        labeled, others = self._label_counts
        top = np.cumsum(labeled) >= 0.4 * labeled.sum()
        p, u, count = labeled[top].sum() + 0.5, others[top].sum() + 0.5, labeled.sum() + 1
        variance = u / (p + u) / p if self.held.single_sample else 1 / p - 1 / count + 1 / u
        noise = random.normal(0, np.sqrt(variance / self.held.independence), 4 * POSTERIOR_SAMPLES)
        impurity = IMPURITY[0] + IMPURITY[1] / np.sqrt(count * self.held.independence)
        excess = random.exponential(impurity * self._overlap, 4 * POSTERIOR_SAMPLES)
        priors = np.minimum(self.prior * np.exp(noise - excess), HIGHEST)
        return np.resize(np.append(priors[priors >= lowest], self.prior), POSTERIOR_SAMPLES)

    def _from_verdicts(self) -> tuple[np.ndarray, np.ndarray]:
        """The bins' rates after a review. The curve that the labels suggest is their prior mean."""
        held = binned(self._open, self.edges)
        since = self.labeled_since * self._label_counts[0] / len(self.held.positive)
        sample = Sample.of(self.judged, self.edges, held * self._open_weight, since, self.opinions)
        estimate, rates = sample.rates(self._curve.probabilities)
        if self._open_weight > 1:  # only a part was held out, so the bins' sizes are estimates
            sizes = (
                np.random.default_rng(0).dirichlet(held + 0.5, POSTERIOR_SAMPLES)
                * (held + 0.5).sum()
            )
            rates = to_totals(log_odds(rates), held + 0.5, (rates * sizes).sum(axis=1))
        return estimate, rates

    def _with_unsampled(self, posterior: Posterior) -> Posterior:
        """Adjusts for rows that came after the samples, and so had no chance of being in one.

        They are taken to hold positives at the older rows' rate. So each label that they lack,
        compared with the older rows, is one more hidden positive.
        """
        share, lacking = self.unsampled
        if not share:
            return posterior
        doubt = np.append(1, np.random.default_rng(3).lognormal(0, DRIFT, POSTERIOR_SAMPLES))
        theirs = np.maximum(share * posterior.totals + lacking, share * posterior.totals / 4)
        return posterior.with_totals((1 - share) * posterior.totals + doubt * theirs)

    def _with_errors(self, posterior: Posterior) -> Posterior:
        """Where reviewers disagree, counts each sampled row by the posterior of its true class."""
        error, judged = error_rate(*self.opinions), self.judged
        if not error:
            return posterior
        which = (judged.weights > 0) & (judged.signs != 0)
        scores, signs = judged.scores[which], judged.signs[which]
        wrong = expit(-signs * log_odds(posterior.probability(scores)) + logit(error))
        moved = np.zeros(len(posterior.probabilities))
        np.add.at(moved, np.searchsorted(posterior.rows.scores, scores), -signs * wrong)
        _, positive, negative, _ = posterior.rows
        moved = np.clip(moved, -positive, negative)
        rows = posterior.rows._replace(positive=positive + moved, negative=negative - moved)
        return replace(posterior, rows=rows)

    @cached_property
    def _overlap(self) -> float:
        """From 0 where the labeled rows stand clear of all negatives, to 1 where many don't."""
        labeled = self._label_counts[0]
        return float(min(1, 5 * labeled @ (1 - self._curve.probabilities) / labeled.sum()))

    @cached_property
    def _curve(self) -> curves.LabelCurve:
        return curves.label_curve(self._centres, *self._label_counts)

    @cached_property
    def edges(self) -> np.ndarray:
        """The scores between the bins."""
        return bin_edges(self.held)

    @cached_property
    def _centres(self) -> np.ndarray:
        scores = np.append(self.held.positive, self.held.unlabeled)
        return binned(scores, self.edges, scores) / binned(scores, self.edges)

    @cached_property
    def _label_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The held-out rows in each bin that are labeled, and those that are not."""
        judged = binned(self.judged.scores, self.edges, self.judged.signs != 0) / self._open_weight
        return binned(self.held.positive, self.edges), binned(self._open, self.edges) + judged

    @property
    def _open(self) -> np.ndarray:
        return self.held.unlabeled if self.open is None else self.open

    @property
    def _totals(self) -> tuple[int, int]:
        return self.totals or (len(self.held.positive) * self.held.single_sample, len(self._open))

    @property
    def _open_weight(self) -> float:
        """The number of open rows for each one that was held out."""
        return max(1.0, self._totals[1] / max(1, len(self._open)))

    @property
    def _size(self) -> int:
        return sum(self._totals) + int(np.count_nonzero(self.judged.signs))

    @cached_property
    def _rows(self) -> ScoredRows:
        """All rows of the population, by score."""
        labeled, judged = self.held.positive, self.judged
        sizes = len(labeled), len(self._open)
        weights = np.repeat([self._totals[0] / len(labeled), self._open_weight], sizes)
        return ScoredRows.of(
            np.concatenate([labeled, self._open, judged.scores]),
            np.append(np.repeat([1, 0], sizes), judged.signs),
            np.append(weights, judged.signs != 0),
        )

    @cached_property
    def _picked(self) -> ScoredRows:
        """The judged rows if there is no sample. The rates from the labels include them."""
        return ScoredRows.of(self.judged.scores, self.judged.signs, self.judged.signs != 0)
