"""Gives a classifier its report, its page and its ranking of the hidden positives."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pu_keras.classifier.classifier import Classifier
from pu_keras.data.pudata import PUData
from pu_keras.data.scenarios import SCENARIOS
from pu_keras.estimates import wording
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.posterior import METRICS, Posterior
from pu_keras.estimates.scores import Estimate
from pu_keras.estimates.value import found_value
from pu_keras.estimates.wording import count, percent
from pu_keras.report import plots, steps, suspects
from pu_keras.report.findings import Findings
from pu_keras.report.page import Page, Plot
from pu_keras.report.plots import Curves
from pu_keras.utils import progress

FORMAT_VERSION = 2


def with_report(
    classifier: Classifier,
    data: PUData,
    ranking: suspects.Ranking,
    *,
    missed: np.ndarray,
    scores: np.ndarray,
    training: dict[str, Any],
    curves: Curves,
    generated: Figure | None,
    warnings: Sequence[str],
    folder: Path | None,
    can_update: bool,
) -> Classifier:
    """Adds all three, and tells the verdict.

    Args:
        missed: The positions of positives that verdicts found, and that are unlike the labeled.
        scores: For each row of `data`, an out-of-fold score.
        training: How it was trained.
        warnings: What went wrong in training, or in the review.
        folder: Where the classifier will be saved, for the commands that are shown.
        can_update: Whether the command `update` will work there.
    """
    findings = Findings(classifier, data, scores, tuple(warnings))
    labeling = classifier.labeling
    table, top, explained = suspects.rank(classifier, data, ranking)
    importance, words = suspects.importance(classifier, explained if labeling.informative else 0)
    verdict = findings.verdict()
    value, lines = ranking.value, check_the_top(ranking.posterior) if findings.trusted else []
    lines = [] if findings.none_hidden else lines  # each would range from none to all
    found = None
    if value is not None and data.given_values is not None:
        found = found_value(data.given_values[value.is_found])
    if value is not None and found is not None and findings.trusted:
        condition = wording.range_condition(labeling) if wording.is_assumed(labeling) else None
        verdict.insert(2, wording.worth(found, value.hidden, condition))
        for line in lines:
            line["value"] = value.among(ranking.positions[: line["rows"]])._asdict()
    examples = data.spec.show(data.inputs, data.index[missed[:12]]) if len(missed) else []
    report = {
        **opening(
            classifier, verdict, labeling.basis, labeling, labeling.posterior, findings.estimates
        ),
        "hidden_value": value and value.hidden._asdict(),
        "found_value": found,
        "warnings": findings.warnings(),
        "review": labeling.review,
        "prior_given": labeling.prior_given,
        "scenario": data.scenario,
        "rows": {
            "labeled": data.n_positive,
            "unlabeled": data.n_unlabeled,
            "negative": data.n_negative,
            "open": labeling.posterior.open_rows,
            "found_by_verdicts": findings.judged[1],
            "held_out_labeled": len(labeling.held.positive),
            "held_out_unlabeled": len(labeling.held.unlabeled),
            "explained": explained,
        },
        "check_the_top": lines,
        "importance": importance,
        "left_out": data.left_out,
        "input_notes": classifier.spec.notes(),
        "training": training,
    }
    next_steps = steps.after_training(
        findings, ranking.posterior, explained > 0, folder, can_update
    )
    page = Page(
        title="Report on the hidden positives",
        verdict=verdict,
        steps=next_steps,
        posterior=ranking.posterior,
        suspects=top if labeling.informative else [],
        shows_chances=not findings.none_hidden,
        about_suspects=_about_suspects(findings, len(table), explained),
        about_figures=_about_figures(findings),
        assumptions=_assumptions(findings),
        details_title="How it was trained",
        details=_details(report),
        words=words,
        missed=[row.picture for row in examples if row.picture is not None],
        unknown=_unknown(findings),
        quality_plots=_quality_plots(findings),
        detail_plots=[Plot(title, "", plots.curves(c)) for title, c in curves.items() if c]
        + ([] if generated is None else [Plot("Generated samples", "", generated)]),
    )
    tell(report, page.verdict, findings.trusted, next_steps)
    return replace(classifier, report=report, hidden=table, page=page.render(report))


def opening(
    classifier: Classifier,
    verdict: list[str],
    basis: str,
    labeling: Labeling,
    posterior: Posterior,
    estimates: dict[str, Estimate],
) -> dict[str, Any]:
    """The first keys of every `report.json`."""
    hidden = posterior.hidden
    return {
        "format_version": FORMAT_VERSION,
        "hidden_range": {"low": hidden.low, "high": hidden.high},
        "verdict": " ".join(verdict),
        "basis": basis,
        "ranges_hold": wording.range_condition(labeling) if basis == "assumption" else None,
        "hidden": hidden._asdict(),
        **{name: estimates[name]._asdict() for name in METRICS},
        "method": classifier.method,
        "threshold": classifier.threshold,
    }


def check_the_top(posterior: Posterior) -> list[dict[str, Any]]:
    """The positives to expect among round numbers of top suspects."""
    checks = suspects.checks(posterior) if posterior.hidden.high else []
    return [{"rows": rows, "positives": posterior.hits(rows)._asdict()} for rows in checks]


def tell(
    report: dict[str, Any], verdict: list[str], with_figures: bool, next_steps: list[str]
) -> None:
    """Says the verdict, the figures, the warnings and what to do next."""
    progress.say("\n".join(verdict))
    if with_figures and report["ranges_hold"]:
        progress.say(f"These ranges hold {report['ranges_hold']}:")
    for name in METRICS if with_figures else ():
        estimate, low, high = map(percent, report[name].values())
        if report["basis"] == "assumption" and low != high:
            progress.say(f"  {name:<10}{low:>7} to {high:>6}  ({estimate} {wording.IF_TYPICAL})")
        else:
            progress.say(f"  {name:<10}{estimate:>7}  ({low} to {high})")
    if valued := [line for line in report["check_the_top"] if "value" in line]:
        condition = f", {wording.IF_TYPICAL}" * bool(report["ranges_hold"])
        progress.say(f"The suspects are ranked by chance × value. The top rows hold{condition}:")
        for line in valued:
            hits, worth = line["positives"]["estimate"], wording.money(line["value"]["estimate"])
            progress.say(f"  {line['rows']:>7,} rows: about {hits:,} positives, worth {worth}")
    for sentence in (report["review"] or {}).get("findings", ()):
        progress.say(sentence)
    for warning in report["warnings"]:
        progress.say(f"Warning: {warning}")
    progress.say(f"Next: {next_steps[0]}")


def _about_suspects(findings: Findings, ranked: int, explained: int) -> str:
    labeling, data = findings.classifier.labeling, findings.data
    condition = f", {wording.IF_TYPICAL}" * (labeling.basis == "assumption")
    text = (
        "The percentage is the chance that the row is positive although it has no label"
        f"{condition}. "
    )
    if findings.none_hidden:
        text = (
            "The labels give these rows an order, but no chance: if only the surest positives were "
            "labeled, all of them may be positive. "
        )
    elif data.single_sample:
        text += (
            "`predict` gives another, higher figure for the same row: the probability for a new "
            "row like it, which nobody has yet had the chance to label. "
        )
    if data.values is not None:
        text += "The suspects are ranked by their chance times their value. "
    text += (
        "Rows are counted from 0, without the header. `hidden_positives.csv` ranks all "
        f"{count(ranked)}"
    )
    if not explained:
        return text + "."
    return (
        f"{text}, with reasons for {'each' if explained == ranked else f'the top {explained:,}'}. "
        "A row's reasons are the values that raised its score most. Click a row to see all of it."
    )


def _about_figures(findings: Findings) -> str:
    labeling = findings.classifier.labeling
    if findings.flattery:
        return "These figures are probably too good, as the warning says."
    if review := labeling.review:
        return (
            f"The figures are estimated from the labels and {count(review['verdicts'])} verdicts."
        )
    return (
        "The figures are estimated without a negative label, from the scores of "
        f"{count(len(labeling.held.positive))} labeled and {count(len(labeling.held.unlabeled))} "
        "other rows. Each was held out, which means scored by a model that didn't train on it."
    )


def _unknown(findings: Findings) -> tuple[str, ...]:
    labeling = findings.classifier.labeling
    if labeling.informative or labeling.prior_given or labeling.review:
        return ()
    return tuple(name for name in METRICS if name != "recall")


def _assumptions(findings: Findings) -> list[str]:
    labeling, scenario = findings.classifier.labeling, findings.data.scenario
    found = [f"The data is {scenario}: {SCENARIOS[scenario]}."]
    if labeling.review:
        found.append("The verdicts are right.")
    elif not labeling.may_be_cut_off:
        found.append(
            f"The ranges hold {wording.IF_LIMITED_BIAS}. If most positives are of kinds that were "
            "never labeled, even more are hidden."
        )
    if wording.is_assumed(labeling):
        found.append("Most of the rows that look most like the labeled ones are positive.")
    return [*found, "New data is like the training data. `predict` warns where it plainly isn't."]


def _details(report: dict[str, Any]) -> dict[str, Any]:
    rows = report["rows"]
    details = {
        "Labeled positives": count(rows["labeled"]),
        "Unlabeled rows": count(rows["unlabeled"]),
        **({"Known negatives": count(rows["negative"])} if rows["negative"] else {}),
        "Method": report["method"],
    }
    for name, value in report["training"].items():
        # On this page, "precision" is the share of flagged rows that are positive.
        title = "number format" if name == "precision" else name.replace("_", " ")
        details[title.capitalize()] = value
    return details


def _quality_plots(findings: Findings) -> list[Plot]:
    classifier, estimates = findings.classifier, findings.estimates
    held = classifier.labeling.held
    on_p, on_u = (classifier.calibration.probability(s) for s in (held.positive, held.unlabeled))
    found = [
        Plot(
            "How the rows score",
            "Unlabeled rows on the right look like the labeled positives. They are the suspects.",
            plots.distributions(on_p, on_u, classifier.threshold),
        )
    ]
    if classifier.labeling.informative:
        _, precision, recall = classifier.labeling.posterior.precision_recall()
        steady = recall * len(held.positive) >= min(5, len(held.positive))
        chosen = estimates["recall"].estimate, estimates["precision"].estimate
        found.append(
            Plot(
                "What another threshold would give",
                "A lower threshold finds more positives, and flags more negatives with them."
                + f" The curve holds {wording.IF_TYPICAL}." * (not classifier.labeling.review),
                plots.precision_recall(precision[steady], recall[steady], chosen),
            )
        )
    return found
