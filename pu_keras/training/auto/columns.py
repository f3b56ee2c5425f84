"""Tables and vectors: trees and small networks under several encodings, blended out of fold."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import keras
import numpy as np

from pu_keras import progress
from pu_keras.classifier.parts import chain, score
from pu_keras.data.sample import Sample
from pu_keras.errors import PUError
from pu_keras.inputs.encoding import Encoder, Style, fit_encoder
from pu_keras.inputs.spec import InputSpec
from pu_keras.labeling.likelihood import blend
from pu_keras.training.auto.forests import Bagged, Boosted
from pu_keras.training.auto.job import Job
from pu_keras.training.auto.members import Member, Problem
from pu_keras.training.auto.neural import Neural
from pu_keras.training.outcome import CrossFit

BUDGET = 180
FOLDS = 5
MOST_ROWS, MOST_VALUES = 60_000, 12_000_000

Learners = dict[str, tuple[Style, Callable[[Problem, float, float], Member]]]
LEARNERS: Learners = {  # in the order in which a short budget is spent
    "network": ("standard", Neural((64, 64), 3000, 5e-3, decay=0.1, sparsity=1e-3)),
    "boosted trees": ("raw", Boosted(8, 300)),
    "linear": ("standard", Neural((), 1000, 1e-2, sparsity=1e-3)),
    "two-step trees": ("raw", Boosted(63, 120, two_steps=True)),
    "random forest": ("raw", Bagged(40, 600)),
    "sparse network": ("standard", Neural((64, 64), 3000, 5e-3, decay=0.3, sparsity=4e-3)),
    "network on bins": ("bins", Neural((64, 64), 1500, 3e-3, decay=0.1, sparsity=3e-4)),
}
FOR_WIDE_DATA: Learners = {
    "screened network": (
        "standard",
        Neural((64, 64), 3000, 5e-3, decay=0.1, sparsity=1e-3, features=40),
    ),
}
QUICK = ("network", "boosted trees")


def cross_fit(job: Job, learners: Learners = LEARNERS, budget: float = BUDGET) -> CrossFit:
    sample, folds = job.sample, job.folds(FOLDS)
    count, flat = int(folds.max()) + 1, InputSpec("array", (int(np.prod(sample.spec.shape)),))
    spec = sample.spec if len(sample.spec.shape) == 1 else flat
    used = _training_rows(sample, job.seed)
    raw = sample.raw(used).reshape(-1, *spec.shape)
    learners = {name: learners[name] for name in QUICK} if job.quick else learners
    if learners is LEARNERS and spec.shape[0] > 100:
        learners = FOR_WIDE_DATA | learners
    styles = dict.fromkeys(style for style, _ in learners.values())
    encoders = {style: fit_encoder(spec, raw, style) for style in styles}
    problem = Problem(raw, sample.labeled[used], folds[used], job.seed)

    members = _train(job, problem, learners, encoders, job.deadline(budget))
    weights = _choose(members, problem.labeled, job.limits.bytes / count)

    def scorer(which: Sequence[int]) -> keras.Model:
        inputs = keras.Input(spec.shape)
        features = {style: encoder.layer(inputs) for style, encoder in encoders.items()}
        outputs = []
        for name, weight in weights.items():
            layer = members[name].layer(which, weight)
            layer.name = name.replace(" ", "_")
            outputs.append(layer(features[learners[name][0]]))
        total = keras.layers.Add()(outputs) if outputs[1:] else outputs[0]
        return chain(sample.spec, keras.layers.Flatten(), keras.Model(inputs, total, name="blend"))

    scores = np.empty(len(sample))
    scores[used] = sum(weight * members[name].scores for name, weight in weights.items())
    rest = np.setdiff1d(np.arange(len(sample)), used)
    with progress.bar("Scoring", len(rest)) as bar:
        for k in np.unique(folds[rest]):
            rows = rest[folds[rest] == k]
            scores[rows] = score(scorer([k]), sample.chunks(rows))
            bar.update(len(rows))

    parts = {name: weight * members[name].scores.std() for name, weight in weights.items()}
    shares = (f"{name} {part / (sum(parts.values()) or 1):.0%}" for name, part in parts.items())
    choices = {
        "blend": ", ".join(shares),
        "tried": ", ".join(members),
        "folds": count,
        "rows_used": len(used),
        "precision": "float32",
    }
    progress.say(f"Chosen on held-out scores: {choices['blend']}.")
    curves = {name: member.curve for name, member in members.items() if member.curve}
    return CrossFit(scorer(range(count)), scores, choices, {"Held-out loss": curves})


def _training_rows(sample: Sample, seed: int) -> np.ndarray:
    """All rows, or as many as train in time and memory. Rare labeled rows are all kept."""
    width = sum(len(c.vocabulary) or 1 for c in sample.spec.columns) or int(
        np.prod(sample.spec.shape)
    )
    most = int(np.clip(MOST_VALUES // width, 2000, MOST_ROWS))
    random = np.random.default_rng(seed)
    labeled, other = (
        random.permutation(np.flatnonzero(side)) for side in (sample.labeled, ~sample.labeled)
    )
    labeled = labeled[: max(most // 3, most - len(other))]
    return np.sort(np.concatenate([labeled, other[: most - len(labeled)]]))


def _train(
    job: Job, problem: Problem, learners: Learners, encoders: dict[Style, Encoder], deadline: float
) -> dict[str, Member]:
    members: dict[str, Member] = {}
    with progress.bar("Training", len(learners), "model") as bar:
        for name, (style, learner) in learners.items():
            path = job.path(name.replace(" ", "-"))
            try:
                if path is not None and path.exists():
                    members[name] = Member.load(path)
                elif members and time.monotonic() > deadline:
                    raise TimeoutError
                else:
                    encoded = replace(problem, x=encoders[style](problem.x))
                    members[name] = learner(encoded, job.limits.bytes / problem.count / 2, deadline)
                    if path is not None:
                        members[name].save(path)
            except TimeoutError:
                break
            bar.update()
    if time.monotonic() > deadline:
        progress.say(f"The time budget ran out after {len(members)} of {len(learners)} models.")
    return members


def _choose(members: dict[str, Member], labeled: np.ndarray, size: float) -> dict[str, float]:
    """Blend weights. The member that adds least goes, until all count and fit in `size` bytes."""
    names = [name for name, member in members.items() if member.size <= size]
    if not names:
        smallest = min(member.size * len(member.models) for member in members.values())
        raise PUError(
            f"`max_size` must allow the smallest model, which takes {smallest / 1e6:.3g} MB."
        )
    while True:
        scores = np.stack([members[name].scores for name in names], axis=1)
        weights = np.maximum(blend(scores, labeled).weights, 1e-3)
        parts = weights * scores.std(axis=0)
        fits = sum(members[name].size for name in names) <= size
        if len(names) == 1 or (fits and parts.min() >= 0.03 * parts.sum()):
            return dict(zip(names, weights.tolist(), strict=True))
        names.pop(int(parts.argmin()))
