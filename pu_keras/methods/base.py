"""`Method`, the base class of methods: from an objective to a step, and to a classifier."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.special import logit

from pu_keras.backends import backend
from pu_keras.backends.steps import as_array, reseed_layers
from pu_keras.classifier.classifier import Classifier
from pu_keras.classifier.scorer import scores_of
from pu_keras.data.drawn import Batch
from pu_keras.data.inputs.encoding import Encoder, scorer_of
from pu_keras.estimates.calibration import Calibration
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.scores import HeldOut
from pu_keras.methods import feeding
from pu_keras.methods.collapse import collapse_warning
from pu_keras.methods.model import Batches, Logs, PUModel, trainable
from pu_keras.methods.terms import Scored, Tensor, logits, penalties
from pu_keras.networks.copying import NotRebuildable, Unsavable
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError, check_prior


class Method(PUModel):
    """The base class of methods. A subclass gives `objective`, or `batch_loss` if it needs rows.

    Calling the model on encoded rows returns its own, uncalibrated posterior, of shape (rows, 1).
    A subclass keeps each argument of `__init__` in the attribute of the same name, so that it is
    saved. `PUModel` has `fit`, and the hooks that run between epochs.

    Args:
        network: Any Keras model that returns one logit for each row.
        seed: Seeds dropout, noise and mixing. The network's first weights are Keras's affair.

    >>> class Hinge(Method):
    ...     def objective(self, positive, unlabeled):
    ...         return ops.mean(ops.relu(1 - positive)) + ops.mean(ops.relu(1 + unlabeled))
    >>> Hinge(keras.layers.Dense(1))(np.zeros((1, 2))).numpy()
    array([[0.5]], dtype=float32)
    """

    prior: float | None = None
    _sign = 1.0
    """-1 if the network's logit falls with the chance of being positive."""
    _calibrates = True
    """False if the method doesn't assume random labeling, on which calibration rests."""

    # What a method may define.

    def objective(self, positive: Tensor, unlabeled: Tensor) -> Tensor:
        """The loss, from the logits of a batch of P and a batch of U, over all replicas."""
        raise PUError(f"{type(self).__name__} must define `objective`, or else `batch_loss`.")

    def batch_loss(self, batch: Batch, training: bool) -> Scored:
        """The loss, and the logits of P and of U, which metrics read."""
        p, u = logits(self.network, batch["positive"], batch["unlabeled"], training=training)
        # A sign test or a log of a mean is no sum over rows, so it needs the global batch.
        return self.objective(backend.gathered(p), backend.gathered(u)), p, u

    def posterior(self, logit: Tensor) -> Tensor:
        """The method's own probability of being positive."""
        return ops.sigmoid(logit)

    def _learning(self) -> list[keras.Layer]:
        """The networks that the current step updates."""
        return self._networks()

    def _trained_share(self) -> float | None:
        """The weight of the positives, if the loss sets them against the real negatives."""
        return None

    def _own_calibration(self, held: HeldOut, prior: float) -> Calibration:
        """The map from a score to the method's own log-odds, which may use held-out scores."""
        knots = np.linspace(-12, 12, 193, dtype=np.float32)
        posterior = self._posterior_of(knots)
        values = logit(np.clip(posterior, 1e-30, 1 - 1e-6)) + 1e-5 * knots  # strictly rising
        return Calibration(tuple(knots.tolist()), tuple(values.tolist()))

    # What a method may use.

    def _logits_of(self, batches: Batches) -> HeldOut:
        """The network's logits for one pass over the batches."""
        return feeding.scores_of(batches, lambda rows: self._infer(rows)[0])

    @cached_property
    def _infer(self) -> Callable[..., Any]:
        return backend.compiled(partial(logits, self.network, training=False))

    # One step.

    def call(self, x: Any, training: bool = False) -> Tensor:
        (logit,) = logits(self.network, self._rows.cast(x), training=training)
        return self.posterior(logit)[:, None]

    def train_step(self, batch: Batch) -> Logs:
        def loss_of() -> tuple[Tensor, Scored]:
            scored = self.batch_loss(batch, training=True)
            return scored[0] + penalties(self._learning()), scored

        reseed_layers(self, self.seed, self.step)
        scored = backend.descend(self.optimizer, trainable(self._learning()), loss_of)
        self.step.assign_add(1)
        return self._log(batch, *scored)

    def test_step(self, batch: Batch) -> Logs:
        return self._log(batch, *self.batch_loss(batch, training=False))

    def _log(self, batch: Batch, loss: Tensor, p: Tensor, u: Tensor) -> Logs:
        self._track_loss(loss)
        labeled = ops.concatenate([ops.ones_like(p), ops.zeros_like(u)])[:, None]
        weight = None
        if "rows" in batch:  # a mixed batch: both sets of logits cover all of its rows
            weight = ops.cast(ops.concatenate([batch["labeled"], ~batch["labeled"]]), "float32")
        predicted = self.posterior(ops.concatenate([p, u]))[:, None]
        return self.compute_metrics(None, labeled, predicted, weight)

    def _track_loss(self, loss: Tensor) -> None:
        next(metric for metric in self.metrics if metric.name == "loss").update_state(loss)

    # The classifier.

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
        self._check_trained("to_classifier")
        valid = self._validated_on() if valid is None else valid
        data = feeding.for_calibration(valid, labels, self._encoder, self._rows).without_copies()
        prior = self.prior if prior is None else check_prior(prior)
        scorer = self._scorer(data.encoder)
        labeling = Labeling.of(scores_of(scorer, data), data, prior, self._trained_share())
        if warning := collapse_warning(labeling.held, self._posterior_of, prior=prior):
            progress.say(f"Warning: {warning}")
            labeling = replace(labeling, trained_share=None)  # its own border is not to be believed
        classifier = Classifier.calibrated(scorer, data, labeling, self._method_name())
        if self._calibrates if calibrate is None else calibrate:
            return classifier
        return replace(classifier, calibration=self._own_calibration(labeling.held, labeling.prior))

    def _method_name(self) -> str:
        return type(self).__name__

    def _check_trained(self, before: str) -> None:
        if not self.built or not self.step.numpy():
            raise PUError(f"The model must be trained before `{before}`. Call `fit` first.")

    def _scorer(self, encoder: Encoder) -> keras.Model:
        """A float32 copy of the network behind `encoder`, whose score rises with the posterior."""
        try:
            layers = [encoder.layer, self._network_copy()]
        except NotRebuildable as error:  # `fit` has warned of this
            layers = [encoder.layer, Unsavable(self.network, error)]
        layers += [keras.layers.Rescaling(-1.0, dtype="float32")] if self._sign < 0 else []
        return scorer_of(encoder.spec, *layers)

    def _posterior_of(self, scores: np.ndarray) -> np.ndarray:
        """The method's own probability for the scores of `_scorer`."""
        logit = ops.convert_to_tensor(self._sign * scores, "float32")
        return as_array(self.posterior(logit)).astype(np.float64)
