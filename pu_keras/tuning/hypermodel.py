"""The search space, and how one trial trains."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import keras
import keras_tuner as kt

from pu_keras import networks
from pu_keras.classifier.classifier import Classifier
from pu_keras.data.pudata import PUData, check_data
from pu_keras.estimates.keras_metrics import PUAUC
from pu_keras.methods.base import Method
from pu_keras.methods.registry import Range
from pu_keras.networks.copying import dtype_policy
from pu_keras.training.choice import MethodChoice, method_choices
from pu_keras.training.named import prepared
from pu_keras.training.one_call import estimate_prior
from pu_keras.training.plan import Plan
from pu_keras.training.trainer import Shape, Trainer
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError, check_count, check_prior

OBJECTIVE = kt.Objective("val_pu_auc", "max")
"""The held-out AUC of P against U. It needs no prior, so it compares any two methods."""

Network = Callable[[kt.HyperParameters, Shape], keras.Model]


class PUHyperModel(kt.HyperModel):
    """A search space for any stock tuner. Call `tuner.search(epochs=...)` without data.

    It covers the learning rate, the batch size, the network, its input noise, each method's own
    arguments and a GAN's epochs. To fix or narrow any, pass `hyperparameters=` to the tuner.

    Args:
        train, valid: The data to train on, and the data that the objective is measured on.
        method: A method's name or a subclass of `Method`, or several to choose from.
        network: A function `(hp, input_shape)` that returns your network, with one logit.
        prior: For the methods that need one. By default it is estimated once, from `train`.

    Trials train under the dtype policy that is in force when the hypermodel is made.

    >>> x = [[value / 100] for value in range(100)]
    >>> data = PUData.from_labels(x, [0] * 70 + [1] * 30)
    >>> PUHyperModel(*data.split(0.3), "vpu").build(kt.HyperParameters()).compiled
    True
    """

    def __init__(
        self,
        train: PUData,
        valid: PUData,
        method: str | type | Sequence[str | type] = "vpu",
        *,
        network: Network | None = None,
        prior: float | None = None,
        seed: int = 0,
    ):
        super().__init__()
        self._choices = method_choices(method, seed=seed)
        self._network = network or _default_network
        self._policy = keras.config.dtype_policy().name  # a tuner resets it before each trial
        self._train = prepared(check_data(train, "train"), own_network=network is not None)
        self._valid = check_data(valid, "valid").encoded_by(self._train.encoder)
        self._prior = None if prior is None else check_prior(prior)
        self._estimate: float | None = None
        self._epochs: int | None = None
        for choice in self._choices.values():
            if choice.entry.needs_negatives:
                self._train.known_negatives()

    def _choice(self, hp: kt.HyperParameters) -> MethodChoice:
        """A trial's method and settings. Each hyperparameter's default is that of `train`."""
        names = list(self._choices)
        method = hp.Choice("method", names) if len(names) > 1 else names[0]
        options: dict[str, Any] = {}
        for name, each in self._choices.items():
            parent = {"parent_name": "method", "parent_values": [name]} if len(names) > 1 else {}
            defaults = each.completed(self._train.encoder.shape)["options"]
            for key, values in _space(each).items():
                value = _declare(hp, f"{name}/{key}", values, defaults.get(key), **parent)
                if name == method:
                    options[key] = value
        if self._network is _default_network:
            options |= _augmentation(hp, self._choices[method].plan(self._train, None, 0.5))
        first = self._choices[names[0]].completed(self._train.encoder.shape)
        size, rate = first["batch_size"], first["learning_rate"]
        return replace(
            self._choices[method],
            network=lambda shape: self._network(hp, shape),
            epochs=self._epochs,
            batch_size=_declare(hp, "batch_size", sorted({64, 128, 256, size}), size),
            learning_rate=_declare(hp, "learning_rate", (min(1e-4, rate), max(1e-2, rate)), rate),
            options=options,
        )

    def _trainer(self, hp: kt.HyperParameters) -> Trainer:
        choice = self._choice(hp)
        if self._prior is None and self._estimate is None and choice.entry.needs_prior:
            self._estimate = min(estimate_prior(self._train, seed=choice.seed).estimate, 0.95)
        plan = choice.plan(self._train, self._prior, self._estimate)
        return Trainer(plan, self._train, self._valid)

    def build(self, hp: kt.HyperParameters) -> Method:
        """The compiled model. For a GAN it is the second stage, which holds the generator."""
        trainer = self._trainer(hp)
        with dtype_policy(self._policy):
            model = trainer.new_model(trainer.new_gan() if trainer.plan.entry.two_stage else None)
            trainer.compile(model, trainer.plan.schedule.epochs, [PUAUC()])
        return model

    def fit(self, hp: kt.HyperParameters, model: Method, *args: Any, **kwargs: Any) -> Any:
        """Runs what precedes the network's own training, and then the tuner's `epochs`."""
        if args or {"x", "validation_data"} & set(kwargs):
            raise kt.errors.FatalValueError("PUHyperModel has its data. Call `search` without any.")
        trainer = self._trainer(hp)
        epochs = check_count("epochs", kwargs.setdefault("epochs", trainer.plan.schedule.epochs))
        fresh = not model.step.numpy()  # Hyperband's later rounds start from saved weights
        ranking_epochs = getattr(model, "fold_epochs", 0) if fresh else 0
        batches, held = trainer.batches.dataset(), trainer.held_out
        assert held is not None
        with dtype_policy(self._policy):
            if fresh and trainer.plan.entry.two_stage:
                with progress.verbosity(False):
                    gan = trainer.fit_gan()
                for frozen, trained in zip(model.generators, gan._generators(), strict=True):
                    frozen.set_weights(trained.get_weights())
            to_come = ranking_epochs + epochs - kwargs.get("initial_epoch", 0)
            trainer.compile(model, to_come, [PUAUC()])
            if ranking_epochs:
                model.fit(batches, epochs=ranking_epochs, verbose=0)
            kwargs["callbacks"] = [*trainer.mirroring(epochs), *(kwargs.get("callbacks") or ())]
            return model.fit(batches, validation_data=held.dataset(), **kwargs)

    def best_classifier(self, tuner: kt.Tuner, data: PUData | None = None) -> Classifier:
        """The best trial's best epoch, calibrated on held-out `data`.

        By default that is `valid`, on which the search chose, so its estimates are a little high.
        """
        trials = tuner.oracle.get_best_trials(1)
        if not trials or trials[0].status != "COMPLETED":
            raise PUError("The tuner has no finished trial. Call its `search` first.")
        held = self._valid if data is None else check_data(data).encoded_by(self._train.encoder)
        method = self._choice(trials[0].hyperparameters).name
        model = tuner.load_model(trials[0])
        if model._calibrates:  # a prior that was estimated for training is estimated anew
            model.prior = None
        return replace(model.to_classifier(held, prior=self._prior), method=method)


def _augmentation(hp: kt.HyperParameters, usual: Plan) -> dict[str, Any]:
    """The options that augment the rows as `train`'s `usual` plan does. Its noise is searched."""
    options: dict[str, Any] = {"augment": usual.network.augment}
    if usual.network.noise and hp.Boolean("noise", default=True):
        options |= {"noise": usual.network.noise, "weight_decay": usual.schedule.weight_decay}
    return options


def _space(choice: MethodChoice) -> dict[str, Range]:
    if not choice.entry.two_stage:
        return choice.entry.space
    gan_epochs = [10, 2, 5] if choice.name.lower().startswith("pgan") else [30, 10, 20, 40]
    return {**choice.entry.space, "gan_epochs": gan_epochs}


def _declare(hp: kt.HyperParameters, name: str, values: Range, default: Any, **parent: Any) -> Any:
    """A choice from a list, or a number from a range on a log scale."""
    if isinstance(values, list):
        return hp.Choice(name, values, default=default if default in values else None, **parent)
    low, high = values
    default = (low * high) ** 0.5 if default is None else min(max(default, low), high)
    return hp.Float(name, low, high, sampling="log", default=default, **parent)


def _default_network(hp: kt.HyperParameters, shape: Shape) -> keras.Model:
    dropout = hp.Choice("dropout", [0.1, 0.0, 0.25, 0.5])
    if len(shape) == 3:
        return networks.convnet(shape, dropout=dropout)
    units = [hp.Choice("units", [128, 32, 64, 256])] * hp.Int("layers", 1, 3, default=2)
    return networks.mlp(shape, units, dropout=dropout)
