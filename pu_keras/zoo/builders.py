"""From a run's settings to the trainer's `Plan`, and the checks that come first."""

from dataclasses import replace
from functools import partial
from typing import Any

from pu_keras.methods.discriminator import PUDiscriminator
from pu_keras.methods.registry import METHODS, Entry
from pu_keras.training import named
from pu_keras.training.choice import MethodChoice, options_of
from pu_keras.training.plan import NETWORKS, Gan, Plan
from pu_keras.training.trainer import Trainer, discriminator
from pu_keras.utils.errors import PUError, check_choice
from pu_keras.zoo.problems import Problem
from pu_keras.zoo.settings import AUTO, Settings, Tuning

Entries = dict[str, Entry]


def entry_of(settings: Settings, added: Entries) -> Entry:
    known = added if settings.method.source else METHODS
    check_choice("method.name", settings.method.name, known)
    return known[settings.method.name]


def check(settings: Settings, added: Entries) -> None:
    """Refuses settings that can't work, before anything trains."""
    schedule = settings.schedule
    if settings.split.verdicts and not settings.through_train:
        raise PUError("`split.verdicts` needs the automatic method, or `method.defaults`.")
    if settings.method.name == AUTO:
        if settings.method.options or settings.method.calibrate or settings.tuning.trials > 1:
            raise PUError("The automatic method takes no `options`, `calibrate` or tuning.")
        return
    if settings.method.backbone is not None:
        raise PUError("`method.backbone` is for the automatic method.")
    entry = entry_of(settings, added)
    if settings.method.defaults:
        if settings.method.calibrate or settings.tuning.trials > 1 or entry.supervised:
            raise PUError("`method.defaults` is for PU methods, without `calibrate` or tuning.")
        return
    own = options_of(entry)
    for name in settings.method.options:
        check_choice("method.options", name, own)
    check_choice("network.name", settings.network.name, NETWORKS)
    for low, high in settings.tuning.space.values():
        if low >= high:
            raise PUError(f"`tuning.space` must have rising ranges. Received: {[low, high]}")
    for corner in _corners(settings):
        check(corner, added)
    held = settings.method.calibrate or schedule.keep != "last" or settings.tuning.trials > 1
    for broken, rule in (
        (schedule.l2_on != "kernels" and not schedule.l2, "`schedule.l2_on` needs `l2`"),
        (settings.network.units and settings.network.name != "mlp", "`network.units` needs `mlp`"),
        (not schedule.epochs and not entry.two_stage, "`schedule.epochs` = 0 needs a GAN"),
        (settings.tuning.trials > 1 and not settings.tuning.space, "tuning needs a `space`"),
        (settings.tuning.trials > 1 and not schedule.epochs, "tuning needs a classifier"),
        (held and not settings.split.held_out, "calibrating, tuning and `keep` need `held_out`"),
        (schedule.mixed and ("rows", "labeled") not in entry.cls._streams, "`mixed` is for uPU"),
        (
            "fold_epochs" in own
            and schedule.epochs <= _arguments(settings, entry, 0.5).get("fold_epochs", 5),
            "`schedule.epochs` must exceed `fold_epochs`",
        ),
    ):
        if broken:
            raise PUError(f"In the settings for {settings.method.name!r}, {rule}.")


def _corners(settings: Settings) -> list[Settings]:
    """The settings at the low and at the high end of the tuning space."""
    space = settings.tuning.space
    ends = [{path: limits[i] for path, limits in space.items()} for i in (0, 1) if space]
    return [settings.changed(end).model_copy(update={"tuning": Tuning()}) for end in ends]


def rehearse(settings: Settings, added: Entries, problem: Problem) -> None:
    """Makes the models, which check their own arguments."""
    if not settings.through_train:
        for each in (settings, *_corners(settings)):
            trainer_for(each, added, problem).rehearse()
    elif settings.method.name != AUTO:
        choice = MethodChoice(**train_arguments(settings, added))
        if not (choice.entry.needs_negatives and settings.split.verdicts):  # they are yet to come
            named.rehearsed_split(problem.whole, choice)


def check_used(runs: list[Settings], added: Entries) -> None:
    """Refuses a setting that none of a recipe's methods reads."""
    entries = [entry_of(run, added) for run in runs if not run.through_train]
    gan = any(entry.two_stage for entry in entries)
    judged = gan or any(entry.cls is PUDiscriminator for entry in entries)
    needs = dict.fromkeys(
        ("network", "schedule"), (bool(entries), "a named method without `defaults`")
    )
    needs |= {f"gan.{name}": (gan, "a GAN") for name in Gan.model_fields}
    for path in ("gan.size", "network.normalization", "network.dropout"):
        needs[path] = judged, "a discriminator"
    trains = any(
        run.schedule.epochs and run.method.name not in (AUTO, "discriminator") for run in runs
    )
    for path in (
        "network.name",
        "network.units",
        "network.augment",
        "network.noise",
        "schedule.l2",
    ):
        needs[path] = trains, "a classifier to train"
    for stated in (run.stated() for run in runs):
        for path, (present, what) in needs.items():
            section, _, name = path.partition(".")
            if not present and section in stated and (not name or name in stated[section]):
                raise PUError(f"`{path}` has no effect: it needs {what}, and the recipe has none.")


def _arguments(settings: Settings, entry: Entry, prior: float) -> dict[str, Any]:
    arguments = {**entry.fixed, **settings.method.options}
    if settings.limit:
        arguments |= {n: 1 for n in ("warmup_epochs", "fold_epochs") if n in entry.arguments}
    return arguments | ({"prior": prior} if entry.needs_prior else {})


def trainer_for(settings: Settings, added: Entries, problem: Problem) -> Trainer:
    """The trainer for a run that states its settings. A method that needs π gets the true one."""
    settings, entry = settings.shortened(), entry_of(settings, added)
    gan, schedule = settings.gan, settings.schedule
    second_stage = {"warmup_epochs": 1} if settings.limit and not gan.plain else {}
    arguments = _arguments(settings, entry, problem.prior)
    plan = Plan(entry, arguments, gan, settings.network, schedule, settings.seed, second_stage)
    if entry.cls is PUDiscriminator:
        plan = replace(plan, own_network=partial(discriminator, plan))
    negatives = problem.negatives if entry.supervised else None
    return Trainer(plan, problem.train, problem.valid, negatives)


def train_arguments(settings: Settings, added: Entries) -> dict[str, Any]:
    """What `train` is called with, for a run with `method.defaults`."""
    entry, options = entry_of(settings, added), dict(settings.method.options)
    if settings.limit:
        options |= {name: 1 for name in ("warmup_epochs", "fold_epochs") if name in options}
        options |= {"gan_epochs": 1} if entry.two_stage else {}
    return {
        "method": entry.cls if settings.method.source else settings.method.name,
        "epochs": 2 if settings.limit else None,
        "options": options,
        "seed": settings.seed,
    }
