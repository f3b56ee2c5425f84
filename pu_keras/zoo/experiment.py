"""Trains one run."""

import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from pu_keras.classifier import Classifier
from pu_keras.data.batches import Batches
from pu_keras.files import atomic
from pu_keras.methods.adversarial import Adversarial
from pu_keras.methods.base import Method
from pu_keras.methods.discriminator import PUDiscriminator
from pu_keras.methods.engine import Engine
from pu_keras.methods.tedn import TEDn
from pu_keras.training import fitting
from pu_keras.training.one_call import train
from pu_keras.training.plan import held_out_batches
from pu_keras.zoo import builders, measures
from pu_keras.zoo.problems import Problem
from pu_keras.zoo.settings import Settings, digest


def generator_key(settings: Settings) -> str:
    """Equal for runs whose first stages differ at most in their number of epochs."""
    first = {
        "method": {"name", "options", "source"},
        "gan": {"size", "learning_rates", "ema_momentum"},
        "network": {"normalization", "dropout"},
        "schedule": {"steps", "batch_size"},
    }
    whole = dict.fromkeys(("data", "split", "seed", "limit"), True)
    return digest(settings.model_dump(include={**whole, **first}))


def stage_epochs(settings: Settings) -> tuple[int, int]:
    """The epochs of the GAN, if there is one, and of the classifier."""
    first, last = settings.gan.epochs, settings.schedule.epochs
    return (1, 2 if last else 0) if settings.limit else (first, last)


def batches_for(settings: Settings, problem: Problem, supervised: bool = False) -> Batches:
    schedule, negative = settings.schedule, problem.negatives if supervised else None
    steps = settings.limit or schedule.steps
    return Batches(
        problem.train, schedule.batch_size, settings.seed, steps, schedule.mixed, negative
    )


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
    model: Method | None = None
    classifier: Classifier | None = None
    watch: measures.Histograms | None = None
    step_seconds: dict[str, float] = field(default_factory=dict)
    reused_epochs: int = 0

    def train(self) -> "Experiment":
        settings, problem = self.settings, self.problem
        if settings.method.name == builders.AUTO:
            budget = 1.0 if settings.limit else None
            self.classifier = train(problem.whole, seed=settings.seed, time_budget=budget)
            return self
        entry = builders.entry_of(settings, self.added)
        batches = batches_for(settings, problem, entry.supervised)
        described = settings, entry, problem.train.encoder.shape, problem.prior
        if entry.two_stage:
            keras.utils.set_random_seed(settings.seed)
            self.gan = builders.first_stage(*described)
            self.gan.compile(*builders.gan_optimizers(settings.gan))
            epochs = stage_epochs(settings)[0]
            self._fit("gan", self.gan, batches, epochs, self._checkpoint(epochs))
        if settings.schedule.epochs:
            keras.utils.set_random_seed(settings.seed)
            self.model = builders.last_stage(*described, self.gan)
            self._fit_classifier(self.model, batches)
        return self

    def _checkpoint(self, epochs: int) -> Path:
        """The first stage's file. It starts as a copy of the longest shorter run's."""
        key = generator_key(self.settings)
        paths = [self.generators / f"{key}-{count}.npz" for count in range(epochs, 0, -1)]
        start = next((path for path in paths if path.exists()), paths[0])
        if start != paths[0]:
            with atomic(paths[0]) as draft:
                shutil.copyfile(start, draft)
        return paths[0]

    def _fit_classifier(self, model: Method, batches: Batches) -> None:
        settings, valid = self.settings, self.problem.valid
        # A short run on vectors would spend more time compiling than XLA saves.
        short = (
            settings.schedule.epochs * len(batches) < 1500 and len(batches.data.encoder.shape) == 1
        )
        model.compile(builders.optimizer(settings.schedule, len(batches)), jit_compile=not short)
        callbacks: list[keras.callbacks.Callback] = []
        epochs = stage_epochs(settings)[1]
        if settings.schedule.keep == "best":
            callbacks.append(_LowestLoss(patience=epochs, restore_best_weights=True))
        if isinstance(model, PUDiscriminator):
            self.watch = measures.Histograms(self.problem)
            callbacks.append(self.watch)
        estimates = isinstance(model, TEDn) and not (self.gan and settings.gan.plain)
        held = None
        if valid is not None and (estimates or settings.schedule.keep == "best"):
            held = held_out_batches(valid, settings.seed)
        self._fit("classifier", model, batches, epochs, None, held, *callbacks)
        # Without calibration, the rows only give the estimates that a classifier carries.
        rows = self.problem.train if valid is None else valid
        self.classifier = model.to_classifier(rows, calibrate=settings.method.calibrate)

    def _fit(
        self,
        stage: str,
        model: Engine,
        batches: Batches,
        epochs: int,
        checkpoint: Path | None,
        held: Batches | None = None,
        *callbacks: keras.callbacks.Callback,
    ) -> None:
        clock = _Clock()
        fitting.fit(model, batches, epochs, stage, checkpoint, held, (clock, *callbacks))
        self.reused_epochs += epochs - len(clock.epochs)
        if clock.epochs:
            self.step_seconds[stage] = float(np.mean([np.median(e) for e in clock.epochs]))


class _LowestLoss(keras.callbacks.EarlyStopping):
    """Starts anew with each phase of a method, since their losses can't be compared."""

    _phase = 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.model._traced_phase != self._phase:
            self._phase, self.best, self.best_weights = self.model._traced_phase, None, None
        super().on_epoch_end(epoch, logs)


class _Clock(keras.callbacks.Callback):
    """The seconds of each step, epoch by epoch."""

    def __init__(self) -> None:
        super().__init__()
        self.epochs: list[list[float]] = []

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epochs.append([])
        self._last = time.perf_counter()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        before, self._last = self._last, time.perf_counter()
        self.epochs[-1].append(self._last - before)
