"""`evaluate`: the report on new data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pu_keras.classifier import manifest
from pu_keras.classifier.checking import refuse
from pu_keras.classifier.classifier import Classifier
from pu_keras.classifier.explaining import Explainer
from pu_keras.data.inputs.kind import POSITIVE, UNKNOWN
from pu_keras.estimates import wording
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.posterior import METRICS, Posterior, ScoredRows
from pu_keras.estimates.scores import Estimate, HeldOut
from pu_keras.estimates.wording import count
from pu_keras.report import plots, steps, suspects
from pu_keras.report.assembling import check_the_top, opening, tell
from pu_keras.report.new_data import NewLabels, check_report_target, open_input
from pu_keras.report.page import Page, Plot
from pu_keras.report.scored_input import ScoredInput, score_input
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike, atomic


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
            means that nobody knows. Rows that have one are then counted, and taken for no sample.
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
        tell(report, evaluation.verdict(), not evaluation.unknown, evaluation.steps())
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
    def measured(self) -> bool:
        """Whether every row has its true label."""
        return bool(self.scored.labels.all())

    @cached_property
    def labeling(self) -> Labeling:
        """That of the new known positives, unless a review showed how little labels can say."""
        trained, scores = self.classifier.labeling, self.scored.scores
        if self.labels is None or self.labels.name == "truth" or trained.basis == "review":
            return trained
        labeled = self.scored.labels == POSITIVE
        return Labeling.of_scores(HeldOut(scores[labeled], scores[~labeled], single_sample=True))

    @property
    def carried_over(self) -> bool:
        """Whether the figures rest on what is known of the training rows."""
        return self.labeling is self.classifier.labeling and not self.measured

    @cached_property
    def posterior(self) -> Posterior:
        if self.labeling is not self.classifier.labeling:
            return self.labeling.posterior
        return self.labeling.posterior.carried_to(
            ScoredRows.of(self.scored.scores, self.scored.labels)
        )

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        found = self.posterior.metrics(self.classifier.cut)
        return found | dict.fromkeys(self.unknown[1:], Estimate(0.5, 0.0, 1.0))

    @cached_property
    def changes(self) -> list[str]:
        """How the input differs from the training data, beyond its share of positives."""
        check, prior = self.scored.check, self.posterior.prior.estimate
        return [*check.misreadings, *check.column_findings(prior), *check.score_findings(prior)]

    @property
    def unknown(self) -> tuple[str, ...]:
        """The figures that this input can't tell."""
        return () if self.measured or self.labeling.informative else METRICS

    def verdict(self) -> list[str]:
        seen, left_out = self.scored.trained_on
        if not seen:
            return self._verdict()
        how = f"{count(seen - left_out)} count with the score of a model that didn't train on them"
        rest = f", and {count(left_out)} that have no such score are left out" * bool(left_out)
        return [
            *self._verdict(),
            f"The classifier trained on {count(seen)} of the rows. Of those, {how}{rest}.",
        ]

    def _verdict(self) -> list[str]:
        labels, hidden, labeling = self.scored.labels, self.posterior.hidden, self.labeling
        if self.measured:
            return [
                f"Of the {count(len(labels))} rows, {(labels > 0).sum():,} are positive.",
                "The figures are measured on their true labels. If somebody chose these rows, the "
                "figures say nothing about the others.",
                wording.quality(self.estimates, assumed=None),
            ]
        if self.unknown:
            return [
                "Don't use this classifier here.",
                "It can't tell the labeled positives from the other rows, so neither its quality "
                "nor the number of hidden positives is known.",
            ]
        if self.changes and self.carried_over:
            return [
                "Don't trust these figures: the new data differs from the training data.",
                "Correct what the warnings name, or train again on data like this. Taken as they "
                f"are, the scores suggest that the rows hide {wording.amount(hidden, labeling)}.",
            ]
        judged = labels[labels != UNKNOWN] if (labels < 0).any() else labels[:0]
        assumed = wording.is_assumed(labeling)
        counts = len(judged), int(np.sum(judged > 0))
        return [
            wording.still_hidden(hidden, self.posterior.open_rows, assumed, *counts),
            " ".join(self._rests_on(some_judged=len(judged) > 0)),
            wording.quality(self.estimates, labeling if labeling.basis == "assumption" else None),
        ]

    def _rests_on(self, some_judged: bool) -> Iterator[str]:
        if wording.is_assumed(self.labeling):
            yield wording.ends(self.posterior.hidden, self.posterior.open_rows)
        if not self.carried_over:
            yield "The figures rest on the labeled positives of the new data."
        else:
            basis = "review" if self.labeling.basis == "review" else "labels"
            yield f"The figures rest on the {basis} of the training data. {wording.UNCHANGED}"
        if some_judged:
            yield (
                "The rows with a true label are counted, but somebody may have chosen them, so "
                "they are no sample of the others. If they are a random one, evaluate them alone."
            )

    def report(self) -> dict[str, Any]:
        scored, classifier = self.scored, self.classifier
        basis = "truth" if self.measured else self.labeling.basis
        return {
            **opening(
                classifier, self.verdict(), basis, self.labeling, self.posterior, self.estimates
            ),
            "warnings": self.changes,
            "review": None,
            "prior_given": False,
            "rows": {
                "labeled": int((scored.labels == POSITIVE).sum()),
                "unlabeled": int((scored.labels == UNKNOWN).sum()),
                "negative": int((scored.labels < 0).sum()),
                "flagged": int(scored.flagged.sum()),
            },
            "check_the_top": [] if self.unknown or self.changes else check_the_top(self.posterior),
            "importance": (classifier.report or {}).get("importance", {}),
            "left_out": {},
            "input_notes": [],
            "evaluated": {"input": scored.source.name, "training_prior": classifier.labeling.prior},
        }

    def page(self) -> Page:
        classifier, scored = self.classifier, self.scored
        held = classifier.labeling.held
        before, now = map(
            classifier.final_calibration.probability, (held.population, scored.scores)
        )
        caption = "A shift to either side means that the share of positives, or the rows, changed."
        figure = plots.old_and_new(before, now, classifier.threshold)
        return Page(
            title=f"Report on {scored.source.name}",
            verdict=self.verdict(),
            steps=self.steps(),
            posterior=self.posterior,
            suspects=[] if self.unknown else self._suspects(),
            about_suspects="The percentage is the chance that the row is positive, at the new "
            "share of positives. Rows are counted from 0, without the header.",
            about_figures=f"It flags {count(scored.flagged.sum())} of the new rows.",
            assumptions=self._assumptions(),
            details_title="What was evaluated",
            details={
                "Input": scored.source.name,
                "Rows": count(len(scored.scores)),
                "Method": classifier.method,
                "Share of positives in training": wording.percent(classifier.labeling.prior),
            },
            unknown=self.unknown,
            quality_plots=[Plot("How the rows score", caption, figure)],
        )

    def steps(self) -> list[str]:
        if self.unknown or self.changes:
            return ["Correct the input if it is wrong. If it is right, train again on such data."]
        prior = self.posterior.prior.estimate
        return steps.after_evaluating(self.classifier, self.scored.source.words, prior)

    def _assumptions(self) -> list[str]:
        found = [] if self.classifier.seen else ["The classifier didn't train on these rows."]
        if (self.scored.labels < 0).any():
            found.append("The true labels are right.")
        if self.carried_over:
            found.append("Positives and negatives look as they did. Only their shares may move.")
        return found

    def _suspects(self) -> list[suspects.Suspect]:
        top, explainer = self.scored.top, Explainer(self.classifier)
        can_explain = len(top.numbers) >= 4 and explainer.has_reasons(top.raw)
        reasons = explainer.reasons(top.raw, list(top.shown)) if can_explain else {}
        return [
            suspects.Suspect(
                suspects.row_name(number, {name: cells[i] for name, cells in top.kept.items()}),
                float(self.posterior.probability(self.scored.top_scores[i])),
                [cells[i] for cells in reasons.values() if cells[i]],
                top.shown[i],
            )
            for i, number in enumerate(top.numbers)
        ]
