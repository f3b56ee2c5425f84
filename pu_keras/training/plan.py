"""A named method with its networks and schedule. `train` and tuning both build models from one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import keras

from pu_keras import networks
from pu_keras.data.batches import Batches
from pu_keras.data.pudata import PUData
from pu_keras.errors import PUError, check_choice, check_count, check_positive
from pu_keras.methods.adversarial import Adversarial
from pu_keras.methods.base import Method, arguments_of
from pu_keras.methods.registry import METHODS, Entry
from pu_keras.networks.jitter import Jitter

Shape = tuple[int, ...]
NETWORKS: dict[str, Callable[[Shape], keras.Model]] = {
    "compact": lambda s: (
        networks.convnet(s) if len(s) == 3 else networks.mlp(s, (128, 128), dropout=0.1)
    ),
    "paper": lambda s: networks.convnet(s, "paper") if len(s) == 3 else networks.mlp(s, (128, 128)),
    "mlp": networks.mlp,
    "lenet": networks.lenet,
    "nnpu-mlp": networks.nnpu_mlp,
    "vpu-mlp": networks.vpu_mlp,
    "vpu-convnet": networks.vpu_convnet,
}
_GAN_OPTIONS = ("gan_epochs", "normalization", "dropout", "plain", "warmup_epochs")
NOT_OPTIONS = ("network", "generator", "discriminator", "prior", "seed")


def pu_methods() -> list[str]:
    """The names of all methods but the supervised references."""
    return [name for name, entry in METHODS.items() if not entry.supervised]


def held_out_batches(data: PUData, seed: int) -> Batches:
    """At most 10,240 rows of each kind."""
    return Batches(data, 256, seed, min(40, len(Batches(data, 256))))


@dataclass(frozen=True)
class Plan:
    """`options` holds the method's own arguments, `augment`, and those of a GAN's two stages."""

    method: str
    network: str | Callable[[Shape], keras.Model] = "compact"
    epochs: int = 20
    batch_size: int = 64
    learning_rate: float = 2e-3
    options: dict[str, Any] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, pu_methods())
        if isinstance(self.network, keras.layers.Layer):
            raise PUError(
                "`network` must be a name, or a function from the input shape to a model."
            )
        if not callable(self.network):
            check_choice("network", self.network, NETWORKS)
        check_count("epochs", self.epochs)
        check_count("batch_size", self.batch_size)
        check_positive("learning_rate", self.learning_rate)
        check_count("gan_epochs", self.gan_epochs)
        own = [
            n for n in arguments_of(self.entry.cls) if n not in (*NOT_OPTIONS, *self.entry.fixed)
        ]
        for name in self.options:
            check_choice(
                "options", name, [*own, "augment", *(_GAN_OPTIONS if self.entry.two_stage else ())]
            )

    @property
    def entry(self) -> Entry:
        return METHODS[self.method]

    @property
    def gan_epochs(self) -> int:
        """PGAN's generator learns the positives too, so it stops earlier."""
        return self.options.get("gan_epochs", 10 if self.method.startswith("pgan") else 30)

    def batches(self, data: PUData, held_out: bool = False) -> Batches:
        """Epochs of bounded length, so that small data trains enough and large data saves often."""
        if held_out:
            return held_out_batches(data, self.seed)
        steps = math.ceil(len(data.population) / self.batch_size)
        most = 100 if len(data.encoder.shape) > 1 else 300
        return Batches(data, self.batch_size, self.seed, min(max(steps, 30), most))

    @staticmethod
    def prepare(data: PUData) -> PUData:
        """The sample with the encoder that these networks expect."""
        return data.encoded_by(data.encoded_by(None).fit_encoder(standardized=True))

    def _arguments(self, prior: float | None) -> dict[str, Any]:
        own = arguments_of(self.entry.cls)
        phases: list[str] = [name for name in ("warmup_epochs", "fold_epochs") if name in own]
        arguments = {name: min(own[name], max(1, self.epochs // 2)) for name in phases}
        arguments |= {**self.entry.fixed, **{k: v for k, v in self.options.items() if k in own}}
        if prior is not None and self.entry.takes_prior:
            arguments["prior"] = prior
        return {**arguments, "seed": self.seed}

    def first_stage(self, shape: Shape, prior: float | None) -> Adversarial:
        """A two-stage method's GAN, not yet compiled."""
        size = "paper" if self.network == "paper" else "compact"
        style = {k: v for k, v in self.options.items() if k in ("normalization", "dropout")}
        if len(shape) != 3:  # spectral normalization leaves a small MLP too stiff to guide G
            style = {"normalization": None, "dropout": 0.0, **style}
        arguments = self._arguments(prior)
        if "positive_weight" in arguments_of(self.entry.cls) and prior is not None and prior > 0.5:
            arguments.setdefault("positive_weight", round(min(1.3 * prior / (1 - prior), 20.0), 2))
        pair = networks.generator(shape, size), networks.discriminator(shape, size, **style)
        gan = self.entry.cls(*pair, **arguments)
        assert isinstance(gan, Adversarial)
        return gan

    def classifier_network(self, shape: Shape) -> keras.Model:
        network = (self.network if callable(self.network) else NETWORKS[self.network])(shape)
        augment = self.options.get("augment", len(shape) == 3 and self.network == "compact")
        check_choice("augment", augment, (True, False) if len(shape) == 3 else (False,))
        return keras.Sequential([keras.Input(shape), Jitter(), network]) if augment else network

    def last_stage(self, shape: Shape, prior: float | None, gan: Adversarial | None) -> Method:
        """The model that trains the classifier's network, not yet compiled."""
        network = self.classifier_network(shape)
        if gan is not None:
            options = {k: v for k, v in self.options.items() if k in ("plain", "warmup_epochs")}
            if self.epochs == 2 and not options.get("plain"):
                options.setdefault("warmup_epochs", 1)
            return gan._next_stage(network, prior, **options)
        model = self.entry.cls(network, **self._arguments(prior))
        assert isinstance(model, Method)
        return model
