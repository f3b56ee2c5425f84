"""The contents of `report.json`: estimates, a verdict and warnings."""

from typing import Any

import numpy as np

from pu_keras.classifier import Classifier
from pu_keras.data.pudata import PUData
from pu_keras.labeling.prior import point_prior
from pu_keras.labeling.quality import estimate_quality
from pu_keras.labeling.scores import Estimate, HeldOut

FORMAT_VERSION = 1
FEW_POSITIVES = 50


def findings(classifier: Classifier, data: PUData, training: dict[str, Any]) -> dict[str, Any]:
    estimates = classifier.evaluate()
    held = classifier.labeling.held
    called = float(held.shares_above(classifier.calibration.score_at(classifier.threshold))[1])
    return {
        "format_version": FORMAT_VERSION,
        "method": classifier.method,
        "verdict": _verdict(estimates, held, called),
        **{name: estimate._asdict() for name, estimate in estimates.items()},
        "warnings": _warnings(classifier, data, called),
        "prior_given": classifier.labeling.prior_given,
        "threshold": classifier.threshold,
        "scenario": data.scenario,
        "rows": {
            "labeled": len(data.positive),
            "unlabeled": data.n_unlabeled,
            "held_out_labeled": len(held.positive),
            "held_out_unlabeled": len(held.unlabeled),
        },
        "training": training,
    }


def percent(share: float) -> str:
    return f"{share:.2%}" if 0 < share < 0.02 else f"{share:.1%}"


def _verdict(estimates: dict[str, Estimate], held: HeldOut, called: float) -> str:
    if not held.informative:
        return (
            "Don't use this classifier. It can't tell the labeled positives from the unlabeled "
            "rows, so neither the share of positives nor its quality is known."
        )
    if called > 0.97 or called == 0:
        return f"Don't rely on it: it calls {'nearly every' if called else 'no'} row positive."
    prior, recall, precision, auc = (estimates[k] for k in ("prior", "recall", "precision", "auc"))
    quality = "well" if auc.low >= 0.85 else "moderately" if auc.estimate >= 0.75 else "poorly"
    if auc.estimate >= 0.9 > auc.low + 0.05:
        quality = "well as far as the data shows, which leaves much doubt"
    return (
        f"About {percent(prior.estimate)} of the population is positive. "
        "The classifier finds about "
        f"{recall.estimate:.0%} of the positives, and about {precision.estimate:.0%} of the rows "
        f"that it flags are positive. It separates the two classes {quality}."
    )


def _warnings(classifier: Classifier, data: PUData, called: float) -> list[str]:
    held, found = classifier.labeling.held, []
    if not held.informative:
        found.append(
            "The labeled positives and the unlabeled rows can't be told apart. The data may say "
            "nothing about the label, or nearly all unlabeled rows may be positive."
        )
    if len(held.positive) < FEW_POSITIVES:
        found.append(
            f"There are too few positives for firm estimates: they rest on {len(held.positive)} "
            "held-out labeled rows. Read the intervals, and label more if you can."
        )
    if called > 0.97:
        found.append(f"Nearly everything is called positive: {called:.1%} of the population.")
    if called == 0:
        found.append("Nothing is called positive. Use the ranking, or a lower threshold.")
    found += [
        f"The column {name!r} alone gives the label away. If it was filled in after the outcome or "
        "the labeling was known, leave it out and train again."
        for name in _telltale_columns(data, point_prior(held))[:5]
    ]
    free = estimate_quality(held, 0.0)["prior"]
    if (
        classifier.labeling.prior_given
        and not 0.9 * free.low <= classifier.prior <= 1.1 * free.high
    ):
        found.append(
            f"The given prior, {percent(classifier.prior)}, contradicts the data, which suggests "
            f"{percent(free.estimate)} ({percent(free.low)} to {percent(free.high)})."
            + (" A weak model overstates the share, too." if classifier.prior < free.low else "")
        )
    return found


def _telltale_columns(data: PUData, prior: float) -> list[str]:
    """The columns on which one simple rule keeps 99% of P and next to no negatives."""
    columns = data.spec.features(data.raw(np.arange(1)))[0]
    if not columns or prior > 0.9 or len(data.positive) < 10:
        return []
    random = np.random.default_rng(0)
    most = int(np.clip(2**22 // len(columns), 500, 20_000))
    p, u = (
        data.spec.features(data.raw(random.permutation(side)[:most]))[1]
        for side in (data.positive, data.population)
    )
    found = []
    for i, column in enumerate(columns):
        shares = _passing_shares(p[:, i], u[:, i], ordered=column.kind != "category")
        if min(shares) <= prior + min(
            0.02 * (1 - prior) + 2 * np.sqrt(prior / len(u)), prior / 2 + 0.002
        ):
            found.append(column.name)
    return found


def _passing_shares(p: np.ndarray, u: np.ndarray, ordered: bool) -> list[float]:
    """The share of U that passes each rule that 99% of P passes: a few values, or a bound."""
    p, u = (np.nan_to_num(values, nan=np.inf) for values in (p, u))
    values, counts = np.unique(p, return_counts=True)
    common = np.argsort(-counts)[: max(1, min(10, len(p) // 10))]
    needed = np.searchsorted(np.cumsum(counts[common]), 0.99 * len(p)) + 1
    shares = [np.isin(u, values[common[:needed]]).mean() if needed <= len(common) else 1.0]
    if ordered:
        low, high = np.sort(p)[[int(0.01 * len(p)), -1 - int(0.01 * len(p))]]
        shares += [np.mean(u >= low), np.mean(u <= high)]
    return [float(share) for share in shares]
