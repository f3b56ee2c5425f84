"""`evaluate`: the report on new data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pu_keras import progress
from pu_keras.classifier import Classifier, manifest
from pu_keras.classifier.checking import refuse
from pu_keras.classifier.explaining import Explainer
from pu_keras.classifier.new_population import HIGHEST, LOWEST, carried_over, new_prior
from pu_keras.errors import PUError
from pu_keras.files import PathLike, atomic
from pu_keras.inputs.kind import POSITIVE, UNKNOWN
from pu_keras.labeling.at_random import AtRandom, Counts
from pu_keras.labeling.calibration import given_unlabeled
from pu_keras.labeling.prior import point_prior
from pu_keras.labeling.scores import Estimate, HeldOut
from pu_keras.report import plots, suspects, wording
from pu_keras.report.assembling import FORMAT_VERSION, METRICS, tell
from pu_keras.report.effort import Effort
from pu_keras.report.new_data import NewLabels, check_report_target, open_input
from pu_keras.report.page import Page, Plot
from pu_keras.report.scored_input import ScoredInput, score_input
from pu_keras.report.truth import measured
from pu_keras.report.wording import count

UNCHANGED = "Positives and negatives each look as they did in training. Only their shares moved."


def evaluate(
    classifier: Classifier,
    x: Any,
    *,
    truth: Any = None,
    label: Any = None,
    positive_value: Any = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    strict: bool = False,
    verbose: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Reports on new data: its share of positives, the classifier's quality there, and changes.

    The result has the form of `report.json`. Without labels, the figures assume that positives and
    negatives each look as they did in training.

    Args:
        x: New rows, as `Classifier.predict` takes them, and `options` too.
        truth: True labels, as a column's name, a `.npy` file or a value for each row. An empty one
            means that nobody knows.
        label: In the same forms, the known positives, with every other row unlabeled.
        positive_value: The label of the positives, if it isn't 1, yes or true.
        out: A folder for `report.html` and `report.json`.
        strict: Raise a `PUError` if the input plainly differs from the training data.

    >>> import pu_keras as pu
    >>> x = np.random.default_rng(0).normal(size=(600, 1))
    >>> data = pu.PUData.simulate(x, x[:, 0] > 0, labeled_share=0.5)
    >>> classifier = pu.train(data, time_budget=0.1, verbose=False)
    >>> round(evaluate(classifier, x, truth=x[:, 0] > 0, verbose=False)["prior"]["estimate"], 1)
    0.5
    """
    if not isinstance(classifier, Classifier):
        raise PUError(f"`classifier` must be a Classifier. Received: {type(classifier).__name__}")
    labels = NewLabels.of(truth, label, positive_value)
    check_report_target(out, overwrite)
    with progress.verbosity(verbose):
        scored = score_input(classifier, open_input(classifier.spec, x, labels, options), labels)
        evaluation = Evaluation(classifier, scored, labels)
        if strict:
            refuse(evaluation.changes)
        report = evaluation.report()
        tell(report, evaluation.verdict(), not evaluation.unknown)
        if out is not None:
            with atomic(out, overwrite, folder=True) as draft:
                manifest.write_json(draft / manifest.REPORT, report)
                (draft / manifest.PAGE).write_text(evaluation.page().render(report), "utf-8")
    return report


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The figures and the words for a `classifier` on the `scored` input."""

    classifier: Classifier
    scored: ScoredInput
    labels: NewLabels | None

    @property
    def has_truth(self) -> bool:
        return self.labels is not None and self.labels.name == "truth"

    @cached_property
    def own_labeling(self) -> AtRandom | None:
        """What the new known positives say, unless a review showed how little labels can."""
        if self.labels is None or self.has_truth or self.classifier.labeling.review:
            return None
        scores, labeled = self.scored.scores, self.scored.labels == POSITIVE
        held = HeldOut(scores[labeled], scores[~labeled], single_sample=True)
        counts = Counts(len(scores), int(labeled.sum()), int((~labeled).sum()))
        return AtRandom(held, max(point_prior(held), labeled.mean()), False, counts)

    @cached_property
    def figures(self) -> tuple[dict[str, Estimate], Estimate]:
        """The prior and the metrics, and the number of positives among the rows without a label."""
        classifier, scored = self.classifier, self.scored
        cut = classifier.final_calibration.score_at(classifier.threshold)
        if self.has_truth:
            probability = classifier.final_calibration.probability(scored.scores)
            return measured(scored.labels, probability, scored.flagged)
        rows, known = len(scored.scores), int((scored.labels == POSITIVE).sum())
        if self.own_labeling:
            estimates = self.own_labeling.estimates(cut)
        else:
            prior = new_prior(classifier.labeling, classifier.calibration, scored.scores)
            prior = Estimate(*(max(share, known / rows) for share in prior))
            estimates = carried_over(classifier.labeling, cut, prior)
        return estimates, Estimate(*(max(0, round(s * rows) - known) for s in estimates["prior"]))

    @cached_property
    def changes(self) -> list[str]:
        """How the input differs from the training data, beyond its share of positives."""
        check, prior = self.scored.check, self.figures[0]["prior"].estimate
        return [*check.misreadings, *check.column_findings(prior), *check.score_findings(prior)]

    @property
    def unknown(self) -> tuple[str, ...]:
        """The figures that this input can't tell."""
        labeling = self.own_labeling or self.classifier.labeling
        return () if self.has_truth or labeling.informative else METRICS

    @property
    def doubtful(self) -> bool:
        """Whether the figures were carried over from training to rows that have changed."""
        return bool(self.changes) and not self.has_truth and not self.own_labeling

    def verdict(self) -> list[str]:
        (estimates, hidden), scored = self.figures, self.scored
        unlabeled = int((scored.labels == UNKNOWN).sum())
        headline = wording.still_hidden(hidden, unlabeled)
        quality = wording.quality(estimates, "the new data")
        if self.has_truth:
            known = len(scored.labels) - unlabeled
            if not unlabeled:
                found = count((scored.labels == POSITIVE).sum())
                headline = f"Of the {count(known)} new rows, {found} are positive."
            return [headline, f"The figures are measured on {count(known)} true labels.", quality]
        if self.unknown:
            return [
                "Don't use this classifier here.",
                "It can't tell the labeled positives from the other rows, so neither its quality "
                "nor the number of hidden positives is known.",
            ]
        if self.doubtful:
            return [
                "Don't trust these figures: the new data differs from the training data.",
                "Correct what the warnings name, or train again on data like this. True labels "
                "for some rows (--truth) would show how the classifier does here. Taken as they "
                f"are, the scores suggest about {count(hidden.estimate)} hidden positives.",
            ]
        rests_on = (
            "They also assume that positives and negatives each look as they did in training."
        )
        if self.own_labeling:
            rests_on = "They rest on the labeled positives of the new data."
        first = "The figures rest on the review of the training data."
        if not self.classifier.labeling.review:
            first = wording.ASSUMPTION
        return [headline, f"{first} {rests_on} True labels (--truth) would settle it.", quality]

    def report(self) -> dict[str, Any]:
        (estimates, hidden), scored, classifier = self.figures, self.scored, self.classifier
        trained = classifier.report or {}
        return {
            "format_version": FORMAT_VERSION,
            "method": classifier.method,
            "verdict": " ".join(self.verdict()),
            "basis": "truth" if self.has_truth else classifier.labeling.basis,
            "hidden": hidden._asdict(),
            **{name: estimates[name]._asdict() for name in METRICS},
            "warnings": self.changes,
            "review": None,
            "prior_given": False,
            "threshold": classifier.threshold,
            "rows": {
                "labeled": int((scored.labels == POSITIVE).sum()),
                "unlabeled": int((scored.labels == UNKNOWN).sum()),
                "negative": int((scored.labels < 0).sum()),
                "flagged": int(scored.flagged.sum()),
            },
            "check_the_top": [line.to_json() for line in self.effort.lines()]
            if self.effort
            else [],
            "importance": trained.get("importance", {}),
            "left_out": {},
            "input_notes": [],
            "evaluated": {"input": scored.name, "training_prior": classifier.labeling.prior},
        }

    @cached_property
    def chances(self) -> np.ndarray:
        """The chance that each row is positive under the new prior, if it has no label."""
        classifier, scored = self.classifier, self.scored
        prior = float(np.clip(self.figures[0]["prior"].estimate, LOWEST, HIGHEST))
        calibration = classifier.calibration.shifted(classifier.labeling.prior, prior)
        probability = calibration.probability(scored.scores)
        if self.has_truth:
            return probability
        return given_unlabeled(probability, np.mean(scored.labels == POSITIVE) / prior)

    @cached_property
    def effort(self) -> Effort | None:
        chances, hidden = self.chances[self.scored.labels == UNKNOWN], self.figures[1]
        if self.unknown or self.changes or not hidden.estimate:
            return None
        return Effort(np.sort(chances)[::-1], hidden)

    def page(self) -> Page:
        classifier, scored = self.classifier, self.scored
        held = classifier.labeling.held
        before, now = map(
            classifier.final_calibration.probability, (held.population, scored.scores)
        )
        caption = "A shift to either side means that the share of positives, or the rows, changed."
        figure = plots.old_and_new(before, now, classifier.threshold)
        return Page(
            title=f"Report on {scored.name}",
            verdict=self.verdict(),
            steps=self._steps(),
            effort=self.effort,
            suspects=[] if self.unknown else self._suspects(),
            about_suspects="The percentage is the chance that the row is positive, at the new "
            "share of positives. Rows are counted from 0, without the header.",
            about_figures=f"It flags {count(scored.flagged.sum())} of the new rows.",
            assumptions=self._assumptions(),
            details_title="What was evaluated",
            details={
                "Input": scored.name,
                "Rows": count(len(scored.scores)),
                "Method": classifier.method,
                "Share of positives in training": wording.percent(classifier.labeling.prior),
            },
            unknown=self.unknown,
            quality_plots=[Plot("How the rows score", caption, figure)],
        )

    def _steps(self) -> list[str]:
        if self.unknown or self.changes:
            return ["Correct the input if it is wrong. If it is right, train again on such data."]
        prior = float(np.clip(self.figures[0]["prior"].estimate, 1e-4, 0.999))
        command = f"pu-keras predict DIR NEW --prior {prior:.3g} --top 100 --out top.csv"
        return [f"To rank these rows at their own share of positives, run `{command}`."]

    def _assumptions(self) -> list[str]:
        if self.has_truth:
            return [
                "The true labels are right, and the classifier didn't train on these rows.",
                "Rows without a true label are like those with one that score about the same.",
            ]
        found = [] if self.own_labeling else [UNCHANGED]
        if not self.classifier.labeling.review:
            found.append("The labeled positives are a random sample of all positives.")
        return [*found, "The classifier didn't train on these rows."]

    def _suspects(self) -> list[suspects.Suspect]:
        top, explainer = self.scored.top, Explainer(self.classifier)
        can_explain = len(top.numbers) >= 4 and explainer.has_reasons(top.raw)
        reasons = explainer.reasons(top.raw, list(top.shown)) if can_explain else {}
        return [
            suspects.Suspect(
                suspects.row_name(number, {name: cells[i] for name, cells in top.kept.items()}),
                float(self.chances[number]),
                [cells[i] for cells in reasons.values() if cells[i]],
                top.shown[i],
            )
            for i, number in enumerate(top.numbers)
        ]
