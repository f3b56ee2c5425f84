"""Trains and measures the runs of a comparison."""

import time
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np

from pu_keras.classifier.classifier import Classifier
from pu_keras.data import splits
from pu_keras.data.pudata import PUData
from pu_keras.estimates.labeling import Labeling
from pu_keras.training import fitting, named
from pu_keras.training.choice import MethodChoice
from pu_keras.training.comparing.contestants import AUTO, Contestant
from pu_keras.training.comparing.ledger import Ledger
from pu_keras.training.comparing.measures import measure
from pu_keras.training.cross_fitting import cross_fit, quick_scores
from pu_keras.training.finishing import finish
from pu_keras.training.one_call import train_classifier
from pu_keras.training.options import TrainingOptions
from pu_keras.utils import progress
from pu_keras.utils.errors import Diverged, PUError
from pu_keras.utils.limits import Limits

TEST_SHARE = 0.25


@dataclass
class Runs:
    """Each seed holds out its own test rows, the same for every method.

    Attributes:
        truth: For each position of `data`, its class or NaN. Only `measure` gets it.
        prior: The one that the user gave.
        arguments: Those of `train` for every named method.
    """

    data: PUData
    truth: np.ndarray | None
    prior: float | None
    arguments: dict[str, Any]
    time_budget: float | None
    ledger: Ledger
    _rankings: dict[int, np.ndarray] = field(default_factory=dict)

    def rehearse(self, contestants: list[Contestant]) -> None:
        """Refuses a method that can't train on this data, before any other has trained."""
        rest = self._split(0)[0]
        for each in contestants:
            if each.method != AUTO:
                try:
                    named.rehearsed_split(rest, MethodChoice(each.method, **self.arguments))
                except PUError as error:
                    raise PUError(f"{each.name}: {error}") from error

    def shared_prior(self) -> float:
        """The prior that judges all methods. An estimated one reaches no method's training."""
        if self.prior is not None:
            return self.prior
        progress.say("Estimating the prior under which all methods are judged.")
        with progress.verbosity(False), fitting.training_policy(None):
            scores = cross_fit(self.data, Limits(time_budget=self.time_budget), 0, None).scores
        return min(float(Labeling.of(scores, self.data).prior), 0.95)

    def run(self, contestant: Contestant, seed: int, key: str) -> dict[str, Any]:
        """A row of runs.csv."""
        assert self.ledger.prior is not None
        keras.utils.clear_session()
        rest, test, held = self._split(seed)
        row: dict[str, Any] = {"method": contestant.name, "seed": seed}
        with progress.verbosity(False), fitting.training_policy(None):
            if contestant.method != AUTO and seed not in self._rankings:
                folder = self.ledger.checkpoints(str(seed))
                self._rankings[seed] = quick_scores(rest, seed, folder)
            start = time.monotonic()
            try:
                classifier, warnings = self._train(contestant, rest, seed, key)
            except Diverged as error:
                return row | {"error": str(error)}
        row |= {"seconds": round(time.monotonic() - start, 1), "warnings": warnings or None}
        truth = None if self.truth is None else self.truth[held]
        return row | measure(classifier, test, self.ledger.prior, truth)

    def _train(
        self, contestant: Contestant, data: PUData, seed: int, key: str
    ) -> tuple[Classifier, str]:
        """The classifier that `train` gives, and the warnings about its training."""
        if contestant.method == AUTO:
            options = TrainingOptions(prior=self.prior, seed=seed, time_budget=self.time_budget)
            return train_classifier(data, options), ""
        choice = MethodChoice(contestant.method, seed=seed, **self.arguments)
        folder, ranking = self.ledger.checkpoints(key), self._rankings[seed]
        outcome = named.train_method(data, choice, self.prior, folder, ranking=ranking)
        return finish(outcome, data, choice.name, self.prior).classifier, " ".join(outcome.warnings)

    def _split(self, seed: int) -> tuple[PUData, PUData, np.ndarray]:
        """The rows to train on, the test rows, and which positions those are."""
        order = self.data.with_chance_repeats_apart().split_order(seed)
        held = splits.held_out(order, self.data.labeled, TEST_SHARE)
        return self.data.take(~held), self.data.take(held), held
