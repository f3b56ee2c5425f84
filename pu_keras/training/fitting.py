"""`fit` as `train` runs it: with a progress bar, checkpoints, and the best epoch kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras import archive, progress, replicas
from pu_keras.callbacks import Checkpoint
from pu_keras.data.batches import Batches
from pu_keras.errors import check_choice
from pu_keras.labeling.likelihood import fit_labels
from pu_keras.methods.engine import Engine
from pu_keras.networks.copying import dtype_policy

PRECISIONS = ("float32", "mixed_float16", "mixed_bfloat16")


@contextmanager
def training_policy(precision: str | None) -> Iterator[str]:
    """Sets Keras's dtype policy inside the block: by default mixed_float16 where there is a GPU."""
    if precision is None:
        precision = "mixed_float16" if tf.config.list_physical_devices("GPU") else "float32"
    check_choice("precision", precision, PRECISIONS)
    with dtype_policy(precision):
        yield precision


def cosine(rate: float, steps: int) -> keras.optimizers.schedules.LearningRateSchedule:
    """A short warm-up to `rate`, and then a cosine down to nearly 0."""
    warmup = max(1, steps // 20)
    return keras.optimizers.schedules.CosineDecay(
        rate / 10, max(1, steps - warmup), 0.02, warmup_target=rate, warmup_steps=warmup
    )


def fit(
    model: Engine,
    batches: Batches,
    epochs: int,
    title: str,
    checkpoint: Path | None,
    validation: Batches | None = None,
    callbacks: tuple[keras.callbacks.Callback, ...] = (),
) -> dict[str, list[float]]:
    """Trains, or goes on from `checkpoint`. Returns the history."""
    with progress.bar(title, epochs * len(batches), "step") as bar:
        every = [
            *callbacks,
            _Bar(bar, len(batches)),
            *([Checkpoint(checkpoint)] if checkpoint else []),
        ]
        held = None if validation is None else validation.dataset()
        run = model.fit(
            batches.dataset(), epochs=epochs, validation_data=held, callbacks=every, verbose=0
        )
    return dict(run.history)


class _Bar(keras.callbacks.Callback):
    def __init__(self, bar: progress.tqdm, steps: int):
        super().__init__()
        self._bar, self._steps = bar, steps

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._bar.update(epoch * self._steps - self._bar.n)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._bar.update()


class KeepBest(keras.callbacks.Callback):
    """Goes back to the epoch with the best held-out likelihood, if the last is clearly worse.

    The likelihood is that of `blend`, which needs no prior. It starts anew with each phase.
    """

    MARGIN = 2.0  # in log-likelihood

    def __init__(self, validation: Batches, path: Path | None):
        super().__init__()
        self._validation, self._path = validation, path
        self._weights: list[np.ndarray] = []
        self._best: dict[str, Any] = {"phase": None}

    def _loss(self) -> float:
        held = self.model._logits_of(self._held)
        scores = self.model._sign * np.concatenate([held.positive, held.unlabeled])
        return fit_labels(scores, np.arange(len(scores)) < len(held.positive)).loss * len(scores)

    def on_train_begin(self, logs: Any = None) -> None:
        self._held = self._validation.first_epoch()
        if stored := self._path and replicas.read_on_chief(self.model._strategy, self._path):
            self._weights, self._best = stored[0], stored[1]["best"]

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        loss, phase = self._loss(), self.model._traced_phase
        if phase != self._best["phase"] or loss < self._best["loss"]:
            self._weights = self.model.get_weights()
            self._best = {"phase": phase, "loss": loss, "epoch": epoch + 1}
            if self._path is not None and replicas.is_chief(self.model._strategy):
                archive.write(self._path, self._weights, best=self._best)

    def on_train_end(self, logs: Any = None) -> None:
        if self._weights and self._best["loss"] < self._loss() - self.MARGIN:
            self.model.set_weights(self._weights)
            progress.say(
                f"Epoch {self._best['epoch']} did best on held-out data, and is kept. If that is "
                "early, training may have collapsed: try a lower learning rate, or another seed."
            )
