"""The posterior of a search whose only scores are those of a ranker that learns from each verdict.

Such scores change their meaning over time, so the rate of positives is modelled on a row's *depth*:
the place that it would have in the whole ranking if that had never changed. A judged row's depth
follows from its rank when it was offered, which its own verdict had not yet moved (prequential, in
the sense of Dawid 1984). Suspects were chosen by their rank alone, so their verdicts count too.
"""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, ndtri

from pu_keras.estimates.correction import ranks
from pu_keras.estimates.curves import Counts
from pu_keras.estimates.posterior import Posterior, ScoredRows, bin_edges, binned, log_odds
from pu_keras.estimates.sample import Sample
from pu_keras.estimates.scores import HeldOut
from pu_keras.estimates.verdicts import Judged, Verdicts

PRIOR_LINE = (-3.6, 2.25)
"""The prior mean of the log-odds of a positive: an intercept, and a slope on the normal score of
the row's depth. It is the logistic fit for two normal classes with a tenth positive and AUC 0.9."""
FOUND_BY_LEARNING = 0.5
"""The share of the positives found after a sample that were still at an arbitrary depth when it was
taken, and that the ranker has learned to lift since. The sample saw them, but they are no longer
hidden. `benchmarks/constants.py ranker` tries other values."""


def depths_of(offers: np.ndarray, open_ranks: np.ndarray) -> np.ndarray:
    """Each row's depth. A row that ranked r-th among the open ones takes the r-th free place.

    Args:
        offers: For each row, a number that rises with the time of its offer and that rows share
            which were offered together. It is NaN for the others, which fill the places left.
        open_ranks: For each offered row, how many open rows ranked above it then.

    >>> depths_of(np.array([0, 0, 1, np.nan, np.nan]), np.array([0, 2, 1, 0, 0])).tolist()
    [0, 2, 3, 1, 4]
    """
    free, depths = list(range(len(offers))), np.empty(len(offers), int)
    offered = np.flatnonzero(~np.isnan(offers))
    for row in offered[np.lexsort((-open_ranks[offered], offers[offered]))]:
        depths[row] = free.pop(min(int(open_ranks[row]), len(free) - 1))
    depths[np.isnan(offers)] = free
    return depths


def depth_scores(depths: np.ndarray) -> np.ndarray:
    """The depths as quantiles of the standard normal distribution, highest for the first rows."""
    return -ndtri(ranks(depths, np.sort(depths)))


def prequential_posterior(scores: np.ndarray, verdicts: Verdicts) -> Posterior:
    """The posterior from the `depth_scores` of unlabeled rows.

    Its intervals hold only if `verdicts` has a sample, since suspects say little of the last rows.
    """
    ordered = np.sort(scores)
    held = HeldOut(ordered[-len(scores) // 4 :], ordered)  # the top quarter gets finer bins
    edges = bin_edges(held)
    centres = binned(scores, edges, scores) / binned(scores, edges)

    is_suspect = verdicts.teaching.copy()
    is_suspect[verdicts.sampled] = False
    yes, no = (binned(scores[is_suspect & (verdicts.values == s)], edges) for s in (1, -1))
    read = np.flatnonzero(yes + no)
    is_open = verdicts.values == 0
    sample = _sample(verdicts.by_score(scores, held), edges, is_open.sum(), verdicts.opinions)
    expected = expit(PRIOR_LINE[0] + PRIOR_LINE[1] * centres)
    estimate, rates = sample.rates(expected, Counts(read, yes[read], no[read]))

    rows = ScoredRows.of(scores, verdicts.values)
    estimate = isotonic_regression(estimate, weights=binned(scores[is_open], edges) + 1e-9).x
    return Posterior(rows, edges, rates, expit(np.interp(rows.scores, centres, log_odds(estimate))))


def _sample(judged: Judged, edges: np.ndarray, open_rows: int, opinions: tuple[int, int]) -> Sample:
    """The sampled rows, whose probability of yes includes the positives of `FOUND_BY_LEARNING`."""
    sampled = judged.weights > 0
    found, read = (
        len(turns) - np.searchsorted(turns, judged.turns[sampled], "right")
        for turns in map(np.sort, (judged.turns[~sampled & (judged.signs > 0)], judged.turns))
    )
    lifted = np.round(FOUND_BY_LEARNING * found / (open_rows + read + 1), 3)
    bins = np.searchsorted(edges, judged.scores[sampled], "right")
    (bins, lifted), group = np.unique([bins, lifted], axis=1, return_inverse=True)
    weights, signs = judged.effective_weights[sampled], judged.signs[sampled]
    yes, no, skipped = (np.bincount(group.ravel(), weights * (signs == s)) for s in (1, -1, 0))
    return Sample(bins.astype(int), yes, no, skipped, 1 - lifted, lifted, opinions)
