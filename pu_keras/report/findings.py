"""The contents of `report.json`: estimates, a verdict and warnings."""

from typing import Any

import numpy as np

from pu_keras.classifier import Classifier
from pu_keras.classifier.parts import Parts
from pu_keras.data.sample import Sample
from pu_keras.labeling.prior import point_prior
from pu_keras.labeling.quality import estimate_quality
from pu_keras.labeling.scores import Estimate, HeldOut

FORMAT_VERSION = 1
FEW_POSITIVES = 50

SCENARIOS = {
    "case-control": "the unlabeled rows are a sample of the whole population, and the labeled "
    "positives were collected separately",
    "single-sample": "all rows together are one sample of the population, in which some of the "
    "positives were labeled",
}


def findings(parts: Parts, sample: Sample, training: dict[str, Any]) -> dict[str, Any]:
    estimates = Classifier(parts).evaluate()
    held = parts.held
    called = float(held.shares_above(parts.calibration.score_at(parts.threshold))[1])
    return {
        "format_version": FORMAT_VERSION,
        "method": parts.method,
        "verdict": _verdict(estimates, held, called),
        **{name: estimate._asdict() for name, estimate in estimates.items()},
        "warnings": _warnings(parts, sample, called),
        "prior_given": parts.prior_given,
        "threshold": parts.threshold,
        "scenario": sample.scenario,
        "rows": {
            "labeled": len(sample.positive),
            "unlabeled": len(sample) - len(sample.positive),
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


def _warnings(parts: Parts, sample: Sample, called: float) -> list[str]:
    held, found = parts.held, []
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
        for name in _telltale_columns(sample, point_prior(held))[:5]
    ]
    free = estimate_quality(held, 0.0)["prior"]
    if parts.prior_given and not 0.9 * free.low <= parts.prior <= 1.1 * free.high:
        found.append(
            f"The given prior, {percent(parts.prior)}, contradicts the data, which suggests "
            f"{percent(free.estimate)} ({percent(free.low)} to {percent(free.high)})."
            + (" A weak model overstates the share, too." if parts.prior < free.low else "")
        )
    return found


def _telltale_columns(sample: Sample, prior: float) -> list[str]:
    """The columns on which one simple rule keeps 99% of P and next to no negatives."""
    if len(sample.spec.shape) != 1 or prior > 0.9 or len(sample.positive) < 10:
        return []
    random = np.random.default_rng(0)
    most = int(np.clip(2**22 // sample.spec.shape[0], 500, 20_000))
    p, u = (
        sample.raw(random.permutation(side)[:most]) for side in (sample.positive, sample.population)
    )
    found = []
    for i in range(p.shape[1]):
        column = sample.spec.columns[i] if sample.spec.columns else None
        shares = _passing_shares(p[:, i], u[:, i], ordered=not column or column.kind != "category")
        if min(shares) <= prior + min(
            0.02 * (1 - prior) + 2 * np.sqrt(prior / len(u)), prior / 2 + 0.002
        ):
            found.append(column.name if column else f"number {i}")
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
