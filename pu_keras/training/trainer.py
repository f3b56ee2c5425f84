"""Turns a `Plan` into fitted models. `train`, `tune`, `compare` and the zoo all train here."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import keras

from pu_keras import networks
from pu_keras.backends import NAME, ON_TENSORFLOW, backend
from pu_keras.data.batches import Batches
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.pudata import PUData
from pu_keras.methods.adversarial import Adversarial
from pu_keras.methods.base import Method
from pu_keras.methods.tedn import PriorEstimating
from pu_keras.networks.jitter import Jitter
from pu_keras.training import fitting
from pu_keras.training.choice import are_vectors
from pu_keras.training.plan import Plan
from pu_keras.utils.errors import PUError
from pu_keras.utils.internals import sublayers

Shape = tuple[int, ...]
Callbacks = Sequence[keras.callbacks.Callback]

NETWORKS: dict[str, Callable[[Shape], keras.Model]] = {
    "compact": lambda s: (
        networks.convnet(s) if len(s) == 3 else networks.mlp(s, (128, 128), dropout=0.1)
    ),
    "paper": lambda s: networks.convnet(s, "paper") if len(s) == 3 else networks.mlp(s, (128, 128)),
    "mlp": networks.mlp,
    "lenet": networks.lenet,
    "nnpu-mlp": networks.nnpu_mlp,
    "nnpu-convnet": partial(networks.nnpu_mlp, convolutional=True),
    "vpu-mlp": networks.vpu_mlp,
    "vpu-convnet": networks.vpu_convnet,
}
MOST_STEPS_AT_ONCE = 50
FEWEST_STEPS_FOR_XLA = 1500
"""A shorter run on vectors would spend more time compiling than XLA saves."""


@dataclass
class Trainer:
    """One plan on one split. A GAN's `fit_gan` comes first, and `fit` ends every method.

    Attributes:
        train, valid: The rows to train on and any held-out ones, under one encoder.
        negatives: For a supervised reference, the true negatives. Any other method that needs
            negatives gets the known ones of `train`.
        curves: The history of each stage that has run.
        warnings: What went wrong in those stages.
    """

    plan: Plan
    train: PUData
    valid: PUData | None
    negatives: Raw | None = None
    strategy: backend.Strategy = None
    curves: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def batches(self) -> Batches:
        schedule, negatives = self.plan.schedule, self.negatives
        if negatives is None and self.plan.entry.needs_negatives:
            negatives = self.train.known_negatives()
        size, seed = schedule.batch_size, self.plan.seed
        return Batches(self.train, size, seed, schedule.steps, schedule.mixed, negatives)

    @property
    def held_out(self) -> Batches | None:
        """At most 10,240 rows of each kind."""
        if self.valid is None:
            return None
        return Batches(self.valid, 256, self.plan.seed, min(40, len(Batches(self.valid, 256))))

    @property
    def at_once(self) -> int:
        """The steps of one call, which divide an epoch. A GPU would idle between short calls."""
        most = MOST_STEPS_AT_ONCE if NAME == "jax" and backend.accelerator() else 1
        return max(n for n in range(1, most + 1) if len(self.batches) % n == 0)

    def rehearse(self) -> None:
        """Builds the models once, so that a mistake is refused before any training."""
        self.batches  # noqa: B018
        gan = self.new_gan() if self.plan.entry.two_stage else None
        if self.plan.schedule.epochs:
            model = self.new_model(gan)
            if self.plan.own_network is not None:
                model._network_copy()

    def new_gan(self) -> Adversarial:
        """A two-stage method's first stage, compiled."""
        gan, seed = self.plan.gan, self.plan.seed
        if isinstance(self.train.encoder.shape, dict):
            raise PUError(
                "A GAN generates rows of floats, so it can't train a network with named inputs. "
                "Leave out `network`, or use another method, such as nnpu."
            )
        for_d, for_g = gan.learning_rates
        average = {"use_ema": True, "ema_momentum": gan.ema_momentum} if gan.ema_momentum else {}
        keras.utils.set_random_seed(seed)
        with backend.scope(self.strategy):
            shape = self.train.encoder.shape
            model: Adversarial = self._method(
                networks.generator(shape, gan.size), discriminator(self.plan, shape)
            )
            model._build_for(self.train.encoder)
            adam = keras.optimizers.Adam
            model.compile(
                adam(for_d, 0.5), adam(for_g, 0.5, **average), steps_per_execution=self.at_once
            )
        return model

    def new_model(self, gan: Adversarial | None = None) -> Method:
        """The model that trains the classifier's network, built but not compiled."""
        plan = self.plan
        keras.utils.set_random_seed(plan.seed)
        with backend.scope(self.strategy):
            if gan is None:
                model: Method = self._method(self._network())
            else:
                model = gan._next_stage(self._network(), plain=plan.gan.plain, **plan.second_stage)
            model._build_for(self.train.encoder)
        return model

    def compile(self, model: Method, epochs: int, metrics: Any = None) -> None:
        """Gives the model an Adam whose rate runs its course in `epochs`."""
        schedule, steps = self.plan.schedule, len(self.batches)
        rate: Any = schedule.learning_rate
        if schedule.decay == "cosine":
            rate = fitting.cosine(rate, epochs * steps)
        elif schedule.decay != "none":
            halving = schedule.decay * steps
            rate = keras.optimizers.schedules.ExponentialDecay(rate, halving, 0.5, staircase=True)
        short = epochs * steps < FEWEST_STEPS_FOR_XLA and are_vectors(self.train.encoder.shape)
        with backend.scope(self.strategy):
            adam = keras.optimizers.Adam(rate, *schedule.betas, weight_decay=schedule.weight_decay)
            xla = False if short and ON_TENSORFLOW else "auto"
            model.compile(adam, metrics=metrics, jit_compile=xla, steps_per_execution=self.at_once)

    def fit_gan(self, checkpoint: Path | None = None, callbacks: Callbacks = ()) -> Adversarial:
        """Trains the first stage, or goes on from `checkpoint`."""
        gan, title = self.new_gan(), "First stage"
        self.curves[title] = fitting.fit(
            gan, self.batches, self.plan.gan.epochs, title, checkpoint, None, tuple(callbacks)
        )
        return gan

    def fit(
        self, gan: Adversarial | None = None, folder: Path | None = None, callbacks: Callbacks = ()
    ) -> Method:
        """Trains the classifier's network, or goes on from the checkpoints in `folder`."""
        schedule, held, title = self.plan.schedule, self.held_out, "Training"
        model = self.new_model(gan)
        self.compile(model, schedule.epochs)
        keeping: list[keras.callbacks.Callback] = []
        if schedule.keep == "likeliest" and held is not None:
            path = folder and folder / "best.npz"
            keeping = [fitting.KeepLikeliest(held, path, self.warnings.append)]
            if not isinstance(model, PriorEstimating):  # only the report's curve reads it
                held = replace(held, steps=min(len(held), 8))
        elif schedule.keep == "best":
            keeping = [fitting.KeepLowestLoss(patience=schedule.epochs, restore_best_weights=True)]
        elif not isinstance(model, PriorEstimating) or (gan is not None and self.plan.gan.plain):
            held = None  # nothing would read it
        callbacks = (*self.mirroring(schedule.epochs), *callbacks)
        checkpoint = folder and folder / "model.npz"
        self.curves[title] = fitting.fit(
            model, self.batches, schedule.epochs, title, checkpoint, held, (*keeping, *callbacks)
        )
        return model

    def mirroring(self, epochs: int) -> Callbacks:
        """The callback that decides whether to mirror images, if the plan leaves that open."""
        if self.plan.may_mirror and self.plan.network.augment and self.held_out is not None:
            return [fitting.MirrorIfHarmless(self.held_out, epochs)]
        return []

    def _method(self, *its_networks: keras.Model) -> Any:
        """The plan's class around its networks. It may be a user's own, so its form is checked."""
        cls, arguments = self.plan.entry.cls, self.plan.arguments | {"seed": self.plan.seed}
        try:
            inspect.signature(cls.__init__).bind(None, *its_networks, **arguments)
        except TypeError as error:
            raise PUError(
                f"{cls.__name__} must need only its networks, a `prior` and its `options`, and "
                f"pass `**kwargs` on to its base class: {error}"
            ) from error
        model = cls(*its_networks, **arguments)
        model._values()  # refuses a class that could not be saved
        return model

    def _network(self) -> keras.Model:
        chosen, schedule, shape = self.plan.network, self.plan.schedule, self.train.encoder.shape
        if self.plan.own_network is not None:
            network = self.plan.own_network(shape)
        elif chosen.units:
            network = networks.mlp(shape, chosen.units)
        else:
            network = NETWORKS[chosen.name](shape)
        if schedule.l2:
            kernels = [layer.kernel for layer in sublayers(network) if hasattr(layer, "kernel")]
            for variable in network.trainable_variables if schedule.l2_on == "all" else kernels:
                variable.regularizer = keras.regularizers.L2(schedule.l2 / 2)
        if chosen.noise:
            if isinstance(shape, dict):
                raise PUError(f"`noise` is for rows of one array. Received: {sorted(shape)}")
            noise = keras.layers.GaussianNoise(chosen.noise)
            network = keras.Sequential([keras.Input(shape), noise, network])
        if not chosen.augment:
            return network
        if len(shape) != 3:
            raise PUError(f"`network.augment` is for images. Received rows of shape {shape}")
        return keras.Sequential([keras.Input(shape), Jitter(), network])


def discriminator(plan: Plan, shape: Shape) -> keras.Model:
    """The plan's discriminator for rows of this shape."""
    style = plan.network
    normalization = None if style.normalization == "none" else style.normalization
    return networks.discriminator(
        shape, plan.gan.size, normalization=normalization, dropout=style.dropout
    )
