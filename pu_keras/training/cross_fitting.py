"""The automatic method: the one loop that trains learners out of fold and blends them.

It serves every kind of input. Each choice that it makes rests on the data and out-of-fold scores.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from pu_keras import archive, progress
from pu_keras.classifier.running import score
from pu_keras.data.folds import assign_folds
from pu_keras.data.pudata import PUData
from pu_keras.inputs.encoding import Encoder, scorer_of
from pu_keras.learners import registry
from pu_keras.learners.base import Learner, Member, Task
from pu_keras.learners.blend import blend
from pu_keras.limits import Limits
from pu_keras.networks.copying import dtype_policy
from pu_keras.training.outcome import Outcome

MOST_ROWS, MOST_VALUES = 60_000, 12_000_000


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
        self.start = time.monotonic()
        self.data, self.limits, self.seed, self.folder = data, limits, seed, folder
        with dtype_policy("float32"):
            views = data.spec.views(data.raw(data.some_positions(MOST_ROWS)), len(data), limits)
        self.learners = _suitable(views, limits.quick)
        self.views = {learner.view: views[learner.view] for learner in self.learners.values()}
        self.folds = assign_folds(data, min(e.folds(limits) for e in self.learners.values()), seed)
        self.count = int(self.folds.max()) + 1

    def fit(self, soft: SoftLabels | None = None) -> Outcome:
        """Trains every learner without each fold, and blends them into one scorer."""
        used = self._training_rows(self.data.labeled if soft is None else soft.certain)
        task = Task(None, self.data.labeled[used], self.folds[used], self.seed, limits=self.limits)
        if soft is not None:
            task = replace(task, targets=soft.targets[:, used], weights=soft.weights[used])
        views = sum(4 * view.layer.count_params() for view in self.views.values() if view.notes)
        room = (self.limits.bytes - views) / self.count
        members = self._train(replace(task, size=room / min(2, len(self.learners))), used)

        sizes = {n: max(map(self.learners[n].size, each.models)) for n, each in members.items()}
        weights = blend({name: each.scores for name, each in members.items()}, sizes, task, room)
        scores = np.empty(len(self.data))
        scores[used] = sum(weight * members[name].scores for name, weight in weights.items())
        rest = np.setdiff1d(np.arange(len(self.data)), used)
        with progress.bar("Scoring", len(rest)) as bar:
            for k in np.unique(self.folds[rest]):
                rows = rest[self.folds[rest] == k]
                scores[rows] = score(self._scorer(members, weights, [k]), self.data.chunks(rows))
                bar.update(len(rows))

        choices = self._choices(members, weights) | {"rows_used": len(used)}
        progress.say(f"Chosen on held-out scores: {choices['blend']}.")
        curves = {name: member.curve for name, member in members.items() if member.curve}
        scorer = self._scorer(members, weights, range(self.count))
        return Outcome(scorer, self.data.spec, scores, choices, {"Held-out loss": curves})

    def encoded(self, view: str, positions: np.ndarray) -> Any:
        """The rows at `positions` in one view. Pictures are encoded only as they are indexed."""
        encoder = self.views[view]
        if len(encoder.shape) > 1:
            return _LazyRows(self.data, positions, encoder)
        return encoder.encode(self.data.chunks(positions), len(positions))

    def _training_rows(self, precious: np.ndarray) -> np.ndarray:
        """All rows, or as many as train in time and memory. Rare `precious` rows are all kept."""
        if any(len(view.shape) > 1 for view in self.views.values()):
            return np.arange(len(self.data))
        width = min(view.shape[0] for view in self.views.values())
        most = int(np.clip(MOST_VALUES // width, 2000, MOST_ROWS))
        random = np.random.default_rng(self.seed)
        kept, other = (random.permutation(np.flatnonzero(side)) for side in (precious, ~precious))
        kept = kept[: max(most // 3, most - len(other))]
        return np.sort(np.concatenate([kept, other[: most - len(kept)]]))

    def _train(self, task: Task, used: np.ndarray) -> dict[str, Member]:
        """Trains or loads the members in turn, until the time is up. The first always trains."""
        needs = [
            max(each.seconds, self.views[each.view].seconds) for each in self.learners.values()
        ]
        deadline = self.start + 0.8 * self.limits.seconds(max(needs))  # the report takes time too
        members: dict[str, Member] = {}
        with progress.bar("Training", len(self.learners), "model") as bar:
            for name in self.learners:
                try:
                    members[name] = self._member(name, task, used, deadline, first=not members)
                except TimeoutError:
                    break
                bar.update()
        if len(members) < len(self.learners):
            done = f"{len(members)} of {len(self.learners)}"
            progress.say(f"The time budget ran out after {done} models.")
        return members

    def _member(
        self, name: str, task: Task, used: np.ndarray, deadline: float, first: bool
    ) -> Member:
        stem = name.replace(" ", "-") + ("" if task.targets is None else "-soft")
        path = self.folder and self.folder / f"{stem}.npz"
        if path and path.exists():
            return Member.load(path)
        if not first and time.monotonic() > deadline:
            raise TimeoutError
        learner, rounds = self.learners[name], path and path.with_stem(f"{stem}-rounds")
        task = replace(task, x=self.encoded(learner.view, used), checkpoint=rounds)
        try:
            member = learner.fit(replace(task, deadline=deadline))
        except TimeoutError:
            if not first:
                raise
            member = learner.fit(replace(task, deadline=math.inf))
        if path:
            member.save(path)
        return member

    @dtype_policy("float32")
    def _scorer(
        self, members: dict[str, Member], weights: dict[str, float], folds: Sequence[int]
    ) -> keras.Model:
        """The blend, averaged over the models of `folds`."""

        def blended(raw: Any) -> Any:
            needed = dict.fromkeys(self.learners[name].view for name in weights)
            features = {view: self.views[view].layer(raw) for view in needed}
            outputs = []
            for name, weight in weights.items():
                learner, models = self.learners[name], [members[name].models[k] for k in folds]
                layer = learner.layer(models, self.views[learner.view].shape, weight / len(folds))
                layer.name = name.replace(" ", "_")
                outputs.append(layer(features[learner.view]))
            return keras.layers.Add()(outputs) if outputs[1:] else outputs[0]

        return scorer_of(self.data.spec, blended)

    def _choices(self, members: dict[str, Member], weights: dict[str, float]) -> dict[str, Any]:
        parts = {name: weight * members[name].scores.std() for name, weight in weights.items()}
        total = sum(parts.values()) or 1
        notes = [view.notes for view in self.views.values()] + [members[n].notes for n in weights]
        return {
            **{name: value for note in notes for name, value in note.items()},
            "blend": ", ".join(f"{name} {part / total:.0%}" for name, part in parts.items()),
            "tried": ", ".join(members),
            "folds": self.count,
        }


def cross_fit(data: PUData, limits: Limits, seed: int, folder: Path | None) -> Outcome:
    """Trains the automatic method on the labels alone."""
    once, place = data.each_row_once
    outcome = CrossFitting(once, limits, seed, folder).fit()
    return replace(outcome, scores=outcome.scores[place])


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
        if learner.view in views and learner.suits(views[learner.view].shape)
    }
    names = [name for name in learners if name in registry.QUICK] or list(learners)[:1]
    return {name: learners[name] for name in names} if quick else learners


class _LazyRows:
    """Encoded rows that are too large to keep."""

    def __init__(self, data: PUData, positions: np.ndarray, encoder: Encoder):
        self._data, self._positions, self._encoder = data, positions, encoder
        self.shape = (len(positions), *encoder.shape)

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: np.ndarray) -> np.ndarray:
        return self._encoder(self._data.raw(self._positions[index]))
