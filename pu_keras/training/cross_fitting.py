"""The automatic method: the one loop that trains learners out of fold and blends them.

It serves every kind of input. Each choice that it makes rests on the data and out-of-fold scores.
"""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from pu_keras.data.folds import assign_folds
from pu_keras.data.inputs.encoding import Encoder, Style, scorer_of
from pu_keras.data.pudata import PUData
from pu_keras.networks.copying import dtype_policy
from pu_keras.training import thinning
from pu_keras.training.learners import registry
from pu_keras.training.learners.base import Learner, Task
from pu_keras.training.learners.blend import Blend
from pu_keras.training.outcome import Outcome
from pu_keras.training.racing import Race, encoded, side_by_side
from pu_keras.utils import archive, progress
from pu_keras.utils.limits import Limits

TRAINING_SHARE = 0.8
"""The share of a user's time budget for training. Scoring and the report take the rest."""
PRETRAINED = ("sentences", "embedding")
VIEW_ROWS = 60_000
"""How many rows the encodings are learned from."""
SCORED_VALUES = 8_000_000
"""How many encoded numbers one thread scores at a time."""


@dataclass(frozen=True)
class SoftLabels:
    """What a second round learns, in place of telling labeled rows from the others.

    Attributes:
        targets: For each fold and row, the chance of being positive, found without that fold.
        weights: Each row's weight.
        certain: The rows whose class a person has given. They are always trained on.
    """

    targets: np.ndarray
    weights: np.ndarray
    certain: np.ndarray


class CrossFitting:
    """The views, learners and folds for some data, which must hold each row once.

    Args:
        folder: Where to keep checkpoints, if anywhere.
    """

    def __init__(self, data: PUData, limits: Limits, seed: int, folder: Path | None):
        self._start = time.monotonic()  # only a user's time budget counts from it
        self.data, self.limits, self.seed, self.folder = data, limits, seed, folder
        with dtype_policy("float32"):
            views = data.spec.views(data.raw(data.some_positions(VIEW_ROWS)), len(data), limits)
        self.learners = _suitable(views, limits.quick)
        self.views = {learner.view: views[learner.view] for learner in self.learners.values()}
        self.folds = assign_folds(data, min(e.folds(limits) for e in self.learners.values()), seed)
        self.count = int(self.folds.max()) + 1
        self._usual = max(
            max(e.seconds, self.views[e.view].seconds) for e in self.learners.values()
        )
        self._width = sum(view.values or view.shape[0] for view in self.views.values())

    @threadpool_limits.wrap(limits=1, user_api="blas")  # its idle threads would spin
    def fit(self, soft: SoftLabels | None = None, final: bool = True) -> Outcome:
        """Trains the learners without each fold, and makes one scorer of them.

        Args:
            final: Whether the scorer will ship, so that it is worth making a student.
        """
        used, task = self._task(soft, final)
        race = Race(self.data, self.views, used, task, self.folder)
        learners, on_trial = self._plan(is_large=len(used) < len(self.data))
        tried = race.run(learners, on_trial)
        parts = race.after_trial(tried, on_trial) if on_trial else tried
        blend = shipped = Blend.of(parts, task, task.size)
        shares = ", ".join(f"{name} {share:.0%}" for name, share in blend.shares.items())
        progress.say(f"Chosen on held-out scores: {shares}.")
        if final:
            shipped = race.distil(blend)
        if task.late and len(self.learners) > 1:
            progress.say(f"The time budget ran out after {len(tried)} models.")

        scores = self._all_scores(shipped, used)
        notes = [view.notes for view in self.views.values()]
        notes += [part.member.notes for part in blend.parts.values()]
        choices = {name: value for note in notes for name, value in note.items()}
        choices |= {"blend": shares, "tried": ", ".join(tried), "folds": self.count}
        choices |= {"rows_used": len(self.data), "rows_after_thinning": len(used)}
        choices["ships"] = "the blend" if shipped is blend else next(iter(shipped.parts))
        curves = {name: part.member.curve for name, part in parts.items() if part.member.curve}
        with dtype_policy("float32"):
            scorer = scorer_of(self.data.spec, shipped.layers(self.views))
        panels, share = {"Held-out loss": curves}, shipped.trained_share
        warnings = tuple(warning for view in self.views.values() for warning in view.warnings)
        outcome = Outcome(
            scorer, self.data.spec, scores, choices, panels, trained_share=share, warnings=warnings
        )
        pretrained = next((name for name in PRETRAINED if name in self.views), None)
        if pretrained and len(used) == len(self.data):
            outcome = replace(outcome, vectors=race.rows(pretrained))
        return outcome

    def encoded(self, view: str, positions: np.ndarray) -> Any:
        """The rows at `positions` in one view. Pictures are encoded only as they are indexed."""
        return encoded(self.data, self.views[view], positions)

    def _plan(self, is_large: bool) -> tuple[dict[str, Learner], list[str]]:
        """The learners, and the names of those that must first prove useful on one fold."""
        if not is_large:
            return self.learners, []
        changes = registry.ON_LARGE_TABLES
        names = [name for name in self.learners if name not in registry.NOT_ON_LARGE_TABLES]
        learners = {name: replace(self.learners[name], **changes.get(name, {})) for name in names}
        return learners, [name for name in names[1:] if name in registry.ON_TRIAL]

    def _task(self, soft: SoftLabels | None, final: bool) -> tuple[np.ndarray, Task]:
        """The positions of the rows to train on, and the task of learning from them."""
        labeled, total = self.data.labeled, len(self.data)
        backbones = sum(4 * view.layer.count_params() for view in self.views.values() if view.notes)
        size = self.limits.bytes - backbones
        task = Task(None, labeled, self.folds, self.seed, size=size, limits=self.limits)
        if budget := self.limits.time_budget:  # which two rounds share
            own = budget if final and soft is None else budget / 2
            deadline = self._start + TRAINING_SHARE * (budget if final else own)
            task = replace(task, deadline=deadline, limits=replace(self.limits, time_budget=own))
        task = task if soft is None else replace(task, targets=soft.targets, weights=soft.weights)
        effort = task.limits.seconds(self._usual) / self._usual
        columns = set(self.views) <= set(get_args(Style))
        count = thinning.rows_to_keep(total, int(labeled.sum()), self._width, effort, columns)
        if count >= total or any(len(view.shape) > 1 for view in self.views.values()):
            return np.arange(total), task
        if soft is None:
            return _thinned(task, count, np.zeros(total, bool), self._guesses(task, count))
        return _thinned(task, count, soft.certain & ~labeled, task.held_out_labels)

    def _guesses(self, task: Task, count: int) -> np.ndarray:
        """Each row's chance of being labeled, by a short run on a few rows."""
        even, pilot = np.full(len(self.data), 0.5), registry.PILOT
        if pilot.view not in self.views:
            return even
        used, task = _thinned(task, count // 2, np.zeros(len(even), bool), even)
        race = Race(self.data, self.views, used, task, self.folder)
        part = race.train("pilot", pilot, replace(task, size=math.inf))
        return expit(self._all_scores(Blend({"pilot": part}, ()), used))

    def _all_scores(self, blend: Blend, used: np.ndarray) -> np.ndarray:
        """Every row's out-of-fold score, also for the rows that thinning left out."""
        scores = np.full(len(self.data), np.nan)
        scores[used] = blend.scores
        left_out, step = np.isnan(scores), math.ceil(SCORED_VALUES / self._width)
        folds = (np.flatnonzero(left_out & (self.folds == k)) for k in range(self.count))
        pieces = [rows[i : i + step] for rows in folds for i in range(0, len(rows), step)]

        def score(rows: np.ndarray) -> np.ndarray:
            encoded = {view: self.encoded(view, rows) for view in blend.views}
            return blend.predict(self.folds[rows[0]], encoded)

        with progress.bar("Scoring", int(left_out.sum())) as bar:
            for rows, found in zip(pieces, side_by_side(score, pieces), strict=True):
                scores[rows] = found
                bar.update(len(rows))
        return scores


def cross_fit(data: PUData, limits: Limits, seed: int, folder: Path | None) -> Outcome:
    """Trains the automatic method on the labels alone, for the sake of its out-of-fold scores."""
    return CrossFitting(data, limits, seed, folder).fit(final=False)


def quick_scores(data: PUData, seed: int, folder: Path | None) -> np.ndarray:
    """Out-of-fold scores from a short run, for a named method's prior and hidden positives."""
    path = folder and folder / "survey.npz"
    if path and path.exists():
        return archive.read(path)[0][0]
    progress.say("Ranking all rows with quick out-of-fold models.")
    scores = cross_fit(data, Limits(quick=True), seed, folder).scores
    if path:
        archive.write(path, [scores])
    return scores


def _suitable(views: dict[str, Encoder], quick: bool) -> dict[str, Learner]:
    learners = {
        name: learner
        for name, learner in registry.LEARNERS.items()
        if learner.view in views and learner.suits(views[learner.view])
    }
    names = [name for name in learners if name in registry.QUICK] or list(learners)[:1]
    return {name: learners[name] for name in names} if quick else learners


def _thinned(
    task: Task, count: int, certain: np.ndarray, guesses: np.ndarray
) -> tuple[np.ndarray, Task]:
    """The positions that thinning keeps, and the task on them."""
    used, weights = thinning.thin(count, task.labeled, certain, guesses, task.seed)
    kept = task.of_rows(used)
    return used, replace(kept, weights=weights * kept.row_weights)
