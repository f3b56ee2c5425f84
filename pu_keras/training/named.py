"""Trains one named method."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras import progress, replicas
from pu_keras.classifier.running import score
from pu_keras.data.pudata import PUData
from pu_keras.errors import PUError
from pu_keras.labeling.prior import point_prior
from pu_keras.labeling.scores import HeldOut
from pu_keras.methods.base import Method, arguments_of
from pu_keras.report import plots
from pu_keras.report.findings import percent
from pu_keras.training import fitting
from pu_keras.training.cross_fitting import quick_scores
from pu_keras.training.outcome import Outcome
from pu_keras.training.plan import Plan


def held_out_split(data: PUData, seed: int) -> tuple[PUData, PUData]:
    """Holds out about 400 labeled rows, within a tenth and a quarter of the data."""
    fraction = float(np.clip(400 / len(data.positive), 0.1, 0.25))
    return data.encoded_by(None).with_chance_repeats_apart().split(fraction, seed=seed)


def working_prior(data: PUData, scores: np.ndarray) -> float:
    """The prior that a method trains with when none is given."""
    prior = min(point_prior(HeldOut.of(scores, data)), 0.95)
    progress.say(
        f"No prior was given, so training uses a first estimate: {percent(prior)}. "
        "The trained model will give its own."
    )
    return prior


def outcome_of(model: Method, data: PUData, valid: PUData, **facts: Any) -> Outcome:
    """The model's scorer, with its scores for the rows of `data` that `valid` holds out."""
    scorer, scores = model._scorer(valid.encoder), np.full(len(data), np.nan)
    scores[data.positions_of(valid)] = score(scorer, valid.chunks())
    return Outcome(scorer, valid.spec, scores, balanced=model._balanced(), **facts)


def run(
    data: PUData,
    plan: Plan,
    prior: float | None,
    folder: Path | None,
    strategy: tf.distribute.Strategy | None,
) -> Outcome:
    scope = nullcontext if strategy is None else strategy.scope

    def path(name: str) -> Path | None:
        return folder and folder / f"{name}.npz"

    train, valid = held_out_split(data, plan.seed)
    train = plan.prepare(train)
    valid, shape = valid.encoded_by(train.encoder), train.encoder.shape
    _check(plan, shape)

    found = replicas.from_chief(strategy, lambda: ([quick_scores(data, plan.seed, folder)], {}))
    assert found is not None
    scores = found[0][0]
    used = prior
    if prior is None and (
        plan.entry.needs_prior or "positive_weight" in arguments_of(plan.entry.cls)
    ):
        used = working_prior(data, scores)

    keras.utils.set_random_seed(plan.seed)
    batches, held = plan.batches(train), plan.batches(valid, held_out=True)
    choices: dict[str, object] = {
        "seed": plan.seed,
        "batch_size": plan.batch_size,
        "steps_per_epoch": len(batches),
    }
    choices |= {} if strategy is None else {"replicas": strategy.num_replicas_in_sync}
    curves, gan, generated = {}, None, None
    if plan.entry.two_stage:
        with scope():
            gan = plan.first_stage(shape, used)
        if getattr(gan, "positive_weight", 1) != 1 and "positive_weight" not in plan.options:
            progress.say(
                f"The prior is above 50%, so D-GAN's positive_weight is {gan.positive_weight}."
            )
        gan.compile()
        curves["First stage"] = fitting.fit(
            gan, batches, plan.gan_epochs, "First stage", path("gan")
        )
        generated = plots.samples(gan.generate(512), plots.real_rows(train))
        choices |= {"gan_epochs": plan.gan_epochs, **_settings(gan)}

    keras.utils.set_random_seed(plan.seed)
    with scope():
        model = plan.last_stage(shape, used if plan.entry.needs_prior else prior, gan)
        rate = fitting.cosine(plan.learning_rate, plan.epochs * len(batches))
        model.compile(keras.optimizers.Adam(rate))
    best = () if plan.options.get("plain") else (fitting.KeepBest(held, path("best")),)
    curves["Training"] = fitting.fit(
        model, batches, plan.epochs, "Training", path("model"), held, best
    )
    choices |= {**_settings(model), "epochs": plan.epochs, "epoch_kept": int(model.epoch.numpy())}
    return outcome_of(
        model, data, valid, choices=choices, curves=curves, ranking=scores, generated=generated
    )


def _check(plan: Plan, shape: tuple[int, ...]) -> None:
    """Builds the models once, so that a bad option is refused before any training."""
    gan = plan.first_stage(shape, 0.5) if plan.entry.two_stage else None
    if gan is not None:
        gan.build((None, *shape))
    model = plan.last_stage(shape, 0.5, gan)
    model.build((None, *shape))
    if plan.epochs <= getattr(model, "fold_epochs", 0):
        raise PUError(
            f"`epochs` must exceed `fold_epochs`={model.fold_epochs}. Received: {plan.epochs}"
        )
    if plan.epochs <= plan.options.get("warmup_epochs", 0):
        raise PUError(
            f"`epochs` must exceed `warmup_epochs`={model.warmup_epochs}. Received: {plan.epochs}"
        )


def _settings(model: keras.Model) -> dict[str, object]:
    values = {name: getattr(model, name) for name in arguments_of(type(model))}
    return {name: value for name, value in values.items() if isinstance(value, int | float | str)}
