"""Resumes interrupted training."""

from pathlib import Path
from typing import Any

import keras
import numpy as np

from pu_keras import archive, internals, progress, replicas
from pu_keras.errors import PUError
from pu_keras.files import PathLike
from pu_keras.methods.base import arguments_of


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

    def _new_averages(self, stored: int) -> list[tuple[keras.Variable, keras.Variable]]:
        """The optimizers' moving averages, each with its weight, if only those weren't stored.

        The first release didn't average a generator by default.
        """
        pairs = []
        for optimizer, weights in self.model._optimized():
            averages = [v for v in optimizer.variables if v.name.endswith("_average")]
            pairs += list(zip(averages, weights, strict=False))
        return pairs if stored + len(pairs) == len(self._variables()) else []

    def _describe(self) -> dict[str, Any]:
        values = {name: getattr(self.model, name) for name in arguments_of(type(self.model))}
        plain = {k: v for k, v in values.items() if isinstance(v, int | float | str | None)}
        return {"method": type(self.model).__name__, **plain}

    def on_train_begin(self, logs: Any = None) -> None:
        self._logs = []
        stored = replicas.read_on_chief(self.model._strategy, self.path)
        if stored is None:
            return
        arrays, facts = stored
        variables, now, then = self._variables(), self._describe(), facts.get("model", {})
        changes = [
            f"{k} was {v!r} and is {now.get(k)!r}" for k, v in then.items() if now.get(k) != v
        ]
        averages = self._new_averages(len(arrays))
        variables = [v for v in variables if not any(v is average for average, _ in averages)]
        if changes or [a.shape for a in arrays] != [tuple(v.shape) for v in variables]:
            reason = changes[0] if changes else "its networks or optimizers have other shapes"
            raise PUError(
                f"{self.path} is another model's checkpoint: {reason}. Choose another path."
            )
        rate = float(self.model.optimizer.learning_rate.numpy())
        for variable, array in zip(variables, arrays, strict=True):
            variable.assign(array)
        for average, weight in averages:
            average.assign(weight)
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
