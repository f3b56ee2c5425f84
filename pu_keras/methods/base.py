"""`Method`: an objective for one network, which ends in a `Classifier`."""

import inspect
import json
import re
import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy.special import logit

from pu_keras import progress, replicas
from pu_keras.classifier import Classifier
from pu_keras.classifier.running import score
from pu_keras.data.batches import Batch, distinct_rows
from pu_keras.errors import PUError, check_share
from pu_keras.inputs.encoding import Encoder, scorer_of
from pu_keras.inputs.registry import spec_from_json
from pu_keras.labeling.at_random import AtRandom
from pu_keras.labeling.calibration import Calibration
from pu_keras.labeling.scores import HeldOut
from pu_keras.methods import feeding
from pu_keras.methods.collapse import collapse_warning
from pu_keras.methods.engine import Engine, logits
from pu_keras.methods.fittable import Fittable
from pu_keras.methods.stepping import Logs
from pu_keras.networks.copying import NotRebuildable, Unsavable, float32_copy, has_own_classes


def arguments_of(method: type[Engine]) -> dict[str, Any]:
    """The arguments that a method's class takes, its parents' included, with their defaults."""
    return {
        name: parameter.default
        for cls in reversed(method.__mro__)
        if issubclass(cls, Engine)
        for name, parameter in inspect.signature(cls.__init__).parameters.items()
        if name != "self" and parameter.kind is not parameter.VAR_KEYWORD
    }


class Configured(Fittable):
    """Saves and restores each argument of `__init__` through the attribute of the same name."""

    def get_config(self) -> dict[str, Any]:
        config = {name: getattr(self, name) for name in arguments_of(type(self))}
        if self._encoder is not None:
            config["encoder"] = {
                "spec": json.dumps(self._encoder.spec.to_json()),
                "layer": self._encoder.layer,
            }
        return {"name": self.name, **keras.saving.serialize_keras_object(config)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Configured":
        arguments = keras.saving.deserialize_keras_object(config)
        encoder = arguments.pop("encoder", None)
        model = cls(**arguments)
        if encoder is not None:
            model._encoder = Encoder(spec_from_json(json.loads(encoder["spec"])), encoder["layer"])
        return model


class Method(Configured):
    """The base class of methods. A subclass gives `objective`, or `batch_loss` if it needs rows.

    Calling the model on encoded rows returns its own, uncalibrated posterior, of shape (rows, 1).

    Args:
        network: Any Keras model that returns one logit for each row.
        seed: Seeds dropout, noise and mixing. The network's first weights are Keras's affair.

    >>> class Balanced(Method):
    ...     def objective(self, positive, unlabeled):
    ...         return mean(entropy(positive, 1)) + mean(entropy(unlabeled, 0))
    >>> Balanced(keras.layers.Dense(1))(np.zeros((1, 2))).numpy()
    array([[0.5]], dtype=float32)
    """

    prior: float | None = None
    _takes_named_inputs = True
    _sign = 1.0
    """-1 if the network's logit falls with the chance of being positive."""
    _calibrates = True
    """False if the method doesn't assume random labeling, on which calibration rests."""

    def __init__(self, network: keras.layers.Layer, *, seed: int = 0, **kwargs: Any):
        super().__init__(seed=seed, **kwargs)
        self.network = network

    def objective(self, positive: tf.Tensor, unlabeled: tf.Tensor) -> tf.Tensor:
        """The loss, from the logits of a batch of P and a batch of U, over all replicas."""
        raise NotImplementedError

    def _pooled(self, positive: tf.Tensor, unlabeled: tf.Tensor) -> tf.Tensor:
        """`objective` on the global batch: a sign test or a log of a mean is no sum over rows."""
        return self.objective(replicas.gathered(positive), replicas.gathered(unlabeled))

    def batch_loss(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The loss, and the logits of P and of U, which metrics read."""
        p, u = logits(self.network, batch["positive"], batch["unlabeled"], training=training)
        return self._pooled(p, u), p, u

    def posterior(self, logit: tf.Tensor) -> tf.Tensor:
        """The method's own probability of being positive."""
        return tf.sigmoid(logit)

    def call(self, x: Any, training: bool = False) -> tf.Tensor:
        (logit,) = logits(self.network, self._rows.cast(x), training=training)
        return self.posterior(logit)[:, None]

    def compile(
        self,
        optimizer: Any = "adam",
        *,
        metrics: Any = None,
        jit_compile: bool = True,
        run_eagerly: bool = False,
        steps_per_execution: int = 1,
    ) -> None:
        """Keras's `compile`, without a loss and with XLA on. Metrics see 1 for P and 0 for U."""
        supervised = "unlabeled" not in self._streams[-1] and "negative" in self._streams[-1]
        misleading = [] if supervised else _needing_negatives(metrics)
        for name in misleading:
            warnings.warn(
                f"The metric {name!r} takes every unlabeled row for a negative, so it counts each "
                "hidden positive that is found as an error. Use those of pu.metrics.",
                stacklevel=2,
            )
        self._compile(optimizer, metrics, jit_compile, run_eagerly, steps_per_execution)
        self._build_optimizers()

    def _build_networks(self, shape: Any) -> None:
        self._check_logit("network", self.network, shape)

    def _input_types(self) -> dict[str, str]:
        declared = getattr(self.network, "input", None)
        if not isinstance(declared, dict):
            declared = {
                tensor.name: tensor for tensor in keras.tree.flatten(declared) if tensor is not None
            }
        return {name: tensor.dtype for name, tensor in declared.items()}

    def _before_fit(self) -> None:
        if has_own_classes(self.network) and not self.step.numpy():
            try:
                self._network_copy()
            except NotRebuildable as error:
                warnings.warn(
                    f"{error} Until then, its classifier can predict and be exported, but it "
                    "shares its weights with this model, and neither can be saved.",
                    stacklevel=3,
                )

    def _network_copy(self) -> keras.layers.Layer:
        copy = float32_copy(self.network, self._rows.zeros(1))
        copy.name = "network"
        return copy

    def _optimized(self) -> list[tuple[keras.Optimizer, list[keras.Variable]]]:
        return [(self.optimizer, self.network.trainable_variables)]

    def _learning(self) -> list[keras.layers.Layer]:
        """The networks that the current phase updates."""
        return [self.network]

    def train_step(self, batch: Batch) -> Logs:
        self._reseed_layers()
        with tf.GradientTape() as tape:
            loss, positive, unlabeled = self.batch_loss(batch, training=True)
        self._descend(self.optimizer, tape, loss, self._learning())
        self.step.assign_add(1)
        return self._log(batch, loss, positive, unlabeled)

    def test_step(self, batch: Batch) -> Logs:
        return self._log(batch, *self.batch_loss(batch, training=False))

    def _log(self, batch: Batch, loss: tf.Tensor, p: tf.Tensor, u: tf.Tensor) -> Logs:
        self._track_loss(loss)
        labeled = tf.concat([tf.ones_like(p), tf.zeros_like(u)], 0)[:, None]
        weight = None
        if "rows" in batch:  # a mixed batch: both sets of logits cover all of its rows
            weight = tf.cast(tf.concat([batch["labeled"], ~batch["labeled"]], 0), "float32")
        predicted = self.posterior(tf.concat([p, u], 0))[:, None]
        return self.compute_metrics(None, labeled, predicted, weight)

    def _logits_of(self, dataset: tf.data.Dataset, most: int = 20_000) -> HeldOut:
        """The logits of one pass over `dataset`, or of its first `most` rows of U."""
        if not hasattr(self, "_infer"):
            run = partial(logits, self.network, training=False)
            self._infer = tf.function(run, reduce_retracing=True, autograph=False)
        # Batches repeat a small set. Counting its rows again would overstate what is known.
        limits = dict(zip(("positive", "unlabeled"), distinct_rows(dataset), strict=True))
        found: dict[str, list[float]] = {side: [] for side in limits}
        for batch in dataset:
            for side, limit in limits.items():
                if limit is None or len(found[side]) < limit:
                    found[side].extend(self._infer(batch[side])[0].numpy())
            if len(found["unlabeled"]) >= most:
                break
        positive, unlabeled = (np.array(found[side][:limit]) for side, limit in limits.items())
        return HeldOut(positive, unlabeled)

    def to_classifier(
        self,
        valid: Any = None,
        labels: Any = None,
        *,
        prior: float | None = None,
        calibrate: bool | None = None,
    ) -> Classifier:
        """A float32 copy of the network with its preprocessing, calibrated on held-out data.

        Args:
            valid: Data that the network hasn't trained on, in any form that `fit` takes. By
                default it is what the last `fit` validated on.
            labels: The labels, if `valid` is an array or a dict of arrays.
            prior: The share of positives. By default the one that the method was given, or else
                an estimate from `valid`.
            calibrate: If False, the probabilities are the method's own posterior. That is the
                default for PUSB, LBE and a GAN's `plain` second stage.
        """
        if not self.built or not self.step.numpy():
            raise PUError("The model must be trained before `to_classifier`. Call `fit` first.")
        valid = self._validated_on if valid is None else valid
        if valid is None:
            raise PUError(
                "`to_classifier` needs held-out data, to calibrate on. Pass it as `valid`."
            )
        data = feeding.as_data("valid", valid, labels)
        if data is None:
            data = feeding.data_in("valid", valid, self._encoder)
        data = data.encoded_by(self._encoder or data.encoder)
        if data.encoder.shape != self._rows.shape:
            raise PUError(f"`valid` must have {self._rows}. Received: {data.encoder.shape}")
        prior = self.prior if prior is None else check_share("prior", prior)
        scorer = self._scorer(data.encoder)
        labeling = AtRandom.of(score(scorer, data.chunks()), data, prior, self._trained_share())
        if warning := collapse_warning(labeling.held, self._posterior_of):
            progress.say(f"Warning: {warning}")
            labeling = replace(labeling, trained_share=None)  # its own border is not to be believed
        classifier = Classifier.calibrated(scorer, data, labeling, type(self).__name__)
        if self._calibrates if calibrate is None else calibrate:
            return classifier
        return replace(classifier, calibration=self._own_calibration(labeling.held, labeling.prior))

    def _scorer(self, encoder: Encoder) -> keras.Model:
        """A float32 copy of the network behind `encoder`, whose score rises with the posterior."""
        try:
            layers = [encoder.layer, self._network_copy()]
        except NotRebuildable as error:  # `fit` has warned of this
            layers = [encoder.layer, Unsavable(self.network, error)]
        layers += [keras.layers.Rescaling(-1.0, dtype="float32")] if self._sign < 0 else []
        return scorer_of(encoder.spec, *layers)

    def _trained_share(self) -> float | None:
        """The weight of the positives, if the loss sets them against the real negatives."""
        return None

    def _posterior_of(self, scores: np.ndarray) -> np.ndarray:
        """The method's own probability for the scores of `_scorer`."""
        return np.asarray(self.posterior(tf.constant(self._sign * scores, "float32")), np.float64)

    def _own_calibration(self, held: HeldOut, prior: float) -> Calibration:
        """The map from a score to the method's own log-odds, which may use held-out scores."""
        knots = np.linspace(-12, 12, 193, dtype=np.float32)
        posterior = self._posterior_of(knots)
        values = logit(np.clip(posterior, 1e-30, 1 - 1e-6)) + 1e-5 * knots  # strictly rising
        return Calibration(tuple(knots.tolist()), tuple(values.tolist()))


def _needing_negatives(metrics: Any) -> list[str]:
    """The names of the stock accuracies, precisions and F-scores among `metrics`."""
    stock = [
        m for m in keras.tree.flatten(metrics) if not type(m).__module__.startswith("pu_keras")
    ]
    names = [str(getattr(metric, "name", metric)) for metric in stock]
    return [name for name in names if re.search("acc|precision|f1|fbeta", name, re.IGNORECASE)]


def mean(values: tf.Tensor, weights: tf.Tensor | None = None) -> tf.Tensor:
    """The mean, or the mean over the rows that `weights` marks; 0 if it marks none."""
    if weights is None:
        return tf.reduce_mean(values)
    # Replicas mark different numbers of rows, so the mean of their means would be off.
    values, weights = map(replicas.gathered, (values, tf.cast(weights, values.dtype)))
    return tf.math.divide_no_nan(tf.reduce_sum(values * weights), tf.reduce_sum(weights))


def entropy(logit: tf.Tensor, target: tf.Tensor | float) -> tf.Tensor:
    """H, the binary cross-entropy of each logit against a target in [0, 1]."""
    return target * tf.nn.softplus(-logit) + (1 - target) * tf.nn.softplus(logit)
