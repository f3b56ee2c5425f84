"""Whether a review contradicts random labeling, and which kinds of positives had been missed.

If the labeled positives are a random part of all, the positives that a sample finds among the
unlabeled rows must be like them, in the labeling model's score and in every column.
"""

import re
from collections import Counter
from itertools import chain
from typing import Any

import numpy as np
from scipy.special import ndtri

from pu_keras.data.inputs.spec import Column
from pu_keras.data.pudata import PUData
from pu_keras.data.tables.cells import listing
from pu_keras.estimates.correction import MOST_CATEGORIES, ranks
from pu_keras.estimates.scores import Estimate
from pu_keras.estimates.verdicts import Verdicts

FALSE_ALARMS = 0.01
"""The significance level of each of the two tests: that of the score, and that of all columns."""
MOST_SKIPPED = 0.05
"""If more of a sample is skipped, the answered rows can't vouch for random labeling."""
FEWEST_FOUND, MOST_LABELED, MOST_COLUMNS_NAMED = 8, 5000, 3


def review_findings(
    data: PUData, verdicts: Verdicts, scores: np.ndarray, assumed: Estimate, reviewed: Estimate
) -> dict[str, Any]:
    """What a review found: counts, `contradicts_random_labeling`, and the sentences `findings`.

    Args:
        scores: Each row's out-of-fold score from the model that learned which rows are labeled.
        assumed: How many positives are unlabeled, if the labeling was random.
        reviewed: The same by the review, those that it found included.
    """
    rows = verdicts.sampled
    weights = np.concatenate([each.weights * len(each.rows) for each in verdicts.rounds])
    found, weights = rows[verdicts.values[rows] > 0], weights[verdicts.values[rows] > 0]
    differences = _differences(data, scores, found, weights) if len(found) >= FEWEST_FOUND else []
    more = reviewed.low > assumed.high
    counts = (
        f"{reviewed.estimate:,.0f} positives without a label, counting the "
        f"{(verdicts.values > 0).sum():,} that verdicts found, where random labeling implies "
        f"{assumed.estimate:,.0f}"
    )

    contradicts = bool(more or differences)
    if contradicts:
        opening = "The review shows that the labeled positives are not typical of all positives."
        opening += f" It points to {counts}." if more else ""
    elif reviewed.high < assumed.low:
        opening = (
            "The review doesn't show that the labeled positives are untypical. But the model is "
            f"too weak to count from the labels alone: the review points to {counts}."
        )
    elif len(found) < FEWEST_FOUND:
        opening = (
            f"The sample held {len(found)} positives, too few to tell whether the labeled "
            "positives are typical of all."
        )
    elif np.mean(verdicts.values[rows] == 0) > MOST_SKIPPED:
        opening = "Too many rows were skipped to tell whether the labeled positives are typical."
    else:
        opening = "The review agrees with the labeled positives being typical of all positives."
    given = (verdicts.values != 0) & (data.labels == 0)
    return {
        "verdicts": int(given.sum()),
        "positive": int((verdicts.values > 0).sum()),
        "sampled": len(np.unique(rows[verdicts.values[rows] != 0])),
        "contradicts_random_labeling": contradicts,
        "findings": [opening, *differences, *_words(data, missed_rows(data, verdicts, scores))],
    }


def missed_rows(data: PUData, verdicts: Verdicts, scores: np.ndarray | None) -> np.ndarray:
    """The positives that verdicts found, and that score below nearly all labeled ones."""
    if scores is None:
        return np.empty(0, int)
    found = np.flatnonzero(
        (verdicts.values > 0) & (scores < np.quantile(scores[data.labeled], 0.1))
    )
    return found[np.argsort(scores[found], kind="stable")]


def _words(data: PUData, missed: np.ndarray) -> list[str]:
    """A sentence on the words that are most frequent in `missed`, by their Poisson deviance."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    index = data.index[np.append(missed, data.some_positions(2000))]
    if len(missed) < 3 or (texts := data.spec.documents(data.inputs, index)) is None:
        return []
    words = [set(re.findall(r"[^\W\d_]{3,}", text.lower())) - ENGLISH_STOP_WORDS for text in texts]
    own, usual = (Counter(chain(*part)) for part in (words[: len(missed)], words[len(missed) :]))
    expected = {w: (usual[w] + 1) * len(missed) / len(words) for w, n in own.items() if n > 1}
    surprise = {
        w: own[w] * np.log(own[w] / e) - own[w] + e for w, e in expected.items() if own[w] > e
    }
    if not (best := sorted(surprise, key=lambda word: (-surprise[word], word))[:8]):
        return []
    return [f"The positives that are unlike the labeled ones often say {listing(best, 8)}."]


def _differences(
    data: PUData, scores: np.ndarray, found: np.ndarray, weights: np.ndarray
) -> list[str]:
    """A sentence for each way in which the `found` positives differ from the labeled ones."""
    labeled = np.random.default_rng(0).permutation(data.positive)[:MOST_LABELED]
    weights = weights / weights.sum()
    error = np.sqrt(weights @ weights + 1 / len(labeled))

    def gap(among_found: np.ndarray, among_labeled: np.ndarray) -> float:
        """By how many standard errors the two means differ."""
        means = weights @ among_found, among_labeled.mean()
        spread = max(among_labeled.std(), np.sqrt(weights @ (among_found - means[0]) ** 2), 1e-9)
        return float((means[0] - means[1]) / (spread * error))

    def rank_gap(of_found: np.ndarray, of_labeled: np.ndarray) -> float:
        among = np.sort(of_labeled)
        return gap(ranks(of_found, among), ranks(of_labeled, among))

    sentences = []
    if rank_gap(scores[found], scores[labeled]) < ndtri(FALSE_ALARMS / 2):
        share = weights @ (scores[found] < np.median(scores[labeled]))
        sentences.append(
            f"The missed positives are the less obvious ones: {share:.0%} of them look less like "
            "the labeled rows than a typical labeled row does."
        )

    columns, of_found = data.spec.features(data.raw(found))
    of_labeled = data.spec.features(data.raw(labeled))[1]
    gaps = []
    for i, column in enumerate(columns):
        new, old = of_found[:, i], of_labeled[:, i]
        if column.kind in ("category", "boolean"):
            levels, counts = np.unique(np.concatenate([new, old]), return_counts=True)
            for level in levels[np.argsort(-counts)[:MOST_CATEGORIES]]:
                shares = weights @ (new == level), np.mean(old == level)
                gaps.append(
                    (gap(new == level, old == level), i, _more_often(column, level, *shares))
                )
        else:
            both = np.concatenate([new, old])
            fill = np.nanmedian(both) if not np.isnan(both).all() else 0.0
            new, old = np.nan_to_num(new, nan=fill), np.nan_to_num(old, nan=fill)
            size = rank_gap(new, old)
            middle = np.quantile(new, 0.5, weights=weights, method="inverted_cdf")
            gaps.append((abs(size), i, _other_values(column, size, middle, np.median(old))))
    limit = -ndtri(FALSE_ALARMS / (2 * max(1, len(gaps))))
    clear: dict[int, str] = {}
    for size, i, sentence in sorted(gaps, reverse=True):
        if size > limit:
            clear.setdefault(i, sentence)
    return sentences + list(clear.values())[:MOST_COLUMNS_NAMED]


def _more_often(column: Column, level: float, of_found: float, of_labeled: float) -> str:
    if column.kind == "boolean":
        value = "yes" if level else "no"
    else:
        value = repr(column.text(level)) if level else "a rare value"
    return (
        f"The missed positives more often have {value} in {column.name!r}: {of_found:.0%} of "
        f"them, against {of_labeled:.0%} of the labeled ones."
    )


def _other_values(column: Column, gap: float, of_found: float, of_labeled: float) -> str:
    if column.kind == "date":
        direction = "a later" if gap > 0 else "an earlier"
        new, old = (str(np.datetime64(int(days), "D")) for days in (of_found, of_labeled))
    else:
        direction = "a higher" if gap > 0 else "a lower"
        new, old = (f"{float(f'{value:.4g}'):,.12g}" for value in (of_found, of_labeled))
    return (
        f"The missed positives have {direction} {column.name!r}: typically {new}, against {old} "
        "among the labeled ones."
    )
