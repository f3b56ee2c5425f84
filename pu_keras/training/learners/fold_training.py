"""Trains a convnet for each fold on soft labels, in rounds that can be resumed."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.backends import backend
from pu_keras.backends.steps import as_array, loss_scaled
from pu_keras.estimates.likelihood import fit_labels
from pu_keras.networks.jitter import is_mirroring_harmless, jitter_of
from pu_keras.training.learners.base import Arrays, Member, Task
from pu_keras.training.learners.judging import cross_entropy
from pu_keras.training.learners.rounds import Round, Sides, Training
from pu_keras.utils import archive, progress

HALF_BATCH = 48
RATE = 4e-3
ROUND_STEPS = 200
WATCHED = 2500
"""How many held-out rows of a fold each round scores, of the labeled ones and of the others."""

Lesson = tuple[np.ndarray, np.ndarray]
"""The positions of the rows in each step's batch, and their targets."""


class FoldTraining:
    """One compiled network from `build`, into which each fold's variables are loaded in turn.

    Attributes:
        length: The steps of a round. All planned rounds together make `steps`.
        state: What the rounds so far have decided, as JSON. It holds the number of `"rounds"`.
        watched: For each fold, the held-out rows that are scored after each round.
    """

    def __init__(self, task: Task, build: Callable[[], keras.Model], steps: int):
        keras.utils.set_random_seed(task.seed)
        self.task, self.build, self.training = task, build, Training(task, slack=math.inf)
        self.state: dict[str, Any] = {
            "rounds": max(2 if task.limits.quick else 4, round(steps / ROUND_STEPS))
        }
        self.length = steps // self.state["rounds"]
        self.sides = [Sides(task, k) for k in range(task.count)]
        self.network = network = build()
        self.jitter = jitter_of(network)
        self._adam = keras.optimizers.AdamW(RATE, weight_decay=0.05, beta_2=0.99)
        optimizer = loss_scaled(self._adam, network)
        optimizer.build(network.trainable_variables)
        self._variables = [*network.variables, *optimizer.variables]

        def step(images: Any, targets: Any) -> None:
            variables = network.trainable_variables
            backend.descend(optimizer, variables, lambda: (self.loss(images, targets), None))

        self._step = backend.compiled(step, xla=True, layers=network.layers)
        self._infer = backend.compiled(lambda x: network(x), xla=True, layers=network.layers)
        random = np.random.default_rng(task.seed)
        held_out = (self.by_label(task.folds == k) for k in range(task.count))
        self.watched = [
            np.concatenate([random.permutation(rows)[:WATCHED] for rows in sides])
            for sides in held_out
        ]

    def strength(self) -> float:
        """The augmentation of the next round."""
        return 0.6

    def lesson(self, k: int, random: np.random.Generator) -> Lesson:
        """What the loaded network, that of fold `k`, trains on in the next round."""
        return self.sides[k].draw(random, self.length, 2 * HALF_BATCH)

    def trial_lesson(self, p: np.ndarray, u: np.ndarray, random: np.random.Generator) -> Lesson:
        """The lesson on which augmentation is tried, from each step's rows of P and of U."""
        return two_classes(p, u)

    def loss(self, images: Any, targets: Any) -> Any:
        """What the network descends on one step of a lesson."""
        logits = self.network(images, training=True)[:, 0]
        return ops.mean(ops.binary_crossentropy(targets, logits, from_logits=True))

    def judge(self, scores: np.ndarray, rows: np.ndarray) -> float:
        """The loss of the held-out `rows` after a round."""
        return cross_entropy(scores, self.task.held_out_labels[rows], self.task.row_weights[rows])

    def fit(self) -> Member:
        """Runs the rounds that are left."""
        task, training = self.task, self.training
        models, scores = training.run(self._rounds()).models, np.empty(len(task.folds))
        done = len(training.curve)
        if done < self.state["rounds"]:
            progress.say(f"The time budget ran out after {done} of {self.state['rounds']} rounds.")
        for k, model in enumerate(models):
            self.network.set_weights(model)
            scores[task.folds == k] = self.score(np.flatnonzero(task.folds == k))
        kinds = zip(
            ("shifts, stretches and turns", "mirroring"), self.jitter.get_weights(), strict=True
        )
        size = self.network.count_params()
        notes = {
            "network": f"{task.count} convnets of {size:,} weights, from scratch",
            "augmentation": ", ".join(name for name, used in kinds if used) or "none",
            "round_kept": f"{training.kept} of {done}, of {self.length} steps each",
        }
        return Member(scores, models, training.curve, notes)

    def by_label(self, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the labeled rows that `among` marks, and of the others that it marks."""
        return np.flatnonzero(among & self.task.labeled), np.flatnonzero(among & ~self.task.labeled)

    def score(self, positions: np.ndarray, mirrored: bool = False) -> np.ndarray:
        """The loaded network's logits."""
        scores = [np.empty(0)]
        for start in range(0, len(positions), 128):
            images = self.task.x[np.resize(positions[start : start + 128], 128)]
            scores.append(as_array(self._infer(images[:, :, ::-1] if mirrored else images)).ravel())
        return np.concatenate(scores)[: len(positions)]

    def _rounds(self) -> Iterator[Round]:
        folds, count = self._resume() or self._begin(), self.task.count
        with progress.bar("Training", self.state["rounds"] * count, "network") as bar:
            bar.update(len(self.training.curve) * count)
            while (done := len(self.training.curve)) < self.state["rounds"]:
                bar.total, models, scores = self.state["rounds"] * count, [], []
                steps = done * self.length + np.arange(self.length) + 1
                passed = steps / (self.state["rounds"] * self.length)
                rates = RATE * np.minimum(passed / 0.03, np.minimum(1, 1.6 * (1 - passed) + 0.01))
                for k, side in enumerate(self.sides):
                    self._load(folds[k])
                    if self.jitter.strength.numpy():
                        self.jitter.strength.assign(self.strength())
                    random = np.random.default_rng([self.task.seed, done, k])
                    self._descend(rates, self.lesson(k, random))
                    folds[k] = self._dump()
                    *weights, bias = self.network.get_weights()
                    models.append([*weights, bias + side.shift])
                    scores.append(self.score(self.watched[k]) + side.shift)
                    bar.update()
                yield Round(self.judge(*map(np.concatenate, (scores, self.watched))), models)
                self._save(folds)

    def _descend(self, rates: np.ndarray, lesson: Lesson) -> None:
        for rate, rows, targets in zip(rates, *lesson, strict=True):
            self._adam.learning_rate = rate
            self._step(self.task.x[rows], targets.astype(np.float32))

    def _load(self, values: Arrays) -> None:
        for variable, value in zip(self._variables, values, strict=True):
            variable.assign(value)

    def _dump(self) -> Arrays:
        return [variable.numpy() for variable in self._variables]

    def _begin(self) -> list[Arrays]:
        """New variables for each fold, with the augmentation that a trial on one fold supports."""
        blank, folds = self._dump(), []
        strength, mirror = (1.0, 0.0) if self.task.limits.quick else self._try_augmentation(blank)
        for _ in range(self.task.count):
            self._load(blank)
            self.network.set_weights(self.build().get_weights())
            self.jitter.set_weights([np.float32(strength), np.float32(mirror)])
            folds.append(self._dump())
        return folds

    def _try_augmentation(self, blank: Arrays) -> tuple[float, float]:
        """Jitter slows early learning and pays later, so it goes only if it costs most signal."""
        watched = self.watched[0]
        labeled = self.task.labeled[watched]
        if labeled.all() or labeled.sum() < 5:
            return 1.0, 0.0
        nothing = fit_labels(np.zeros(len(labeled)), labeled).loss
        rates = RATE / 2 * np.hanning(min(120, 2 * self.length))
        random, sides = np.random.default_rng(self.task.seed), self.by_label(self.task.folds != 0)
        p, u = (random.choice(rows, (len(rates), HALF_BATCH)) for rows in sides)
        lesson = self.trial_lesson(p, u, random)
        gains = []
        for strength in (0.0, 1.0):
            self._load(blank)
            self.jitter.strength.assign(strength)
            self._descend(rates, lesson)
            gains.append(nothing - fit_labels(self.score(watched), labeled).loss)
        plain, jittered = gains
        mirrored = nothing - fit_labels(self.score(watched, mirrored=True), labeled).loss
        return float(jittered > 0.3 * plain), float(is_mirroring_harmless(jittered, mirrored))

    def _save(self, folds: list[Arrays]) -> None:
        if self.task.checkpoint:
            training = self.training
            pairs = zip(folds, training.best.models, strict=True)
            arrays = [array for now, best in pairs for array in (*now, *best)]
            facts = {"state": self.state, "curve": training.curve, "kept": training.kept}
            archive.write(self.task.checkpoint, arrays, **facts)

    def _resume(self) -> list[Arrays] | None:
        path, training, own = self.task.checkpoint, self.training, len(self._variables)
        if path is None or not path.exists():
            return None
        arrays, facts = archive.read(path)
        each = len(arrays) // self.task.count
        folds = [arrays[i : i + each] for i in range(0, len(arrays), each)]
        self.state, training.curve, training.kept = facts["state"], facts["curve"], facts["kept"]
        training.best = Round(training.curve[training.kept - 1], [fold[own:] for fold in folds])
        return [fold[:own] for fold in folds]


def two_classes(positives: np.ndarray, negatives: np.ndarray) -> Lesson:
    """A lesson on half batches of two classes, with slightly smoothed labels."""
    targets = np.hstack([np.full(positives.shape, 0.98), np.full(negatives.shape, 0.02)])
    return np.hstack([positives, negatives]), targets
