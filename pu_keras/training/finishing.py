"""From a trained scorer to a classifier, with its report and its hidden positives."""

from dataclasses import replace

import numpy as np

from pu_keras import progress
from pu_keras.classifier import Classifier
from pu_keras.data.pudata import PUData
from pu_keras.data.scenarios import SCENARIOS
from pu_keras.files import PathLike
from pu_keras.inputs.encoding import Encoder
from pu_keras.labeling.at_random import AtRandom
from pu_keras.labeling.base import Labeling
from pu_keras.labeling.correction import shifted_to
from pu_keras.labeling.missed import review_findings
from pu_keras.labeling.reviewed import Reviewed
from pu_keras.labeling.scores import Estimate
from pu_keras.labeling.verdicts import Verdicts
from pu_keras.report.assembling import with_report
from pu_keras.reviewing.candidates import describe_training
from pu_keras.training.outcome import Outcome

OTHER_RANKING = (
    "quick out-of-fold models, since the network itself trained on those rows as unlabeled. They "
    "use this report's share of positives"
)


def announce(data: PUData) -> None:
    """Says what the data holds, and what is assumed of it."""
    negatives = f", {data.n_negative:,} known negatives" if data.n_negative else ""
    progress.say(
        f"{data.n_positive:,} labeled positives{negatives} and {data.n_unlabeled:,} unlabeled "
        f"rows. Assuming {data.scenario} data: {SCENARIOS[data.scenario]}."
    )


def finish(
    outcome: Outcome,
    data: PUData,
    method: str,
    prior: float | None,
    verdicts: Verdicts | None = None,
    out: PathLike | None = None,
) -> Classifier:
    """Calibrates and reports: by the review if there is one, and otherwise on an assumption.

    `out` is where the classifier will be saved, for the commands that are printed.
    """
    verdicts = verdicts or Verdicts.of_labels(data.labels)
    data = data.encoded_by(Encoder(outcome.spec, outcome.scorer))
    find = _by_review if verdicts.rounds else _by_assumption
    labeling, chances = find(outcome, data, verdicts, prior)
    classifier = Classifier.calibrated(outcome.scorer, data, labeling, method)
    origin = describe_training(data, int(np.count_nonzero(verdicts.values)))
    classifier = replace(classifier, origin=origin)
    if outcome.calibration is not None and not verdicts.rounds:
        classifier = replace(classifier, calibration=outcome.calibration)

    once, place = data.each_row_once
    chances = np.where(once.labeled[place], 1.0, chances)  # a labeled row's copy in U
    complete = not np.isnan(outcome.scores).any()
    return with_report(
        classifier,
        data,
        np.where(data.labeled | (verdicts.values != 0), np.nan, chances),
        scores=outcome.scores if outcome.ranking is None else outcome.ranking,
        training=outcome.choices | ({} if complete else {"suspects_ranked_by": OTHER_RANKING}),
        curves=outcome.curves,
        generated=outcome.generated,
        warnings=(*outcome.warnings, *verdicts.warnings),
        folder="DIR" if out is None else str(out),
    )


def _by_assumption(
    outcome: Outcome, data: PUData, verdicts: Verdicts, prior: float | None
) -> tuple[Labeling, np.ndarray]:
    """The labeling, and each row's chance of being positive if it is unlabeled."""
    labeling = AtRandom.of(outcome.scores, data, prior, outcome.trained_share, verdicts.values)
    if prior is None and outcome.prior is not None:
        labeling = replace(labeling, prior=outcome.prior)
    ranking, scores = labeling, outcome.scores
    if outcome.ranking is not None:
        ranking, scores = AtRandom.of(outcome.ranking, data, labeling.prior), outcome.ranking
    return labeling, ranking.unlabeled_chance(ranking.calibrate().probability(scores))


def _by_review(
    outcome: Outcome, data: PUData, verdicts: Verdicts, prior: float | None
) -> tuple[Labeling, np.ndarray]:
    """The labeling, and each row's chance of being positive if it is unlabeled."""
    assert outcome.ranking is not None and outcome.chances is not None
    once, place = data.each_row_once
    rows, verdicts = np.unique(place, return_index=True)[1], verdicts.moved(place, len(once))
    labeling = Reviewed.of(outcome.scores[rows], outcome.chances[rows], once, verdicts)

    assumed = AtRandom.of(outcome.ranking[rows], once).hidden
    assert assumed is not None
    reviewed = Estimate(*np.add(labeling.hidden, np.count_nonzero(verdicts.values > 0)))
    findings = review_findings(once, verdicts, outcome.ranking[rows], assumed, reviewed)
    low, high = labeling.estimates(0.0)["prior"][1:]
    if prior is not None and not low <= prior <= high:
        findings["findings"].append(
            f"The given prior, {prior:.1%}, contradicts the review, which finds {low:.1%} to "
            f"{high:.1%}. The figures follow the given one: leave it out to follow the review."
        )
    labeling = replace(labeling, given=prior, findings=findings)
    unknown = ~data.labeled & ~once.labeled[place] & (verdicts.values[place] == 0)
    chances = outcome.chances.astype(float)
    chances[unknown] = shifted_to(
        chances[unknown], labeling.hidden.estimate / max(1, unknown.sum())
    )
    return labeling, chances
