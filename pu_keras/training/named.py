"""From a chosen method and all the data to an `Outcome`: the split, the prior and the checks."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.backends import backend
from pu_keras.classifier.scorer import scores_of
from pu_keras.data import splits
from pu_keras.data.inputs.named.spec import NamedSpec
from pu_keras.data.pudata import PUData
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.prior import point_prior
from pu_keras.estimates.scores import HeldOut
from pu_keras.estimates.wording import percent
from pu_keras.methods import replicas
from pu_keras.methods.base import Method
from pu_keras.methods.collapse import collapse_warning
from pu_keras.methods.second_stage import SecondStage
from pu_keras.networks.jitter import jitter_of
from pu_keras.report import plots
from pu_keras.training.choice import MethodChoice
from pu_keras.training.cross_fitting import quick_scores
from pu_keras.training.outcome import Outcome
from pu_keras.training.trainer import Trainer
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

FEW_HELD_OUT = 100
"""With fewer labeled rows held out, the prior that they give is often off by a tenth or more."""


def train_method(
    data: PUData,
    choice: MethodChoice,
    prior: float | None,
    folder: Path | None = None,
    strategy: backend.Strategy = None,
    ranking: np.ndarray | None = None,
) -> Outcome:
    """Trains one method on most of `data`, and scores the rest.

    Args:
        folder: Where checkpoints are kept, and found again.
        ranking: The `quick_scores` of the data, if the caller has them already.
    """
    train, valid = rehearsed_split(data, choice)
    unused = unused_negatives(data, choice)
    for warning in unused:
        progress.say(f"Warning: {warning}")
    if ranking is None:
        (ranking,), _ = replicas.from_chief(
            strategy, lambda: ([quick_scores(data, choice.seed, folder)], {})
        )
    estimate = working_prior(data, ranking) if prior is None and choice.uses_prior else None
    plan = choice.plan(train, prior, estimate)
    trainer = Trainer(plan, train, valid, strategy=strategy)
    choices: dict[str, Any] = {
        "seed": plan.seed,
        "batch_size": plan.schedule.batch_size,
        "steps_per_epoch": len(trainer.batches),
        "learning_rate": plan.schedule.learning_rate,
    }
    if plan.schedule.weight_decay:
        choices["weight_decay"] = plan.schedule.weight_decay
    if plan.network.noise:
        choices["noise"] = plan.network.noise
    if strategy is not None:
        choices["replicas"] = strategy.num_replicas_in_sync

    gan, generated = None, None
    if plan.entry.two_stage:
        weight = plan.arguments.get("positive_weight", 1)
        if weight != 1 and "positive_weight" not in choice.options:
            progress.say(f"The prior is above 50%, so D-GAN's positive_weight is {weight}.")
        gan = trainer.fit_gan(folder and folder / "gan.npz")
        generated = plots.samples(gan.generate(512), plots.real_rows(train))
        choices |= {"gan_epochs": plan.gan.epochs, **_settings(gan)}
    model = trainer.fit(gan, folder)
    choices |= _settings(model)
    choices |= {"epochs": plan.schedule.epochs, "epoch_kept": int(model.epoch.numpy())}
    if plan.network.augment:
        choices["mirrored"] = bool(jitter_of(model.network).mirror.numpy())
    outcome = outcome_of(model, data, valid, ranking, choices)
    warnings = (*unused, *(outcome.warnings or trainer.warnings))
    return replace(outcome, curves=trainer.curves, generated=generated, warnings=warnings)


def rehearsed_split(data: PUData, choice: MethodChoice) -> tuple[PUData, PUData]:
    """The encoded training and held-out rows, after a check that the choice can train on them."""
    train, valid = held_out_split(data, choice.seed)
    train = prepared(train, own_network=callable(choice.network))
    plan = choice.plan(train, None, estimate=0.5)
    Trainer(plan, train, None).rehearse()
    epochs, phases = plan.schedule.epochs, {"warmup_epochs": choice.options.get("warmup_epochs", 0)}
    phases["fold_epochs"] = plan.arguments.get("fold_epochs", 0)
    for name, length in phases.items():
        if epochs <= length:
            raise PUError(f"`epochs` must exceed `{name}`={length}. Received: {epochs}")
    return train, valid.encoded_by(train.encoder)


def held_out_split(data: PUData, seed: int) -> tuple[PUData, PUData]:
    """Holds out about 400 labeled rows, within a tenth and a quarter of the data.

    Unlike `PUData.split`, it leaves fitting an encoder to the caller.
    """
    fraction = float(np.clip(400 / len(data.positive), 0.1, 0.25))
    whole = data.encoded_by(None).with_chance_repeats_apart()
    held = splits.held_out(whole.split_order(seed), whole.labeled, fraction)
    return whole.take(~held), whole.take(held)


def prepared(train: PUData, own_network: bool = False) -> PUData:
    """The rows with standardized features. A user's own network gets named inputs as they are."""
    train = train.encoded_by(None)
    if own_network and isinstance(train.spec, NamedSpec):
        return train.encoded_by(train.encoder)
    return train.encoded_by(train.fit_encoder(standardized=True))


def unused_negatives(data: PUData, choice: MethodChoice) -> tuple[str, ...]:
    """A warning, if the data has known negatives and the method no use for them."""
    if not data.n_negative or choice.entry.needs_negatives:
        return ()
    return (
        f"{choice.name} can't use the {data.n_negative:,} known negatives, so it trains as if they "
        "weren't known. The automatic method and pnu use them.",
    )


def working_prior(data: PUData, scores: np.ndarray) -> float:
    """The prior that a method trains with when none is given."""
    prior = min(point_prior(HeldOut.of(scores, data)), 0.95)
    progress.say(
        f"No prior was given, so training uses a first estimate: {percent(prior)}. "
        "The trained model will give its own."
    )
    return prior


def outcome_of(
    model: Method, data: PUData, valid: PUData, ranking: np.ndarray, choices: dict[str, Any]
) -> Outcome:
    """The model's scorer, with its scores for the rows of `data` that `valid` holds out."""
    scorer, scores = model._scorer(valid.encoder), np.full(len(data), np.nan)
    scores[data.positions_of(valid)] = scores_of(scorer, valid)
    held = HeldOut.of(scores, data)
    quick = HeldOut.of(np.where(np.isnan(scores), np.nan, ranking), data)
    warning = collapse_warning(held, model._posterior_of, quick, model.prior)
    outcome = Outcome(
        scorer,
        valid.spec,
        scores,
        choices,
        ranking=ranking,
        trained_share=None if warning else model._trained_share(),
        warnings=() if warning is None else (warning,),
    )
    if model._calibrates or isinstance(model, SecondStage):  # `train` calibrates a plain one too
        is_better = not warning and _quick_prior_is_better(held, quick)
        return replace(outcome, prior=Labeling.of(ranking, data).prior) if is_better else outcome
    own = model._own_calibration(held, model.prior or point_prior(held))
    return replace(outcome, calibration=own, prior=model.prior)


def _quick_prior_is_better(held: HeldOut, quick: HeldOut) -> bool:
    """Whether the quick models' scores of all rows should give the prior, not the network's.

    The network's rest on the few labeled rows that were held out. But a weaker model overstates the
    prior, so the quick ones must rank those rows as well as it does, give or take sampling error.
    """
    count = len(held.positive)
    return count < FEW_HELD_OUT and quick.auc > held.auc - 0.2 / np.sqrt(count)


def _settings(model: Method) -> dict[str, object]:
    return {name: value for name, value in model._settings().items() if value is not None}
