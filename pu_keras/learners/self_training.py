"""Trains a network for each fold in rounds, each on the labels that the round before believed.

The first round sets P against U. After each round, the out-of-fold scores give the prior π. Each
network then takes the bottom 1 − π of its own unlabeled rows as negatives, as (TED)ⁿ does, and adds
the surest of the others to P. No network sees another's labels, so the folds stay honest.

Training starts gently. As the held-out error falls, its *ease* rises from 0 to 1, and with it the
augmentation, the share of U that joins P and the attention to hard rows. Where classes overlap, all
three would mostly amplify wrong labels.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy.special import expit

from pu_keras import archive, progress
from pu_keras.labeling.likelihood import fit_labels
from pu_keras.labeling.prior import point_prior
from pu_keras.labeling.quality import rates as rates_of
from pu_keras.labeling.scores import HeldOut
from pu_keras.learners.base import Member, Task
from pu_keras.networks.jitter import Jitter

HALF_BATCH = 48
RATE = 4e-3
ROUND_STEPS = 200
SCARCE = 800
"""With fewer labeled rows, a full round would show each of them too often."""
POOL, WATCHED = 8000, 2500
"""How many unlabeled rows a round ranks and draws from, and how many held-out ones it scores."""
SURE, STRENGTH, ERROR = (0.7, 0.97), (0.3, 1.0), (0.065, 0.035)
"""At an ease of 0 and of 1: the share of the hidden positives that join P, the augmentation, and
the held-out balanced error."""


def fit(task: Task, build: Callable[[], keras.Model], steps: int) -> Member:
    """Trains a network from `build` for each fold, for about `steps` steps."""
    keras.utils.set_random_seed(task.seed)
    run = _Run(task, build, steps)
    state = run.resume() or run.begin()
    folds, deadline, longest = task.folds, task.deadline, 0.0
    with progress.bar("Training", state.rounds * run.count, "network") as bar:
        bar.update(len(state.losses) * run.count)
        while len(state.losses) < state.rounds:
            began = time.monotonic()
            if state.losses and began + longest > deadline:
                progress.say(
                    f"The time budget ran out after {len(state.losses)} of {state.rounds} rounds."
                )
                break
            run.round(state, bar)
            longest = time.monotonic() - began
            run.save(state)

    scores, networks = np.empty(len(folds)), []
    for k in range(run.count):
        run.load(state.best[k])
        scores[folds == k] = run.score(np.flatnonzero(folds == k))
        networks.append(run.network.get_weights())
    choices = {
        "network": f"{run.count} convnets of {run.network.count_params():,} weights, from scratch",
        "augmentation": run.augmentation(),
        "ease": round(state.ease, 2),
        "round_kept": f"{state.kept} of {len(state.losses)}, of {run.length} steps each",
    }
    return Member(scores, networks, state.losses, choices)


@dataclass
class _State:
    """Each fold's current and best variables, and what the rounds so far have found."""

    current: list[list[np.ndarray]]
    best: list[list[np.ndarray]]
    losses: list[float]
    rounds: int
    hidden_share: float = 0.0
    ease: float = 0.0
    kept: int = 0


class _Run:
    """One compiled network, into which each fold's variables are loaded in turn."""

    def __init__(self, task: Task, build: Callable[[], keras.Model], steps: int):
        self.task, self.folds, self.count, self.build = task, task.folds, task.count, build
        self.rounds = max(2 if task.limits.quick else 4, round(steps / ROUND_STEPS))
        self.length = steps // self.rounds
        # A network soon knows a few positives by heart, and then ranks no others. So it gets short
        # rounds, which bring in positives from U before that, and full augmentation.
        labeled = int(task.labeled.sum())
        self.scarce = labeled < SCARCE
        if self.scarce:
            self.length = min(self.length, max(15, labeled // 4))
            self.rounds = max(self.rounds, min(steps // self.length, 16))
        self.network = network = build()
        self.jitter = next(layer for layer in network.layers if isinstance(layer, Jitter))
        self.adam = optimizer = keras.optimizers.AdamW(RATE, weight_decay=0.05, beta_2=0.99)
        if keras.config.dtype_policy().compute_dtype == "float16":
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer, initial_scale=2.0**10)
        optimizer.build(network.trainable_variables)
        self.variables = [*network.variables, *optimizer.variables]
        targets = np.repeat([[0.98], [0.02]], HALF_BATCH, axis=0).astype(np.float32)

        def step(images: tf.Tensor) -> None:
            with tf.GradientTape() as tape:
                logits = network(images, training=True)
                loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(targets, logits))
                loss = optimizer.scale_loss(loss)
            optimizer.apply(tape.gradient(loss, network.trainable_variables))

        self.step = tf.function(step, jit_compile=True, autograph=False)
        self.infer = tf.function(lambda images: network(images), jit_compile=True, autograph=False)
        random = np.random.default_rng(task.seed)
        self.watched = [
            np.concatenate(
                [
                    random.permutation(np.flatnonzero((self.folds == k) & side))[:WATCHED]
                    for side in self.sides
                ]
            )
            for k in range(self.count)
        ]

    @property
    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        return self.task.labeled, ~self.task.labeled

    def load(self, values: list[np.ndarray]) -> None:
        for variable, value in zip(self.variables, values, strict=True):
            variable.assign(value)

    def dump(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self.variables]

    def score(self, positions: np.ndarray, mirrored: bool = False) -> np.ndarray:
        scores = [np.empty(0)]
        for start in range(0, len(positions), 128):
            images = self.task.x[np.resize(positions[start : start + 128], 128)]
            scores.append(self.infer(images[:, :, ::-1] if mirrored else images).numpy().ravel())
        return np.concatenate(scores)[: len(positions)]

    def begin(self) -> _State:
        """New weights for each fold, and the augmentation that a trial on one fold supports."""
        blank, states = self.dump(), []
        strength, mirror = (1.0, 0.0) if self.task.limits.quick else self._try_augmentation(blank)
        for _ in range(self.count):
            self.load(blank)
            self.network.set_weights(self.build().get_weights())
            self.jitter.set_weights([np.float32(strength), np.float32(mirror)])
            states.append(self.dump())
        return _State(states, list(states), [], self.rounds)

    def _try_augmentation(self, blank: list[np.ndarray]) -> tuple[float, float]:
        """Jitter slows early learning and pays later, so it goes only if it costs most signal."""
        labeled = self.task.labeled[self.watched[0]]
        if labeled.all() or labeled.sum() < 5:
            return 1.0, 0.0
        nothing = fit_labels(np.zeros(len(labeled)), labeled).loss
        gains = []
        for strength in (0.0, 1.0):
            self.load(blank)
            self.jitter.strength.assign(strength)
            rates = RATE / 2 * np.hanning(min(120, 2 * self.length))
            self._train(0, rates, np.random.default_rng(self.task.seed))
            gains.append(nothing - fit_labels(self.score(self.watched[0]), labeled).loss)
        mirrored = nothing - fit_labels(self.score(self.watched[0], mirrored=True), labeled).loss
        return float(gains[1] > 0.3 * gains[0]), float(mirrored > 0.95 * gains[1] > 0)

    def augmentation(self) -> str:
        names = zip(
            ("shifts, stretches and turns", "mirroring"), self.jitter.get_weights(), strict=True
        )
        return ", ".join(name for name, used in names if used) or "none"

    def round(self, state: _State, bar: progress.tqdm) -> None:
        done, scores = len(state.losses), []
        passed = (done * self.length + np.arange(self.length) + 1) / (state.rounds * self.length)
        rates = RATE * np.minimum(passed / 0.03, np.minimum(1, 1.6 * (1 - passed) + 0.01))
        for k in range(self.count):
            self.load(state.current[k])
            random = np.random.default_rng([self.task.seed, done, k])
            if self.jitter.strength.numpy():
                boldness = max(state.ease, 0.35 * (state.rounds > self.rounds), self.scarce)
                self.jitter.strength.assign(np.interp(boldness, (0, 1), STRENGTH))
            self._train(k, rates, random, state.hidden_share, state.ease)
            state.current[k] = self.dump()
            scores.append(self.score(self.watched[k]))
            bar.update()
        found, labeled = np.concatenate(scores), self.task.labeled[np.concatenate(self.watched)]
        held = HeldOut(found[labeled], found[~labeled])
        state.hidden_share = min(point_prior(held), 0.95)
        balanced = rates_of(*held.shares_above(held.positive), state.hidden_share, target=0.5)
        error = 1 - balanced["accuracy"].max()
        state.ease += 0.6 * (float(np.interp(error, ERROR[::-1], (1, 0))) - state.ease)
        if done == 3 and self.rounds >= 7 and state.ease < 0.1 and not self.scarce:  # a hard task
            state.rounds = max(self.rounds, min(round(1.8 * self.rounds), 14))
            bar.total = state.rounds * self.count
        state.losses.append(fit_labels(found, labeled).loss)
        # Later rounds win ties: this likelihood sees little of the few rows that they put right.
        if state.losses[-1] < min(state.losses) + 0.01 + 5 / len(found):
            state.best, state.kept = list(state.current), done + 1

    def _train(
        self,
        k: int,
        rates: np.ndarray,
        random: np.random.Generator,
        hidden_share: float = 0.0,
        ease: float = 0.0,
    ) -> None:
        labeled, unlabeled = (np.flatnonzero((self.folds != k) & side) for side in self.sides)
        shape = (len(rates), HALF_BATCH)
        positives, negatives = random.choice(labeled, shape), random.choice(unlabeled, shape)
        if hidden_share:
            pool = random.permutation(unlabeled)[:POOL]
            scores = self.score(pool)
            pool, scores = pool[np.argsort(-scores)], -np.sort(-scores)
            sure, hidden = (
                min(round(s * hidden_share * len(pool)), len(pool) - 1)
                for s in (np.interp(ease, (0, 1), SURE), 1)
            )
            negatives = random.choice(pool[hidden:], shape, p=_attention(scores[hidden:], ease))
            if sure:
                found = random.choice(pool[:sure], shape, p=_attention(-scores[:sure], ease))
                share = min(
                    0.85 if self.scarce else 0.6,
                    hidden_share * len(unlabeled) / (hidden_share * len(unlabeled) + len(labeled)),
                )
                positives = np.where(random.random(shape) < share, found, positives)
        for rate, rows in zip(rates, np.hstack([positives, negatives]), strict=True):
            self.adam.learning_rate = rate
            self.step(self.task.x[rows])

    def save(self, state: _State) -> None:
        if path := self.task.checkpoint:
            facts: dict[str, Any] = {
                "losses": state.losses,
                "hidden_share": state.hidden_share,
                "rounds": state.rounds,
                "ease": state.ease,
                "kept": state.kept,
            }
            archive.write(
                path, [value for fold in state.current + state.best for value in fold], state=facts
            )

    def resume(self) -> _State | None:
        path = self.task.checkpoint
        if path is None or not path.exists():
            return None
        arrays, facts = archive.read(path)
        each = len(self.variables)
        folds = [arrays[i : i + each] for i in range(0, len(arrays), each)]
        return _State(folds[: self.count], folds[self.count :], **facts["state"])


def _attention(wrongness: np.ndarray, ease: float) -> np.ndarray:
    """The chance to draw each row: up to half of it by how near the row is to being misjudged."""
    error = np.minimum(expit(wrongness), 0.3) ** 2 + 1e-9
    return (1 - ease / 2) / len(error) + ease / 2 * error / error.sum()
