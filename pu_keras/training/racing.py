"""Trains learners on one task, several at a time, and spends the work on those that are winning.

What trains depends on the data and the seed alone, unless a user's time budget runs out. Each
result is kept in a checkpoint, so a run that is killed and repeated ends as an unbroken one would.
"""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np

from pu_keras.data.inputs.encoding import Encoder, Style
from pu_keras.data.pudata import PUData
from pu_keras.training import trial
from pu_keras.training.learners import registry, student
from pu_keras.training.learners.base import Learner, Member, Task
from pu_keras.training.learners.blend import Blend, Part
from pu_keras.utils import progress
from pu_keras.utils.limits import cores

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Race:
    """Learners on the rows of `data` at the positions `used`.

    Attributes:
        task: The task without its encoded rows. Its `size` is that of all models together.
        folder: Where to keep checkpoints, if anywhere.
    """

    data: PUData
    views: dict[str, Encoder]
    used: np.ndarray
    task: Task
    folder: Path | None
    _encoded: dict[str, Any] = field(default_factory=dict)

    def run(self, learners: dict[str, Learner], on_trial: Collection[str] = ()) -> dict[str, Part]:
        """Trains in waves. The first learner always trains, and a follower if its leaders win.

        A learner `on_trial` trains for the first fold alone, and `after_trial` finishes it.
        """
        task = self._task_of_one(learners)
        waiting, first = list(learners), next(iter(learners))
        parts: dict[str, Part] = {}

        def train(name: str) -> Part | None:
            if name != first and task.late:
                return None
            if name in on_trial:
                return self.train(f"{name} on trial", learners[name], trial.on_folds(task, 0, 1))
            return self.train(name, learners[name], task)

        def shares() -> dict[str, float]:
            return Blend.of(*(trial.first_fold(parts, task) if on_trial else (parts, task))).shares

        with progress.bar("Training", len(learners), "model") as bar:
            while waiting:
                ready = [name for name in waiting if not set(_leaders(name)) & set(waiting)]
                waiting = [name for name in waiting if name not in ready]
                wave = _promising(ready, shares()) if parts else ready
                bar.total -= len(ready) - len(wave)
                for name in wave:  # here, so that two threads don't both encode a view
                    self.rows(learners[name].view)
                for name, part in zip(
                    wave, side_by_side(train, wave, task.interrupted), strict=True
                ):
                    parts |= {name: part} if part else {}
                    bar.update()
        return parts

    def after_trial(self, parts: dict[str, Part], on_trial: Collection[str]) -> dict[str, Part]:
        """Trains the other folds of the learners that passed their trial, and drops the rest."""
        task = trial.on_folds(self._task_of_one(parts), 1, self.task.count)
        tried = [name for name in parts if name in on_trial]
        names = trial.chosen(tried, parts, self.task) if tried else []
        kept = {name: part for name, part in parts.items() if name not in tried}

        def finish(name: str) -> dict[str, Part]:
            if task.late:
                return {}
            learner, first, _ = parts[name]
            rest = self.train(f"{name} after trial", learner, task).member
            return {name: Part(learner, trial.joined(first, rest))}

        with progress.bar("Cross-fitting", len(names), "model") as bar:
            for finished in side_by_side(finish, names, task.interrupted):
                kept |= finished
                bar.update()
        return kept

    def _task_of_one(self, learners: Collection[str]) -> Task:
        """The task with the size that one model of one of the `learners` may take."""
        return replace(self.task, size=self.task.size / self.task.count / min(2, len(learners)))

    def distil(self, blend: Blend) -> Blend:
        """A student of `blend` if one is as good and there is time for it, or else `blend`."""
        task, on_columns = self.task, set(blend.views) <= set(get_args(Style))
        names = student.candidates(blend) if on_columns and not task.late else []
        names = [name for name in names if registry.STUDENTS[name].learner.view in self.views]
        if not names:
            return blend
        rows = {view: self.rows(view) for view in blend.views}
        taught = np.array(list(side_by_side(lambda k: blend.predict(k, rows), range(task.count))))
        lesson = student.Lesson(blend, task, taught)
        for name in names:
            learner, _, tolerance = registry.STUDENTS[name]
            part = self.train(name, learner, lesson.task)
            if lesson.is_passed_by(part, tolerance):
                progress.say("One small model is as good on held-out rows, and ships instead.")
                return lesson.alone(name, part)
        return blend

    def train(self, name: str, learner: Learner, task: Task) -> Part:
        """Loads or trains a learner."""
        stem = name.replace(" ", "-") + ("" if self.task.targets is None else "-soft")
        path = self.folder and self.folder / f"{stem}.npz"
        if path and path.exists():
            return Part(learner, Member.load(path))
        task = replace(
            task,
            x=self.rows(learner.view),
            categories=self.views[learner.view].categories,
            checkpoint=path and path.with_stem(f"{stem}-rounds"),
        )
        member = learner.fit(task)
        if path and not task.interrupted.is_set():
            member.save(path)
        return Part(learner, member)

    def rows(self, view: str) -> Any:
        """The task's rows in a view."""
        if view not in self._encoded:
            self._encoded[view] = encoded(self.data, self.views[view], self.used)
        return self._encoded[view]


def encoded(data: PUData, encoder: Encoder, positions: np.ndarray) -> Any:
    """The encoded rows at `positions`. Pictures are encoded only as they are indexed."""
    if len(encoder.shape) > 1:
        return _LazyRows(data, positions, encoder)
    return encoder.encode(data.chunks(positions), len(positions))


def side_by_side(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    interrupted: threading.Event | None = None,
) -> Iterator[Result]:
    """The results in order, from a thread for each core. A failure or Ctrl-C sets `interrupted`."""
    if len(items) < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(cores()) as pool:
        try:
            futures = [pool.submit(copy_context().run, function, item) for item in items]
            for future in futures:
                yield future.result()
        except BaseException:
            if interrupted:
                interrupted.set()
            pool.shutdown(cancel_futures=True)
            raise


def _leaders(name: str) -> tuple[str, ...]:
    return registry.FOLLOWERS[name][0] if name in registry.FOLLOWERS else ()


def _promising(names: list[str], shares: dict[str, float]) -> list[str]:
    """The followers whose leaders hold enough of the blend."""
    held = {name: sum(shares.get(leader, 0) for leader in _leaders(name)) for name in names}
    return [name for name in names if held[name] >= registry.FOLLOWERS[name][1]]


class _LazyRows:
    """Encoded rows that are too large to keep."""

    def __init__(self, data: PUData, positions: np.ndarray, encoder: Encoder):
        self._data, self._positions, self._encoder = data, positions, encoder
        self.shape = (len(positions), *encoder.shape)

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: np.ndarray) -> np.ndarray:
        return self._encoder(self._data.raw(self._positions[index]))
