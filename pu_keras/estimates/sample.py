"""The likelihood of the sampled rows, for the rate of positives among the rows that are still open.

A row was sampled from the rows that were open at the time. Some of those have been picked since, by
a ranker or a person who may know more than the score does. So the sampled row's probability of yes
is a weighted mean of the open rows' unknown rate and the picked rows' known one. That holds however
the rows were picked.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import betaincinv, logit

from pu_keras.estimates import curves
from pu_keras.estimates.posterior import POSTERIOR_SAMPLES, binned
from pu_keras.estimates.verdicts import Judged

ERROR_QUANTILES = (0.03, 0.2, 0.5, 0.8, 0.97)
"""Each fifth of the posterior samples takes the rate of wrong verdicts at one of these quantiles.
They are the midpoints of five equal parts, moved outwards so that the tails are covered."""
DISAGREEMENT_PRIOR = (0.3, 3.0)
"""The beta prior of how often two reviewers differ. Its mean is 9%, and it weighs as three rows."""


def error_rate(pairs: float, differing: float) -> float:
    """The share e of wrong verdicts, if reviewers err independently. They differ on 2e(1 − e).

    >>> round(error_rate(100, 18), 3)
    0.1
    """
    return float(1 - np.sqrt(1 - 2 * min(differing / max(pairs, 1), 0.45))) / 2


@dataclass(frozen=True)
class Sample:
    """The sampled rows, in groups that share a bin and the rows that were picked from it later.

    Attributes:
        yes, no, skipped: Each group's effective number of those answers.
        still_open: The share of the bin's rows at the time that nobody has picked since.
        found: The share of them that has been picked and found positive.
        opinions: See `Verdicts`.
    """

    bins: np.ndarray
    yes: np.ndarray
    no: np.ndarray
    skipped: np.ndarray
    still_open: np.ndarray
    found: np.ndarray
    opinions: tuple[int, int]

    @classmethod
    def of(
        cls,
        judged: Judged,
        edges: np.ndarray,
        open_rows: np.ndarray,
        labeled_since: np.ndarray,
        opinions: tuple[int, int],
    ) -> "Sample":
        """Groups the sampled rows. `open_rows` and `labeled_since` are counts for each bin."""
        bins, sampled = np.searchsorted(edges, judged.scores, "right"), judged.weights > 0
        later = np.zeros((2, len(bins)))  # how many were picked after each row, and were positive
        for each in np.unique(bins[sampled]):
            own, picks = sampled & (bins == each), ~sampled & (bins == each)
            for counts, which in zip(later, (picks, picks & (judged.signs > 0)), strict=True):
                turns = np.sort(judged.turns[which])
                after = len(turns) - np.searchsorted(turns, judged.turns[own], "right")
                counts[own] = after + labeled_since[each]
        groups, group = np.unique(np.vstack([bins, later])[:, sampled], axis=1, return_inverse=True)
        weights, signs = judged.effective_weights[sampled], judged.signs[sampled]
        yes, no, skipped = (np.bincount(group.ravel(), weights * (signs == s)) for s in (1, -1, 0))
        bins, (picked, found) = groups[0].astype(int), groups[1:]
        left = np.maximum(open_rows + binned(judged.scores, edges, sampled), 1)[bins]
        return cls(
            bins, yes, no, skipped, left / (left + picked), found / (left + picked), opinions
        )

    def rates(
        self, expected: np.ndarray, suspects: curves.Counts = curves.NO_COUNTS
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each bin's estimated rate and its posterior samples, from a prior around `expected`.

        Skipped rows are all negative in half of the samples, and all positive in the others.
        `suspects` are further evidence: see `RateCurve`.
        """
        pairs, differing = self.opinions
        beta = np.add(DISAGREEMENT_PRIOR, (differing, pairs - differing))
        errors = [error_rate(1, d) for d in betaincinv(*beta, ERROR_QUANTILES)] if pairs else [0.0]
        cases = list(product(errors, (0, 1) if self.skipped.any() else (0,)))
        prior_mean = logit(np.clip(expected, 1e-5, 0.97))

        def curve(error: float, yes: np.ndarray, no: np.ndarray) -> curves.RateCurve:
            scale, shift = self.still_open * (1 - 2 * error), self.found + self.still_open * error
            counts = curves.Counts(self.bins, yes, no, scale, shift)
            return curves.RateCurve(prior_mean, curves.OF_VERDICTS, counts, suspects)

        likeliest = curve(error_rate(pairs, differing), self.yes, self.no)
        if len(cases) == 1:
            return likeliest.estimate(), likeliest.sample()
        others = (
            curve(error, self.yes + side * self.skipped, self.no + (1 - side) * self.skipped)
            for error, side in cases
        )
        return likeliest.estimate(), np.vstack(
            [c.sample(POSTERIOR_SAMPLES // len(cases)) for c in others]
        )
