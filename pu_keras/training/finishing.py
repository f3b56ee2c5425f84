"""From a trained scorer to a classifier, with its report and its hidden positives."""

from dataclasses import replace

import numpy as np

from pu_keras import progress
from pu_keras.classifier import Classifier
from pu_keras.data.pudata import PUData
from pu_keras.data.scenarios import SCENARIOS
from pu_keras.inputs.encoding import Encoder
from pu_keras.inputs.kind import UNKNOWN
from pu_keras.labeling.at_random import AtRandom
from pu_keras.labeling.base import Labeling
from pu_keras.report.assembling import with_report
from pu_keras.training.outcome import Outcome

OTHER_RANKING = (
    "quick out-of-fold models, under the prior of this report, since the network itself trained "
    "on those rows as unlabeled"
)


def announce(data: PUData) -> None:
    """Says what the data holds, and what is assumed of it."""
    negatives = f", {data.n_negative:,} known negatives" if data.n_negative else ""
    progress.say(
        f"{data.n_positive:,} labeled positives{negatives} and {data.n_unlabeled:,} unlabeled "
        f"rows. Assuming {data.scenario} data: {SCENARIOS[data.scenario]}."
    )


def finish(outcome: Outcome, data: PUData, method: str, prior: float | None) -> Classifier:
    """Calibrates and reports on the assumption that the labeled positives are typical."""
    labeling = AtRandom.of(outcome.scores, data, prior, outcome.balanced)
    ranking, scores = labeling, outcome.scores
    if outcome.ranking is not None:
        ranking, scores = AtRandom.of(outcome.ranking, data, labeling.prior), outcome.ranking
        outcome = replace(outcome, choices=outcome.choices | {"suspects_ranked_by": OTHER_RANKING})
    chances = ranking.unlabeled_chance(ranking.calibrate().probability(scores))
    once, place = data.each_row_once
    chances = np.where(once.labeled[place], 1.0, chances)
    return reported(
        outcome, data, method, labeling, np.where(data.labels == UNKNOWN, chances, np.nan)
    )


def reported(
    outcome: Outcome, data: PUData, method: str, labeling: Labeling, chances: np.ndarray
) -> Classifier:
    """The classifier with its report. `chances` are NaN for the rows that are no suspects."""
    data = data.encoded_by(Encoder(outcome.spec, outcome.scorer))
    classifier = Classifier.calibrated(outcome.scorer, data, labeling, method)
    return with_report(
        classifier,
        data,
        chances,
        scores=outcome.scores if outcome.ranking is None else outcome.ranking,
        training=outcome.choices,
        curves=outcome.curves,
        generated=outcome.generated,
        warnings=outcome.warnings,
    )
