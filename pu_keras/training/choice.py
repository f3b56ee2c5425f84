"""A method as a user chooses it, and the defaults that complete the choice to a `Plan`.

Making a choice loads no TensorFlow, so that a wrong flag is refused at once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pu_keras.data.inputs.raw import are_images
from pu_keras.data.pudata import PUData
from pu_keras.methods.registry import METHODS, Entry, pu_methods
from pu_keras.training.plan import NETWORKS, Gan, Network, Plan, Schedule
from pu_keras.utils.errors import (
    PUError,
    check_choice,
    check_count,
    check_positive,
    check_rate,
    check_seed,
    check_share,
)

DEFAULTS = {"epochs": 20, "batch_size": 64, "learning_rate": 2e-3, "weight_decay": 0.0}
GAN_OPTIONS = ("gan_epochs", "normalization", "dropout", "plain", "warmup_epochs")
NOISY_WIDTHS, NOISY_ROWS = (24, 56), (12, 24)
"""The input noise rises from 0 to 1 between these numbers of features, and falls to 0 again between
these numbers of labeled rows for each feature."""
NOISY_DECAY = 3.0
"""Adam's weight decay that goes with the default noise, when that is 1."""
_NOT_OPTIONS = ("network", "generator", "discriminator", "prior", "seed")


@dataclass(frozen=True)
class MethodChoice:
    """The arguments of `train` for one method. What is None falls to the defaults.

    Attributes:
        options: The method's own arguments, `augment`, `noise`, `weight_decay`, and a GAN's.
    """

    method: str | type
    network: str | Callable[[Any], Any] | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    options: dict[str, Any] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.method, type):
            check_choice("method", self.method, pu_methods())
        if hasattr(self.network, "weights"):
            raise PUError(
                "`network` must be a name, or a function from the input shape to a model."
            )
        if self.network is not None and not callable(self.network):
            check_choice("network", self.network, NETWORKS)
        if not isinstance(self.options, dict):
            raise PUError(f"`options` must be a dict. Received: {self.options!r}")
        given: dict[str, Any] = DEFAULTS | self._given
        check_count("epochs", given["epochs"])
        check_count("batch_size", given["batch_size"])
        check_positive("learning_rate", given["learning_rate"])
        check_positive("weight_decay", given["weight_decay"], allow_zero=True)
        check_share("noise", self.options.get("noise", 0), allow_zero=True, allow_one=True)
        check_count("gan_epochs", self.options.get("gan_epochs", 1))
        check_seed(self.seed)

    @property
    def name(self) -> str:
        return self.method if isinstance(self.method, str) else self.method.__name__

    @cached_property
    def entry(self) -> Entry:
        return METHODS[self.method] if isinstance(self.method, str) else _entry_of(self.method)

    @property
    def uses_prior(self) -> bool:
        """Whether training depends on the prior, so that it must be estimated if none is given."""
        return self.entry.needs_prior or "positive_weight" in self.entry.arguments

    @property
    def _given(self) -> dict[str, Any]:
        """Those of `DEFAULTS` that were given."""
        values = {name: getattr(self, name, self.options.get(name)) for name in DEFAULTS}
        return {name: value for name, value in values.items() if value is not None}

    def completed(self, shape: Any) -> dict[str, Any]:
        """A value for each of `DEFAULTS`, and the `options`, for encoded rows of this shape."""
        own = dict(self.entry.defaults_for(are_images(shape)))
        options = own.get("options", {}) | self.options
        if any(options[name] != value for name, value in own.get("options", {}).items()):
            own.pop("weight_decay", None)  # it is there to tame the objective that was replaced
        return DEFAULTS | own | self._given | {"options": options}

    def described(self) -> dict[str, Any]:
        """What an interrupted run must have had in common with this one, to be resumed."""
        network = getattr(self.network, "__name__", self.network)
        described = {"method": self.name, "network": network, "options": self.options}
        for name in ("epochs", "batch_size", "learning_rate"):
            described[name] = getattr(self, name) or DEFAULTS[name]
        return described

    def plan(self, train: PUData, prior: float | None, estimate: float | None = None) -> Plan:
        """The plan for the encoded rows `train`. An `estimate` stands in for a needed `prior`."""
        entry, shape, known = self.entry, train.encoder.shape, prior or estimate
        options, images = self.completed(shape)["options"], are_images(shape)
        allowed = [*options_of(entry), "augment", "noise", "weight_decay"]
        for name in options:
            check_choice("options", name, [*allowed, *(GAN_OPTIONS if entry.two_stage else ())])
        prior = known if entry.needs_prior else prior
        schedule = self._schedule(train)

        own = entry.arguments
        phases = [name for name in ("warmup_epochs", "fold_epochs") if type(own.get(name)) is int]
        arguments = {name: min(own[name], max(1, schedule.epochs // 2)) for name in phases}
        # With a lower weight, D-GAN's generator makes positives too once they are the majority.
        if "positive_weight" in own and entry.two_stage and known is not None and known > 0.5:
            arguments["positive_weight"] = round(min(1.3 * known / (1 - known), 20.0), 2)
        arguments |= entry.fixed | {name: options[name] for name in options if name in own}
        if prior is not None and entry.takes_prior:
            arguments["prior"] = prior

        second_stage: dict[str, Any] = {"prior": prior}
        if "warmup_epochs" in options:
            second_stage["warmup_epochs"] = options["warmup_epochs"]
        elif schedule.epochs == 2 and not options.get("plain"):
            second_stage["warmup_epochs"] = 1
        return Plan(
            entry,
            arguments,
            self._gan(options, images, schedule),
            self._network(options, train),
            schedule,
            self.seed,
            second_stage,
            self.network if callable(self.network) else None,
            may_mirror=True,
        )

    def _schedule(self, train: PUData) -> Schedule:
        """Epochs of bounded length, so that small data trains enough and large data saves often."""
        values = self.completed(train.encoder.shape)
        steps = math.ceil(len(train.population) / values["batch_size"])
        decay = values["weight_decay"]
        if not {"noise", "weight_decay"} & self.options.keys():
            decay = max(decay, round(NOISY_DECAY * self._noise(train), 2))
        most = 300 if are_vectors(train.encoder.shape) else 100
        return Schedule(
            epochs=int(values["epochs"]),
            steps=min(max(steps, 30), most),
            batch_size=int(values["batch_size"]),
            learning_rate=float(values["learning_rate"]),
            weight_decay=float(decay) or None,
            decay="cosine",
            keep="last" if values["options"].get("plain") else "likeliest",
        )

    def _noise(self, train: PUData) -> float:
        """The deviation of the noise that the default network adds to standardized features.

        With many features and few labeled rows, a network learns those rows by heart within an
        epoch, and noise prevents that. With few features it would only blur the classes' border.
        """
        shape = train.encoder.shape
        if self.network not in (None, "compact") or isinstance(shape, dict) or len(shape) != 1:
            return 0.0
        wide = np.interp(shape[0], NOISY_WIDTHS, (0, 1))
        return round(float(wide * np.interp(len(train.positive) / shape[0], NOISY_ROWS, (1, 0))), 2)

    def _gan(self, options: dict[str, Any], images: bool, schedule: Schedule) -> Gan:
        # PGAN's generator learns the positives too, so it stops earlier.
        epochs = options.get("gan_epochs", 10 if self.name.lower().startswith("pgan") else 30)
        check_choice("plain", options.get("plain", False), (True, False))
        return Gan(
            size="paper" if self.network == "paper" else "compact",
            epochs=int(epochs),
            plain=bool(options.get("plain")),
            # On vectors, a slower discriminator lets the generator collapse to a few spots.
            learning_rates=[2e-4 if images else 1e-3, 1e-3],
            # The average spans 100 steps, or the last tenth of a shorter run.
            ema_momentum=min(0.99, max(0.5, 1 - 10 / (epochs * (schedule.steps or 1)))),
        )

    def _network(self, options: dict[str, Any], train: PUData) -> Network:
        images, compact = are_images(train.encoder.shape), self.network in (None, "compact")
        augment = options.get("augment", images and compact)
        check_choice("augment", augment, (True, False) if images else (False,))
        # Spectral normalization leaves a small MLP too stiff to guide a generator.
        style = {"normalization": "spectral", "dropout": 0.5}
        style = style if images else {"normalization": None, "dropout": 0.0}
        style |= options if self.entry.two_stage else {}
        normalization: Any = style["normalization"] or "none"
        check_choice("normalization", normalization, ("spectral", "layer", "batch", "none"))
        return Network(
            name=self.network if isinstance(self.network, str) else "compact",
            augment=bool(augment),
            noise=float(options.get("noise", self._noise(train))),
            normalization=normalization,
            dropout=check_rate("dropout", style["dropout"]),  # type: ignore[arg-type]
        )


def method_choices(method: Any, **arguments: Any) -> dict[str, MethodChoice]:
    """A choice for one method, or for each of several, by its name."""
    methods = [method] if isinstance(method, str | type) else list(dict.fromkeys(method))
    choices = [MethodChoice(each, **arguments) for each in methods or [""]]
    by_name = {choice.name: choice for choice in choices}
    if len(by_name) < len(choices):
        names = [choice.name for choice in choices]
        raise PUError(f"Each `method` must have a name of its own. Received: {names}")
    return by_name


def are_vectors(shape: Any) -> bool:
    """Whether rows of this shape, or of this dict of shapes, have at most one axis."""
    return all(len(each) <= 1 for each in (shape.values() if isinstance(shape, dict) else [shape]))


def options_of(entry: Entry) -> list[str]:
    """The arguments of a method's class that its user may set."""
    return [name for name in entry.arguments if name not in (*_NOT_OPTIONS, *entry.fixed)]


def _entry_of(method: type) -> Entry:
    """The entry for a class. One of this package's keeps its defaults and its search space."""
    from pu_keras.methods.base import Method

    if not issubclass(method, Method) or method is Method:
        raise PUError(
            f"`method` must be a name or a subclass of pu.Method. Received: {method.__name__}"
        )
    listed = (replace(entry, fixed={}) for entry in METHODS.values() if entry.cls is method)
    return next(listed, Entry(method))
