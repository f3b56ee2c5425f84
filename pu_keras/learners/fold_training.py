"""Trains a convnet for each fold, in rounds that can be resumed. Subclasses choose the rows."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras import archive, progress
from pu_keras.labeling.likelihood import fit_labels
from pu_keras.learners.base import Arrays, Member, Task
from pu_keras.networks.jitter import Jitter

HALF_BATCH = 48
RATE = 4e-3
ROUND_STEPS = 200
WATCHED = 2500
"""How many held-out rows of a fold each round scores, of the labeled ones and of the others."""


@dataclass
class State:
    """Each fold's current and best variables, and what the rounds so far have found."""

    current: list[Arrays]
    best: list[Arrays]
    losses: list[float]
    rounds: int
    kept: int = 0
    hidden_share: float = 0.0
    separation: float = 0.0


class FoldTraining(ABC):
    """One compiled network from `build`, into which each fold's variables are loaded in turn.

    Attributes:
        rounds, length: The planned rounds, and the steps of each. Together they make `steps`.
        watched: For each fold, the held-out rows that are scored after each round.
    """

    def __init__(self, task: Task, build: Callable[[], keras.Model], steps: int):
        keras.utils.set_random_seed(task.seed)
        self.task, self.build = task, build
        self.rounds = max(2 if task.limits.quick else 4, round(steps / ROUND_STEPS))
        self.length = steps // self.rounds
        self.network = network = build()
        self.jitter = next(layer for layer in network.layers if isinstance(layer, Jitter))
        self._adam = optimizer = keras.optimizers.AdamW(RATE, weight_decay=0.05, beta_2=0.99)
        if keras.config.dtype_policy().compute_dtype == "float16":
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer, initial_scale=2.0**10)
        optimizer.build(network.trainable_variables)
        self._variables = [*network.variables, *optimizer.variables]

        def step(images: tf.Tensor, targets: tf.Tensor) -> None:
            with tf.GradientTape() as tape:
                logits = network(images, training=True)[:, 0]
                loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(targets, logits))
                loss = optimizer.scale_loss(loss)
            optimizer.apply(tape.gradient(loss, network.trainable_variables))

        self._step = tf.function(step, jit_compile=True, autograph=False)
        self._infer = tf.function(lambda images: network(images), jit_compile=True, autograph=False)
        random = np.random.default_rng(task.seed)
        self.watched = [
            np.concatenate(
                [random.permutation(rows)[:WATCHED] for rows in self.by_label(task.folds == k)]
            )
            for k in range(task.count)
        ]

    @abstractmethod
    def train_fold(
        self, k: int, rates: np.ndarray, random: np.random.Generator, state: State
    ) -> None:
        """Trains the loaded network without fold `k`, with a step for each of `rates`."""

    @abstractmethod
    def end_round(self, state: State, scores: list[np.ndarray]) -> bool:
        """Adds the loss on the `watched` rows to `state`. Says whether to keep this round."""

    def offset(self, k: int) -> float:
        """What fold `k`'s finished network adds to its logits."""
        return 0.0

    def trained_share(self, state: State) -> float | None:
        """See `Member.trained_share`."""
        return None

    def fit(self) -> Member:
        """Runs the rounds that are left, or as many as the deadline allows."""
        state, count, longest = self._resume() or self._begin(), self.task.count, 0.0
        with progress.bar("Training", state.rounds * count, "network") as bar:
            bar.update(len(state.losses) * count)
            while (done := len(state.losses)) < state.rounds:
                began = time.monotonic()
                if done and began + longest > self.task.deadline:
                    progress.say(f"The time budget ran out after {done} of {state.rounds} rounds.")
                    break
                self._round(state, bar)
                longest = time.monotonic() - began
                self._save(state)
        return self._member(state)

    def by_label(self, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the labeled rows that `among` marks, and of the others that it marks."""
        return np.flatnonzero(among & self.task.labeled), np.flatnonzero(among & ~self.task.labeled)

    def score(self, positions: np.ndarray, mirrored: bool = False) -> np.ndarray:
        """The loaded network's logits."""
        scores = [np.empty(0)]
        for start in range(0, len(positions), 128):
            images = self.task.x[np.resize(positions[start : start + 128], 128)]
            scores.append(self._infer(images[:, :, ::-1] if mirrored else images).numpy().ravel())
        return np.concatenate(scores)[: len(positions)]

    def descend(self, rates: np.ndarray, batches: np.ndarray, targets: np.ndarray) -> None:
        """Takes a step for each rate, with its batch of positions and their targets."""
        for rate, rows, wanted in zip(rates, batches, targets.astype(np.float32), strict=True):
            self._adam.learning_rate = rate
            self._step(self.task.x[rows], wanted)

    def separate(self, rates: np.ndarray, positives: np.ndarray, negatives: np.ndarray) -> None:
        """`descend` on half batches of two classes, with slightly smoothed labels."""
        targets = np.hstack([np.full(positives.shape, 0.98), np.full(negatives.shape, 0.02)])
        self.descend(rates, np.hstack([positives, negatives]), targets)

    def _load(self, values: Arrays) -> None:
        for variable, value in zip(self._variables, values, strict=True):
            variable.assign(value)

    def _dump(self) -> Arrays:
        return [variable.numpy() for variable in self._variables]

    def _begin(self) -> State:
        """New weights for each fold, and the augmentation that a trial on one fold supports."""
        blank, states = self._dump(), []
        strength, mirror = (1.0, 0.0) if self.task.limits.quick else self._try_augmentation(blank)
        for _ in range(self.task.count):
            self._load(blank)
            self.network.set_weights(self.build().get_weights())
            self.jitter.set_weights([np.float32(strength), np.float32(mirror)])
            states.append(self._dump())
        return State(states, list(states), [], self.rounds)

    def _try_augmentation(self, blank: Arrays) -> tuple[float, float]:
        """Jitter slows early learning and pays later, so it goes only if it costs most signal."""
        watched = self.watched[0]
        labeled = self.task.labeled[watched]
        if labeled.all() or labeled.sum() < 5:
            return 1.0, 0.0
        nothing = fit_labels(np.zeros(len(labeled)), labeled).loss
        rates = RATE / 2 * np.hanning(min(120, 2 * self.length))
        random = np.random.default_rng(self.task.seed)
        sides = self.by_label(self.task.folds != 0)
        positives, negatives = (random.choice(rows, (len(rates), HALF_BATCH)) for rows in sides)
        gains = []
        for strength in (0.0, 1.0):
            self._load(blank)
            self.jitter.strength.assign(strength)
            self.separate(rates, positives, negatives)
            gains.append(nothing - fit_labels(self.score(watched), labeled).loss)
        plain, jittered = gains
        mirrored = nothing - fit_labels(self.score(watched, mirrored=True), labeled).loss
        return float(jittered > 0.3 * plain), float(mirrored > 0.95 * jittered > 0)

    def _round(self, state: State, bar: progress.tqdm) -> None:
        done, scores = len(state.losses), []
        passed = (done * self.length + np.arange(self.length) + 1) / (state.rounds * self.length)
        rates = RATE * np.minimum(passed / 0.03, np.minimum(1, 1.6 * (1 - passed) + 0.01))
        for k in range(self.task.count):
            self._load(state.current[k])
            self.train_fold(k, rates, np.random.default_rng([self.task.seed, done, k]), state)
            state.current[k] = self._dump()
            scores.append(self.score(self.watched[k]))
            bar.update()
        if self.end_round(state, scores):
            state.best, state.kept = list(state.current), done + 1
        bar.total = state.rounds * self.task.count

    def _member(self, state: State) -> Member:
        folds, count = self.task.folds, self.task.count
        scores, networks = np.empty(len(folds)), []
        for k in range(count):
            self._load(state.best[k])
            self.network.layers[-1].bias.assign_add([self.offset(k)])
            scores[folds == k] = self.score(np.flatnonzero(folds == k))
            networks.append(self.network.get_weights())
        kinds = zip(
            ("shifts, stretches and turns", "mirroring"), self.jitter.get_weights(), strict=True
        )
        notes = {
            "network": f"{count} convnets of {self.network.count_params():,} weights, from scratch",
            "augmentation": ", ".join(name for name, used in kinds if used) or "none",
            "round_kept": f"{state.kept} of {len(state.losses)}, of {self.length} steps each",
        }
        return Member(scores, networks, state.losses, notes, self.trained_share(state))

    def _save(self, state: State) -> None:
        if path := self.task.checkpoint:
            facts: dict[str, Any] = {f.name: getattr(state, f.name) for f in fields(state)[2:]}
            arrays = [value for fold in state.current + state.best for value in fold]
            archive.write(path, arrays, state=facts)

    def _resume(self) -> State | None:
        path, count, each = self.task.checkpoint, self.task.count, len(self._variables)
        if path is None or not path.exists():
            return None
        arrays, facts = archive.read(path)
        folds = [arrays[i : i + each] for i in range(0, len(arrays), each)]
        return State(folds[:count], folds[count:], **facts["state"])
