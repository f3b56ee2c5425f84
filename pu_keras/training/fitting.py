"""`fit` as `train` runs it: with a progress bar, checkpoints, and the best epoch kept."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
from scipy.special import entr

from pu_keras.backends import backend
from pu_keras.callbacks import Checkpoint
from pu_keras.data.batches import Batches
from pu_keras.estimates.likelihood import fit_labels
from pu_keras.methods import feeding, replicas
from pu_keras.methods.base import Method
from pu_keras.methods.collapse import ADVICE
from pu_keras.networks.copying import dtype_policy
from pu_keras.networks.jitter import is_mirroring_harmless, jitter_of
from pu_keras.utils import archive, progress
from pu_keras.utils.errors import check_choice

PRECISIONS = ("float32", "mixed_float16", "mixed_bfloat16")


@contextmanager
def training_policy(precision: str | None) -> Iterator[str]:
    """Sets Keras's dtype policy inside the block: by default mixed_float16 where there is a GPU."""
    if precision is None:
        precision = "mixed_float16" if backend.accelerator() else "float32"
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
    model: Method,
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
        self._before = epoch * self._steps
        self._bar.update(self._before - self._bar.n)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._bar.update(self._before + batch + 1 - self._bar.n)


def _losses(model: Method, batches: Any, mirrored: bool = False) -> tuple[float, float]:
    """The labels' negative log-likelihood under the model, and under one that knows nothing."""

    def logits(rows: Any) -> Any:
        return model._infer(keras.ops.flip(rows, 2) if mirrored else rows)[0]

    held = feeding.scores_of(batches, logits)
    scores = model._sign * np.concatenate([held.positive, held.unlabeled])
    labeled = np.arange(len(scores)) < len(held.positive)
    ignorant = entr(labeled.mean()) + entr(1 - labeled.mean())
    return fit_labels(scores, labeled).loss * len(scores), ignorant * len(scores)


class MirrorIfHarmless(keras.callbacks.Callback):
    """Turns on the mirroring of a network's `Jitter`, if left and right don't matter to the task.

    That is so if, after three tenths of the `epochs` without it, the network does about as well on
    mirrored held-out images as on the images themselves.
    """

    def __init__(self, validation: Batches, epochs: int):
        super().__init__()
        self._validation, self._epoch = replace(validation, reshuffled=False), int(0.3 * epochs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        model = self.model
        if epoch + 1 == self._epoch and model.network in model._learning():
            held = self._validation.dataset()
            (plain, ignorant), (mirrored, _) = (_losses(model, held, m) for m in (False, True))
            harmless = is_mirroring_harmless(ignorant - plain, ignorant - mirrored)
            jitter_of(model.network).mirror.assign(float(harmless))


class KeepLikeliest(keras.callbacks.Callback):
    """Goes back to the epoch with the best held-out likelihood, if the last is clearly worse.

    It is the likelihood of the labels, which needs no prior. It starts anew with each phase.
    `warn` gets a sentence if the last epoch has lost most of what the best one had learned.
    """

    MARGIN = 2.0  # in log-likelihood

    def __init__(self, validation: Batches, path: Path | None, warn: Callable[[str], None]):
        super().__init__()
        self._validation, self._path, self._warn = validation, path, warn
        self._weights: list[np.ndarray] = []
        self._best: dict[str, Any] = {"phase": None}

    def on_train_begin(self, logs: Any = None) -> None:
        self._held = replace(self._validation, reshuffled=False).dataset()
        if self._path is not None:
            self._weights, facts = replicas.read_on_chief(self.model._strategy, self._path)
            self._best = facts.get("best", self._best)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        loss, phase = _losses(self.model, self._held)[0], self.model._warm
        if phase != self._best["phase"] or loss < self._best["loss"]:
            self._weights = self.model.get_weights()
            self._best = {"phase": phase, "loss": loss, "epoch": epoch + 1}
            if self._path is not None and replicas.is_chief(self.model._strategy):
                archive.write(self._path, self._weights, best=self._best)

    def on_train_end(self, logs: Any = None) -> None:
        last, ignorant = _losses(self.model, self._held)
        if not self._weights or last - self._best["loss"] <= self.MARGIN:
            return
        self.model.set_weights(self._weights)
        epoch, best = self._best["epoch"], self._best["loss"]
        progress.say(f"Epoch {epoch} did best on held-out data, and is kept.")
        if last - best > max(5 * self.MARGIN, 0.75 * (ignorant - best)):
            self._warn(
                f"Training collapsed or overfitted after epoch {epoch}, whose weights are kept. "
                + ADVICE
            )


class KeepLowestLoss(keras.callbacks.EarlyStopping):
    """Starts anew with each phase of a method, since their losses can't be compared."""

    _phase = False

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.model._warm != self._phase:
            self._phase, self.best, self.best_weights = self.model._warm, None, None
        super().on_epoch_end(epoch, logs)
