"""The ranking of the unlabeled rows, their reasons, and the columns that matter overall."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pu_keras.classifier.classifier import Classifier
from pu_keras.classifier.explaining import Explainer
from pu_keras.classifier.reasons import MOST_WALKS, REASONS, calls_for_a_row
from pu_keras.classifier.scoring import with_kept
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.spec import Shown
from pu_keras.data.inputs.text.choice import mean_tokens
from pu_keras.data.inputs.text.documents import joined
from pu_keras.data.inputs.text.words import CANDIDATES
from pu_keras.data.pudata import PUData
from pu_keras.estimates.posterior import Posterior
from pu_keras.estimates.similarity import Similarity
from pu_keras.estimates.value import Value
from pu_keras.utils.deferred import pl

SHOWN = 20
EXPLAINED = (1000, 500, 200, 100, 50)
FEWEST_DOCUMENTS, MOST_DOCUMENTS = 10, 40
FEWEST_TOKENS, MOST_TOKENS = 40_000, 110_000
"""How many tokens the reasons may put through a sentence encoder: the first number plus half of
those in the training data, up to the second. A token takes twice as long as in training, and the
second number takes about as long as the rest of a run whose vectors are all cached."""
MOST_WORK = 2**33
"""The reasons may take this many steps through the model's weights, roughly."""
ROWS_FOR_IMPORTANCE = 100
SHOWN_WORDS = 20
MOST_LINES = 7


class Ranking(NamedTuple):
    """The suspects.

    Attributes:
        chances: Each row's chance of being positive.
        positions: The suspects in their order: by chance, times any value.
        value: What the positives are worth, if rows have values.
    """

    posterior: Posterior
    chances: np.ndarray
    positions: np.ndarray
    likeness: Similarity
    value: Value | None

    @classmethod
    def of(
        cls,
        posterior: Posterior,
        scores: np.ndarray,
        data: PUData,
        likeness: Similarity,
        value: Value | None,
    ) -> Ranking:
        """From each row's score, or NaN if it is no suspect."""
        chances, at = posterior.probability(scores), np.flatnonzero(~np.isnan(scores))
        worth = np.zeros(len(at)) if data.values is None else (chances * data.values)[at]
        at = at[np.lexsort((-scores[at], -worth))]
        if data.values is not None:
            posterior = replace(posterior, ranked=scores[at])
        return cls(posterior, chances, at, likeness, value)


@dataclass(frozen=True)
class Suspect:
    """A row on the page. Beside a picture stand the labeled ones that are most `alike`."""

    name: str
    chance: float
    reasons: list[str]
    shown: Shown
    alike: Sequence[Shown] = ()


def row_name(number: int, kept: dict[str, str]) -> str:
    """The row's number, and the text that was kept with it, such as its id."""
    return " · ".join([*filter(None, map(str, kept.values())), f"row {number}"])


def checks(posterior: Posterior) -> list[int]:
    """Round numbers of top rows to check, up to one that holds most of the hidden positives."""
    steps = np.outer(10 ** np.arange(1, 10), [1, 2, 5]).ravel()
    rows = posterior.rows.open
    found, rows = np.cumsum((posterior.probabilities * rows)[::-1]), np.cumsum(rows[::-1])
    reach = max(100, rows[np.searchsorted(found, 0.8 * found[-1])])
    steps = steps[: np.searchsorted(steps, reach) + 1]
    if len(steps) > MOST_LINES:  # of the short lists, only 10, 100 and so on stay
        steps = np.concatenate([steps[:-4:3], steps[-4:]])
    return np.unique(np.minimum(steps, posterior.open_rows)).tolist()


def rank(
    classifier: Classifier, data: PUData, ranking: Ranking
) -> tuple[pl.DataFrame, list[Suspect], int]:
    """Ranks the suspects.

    Returns the table for `hidden_positives.csv`, the suspects for the page, and how many rows of
    the table were given reasons.
    """
    chances, positions = ranking.chances, ranking.positions
    top = np.arange(min(len(positions), _affordable_rows(classifier, data)))
    index = data.index[positions]
    shown = data.spec.show(data.inputs, index[top])

    explainer, rows = Explainer(classifier), data.raw(positions[top])
    has_reasons = len(top) > 0 and explainer.has_reasons(rows)
    reasons = explainer.reasons(rows, shown) if has_reasons else {}
    alike = np.empty((len(top), 0), int)
    if shown and shown[0].picture is not None:
        alike = ranking.likeness.most_like(positions[top], data.positive, len(REASONS))
        names = data.inputs.kept.get("file")
        names = "row " + data.row_numbers.astype(str) if names is None else names[data.index]
        reasons = {name: "like " + names[own] for name, own in zip(REASONS, alike.T, strict=False)}

    numbers = data.row_numbers[positions].astype(np.int64)
    kept = {name: cells[index] for name, cells in data.inputs.kept.items()}
    own: dict[str, object] = {"probability": chances[positions].astype(np.float32)}
    for name, cells in reasons.items():
        own[name] = pl.repeat("", len(positions), eager=True).scatter(top, cells.tolist())
    texts = {name: cells.tolist() for name, cells in kept.items()}
    suspects = [
        Suspect(
            row_name(numbers[at], {name: cells[at] for name, cells in texts.items()}),
            float(chances[positions[at]]),
            [reasons[name][i] for name in REASONS if name in reasons and reasons[name][i]],
            shown[i],
            data.spec.show(data.inputs, data.index[alike[i]]) if alike.size else [],
        )
        for i, at in enumerate(top[:SHOWN])
    ]
    table = pl.DataFrame(with_kept({"row": numbers}, texts, own))
    return table, suspects, len(top) if has_reasons else 0


def importance(classifier: Classifier, affordable: int) -> tuple[dict[str, float], list[str]]:
    """Each column's share of the absolute Shapley values, and the words that raise scores most.

    The words come from training rows, so they must not reach a private folder.
    """
    if not affordable:
        return {}, []
    count = int(np.clip(affordable, SHOWN, ROWS_FOR_IMPORTANCE))
    if _has_sentence_encoder(classifier):
        count = max(affordable, FEWEST_DOCUMENTS) // 2
    rows = raw.pick(classifier.rows, slice(count))
    columns, explainer = classifier.spec.features(rows)[0], Explainer(classifier)
    units = explainer.units(rows)
    if units is None:
        return {}, []
    values = explainer.values(units)
    sizes, on_words = np.abs(values).sum(axis=0), values[:, len(columns) :]
    shares = Counter({column.name: size for column, size in zip(columns, sizes, strict=False)})
    if columns and on_words.size:
        shares["(the text)"] = sizes[len(columns) :].sum()
    words: Counter[str] = Counter()
    for row, unit in zip(*np.nonzero(on_words), strict=True):
        words[units.name(int(row), len(columns) + int(unit))] += on_words[row, unit]
    ranked = shares.most_common() if sizes.any() else []
    return (
        {name: round(float(size / sizes.sum()), 4) for name, size in ranked},
        [word for word, value in words.most_common(SHOWN_WORDS) if value > 0],
    )


def _affordable_rows(classifier: Classifier, data: PUData) -> int:
    """How many rows get reasons. That depends on no clock, so that a run can be repeated."""
    one = data.raw(np.arange(1))
    units = Explainer(classifier).units(one)
    if units is None:
        return SHOWN
    if _has_sentence_encoder(classifier):
        tokens = mean_tokens(joined(classifier.rows))
        allowed = min(FEWEST_TOKENS + len(data) * tokens / 2, MOST_TOKENS)
        # For each suspect, `importance` explains half an ordinary row.
        needed = 1.5 * tokens * (CANDIDATES + 1) * units.most_walks
        return int(np.clip(allowed / needed, FEWEST_DOCUMENTS, MOST_DOCUMENTS))
    if units.most_walks < MOST_WALKS:
        return MOST_DOCUMENTS
    width = len(data.spec.features(one)[0])
    work = calls_for_a_row(width) * (classifier.scorer.model.count_params() + 100 * width)
    return next((rows for rows in EXPLAINED if rows * work <= MOST_WORK), SHOWN)


def _has_sentence_encoder(classifier: Classifier) -> bool:
    from pu_keras.data.inputs.text.sentences import SentenceVectors
    from pu_keras.utils.internals import sublayers

    return any(isinstance(layer, SentenceVectors) for layer in sublayers(classifier.scorer.model))
