"""Tries a large table's extra learners on its first fold, so that only useful ones train on all."""

from dataclasses import replace

import numpy as np

from pu_keras.training.learners.base import Member, Task
from pu_keras.training.learners.blend import Part
from pu_keras.training.learners.judging import fit_scores

SMALLEST_GAIN = 0.002
"""A learner must add this share of the blend's gain in log-likelihood over a constant score."""
CHANCE_GAIN = 1.35
"""It must also add this much in all: a one-sided likelihood ratio test at the 5% level."""


def on_folds(task: Task, first: int, end: int) -> Task:
    """The task of training only the models from `first` up to `end`."""
    within = (task.folds >= first) & (task.folds < end)
    targets = None if task.targets is None else task.targets[first:end]
    return replace(task, folds=np.where(within, task.folds - first, -1), targets=targets)


def first_fold(parts: dict[str, Part], task: Task) -> tuple[dict[str, Part], Task]:
    """The parts' scores and the task, both cut down to the rows of the first fold."""
    rows = np.flatnonzero(task.folds == 0)
    members = {name: replace(p.member, scores=p.member.scores[rows]) for name, p in parts.items()}
    return {name: p._replace(member=members[name]) for name, p in parts.items()}, task.of_rows(rows)


def chosen(candidates: list[str], parts: dict[str, Part], task: Task) -> list[str]:
    """The `candidates` among the `parts` that backward elimination on the first fold leaves."""
    parts, task = first_fold(parts, task)

    def loss(dropped: list[str]) -> float:
        scores = [part.member.scores for name, part in parts.items() if name not in dropped]
        return fit_scores(np.stack(scores, axis=1), task).loss

    dropped: list[str] = []
    best = loss(dropped)
    gain = fit_scores(np.zeros(len(task.folds)), task).loss - best
    needed = max(SMALLEST_GAIN * gain, CHANCE_GAIN / task.row_weights.sum())
    while left := [name for name in candidates if name not in dropped]:
        without, name = min((loss([*dropped, name]), name) for name in left)
        if without - best > needed:
            break
        dropped.append(name)
        best = without
    return left


def joined(first: Member, rest: Member) -> Member:
    """One learner's models of all folds, from those of the first fold and of the others."""
    return replace(rest, scores=first.scores + rest.scores, models=first.models + rest.models)
