"""Trains one run."""

import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from pu_keras.classifier.classifier import Classifier
from pu_keras.methods.adversarial import Adversarial
from pu_keras.methods.discriminator import PUDiscriminator
from pu_keras.networks.copying import dtype_policy
from pu_keras.search.training import train
from pu_keras.utils.files import atomic
from pu_keras.zoo import builders, measures
from pu_keras.zoo.automatic import answered_sheet, automatic
from pu_keras.zoo.problems import Problem
from pu_keras.zoo.settings import AUTO, Settings, digest


def generator_key(settings: Settings) -> str:
    """Equal for runs whose first stages differ at most in their number of epochs.

    It names their checkpoints, so a new setting may count only in runs that state it.
    """
    first: dict[str, Any] = {
        "method": {"name", "options", "source"},
        "gan": {"size", "learning_rates", "ema_momentum"},
        "network": {"normalization", "dropout"},
        "schedule": {"steps", "batch_size"},
    }
    stated = settings.stated()
    first["data"] = {"name", "positive", "negative", *stated["data"]}
    first["split"] = {"n_labeled", "labeled_share", "rho", "prior", "held_out", *stated["split"]}
    first |= {"seed": True, "limit": True} | ({"precision": True} if "precision" in stated else {})
    return digest(settings.model_dump(include=first))


@dataclass
class Experiment:
    """After `train`, it holds what was trained, and each stage's seconds for a step.

    Attributes:
        generators: The folder in which first stages are checkpointed, and found again.
    """

    settings: Settings
    problem: Problem
    added: builders.Entries
    generators: Path
    gan: Adversarial | None = None
    classifier: Classifier | None = None
    watch: measures.Histograms | None = None
    step_seconds: dict[str, float] = field(default_factory=dict)
    reused_epochs: int = 0

    def train(self) -> "Experiment":
        with dtype_policy(self.settings.precision):
            return self._train()

    def _train(self) -> "Experiment":
        settings, problem = self.settings, self.problem
        if settings.through_train:
            self.classifier = self._as_a_user_would()
            return self
        trainer = builders.trainer_for(settings, self.added, problem)
        plan = trainer.plan
        if plan.entry.two_stage:
            clock = _Clock()
            self.gan = trainer.fit_gan(self._checkpoint(plan.gan.epochs), [clock])
            self.reused_epochs = plan.gan.epochs - len(clock.epochs)
            self.step_seconds["gan"] = clock.step_seconds
        if plan.schedule.epochs:
            clock = _Clock()
            if plan.entry.cls is PUDiscriminator:
                self.watch = measures.Histograms(problem)
            model = trainer.fit(self.gan, callbacks=[clock, *filter(None, [self.watch])])
            self.step_seconds["classifier"] = clock.step_seconds
            # Without calibration, the rows only give the estimates that a classifier carries.
            rows = problem.train if problem.valid is None else problem.valid
            self.classifier = model.to_classifier(rows, calibrate=settings.method.calibrate)
        return self

    def _as_a_user_would(self) -> Classifier:
        """One call of `train`, with no prior given."""
        settings, data = self.settings, self.problem.whole
        verdicts = answered_sheet(settings, self.problem) if settings.split.verdicts else None
        if settings.method.name == AUTO:
            return automatic(settings, self.problem, verdicts)
        arguments = builders.train_arguments(settings, self.added)
        return train(data, verdicts=verdicts, precision=settings.precision, **arguments)

    def _checkpoint(self, epochs: int) -> Path:
        """The first stage's file. It starts as a copy of the longest shorter run's."""
        key = generator_key(self.settings)
        paths = [self.generators / f"{key}-{count}.npz" for count in range(epochs, 0, -1)]
        start = next((path for path in paths if path.exists()), paths[0])
        if start != paths[0]:
            with atomic(paths[0]) as draft:
                shutil.copyfile(start, draft)
        return paths[0]


class _Clock(keras.callbacks.Callback):
    """The seconds of each step, epoch by epoch."""

    def __init__(self) -> None:
        super().__init__()
        self.epochs: list[list[float]] = []

    @property
    def step_seconds(self) -> float:
        """The seconds of a typical step, or 0 if there was none."""
        return float(np.mean([float(np.median(epoch)) for epoch in self.epochs] or [0.0]))

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epochs.append([])
        self._last, self._batch = time.perf_counter(), -1

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        before, self._last = self._last, time.perf_counter()
        self.epochs[-1].append((self._last - before) / (batch - self._batch))
        self._batch = batch
