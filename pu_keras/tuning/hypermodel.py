"""The search space, and how one trial trains."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import keras
import keras_tuner as kt

from pu_keras import networks
from pu_keras.classifier import Classifier
from pu_keras.data.pudata import PUData, check_data
from pu_keras.errors import PUError, check_choice, check_count, check_seed, check_share
from pu_keras.labeling.keras_metrics import PUAUC
from pu_keras.methods.base import Method
from pu_keras.methods.registry import METHODS
from pu_keras.training.one_call import estimate_prior
from pu_keras.training.plan import Plan, Shape, pu_methods

OBJECTIVE = kt.Objective("val_pu_auc", "max")
"""The held-out AUC of P against U. It needs no prior, so it compares any two methods."""

Network = Callable[[kt.HyperParameters, Shape], keras.Model]


class PUHyperModel(kt.HyperModel):
    """A search space for any stock tuner. Call `tuner.search(epochs=...)` without data.

    It covers the learning rate, the batch size, the network, each method's own arguments and a
    GAN's epochs. To fix or narrow any of them, pass `hyperparameters=` to the tuner.

    Args:
        train, valid: The data to train on, and the data that the objective is measured on.
        method: A method's name, or several to choose from.
        network: A function `(hp, input_shape)` that returns your network, with one logit.
        prior: For the methods that need one. By default it is estimated once, from `train`.
    """

    def __init__(
        self,
        train: PUData,
        valid: PUData,
        method: str | Sequence[str] = "vpu",
        *,
        network: Network | None = None,
        prior: float | None = None,
        seed: int = 0,
    ):
        super().__init__()
        self._methods = method_names(method)
        self._network, self._seed = network or _default_network, check_seed(seed)
        self._train = Plan.prepare(check_data(train, "train"))
        self._valid = check_data(valid, "valid").encoded_by(self._train.encoder)
        self._given = self._prior = None if prior is None else check_share("prior", prior)
        if prior is None and any(METHODS[name].needs_prior for name in self._methods):
            self._prior = min(estimate_prior(train, seed=seed).estimate, 0.95)

    def _plan(self, hp: kt.HyperParameters) -> Plan:
        method = self._methods[0]
        if len(self._methods) > 1:
            method = hp.Choice("method", self._methods)
        options: dict[str, Any] = {}
        for name in self._methods:
            space = dict(METHODS[name].space)
            if METHODS[name].two_stage:
                space["gan_epochs"] = [5, 2, 10] if name.startswith("pgan") else [20, 10, 40]
            parent = {"parent_name": "method", "parent_values": [name]} if self._methods[1:] else {}
            for key, values in space.items():
                if isinstance(values, list):
                    value = hp.Choice(f"{name}/{key}", values, **parent)
                else:
                    middle = (values[0] * values[1]) ** 0.5
                    value = hp.Float(
                        f"{name}/{key}", *values, sampling="log", default=middle, **parent
                    )
                options |= {key: value} if name == method else {}
        return Plan(
            method,
            lambda shape: self._network(hp, shape),
            batch_size=hp.Choice("batch_size", [64, 128, 256]),
            learning_rate=hp.Float("learning_rate", 1e-4, 1e-2, sampling="log", default=1e-3),
            options=options,
            seed=self._seed,
        )

    def build(self, hp: kt.HyperParameters) -> Method:
        """The compiled model. For a GAN it is the second stage, which holds the generator."""
        plan, shape = self._plan(hp), self._train.encoder.shape
        keras.utils.set_random_seed(self._seed)
        prior = self._prior if plan.entry.needs_prior else self._given
        model = plan.last_stage(
            shape, prior, plan.first_stage(shape, prior) if plan.entry.two_stage else None
        )
        model.build((None, *shape))
        model.compile(keras.optimizers.Adam(plan.learning_rate), metrics=[PUAUC()])
        model._encoder = self._train.encoder
        return model

    def fit(self, hp: kt.HyperParameters, model: Method, *args: Any, **kwargs: Any) -> Any:
        """Runs what precedes the network's own training, and then the tuner's `epochs` (20)."""
        if args or {"x", "validation_data"} & set(kwargs):
            raise kt.errors.FatalValueError("PUHyperModel has its data. Call `search` without any.")
        plan = self._plan(hp)
        batches = plan.batches(self._train).dataset()
        if not model.step.numpy():  # Hyperband's later rounds start from saved weights
            if plan.entry.two_stage:
                gan = plan.first_stage(self._train.encoder.shape, self._prior)
                gan.compile()
                gan.fit(batches, epochs=plan.gan_epochs, verbose=0)
                for frozen, trained in zip(model.generators, gan._generators(), strict=True):
                    frozen.set_weights(trained.get_weights())
            elif hasattr(model, "fold_epochs"):
                model.fit(batches, epochs=model.fold_epochs, verbose=0)
        held = plan.batches(self._valid, held_out=True).dataset()
        check_count("epochs", kwargs.setdefault("epochs", plan.epochs))
        return model.fit(batches, validation_data=held, **kwargs)

    def best_classifier(self, tuner: kt.Tuner, data: PUData | None = None) -> Classifier:
        """The best trial's best epoch, calibrated on held-out `data`.

        By default that is `valid`, on which the search chose, so its estimates are a little high.
        """
        trials = tuner.oracle.get_best_trials(1)
        if not trials or trials[0].status != "COMPLETED":
            raise PUError("The tuner has no finished trial. Call its `search` first.")
        held = self._valid if data is None else check_data(data).encoded_by(self._train.encoder)
        method = self._plan(trials[0].hyperparameters).method
        model = tuner.load_model(trials[0])
        model.prior = (
            None  # one that was estimated for training is estimated anew, with an interval
        )
        return replace(model.to_classifier(held, prior=self._given), method=method)


def method_names(method: str | Sequence[str]) -> list[str]:
    names = list(dict.fromkeys([method] if isinstance(method, str) else method))
    for name in names or [""]:
        check_choice("method", name, pu_methods())
    return names


def _default_network(hp: kt.HyperParameters, shape: Shape) -> keras.Model:
    dropout = hp.Choice("dropout", [0.1, 0.0, 0.25, 0.5])
    if len(shape) == 3:
        return networks.convnet(shape, dropout=dropout)
    units = [hp.Choice("units", [128, 32, 64, 256])] * hp.Int("layers", 1, 3, default=2)
    return networks.mlp(shape, units, dropout=dropout)
