"""From a trained scorer to a classifier, with its report and its hidden positives."""

from dataclasses import replace
from typing import Any

import numpy as np

from pu_keras.classifier.classifier import Classifier
from pu_keras.classifier.seen_rows import SeenRows
from pu_keras.data.inputs.encoding import Encoder
from pu_keras.data.pudata import PUData
from pu_keras.data.scenarios import SCENARIOS
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.missed import missed_rows, review_findings
from pu_keras.estimates.scores import Estimate
from pu_keras.estimates.similarity import Similarity
from pu_keras.estimates.value import hidden_value
from pu_keras.estimates.verdicts import Verdicts
from pu_keras.report.assembling import with_report
from pu_keras.report.suspects import Ranking
from pu_keras.training.outcome import Outcome
from pu_keras.training.output import Output, Trained
from pu_keras.utils import progress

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
    output: Output | None = None,
) -> Trained:
    """Calibrates and reports: by the review if there is one, and otherwise on an assumption."""
    output = output or Output()
    verdicts = verdicts or Verdicts.of_labels(data.labels)
    data = data.encoded_by(Encoder(outcome.spec, outcome.scorer))
    labeling = Labeling.of(outcome.scores, data, prior, outcome.trained_share, verdicts)
    if verdicts.rounds:
        labeling = replace(labeling, review=_review(labeling, outcome, data, verdicts))
    elif prior is None and outcome.prior is not None:
        labeling = replace(labeling, prior=outcome.prior)
    classifier = Classifier.calibrated(outcome.scorer, data, labeling, method)
    known = int(np.count_nonzero(verdicts.values))
    provenance = replace(
        data.provenance, digest=data.digest, verdicts=known, warnings=data.warnings
    )
    classifier = replace(classifier, provenance=provenance, seen=SeenRows.of(data, outcome.scores))
    if outcome.calibration is not None and not verdicts.rounds:
        classifier = replace(classifier, calibration=outcome.calibration)

    posterior, order = labeling.posterior, outcome.suspicion if verdicts.rounds else outcome.ranking
    if order is None:
        order = outcome.scores
    else:  # other scores spread the same number of hidden positives over the rows
        others = Labeling.of(order, data, labeling.prior, verdicts=verdicts)
        posterior = others.posterior.with_totals(posterior.totals)
    vectors = None if outcome.vectors is None else outcome.vectors[: len(data)]
    suspects = np.where(data.labeled | (verdicts.values != 0), np.nan, order)
    value = hidden_value(posterior, order, data.values, data.labeled, verdicts)
    ranking = Ranking.of(posterior, suspects, data, Similarity(data, vectors), value)
    complete = not np.isnan(outcome.scores).any()
    classifier = with_report(
        classifier,
        data,
        ranking,
        missed=missed_rows(data, verdicts, outcome.ranking),
        scores=outcome.scores if outcome.ranking is None else outcome.ranking,
        training=outcome.choices | ({} if complete else {"suspects_ranked_by": OTHER_RANKING}),
        curves=outcome.curves,
        generated=outcome.generated,
        warnings=(*outcome.warnings, *verdicts.warnings),
        folder=output.folder,
        can_update=output.can_update,
    )
    return Trained(classifier, order, ranking.posterior, ranking.positions, vectors)


def _review(
    labeling: Labeling, outcome: Outcome, data: PUData, verdicts: Verdicts
) -> dict[str, Any]:
    """What the review found, beside what random labeling would have implied."""
    assert outcome.ranking is not None
    scores = outcome.ranking
    assumed = replace(Labeling.of(scores, data), most_bias=1).posterior.hidden
    free = labeling.estimated() if labeling.prior_given else labeling
    reviewed = Estimate(*np.add(free.posterior.hidden, np.count_nonzero(verdicts.values > 0)))
    return review_findings(data, verdicts, scores, assumed, reviewed)
