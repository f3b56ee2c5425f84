"""Training with verdicts and known negatives.

The automatic method's first round learns which rows are labeled. From that and from the verdicts,
each other row gets its chance of being positive, and a second round learns those as soft labels.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pu_keras.classifier.scorer import scores_of
from pu_keras.data.folds import assign_folds
from pu_keras.data.inputs.encoding import Encoder
from pu_keras.data.inputs.kind import NEGATIVE
from pu_keras.data.pudata import PUData
from pu_keras.estimates.correction import assumed_probabilities, corrected_probabilities, log_odds
from pu_keras.estimates.likelihood import fit_labels
from pu_keras.estimates.verdicts import FEWEST_SAMPLED, Verdicts
from pu_keras.training.cross_fitting import CrossFitting, SoftLabels, quick_scores
from pu_keras.training.outcome import Outcome
from pu_keras.utils import progress

VERDICT_WEIGHT = 3.0
MOST_KNOWN_WEIGHT = 10.0
CLEARLY_WORSE = 2.0
"""By how much in held-out log-likelihood known negatives must harm the model to be left out."""


def both_rounds(cross_fitting: CrossFitting, data: PUData, verdicts: Verdicts) -> Outcome:
    """Trains both rounds. The rows of `cross_fitting` are `data`'s, and then extra negatives."""
    labels_alone = cross_fitting.fit(final=False)
    first = labels_alone.scores[: len(data)]
    folds, assumed = cross_fitting.folds[: len(data)], assumed_probabilities(first, data)
    if not verdicts.rounds and verdicts.teaching.sum() < FEWEST_SAMPLED:
        return _with_known_rows(cross_fitting, data, verdicts, first, assumed)

    progress.say("Training again, on what the verdicts say about all unlabeled rows.")
    vectors = None if labels_alone.vectors is None else labels_alone.vectors[: len(data)]
    chances = corrected_probabilities(assumed, data, verdicts, folds, vectors)
    weights = np.where(verdicts.teaching, VERDICT_WEIGHT, 1.0)
    outcome = cross_fitting.fit(_soft_labels(cross_fitting, data, verdicts, chances, weights))
    outcome = replace(outcome, scores=outcome.scores[: len(data)])
    return replace(outcome, ranking=first) if verdicts.rounds else outcome


def around_named(
    train: Callable[[PUData, np.ndarray | None], Outcome],
    data: PUData,
    verdicts: Verdicts,
    needs_negatives: bool,
    seed: int,
) -> tuple[Outcome, Verdicts]:
    """Trains a named method without the reviewed rows, so that they can calibrate and judge it.

    `train` takes the rows, and their quick out-of-fold scores if there are some already.

    A method that needs negatives gets those that were not drawn. If there are none, it gets those
    of half the sample, and the verdicts that are returned no longer count that half as a sample.
    """
    given = (verdicts.values != 0) & (data.labels == 0)
    if needs_negatives and not (data.n_negative or (verdicts.values[~verdicts.drawn] < 0).any()):
        verdicts = verdicts.with_half_spent()
    if needs_negatives:
        cleared = (verdicts.values < 0) & ~verdicts.drawn
        data = replace(data, labels=np.where(cleared, NEGATIVE, data.labels).astype(np.int8))
    elif given.any():
        use = "calibrate it and give the report's figures" if verdicts.rounds else "aren't suspects"
        progress.say(
            f"This method can't train on verdicts, as the automatic one does. Their rows {use}."
        )
    if not verdicts.rounds:
        return train(data, None), verdicts

    reviewed = verdicts.drawn.copy()
    reviewed[verdicts.sampled] = True
    ranking, folds = quick_scores(data, seed, None), assign_folds(data, 5, seed)
    outcome = train(data.take(~reviewed), ranking[~reviewed])
    scores = np.full(len(data), np.nan)
    scores[~reviewed] = outcome.scores
    rows = np.flatnonzero(reviewed | (verdicts.values != 0))
    encoded = data.encoded_by(Encoder(outcome.spec, outcome.scorer))
    scores[rows] = scores_of(outcome.scorer, encoded, rows)

    chances = corrected_probabilities(assumed_probabilities(ranking, data), data, verdicts, folds)
    suspicion = log_odds(chances[folds, np.arange(len(data))].astype(float))
    return replace(outcome, scores=scores, ranking=ranking, suspicion=suspicion), verdicts


def _with_known_rows(
    cross_fitting: CrossFitting,
    data: PUData,
    verdicts: Verdicts,
    first: np.ndarray,
    assumed: np.ndarray,
) -> Outcome:
    """Learns from rows that a person picked, unless held-out labels show that they mislead."""
    progress.say("Training again, with the rows whose class is known.")
    known = np.count_nonzero(verdicts.values) + len(data.extra_negatives)
    weight = float(np.clip(assumed.sum() / known, 1, MOST_KNOWN_WEIGHT))
    chances = np.tile(assumed.astype(np.float32), (cross_fitting.count, 1))
    weights = np.where(verdicts.values != 0, weight, 1.0)
    outcome = cross_fitting.fit(
        _soft_labels(cross_fitting, data, verdicts, chances, weights, extra_weight=weight)
    )
    before, after = (fit_labels(s, data.labeled).loss for s in (first, outcome.scores[: len(data)]))
    # Confirmed positives may be of a kind that is never labeled, which labels can't judge.
    used = (verdicts.values > 0).any() or (after - before) * len(data) < CLEARLY_WORSE
    if not used:
        progress.say("They made the model worse on held-out labels, so it is made without them.")
        outcome = cross_fitting.fit()
    choices = outcome.choices | {"known_rows": f"{known:,}, {'used' if used else 'not used'}"}
    return replace(outcome, scores=outcome.scores[: len(data)], choices=choices)


def _soft_labels(
    cross_fitting: CrossFitting,
    data: PUData,
    verdicts: Verdicts,
    chances: np.ndarray,
    weights: np.ndarray,
    extra_weight: float = 1.0,
) -> SoftLabels:
    """A verdict is a target only for the folds that train on its row.

    The row's own fold is judged by the row's chance, so that no choice rests on the verdicts by
    which the model's quality is later estimated.
    """
    own_fold = cross_fitting.folds[: len(data)] == np.arange(cross_fitting.count)[:, None]
    known = (verdicts.values != 0) & ~(own_fold & verdicts.drawn)
    targets = np.where(data.labeled, 1, np.where(known, verdicts.values > 0, chances))
    extra = len(cross_fitting.data) - len(data)
    return SoftLabels(
        np.pad(targets.astype(np.float32), ((0, 0), (0, extra))),
        np.append(weights, np.full(extra, extra_weight)),
        np.append(data.labeled | (verdicts.values != 0), np.ones(extra, bool)),
    )
