"""How an `Engine`'s step is compiled and run, and what happens between its epochs."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from pu_keras import kernels, replicas
from pu_keras.data.batches import Batch
from pu_keras.errors import Diverged
from pu_keras.internals import sublayers

Logs = dict[str, tf.Tensor]


def stepper(
    model: keras.Model, step: Callable[[Batch], Logs], watch: bool
) -> Callable[[Iterator], Logs]:
    """Runs `step` under XLA, or without it from the moment that it fails to compile."""
    traced = {True: kernels.compiled(step, sublayers(model))}
    if model._strategy is not None:
        optimizers = [optimizer for optimizer, _ in model._optimized()]
        step = replicas.stepper(
            model._strategy, step, optimizers, sublayers(model) if watch else []
        )
    traced[False] = step if model.run_eagerly else tf.function(step, autograph=False)
    calls = 0

    def run(batch: Batch) -> Logs:
        nonlocal calls
        calls += 1
        try:
            logs = traced[model.jit_compile](batch)
        except tf.errors.OpError as error:
            if not model.jit_compile or calls > 1:
                raise
            logs = traced[False](batch)
            model.jit_compile = False
            reason = error.message.strip().partition("\n")[0][:200]
            warnings.warn(
                f"XLA can't compile this network, so it runs without: {reason}", stacklevel=1
            )
        if watch and calls % 32 == 1:  # reading the loss waits for the device
            _check_finite(float(logs["loss"]), model)
        return logs

    def execute(iterator: Iterator) -> Logs:
        logs = run(next(iterator))
        for _, batch in zip(range(model.steps_per_execution - 1), iterator, strict=False):
            logs = run(batch)
        return logs

    return execute


class EpochHooks(keras.callbacks.Callback):
    """Counts epochs, stops on NaN before any checkpoint is written, and follows the phases."""

    def __init__(self, training: tf.data.Dataset, validation: tf.data.Dataset | None):
        super().__init__()
        self._training, self._validation = training, validation

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.model._begin_epoch(self._training)
        self.model._follow_phase()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        _check_finite(logs.get("loss", 0.0), self.model)
        self.model.epoch.assign_add(1)
        self.model._end_epoch(self._training, self._validation)
        self.model._agree()


def _check_finite(loss: float, model: keras.Model) -> None:
    if not abs(loss) < float("inf"):
        raise Diverged(
            f"Training stopped: the loss had become {loss} by step {int(model.step.numpy())}. "
            "Lower the learning rate, or check the scale of the inputs."
        )
