"""What to do next. Each command runs as it is shown, or else a call in Python stands for it."""

from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.classifier.classifier import Classifier
from pu_keras.estimates import wording
from pu_keras.estimates.posterior import Posterior
from pu_keras.report.findings import FEW_POSITIVES, Findings
from pu_keras.utils.commands import free_name, input_words, shown

CHECKED = 100


def after_training(
    findings: Findings,
    posterior: Posterior,
    has_reasons: bool,
    folder: Path | None,
    can_update: bool,
) -> list[str]:
    """The steps for a classifier that is saved in `folder`, if anywhere."""
    classifier, labeling = findings.classifier, findings.classifier.labeling
    if not labeling.informative:
        checks = [
            "Check that the labels are on the right rows, and that no useful column was left out.",
            "Add columns that bear on the label, or label more positives, and train again.",
        ]
        review = _review(findings, posterior, folder, can_update)
        few = findings.data.n_positive < FEW_POSITIVES  # then only more of them can help
        return [*review, *checks] if few else [*checks, *review]
    if findings.flattery:
        return ["Do what the warning says, and train again. Until then, act on nothing below."]
    checked = min(CHECKED, posterior.open_rows)
    hits = f"The first {checked} should hold {wording.amount(posterior.hits(checked), labeling)}."
    if findings.none_hidden:
        hits = "Only verdicts can show how many of them are positive."
    investigate = f"Investigate the rows of `hidden_positives.csv` from the top. {hits}"
    steps = _review(findings, posterior, folder, can_update)
    steps.insert(0 if labeling.review else len(steps), investigate)
    files, options = classifier.provenance.files, classifier.provenance.options
    source = files.get("unlabeled") or files.get("rows")
    if folder is None or source is None or not Path(source).exists():
        return [*steps, "To rank new rows, use `predict` with `--top`, or `write_scores`."]
    words = [*input_words(source, options), *["--explain"] * has_reasons]
    command = _predict(folder, words)
    return [*steps, f"To rank new rows, put their file in place of this one: `{command}`"]


def after_evaluating(classifier: Classifier, words: tuple[Any, ...], prior: float) -> list[str]:
    """The steps for the input that `words` name, in which a share `prior` is positive."""
    share, start = f"{np.clip(prior, 1e-4, 0.999):.3g}", "To rank these rows at their own share"
    if classifier.path is None or not words:
        return [f"{start} of positives, score them with `classifier.adjusted(prior={share})`."]
    return [f"{start} of positives: `{_predict(classifier.path, [*words, '--prior', share])}`"]


def _predict(folder: Path, words: list[Any]) -> str:
    out = free_name(folder.with_name("top.csv"))
    return shown("predict", folder, *words, "--top", CHECKED, "--out", out)


def _review(
    findings: Findings, posterior: Posterior, folder: Path | None, can_update: bool
) -> list[str]:
    rows = min(200, posterior.open_rows)
    if rows < 10:
        return []
    start = f"To narrow the ranges, review {rows}{' more' * bool(findings.judged[0])} rows"
    if folder is None or (findings.data.private and not findings.data.provenance.files):
        call = f'pu.review(classifier, "sheet.csv", count={rows}, data=data)'
        return [f"{start} with `{call}`, and train again with all filled sheets as `verdicts`."]

    data = findings.data
    if data.spec.show(data.inputs, data.index[:1])[0].picture is None:
        sheet = filled = free_name(folder.with_name("sheet.csv"))
        task = "Fill the sheet's column `verdict` with yes or no"
    else:
        sheet = free_name(folder.with_name("sheet.html"))
        filled = sheet.with_name(f"{sheet.stem}-filled.csv")
        task = f"Answer on that page, save its download beside it as `{filled.name}`"
    if data.private:
        given = [word for path in data.provenance.paths for word in ("--data", path)]
        draw = shown("review", folder, *given, "--count", rows, "--out", sheet)
        return [f"{start}: `{draw}`", f"{task}, and train again with all sheets as verdicts."]
    again = f": `{shown('update', folder, '--verdicts', filled)}`" if can_update else "."
    on_a_sheet = [
        f"{start}: `{shown('review', folder, '--count', rows, '--out', sheet)}`",
        f"{task}, and train again{again}",
    ]
    live = f"judge rows on the live page, which says when you may stop: `{shown('review', folder)}`"
    if data.n_positive < FEW_POSITIVES:  # then finding more comes before measuring
        return [f"To find more positives, {live}", *on_a_sheet]
    return [*on_a_sheet, f"Or {live}"]
