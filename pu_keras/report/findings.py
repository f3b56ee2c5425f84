"""What training found: a verdict, and warnings about this data."""

import shlex
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pu_keras.classifier.classifier import Classifier
from pu_keras.data.inputs.spec import Column
from pu_keras.data.pudata import PUData
from pu_keras.data.tables.cells import listing, quote
from pu_keras.estimates import wording
from pu_keras.estimates.scores import Estimate
from pu_keras.estimates.wording import count, percent
from pu_keras.report.entities import Entity, find_entity
from pu_keras.report.leaks import find_leaks

FEW_POSITIVES = 50
NEARLY_ALL = 0.97
HARDLY_ANY_HIDDEN = 0.1
"""The hidden positives, as a share of the labeled ones, below which none counts as found."""
MOST_LEAKS = 5
MOST_ROWS, MOST_CELLS = 50_000, 2**21


@dataclass(frozen=True, eq=False)
class Findings:
    """About a `classifier` that trained on `data`, whose rows got the out-of-fold `scores`.

    `earlier` are the warnings of training and of a review.
    """

    classifier: Classifier
    data: PUData
    scores: np.ndarray
    earlier: tuple[str, ...] = ()

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return self.classifier.evaluate()

    @cached_property
    def hidden(self) -> Estimate:
        return self.classifier.labeling.posterior.hidden

    @cached_property
    def judged(self) -> tuple[int, int]:
        """How many rows have a verdict or are known negatives, and how many are positive."""
        signs = self.classifier.labeling.judged.signs
        return int(np.count_nonzero(signs)), int(np.sum(signs > 0))

    @cached_property
    def flagged(self) -> tuple[float, float, float]:
        """The flagged shares of the labeled rows, of the population and of the unlabeled rows."""
        held = self.classifier.labeling.held
        cut = self.classifier.cut
        labeled, population = held.shares_above(cut)
        return float(labeled), float(population), float(np.mean(held.unlabeled >= cut))

    @property
    def none_hidden(self) -> bool:
        """Whether the labeled positives are all that there are, if they are typical."""
        labeling = self.classifier.labeling
        if not wording.is_assumed(labeling) or not labeling.informative or self.judged[1]:
            return False
        if self.data.single_sample:
            return self.hidden.estimate <= HARDLY_ANY_HIDDEN * self.data.n_positive
        return self.hidden.estimate < 1

    @property
    def trusted(self) -> bool:
        """Whether the figures are worth acting on."""
        return self.classifier.labeling.informative and not self.flattery

    def verdict(self) -> list[str]:
        """The headline, what it rests on, and how good the classifier is."""
        labeling, hidden = self.classifier.labeling, self.hidden
        assumed = wording.is_assumed(labeling)
        headline = wording.still_hidden(hidden, labeling.posterior.open_rows, assumed, *self.judged)
        rests_on = self._conditions() if assumed else self._rests_on()
        if not labeling.informative:
            return [
                "Don't use this classifier.",
                "It can't tell the labeled positives from the unlabeled rows, so its quality is "
                f"unknown. {headline}",
                "Only a review can count them." if assumed else rests_on,
            ]
        if self.flattery:
            return [
                "Don't trust these figures yet.",
                "Something in the data probably flatters the classifier: see the first warning. "
                f"The truth may be very different from what follows. {headline}",
                rests_on,
            ]
        _, population, unlabeled = self.flagged
        if population > NEARLY_ALL or unlabeled == 0:
            calls = "nearly every row" if unlabeled else "no unlabeled row"
            return [headline, rests_on, f"Don't rely on its decisions: it calls {calls} positive."]
        quality = wording.quality(self.estimates, None if labeling.review else labeling)
        return [headline, rests_on, quality]

    def _conditions(self) -> str:
        """What the labels alone suggest, and how few verdicts would replace that."""
        hidden, rows = self.hidden, self.classifier.labeling.posterior.open_rows
        settling = wording.how_to_settle(hidden, rows, self.data.n_positive)
        return f"{wording.ends(hidden, rows)} {settling}"

    def _rests_on(self) -> str:
        labeling = self.classifier.labeling
        given = "The number hidden follows from the prior that you gave. " * labeling.prior_given
        if not labeling.review:
            return (
                f"{given}The classifier's quality depends on whether the labeled positives are "
                "typical of all positives. A review of 200 rows can show that."
            )
        return (
            f"{given}The figures rest on a review of {count(labeling.review['sampled'])} rows that "
            "were drawn at random, so they hold however the labeled positives were chosen"
            + (", as far as the warnings allow." if self.earlier else ".")
        )

    def warnings(self) -> list[str]:
        labeling, found = self.classifier.labeling, []
        labeled, population, unlabeled = self.flagged
        if not labeling.informative:
            found.append(
                "The labeled positives and the unlabeled rows can't be told apart. The data may "
                "say nothing about the label, or nearly all unlabeled rows may be positive."
            )
        found += self.flattery
        if self.none_hidden:
            found.append(self._none_hidden_warning())
        if len(labeling.held.positive) + (labeling.review or {}).get("positive", 0) < FEW_POSITIVES:
            found.append(
                "There are too few positives for firm estimates: they rest on "
                f"{len(labeling.held.positive)} held-out labeled rows, so the ranges are wide. "
                "A review, or more labels, would narrow them."
            )
        if population > NEARLY_ALL:
            found.append(
                f"Nearly everything is called positive: {population:.1%} of the population."
            )
        if unlabeled == 0:
            though = f", though {labeled:.0%} of the labeled ones are" if labeled else ""
            found.append(
                f"No unlabeled row is called positive{though}. Use the ranking, or a lower "
                "threshold."
            )
        if labeling.prior_given:
            found += self._contradicted_prior()
        return [*found, *self.data.warnings, *self.earlier]

    def _none_hidden_warning(self) -> str:
        start = f"Hardly any hidden positive is left {wording.IF_TYPICAL}"
        if not self.data.single_sample:
            return (
                f"{start}: the unlabeled rows hold nothing that is like the labeled ones. Check "
                "that the labels are on the right rows, and that both inputs were collected and "
                "written in the same way."
            )
        return (
            f"{start}: the share of positives comes out at the labeled share, "
            f"{percent(self.data.labeled.mean())}. Perhaps only the obvious ones are labeled, "
            "which a review would show. Otherwise, check that the labels aren't the wrong way "
            "round (--positive-value). If the positives were collected apart from the other rows, "
            "pass --scenario case-control."
        )

    def _contradicted_prior(self) -> list[str]:
        labeling = self.classifier.labeling
        free, given = (
            replace(labeling, allows_cut_off=False).estimated().posterior.prior,
            labeling.prior,
        )
        if free.low <= given <= free.high:
            return []
        condition = f" {wording.IF_LIMITED_BIAS}" * (labeling.basis == "assumption")
        return [
            f"The given prior, {percent(given)}, contradicts the data, which suggests "
            f"{percent(free.low)} to {percent(free.high)}{condition}. The figures follow the given "
            "one: leave it out to follow the data."
        ]

    @cached_property
    def flattery(self) -> list[str]:
        """Warnings of a repeated entity and of leaks."""
        data = self.data
        width = len(data.spec.features(data.raw(np.arange(1)))[0])
        if not width or not self.classifier.labeling.informative:
            return []
        some = self._some_positions(data, int(np.clip(MOST_CELLS // width, 2000, MOST_ROWS)))
        columns, values = data.spec.exact_features(data.inputs, data.index[some])
        labeled = data.labeled[some]
        scores = self.scores[some]

        # Where only some labeled or unlabeled rows were taken, their odds have changed.
        positives = self.classifier.labeling.prior * len(data.population)
        hidden = max(positives - data.n_positive * data.single_sample, 0)
        hidden *= (~labeled).sum() / (~data.labeled).sum()
        together = data.units[some]
        ceiling = labeled.sum() / (labeled.sum() + hidden)
        named, candidates = _with_ids(data, some, columns, values)
        entity = find_entity(named, candidates, labeled, together, ceiling)
        groups = None if data.groups is None else data.groups[some]
        if entity is not None:
            groups = np.nan_to_num(candidates[:, [c.name for c in named].index(entity.column)])
        leaks = find_leaks(columns, values, labeled, scores, data.single_sample, groups)
        found = [] if entity is None else [_entity_warning(entity)]
        return found + [leak.warning(labeled) for leak in leaks[:MOST_LEAKS]]

    @staticmethod
    def _some_positions(data: PUData, most: int) -> np.ndarray:
        """At least `most` positions, and more if that is needed for a few hundred labeled ones."""
        return data.some_positions(max(most, min(10 * most, 300 * len(data) // data.n_positive)))


def _with_ids(
    data: PUData, positions: np.ndarray, columns: tuple[Column, ...], values: np.ndarray
) -> tuple[list[Column], np.ndarray]:
    """Adds the ids that aren't features. The other columns may give an entity away all the same."""
    features = {column.name for column in columns}
    ids = {name: codes for name, codes in data.inputs.entities.items() if name not in features}
    more = [codes[data.index[positions]] for codes in ids.values()]
    return [*columns, *(Column(name, "category") for name in ids)], np.column_stack([values, *more])


def _entity_warning(entity: Entity) -> str:
    fixed = f" and their values of {listing(entity.companions, 3)}" if entity.companions else ""
    return (
        f"Rows repeat one entity: each value of {quote(entity.column)} stands on about "
        f"{entity.rows_each:.0f} rows, which share their label{fixed}. The classifier can learn "
        "those by heart, which flatters every figure and is no help on new ones. Train again with "
        f"`--group {shlex.quote(entity.column)}` (group= in Python), or with the column that "
        "names the customer, patient or site if this one doesn't."
    )
