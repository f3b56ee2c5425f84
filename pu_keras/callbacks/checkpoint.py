"""Resumes interrupted training."""

from pathlib import Path
from typing import Any

import keras
import numpy as np

from pu_keras.methods import replicas
from pu_keras.migrations.checkpoints import with_averages
from pu_keras.utils import archive, internals, progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike


class Checkpoint(keras.callbacks.Callback):
    """Saves the training state to `path` after each epoch, and resumes from it if it exists.

    The state is every weight, every optimizer, the step, the epoch and the history. Batches from
    `PUData.batches` and all random streams follow from the step, so a resumed run ends exactly
    where an unbroken one does. Give each stage of a two-stage method its own file. Of several
    workers, only the chief reads and writes it.

    >>> model = pu.NNPU(keras.layers.Dense(1), prior=0.4)
    >>> model.compile("adam", run_eagerly=True)
    >>> _ = model.fit([[0.1], [0.9]], [0, 1], callbacks=[Checkpoint("state.npz")], verbose=0)
    >>> Path("state.npz").exists()
    True
    """

    def __init__(self, path: PathLike):
        super().__init__()
        self.path = Path(path)
        self._logs: list[dict[str, float]] = []

    def _variables(self) -> list[keras.Variable]:
        optimizers = [optimizer for optimizer, _ in self.model._optimized()]
        return [*self.model.weights, *(v for optimizer in optimizers for v in optimizer.variables)]

    def _describe(self) -> dict[str, Any]:
        return {"method": type(self.model).__name__, **self.model._settings()}

    def on_train_begin(self, logs: Any = None) -> None:
        self._logs = []
        arrays, facts = replicas.read_on_chief(self.model._strategy, self.path)
        if not facts:
            return
        arrays = with_averages(arrays, self.model.weights, self.model._optimized())
        variables, now, then = self._variables(), self._describe(), facts.get("model", {})
        changes = [
            f"{k} was {v!r} and is {now.get(k)!r}" for k, v in then.items() if now.get(k) != v
        ]
        if changes or [a.shape for a in arrays] != [tuple(v.shape) for v in variables]:
            reason = changes[0] if changes else "its networks or optimizers have other shapes"
            raise PUError(
                f"{self.path} is another model's checkpoint: {reason}. Choose another path."
            )
        rate = float(self.model.optimizer.learning_rate.numpy())
        for variable, array in zip(variables, arrays, strict=True):
            variable.assign(array)
        self._logs = facts["logs"]
        internals.start_fit_at(self.model, facts["epoch"])
        progress.say(f"Resuming after epoch {facts['epoch']}, from {self.path}.")
        stored = self.model.optimizer.get_config().get("learning_rate")
        if isinstance(stored, float) and not np.isclose(stored, rate):
            progress.say(f"The checkpoint's learning rate, {stored:.3g}, replaces {rate:.3g}.")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._logs.append({name: float(np.mean(value)) for name, value in logs.items()})
        if not replicas.is_chief(self.model._strategy):
            return
        arrays = [variable.numpy() for variable in self._variables()]
        archive.write(self.path, arrays, model=self._describe(), epoch=epoch + 1, logs=self._logs)

    def on_train_end(self, logs: Any = None) -> None:
        internals.start_fit_at(self.model, None)
        history = self.model.history
        history.epoch = list(range(len(self._logs)))
        names = dict.fromkeys(name for row in self._logs for name in row)
        history.history = {name: [row[name] for row in self._logs if name in row] for name in names}
