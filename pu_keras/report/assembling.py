"""Gives a classifier its report, its page and its ranking of the hidden positives."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pu_keras import progress
from pu_keras.classifier import Classifier
from pu_keras.data.pudata import PUData
from pu_keras.data.scenarios import SCENARIOS
from pu_keras.report import plots, suspects
from pu_keras.report.effort import Effort
from pu_keras.report.findings import Findings
from pu_keras.report.page import Page, Plot
from pu_keras.report.plots import Curves
from pu_keras.report.wording import count, percent

FORMAT_VERSION = 2
METRICS = ("prior", "accuracy", "precision", "recall", "f1", "auc")


def with_report(
    classifier: Classifier,
    data: PUData,
    chances: np.ndarray,
    *,
    scores: np.ndarray,
    training: dict[str, Any],
    curves: Curves,
    generated: Figure | None,
    warnings: Sequence[str],
    folder: str = "DIR",
) -> Classifier:
    """Adds all three, and tells the verdict.

    Args:
        chances: For each row of `data`, the chance that it is a hidden positive. It is NaN for the
            rows that are no suspects: labeled ones, known negatives and reviewed ones.
        scores: For each row of `data`, an out-of-fold score.
        training: How it was trained.
        warnings: What went wrong in training, or in the review.
        folder: Where the classifier will be saved, for the commands that are printed.
    """
    findings = Findings(classifier, data, scores, tuple(warnings))
    labeling = classifier.labeling
    ranking, top, explained = suspects.rank(classifier, data, chances)
    importance, words = suspects.importance(classifier, explained if labeling.informative else 0)
    effort = _effort(findings, chances)
    report = {
        "format_version": FORMAT_VERSION,
        "method": classifier.method,
        "verdict": " ".join(findings.verdict()),
        "basis": labeling.basis,
        "hidden": findings.hidden._asdict(),
        **{name: estimate._asdict() for name, estimate in findings.estimates.items()},
        "warnings": findings.warnings(),
        "review": labeling.review,
        "prior_given": labeling.prior_given,
        "threshold": classifier.threshold,
        "scenario": data.scenario,
        "rows": {
            "labeled": data.n_positive,
            "unlabeled": data.n_unlabeled,
            "negative": data.n_negative,
            "held_out_labeled": len(labeling.held.positive),
            "held_out_unlabeled": len(labeling.held.unlabeled),
            "explained": explained,
        },
        "check_the_top": [line.to_json() for line in effort.lines()] if effort else [],
        "importance": importance,
        "left_out": data.left_out,
        "input_notes": classifier.spec.notes(),
        "training": training,
    }
    page = Page(
        title="Report on the hidden positives",
        verdict=findings.verdict(),
        steps=_steps(findings, effort, explained),
        effort=effort,
        suspects=top if labeling.informative else [],
        about_suspects=_about_suspects(len(ranking), explained),
        about_figures=_about_figures(findings),
        assumptions=_assumptions(findings),
        details_title="How it was trained",
        details=_details(report),
        words=words,
        unknown=_unknown(findings),
        quality_plots=_quality_plots(findings),
        detail_plots=[Plot(title, "", plots.curves(c)) for title, c in curves.items() if c]
        + ([] if generated is None else [Plot("Generated samples", "", generated)]),
    )
    named = f" {shlex.quote(folder)} "
    tell(report, [line.replace(" DIR ", named) for line in page.verdict], findings.trusted)
    return replace(classifier, report=report, hidden=ranking, page=page.render(report))


def tell(report: dict[str, Any], verdict: list[str], with_figures: bool) -> None:
    """Says the verdict, the figures and the warnings."""
    progress.say("\n".join(verdict))
    for name in METRICS if with_figures else ():
        estimate, low, high = map(percent, report[name].values())
        progress.say(f"  {name:<10}{estimate:>7}  ({low} to {high})")
    for sentence in (report["review"] or {}).get("findings", ()):
        progress.say(sentence)
    for warning in report["warnings"]:
        progress.say(f"Warning: {warning}")


def _effort(findings: Findings, chances: np.ndarray) -> Effort | None:
    once, place = findings.data.each_row_once
    chances = chances[~np.isnan(chances) & ~once.labeled[place]]
    if not findings.trusted or findings.none_hidden or not len(chances):
        return None
    return Effort(np.sort(chances)[::-1], findings.hidden)


def _steps(findings: Findings, effort: Effort | None, explained: int) -> list[str]:
    labeling = findings.classifier.labeling
    if not labeling.informative:
        return [
            "Check that the labels are on the right rows, and that no useful column was left out.",
            "Add columns that bear on the label, or label more positives, and train again.",
        ]
    if findings.flattery:
        return ["Do what the warning says, and train again. Until then, act on nothing below."]
    steps = ["Check the labels, as the warning says."] if findings.none_hidden else []
    if labeling.review:
        steps.append(
            "For narrower intervals, review more rows with `pu-keras review DIR --count 200 --out "
            "sheet2.html`, and train again with every sheet as `--verdicts`."
        )
    else:
        steps.append(
            "Run the review command above, with this page's folder for DIR. Answer yes or no for "
            "each row that it shows, and train again with `--verdicts` and the filled sheet."
        )
    if effort:
        lines = effort.lines()
        line = next((line for line in lines if line.checked >= 100), lines[-1])
        steps.insert(
            0 if labeling.review else len(steps),
            "Investigate the rows of `hidden_positives.csv` from the top. The first "
            f"{count(line.checked)} should hold about {count(line.found.estimate)} positives.",
        )
    explain = " --explain" if explained else ""
    command = f"pu-keras predict DIR NEW --top 100{explain} --out top.csv"
    return [*steps, f"To rank new rows, run `{command}`."]


def _about_suspects(ranked: int, explained: int) -> str:
    text = (
        "The percentage is the chance that the row is positive. Rows are counted from 0, without "
        f"the header. `hidden_positives.csv` ranks all {count(ranked)}"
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
        found.append("The verdicts are right, and no row was skipped for what it looked like.")
    else:
        found.append(
            "The labeled positives are a random sample of all positives. If the obvious ones were "
            "labeled more often, the share of positives is understated and the recall overstated."
        )
    if not labeling.prior_given and not labeling.review:
        found.append(
            "Some kind of row is always positive. If none is, or the classifier is too weak to "
            "find it, the share of positives, the number hidden and the precision are overstated."
        )
    return [
        *found,
        "New data is like the training data. `predict` warns where it plainly isn't, and "
        "`pu-keras evaluate DIR NEW` estimates its share of positives.",
    ]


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
        _, precision, recall = classifier.labeling.precision_recall()
        steady = recall * len(held.positive) >= min(5, len(held.positive))
        chosen = estimates["recall"].estimate, estimates["precision"].estimate
        found.append(
            Plot(
                "What another threshold would give",
                "A lower threshold finds more positives, and flags more negatives with them.",
                plots.precision_recall(precision[steady], recall[steady], chosen),
            )
        )
    return found
