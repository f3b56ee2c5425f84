"""From a run's settings to its models and optimizers, and the checks that come first."""

import hashlib
import runpy
import traceback
from pathlib import Path
from typing import Any

import keras

from pu_keras import networks
from pu_keras.errors import PUError, check_choice
from pu_keras.methods.adversarial import Adversarial
from pu_keras.methods.base import Method, arguments_of
from pu_keras.methods.discriminator import PUDiscriminator
from pu_keras.methods.registry import METHODS, Entry
from pu_keras.networks.copying import sublayers
from pu_keras.networks.jitter import Jitter
from pu_keras.training.fitting import cosine
from pu_keras.training.plan import NETWORKS, NOT_OPTIONS, Shape
from pu_keras.zoo.settings import Gan, Schedule, Settings, Tuning

AUTO = "auto"
Entries = dict[str, Entry]


def methods_in(path: Path) -> tuple[Entries, str]:
    """Runs a user's Python file. Returns the methods that it defines, and its checksum."""
    if not path.is_file():
        raise PUError(f"A method to add must be a Python file. Received: {path}")
    try:
        names = runpy.run_path(str(path), run_name="added_method")
    except Exception as error:  # the user's code may raise anything
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        where = f"{path}, line {lines[-1]}," if lines else str(path)
        raise PUError(f"{where} can't be run as Python: {type(error).__name__}: {error}") from error
    found = {
        name: Entry(value)
        for name, value in names.items()
        if isinstance(value, type) and issubclass(value, Method | Adversarial)
        if value.__module__ == "added_method" and not name.startswith("_")
    }
    if not found:
        raise PUError(f"{path} must define a subclass of pu.Method, and has none.")
    return found, hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def entry_of(settings: Settings, added: Entries) -> Entry:
    known = added if settings.method.source else METHODS
    check_choice("method.name", settings.method.name, known)
    return known[settings.method.name]


def check(settings: Settings, added: Entries) -> None:
    """Refuses settings that can't work, before anything trains."""
    schedule = settings.schedule
    if settings.method.name == AUTO:
        if settings.method.options or settings.method.calibrate or settings.tuning.trials > 1:
            raise PUError("The automatic method takes no `options`, `calibrate` or tuning.")
        return
    entry = entry_of(settings, added)
    own = [name for name in arguments_of(entry.cls) if name not in (*NOT_OPTIONS, *entry.fixed)]
    for name in settings.method.options:
        check_choice("method.options", name, own)
    check_choice("network.name", settings.network.name, [*NETWORKS, "nnpu-convnet"])
    for low, high in settings.tuning.space.values():
        if low >= high:
            raise PUError(f"`tuning.space` must have rising ranges. Received: {[low, high]}")
    for corner in _corners(settings):
        check(corner, added)
    held = settings.method.calibrate or schedule.keep == "best" or settings.tuning.trials > 1
    for broken, rule in (
        (settings.network.units and settings.network.name != "mlp", "`network.units` needs `mlp`"),
        (not schedule.epochs and not entry.two_stage, "`schedule.epochs` = 0 needs a GAN"),
        (settings.tuning.trials > 1 and not settings.tuning.space, "tuning needs a `space`"),
        (settings.tuning.trials > 1 and not schedule.epochs, "tuning needs a classifier"),
        (held and not settings.split.held_out, "calibrating, tuning and `best` need `held_out`"),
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


def rehearse(settings: Settings, added: Entries, shape: Shape) -> None:
    """Makes the models, which check their own arguments."""
    for each in () if settings.method.name == AUTO else (settings, *_corners(settings)):
        entry = entry_of(each, added)
        try:
            if entry.two_stage:
                first_stage(each, entry, shape, 0.5)
                _classifier(each, shape)
            else:
                last_stage(each, entry, shape, 0.5, None)
        except TypeError as error:
            raise PUError(
                f"{each.method.name} must need only its networks and a `prior`: {error}"
            ) from error


def check_used(runs: list[Settings], added: Entries) -> None:
    """Refuses a setting that none of a recipe's methods reads."""
    entries = [entry_of(run, added) for run in runs if run.method.name != AUTO]
    gan = any(entry.two_stage for entry in entries)
    judged = gan or any(entry.cls is PUDiscriminator for entry in entries)
    needs = dict.fromkeys(("network", "schedule"), (bool(entries), "a named method"))
    needs |= {f"gan.{name}": (gan, "a GAN") for name in Gan.model_fields}
    for path in ("gan.size", "network.normalization", "network.dropout"):
        needs[path] = judged, "a discriminator"
    trains = any(
        run.schedule.epochs and run.method.name not in (AUTO, "discriminator") for run in runs
    )
    for path in ("network.name", "network.units", "network.augment", "schedule.l2"):
        needs[path] = trains, "a classifier to train"
    for stated in (run.stated() for run in runs):
        for path, (present, what) in needs.items():
            section, _, name = path.partition(".")
            if not present and section in stated and (not name or name in stated[section]):
                raise PUError(f"`{path}` has no effect: it needs {what}, and the recipe has none.")


def _arguments(settings: Settings, entry: Entry, prior: float) -> dict[str, Any]:
    arguments = {**entry.fixed, **settings.method.options, "seed": settings.seed}
    if settings.limit:
        arguments |= {
            n: 1 for n in ("warmup_epochs", "fold_epochs") if n in arguments_of(entry.cls)
        }
    return arguments | ({"prior": prior} if entry.needs_prior else {})


def first_stage(settings: Settings, entry: Entry, shape: Shape, prior: float) -> Adversarial:
    pair = networks.generator(shape, settings.gan.size), _discriminator(settings, shape)
    gan: Adversarial = entry.cls(*pair, **_arguments(settings, entry, prior))
    return gan


def last_stage(
    settings: Settings, entry: Entry, shape: Shape, prior: float, gan: Adversarial | None
) -> Method:
    alone = entry.cls is PUDiscriminator
    network = _discriminator(settings, shape) if alone else _classifier(settings, shape)
    if gan is not None:
        short = {"warmup_epochs": 1} if settings.limit and not settings.gan.plain else {}
        return gan.second_stage(network, plain=settings.gan.plain, **short)
    model: Method = entry.cls(network, **_arguments(settings, entry, prior))
    return model


def _discriminator(settings: Settings, shape: Shape) -> keras.Model:
    network = settings.network
    normalization = None if network.normalization == "none" else network.normalization
    return networks.discriminator(
        shape, settings.gan.size, normalization=normalization, dropout=network.dropout
    )


def _classifier(settings: Settings, shape: Shape) -> keras.Model:
    chosen = settings.network
    if chosen.units:
        network = networks.mlp(shape, chosen.units)
    elif chosen.name == "nnpu-convnet":
        network = networks.nnpu_mlp(shape, convolutional=True)
    else:
        network = NETWORKS[chosen.name](shape)
    for layer in sublayers(network) if settings.schedule.l2 else ():
        if hasattr(layer, "kernel"):
            layer.kernel.regularizer = keras.regularizers.L2(settings.schedule.l2 / 2)
    if chosen.augment and len(shape) != 3:
        raise PUError(f"`network.augment` is for images. Received rows of shape {shape}")
    return keras.Sequential([keras.Input(shape), Jitter(), network]) if chosen.augment else network


def gan_optimizers(gan: Gan) -> tuple[keras.Optimizer, keras.Optimizer]:
    """Adam for D, and for G."""
    for_d, for_g = gan.learning_rates
    average = {"use_ema": True, "ema_momentum": gan.ema_momentum} if gan.ema_momentum else {}
    return keras.optimizers.Adam(for_d, 0.5), keras.optimizers.Adam(for_g, 0.5, **average)


def optimizer(schedule: Schedule, steps: int) -> keras.Optimizer:
    """Adam, for epochs of `steps` steps."""
    rate: Any = schedule.learning_rate
    if schedule.decay == "cosine":
        rate = cosine(rate, schedule.epochs * steps)
    elif schedule.decay != "none":
        rate = keras.optimizers.schedules.ExponentialDecay(rate, schedule.decay * steps, 0.5, True)
    return keras.optimizers.Adam(rate, *schedule.betas)
