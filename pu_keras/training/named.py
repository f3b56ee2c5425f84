"""Trains one named method."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from pu_keras import progress, replicas
from pu_keras.classifier.parts import Parts
from pu_keras.data.pudata import PUData
from pu_keras.data.sample import Sample
from pu_keras.errors import PUError
from pu_keras.labeling.prior import point_prior
from pu_keras.labeling.scores import HeldOut
from pu_keras.methods.base import Method, arguments_of
from pu_keras.report import plots
from pu_keras.report.findings import percent
from pu_keras.training import auto, fitting
from pu_keras.training.outcome import Outcome
from pu_keras.training.plan import Plan


def held_out_split(sample: Sample, seed: int) -> tuple[Sample, Sample]:
    """Holds out about 400 labeled rows, within a tenth and a quarter of the data."""
    return (
        sample.encoded_by(None)
        .untied()
        .split(float(np.clip(400 / len(sample.positive), 0.1, 0.25)), seed)
    )


def working_prior(sample: Sample, scores: np.ndarray) -> float:
    """The prior that a method trains with when none is given."""
    prior = min(point_prior(HeldOut.of(scores, sample)), 0.95)
    progress.say(
        f"No prior was given, so training uses a first estimate: {percent(prior)}. "
        "The trained model will give its own."
    )
    return prior


def calibrated(model: Method, valid: Sample, method: str, prior: float | None) -> Parts:
    """An estimated prior that the model trained with is estimated anew, with an interval."""
    trained_with, model.prior = model.prior, None
    try:
        return replace(model.to_classifier(PUData(valid), prior=prior)._parts, method=method)
    finally:
        model.prior = trained_with


def run(
    sample: Sample,
    plan: Plan,
    prior: float | None,
    folder: Path | None,
    strategy: tf.distribute.Strategy | None,
) -> Outcome:
    scope = nullcontext if strategy is None else strategy.scope

    def path(name: str) -> Path | None:
        return folder and folder / f"{name}.npz"

    train, valid = held_out_split(sample, plan.seed)
    train = plan.prepare(train)
    valid, shape = valid.encoded_by(train.encoder), train.encoder.shape
    _check(plan, shape)

    found = replicas.from_chief(strategy, lambda: ([auto.survey(sample, plan.seed, folder)], {}))
    assert found is not None
    scores = found[0][0]
    used = prior
    if prior is None and (
        plan.entry.needs_prior or "positive_weight" in arguments_of(plan.entry.cls)
    ):
        used = working_prior(sample, scores)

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
    return Outcome(calibrated(model, valid, plan.method, prior), scores, choices, curves, generated)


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
