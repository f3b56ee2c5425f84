"""What the first stages of the generative methods share."""

from functools import partial
from typing import Any, NoReturn

import keras
import numpy as np
from keras import ops

from pu_keras.backends import backend
from pu_keras.backends.steps import as_array, loss_scaled, reseed_layers
from pu_keras.data.drawn import Batch
from pu_keras.methods import checks
from pu_keras.methods.base import Method
from pu_keras.methods.discriminator import has_batch_norm, verdict
from pu_keras.methods.model import Batches, Logs, trainable
from pu_keras.methods.rows import RowForm
from pu_keras.methods.second_stage import SecondStage, sample
from pu_keras.methods.terms import (
    Tensor,
    entropy,
    logits,
    mean,
    penalties,
    rows_in,
)
from pu_keras.networks.copying import float32_copy
from pu_keras.utils.errors import PUError, check_choice, check_count, check_seed


class Adversarial(Method):
    """A generator of negatives against a discriminator. Calling the model returns D(x).

    Args:
        generator: A Keras model from noise to rows, with a known input shape.
        discriminator: A Keras model from rows to one logit.
        least_squares: Use squared error on D's linear output in place of every cross-entropy.
        fresh_noise: Draw new noise for the generator's step, as Algorithm 1 does. By default that
            step reuses the generator's forward pass, which is faster.
    """

    _generative = True

    def __init__(
        self,
        generator: keras.Model,
        discriminator: keras.Layer,
        *,
        least_squares: bool = False,
        fresh_noise: bool = False,
        **kwargs: Any,
    ):
        super().__init__(generator, **kwargs)
        check_choice("least_squares", least_squares, (True, False))
        check_choice("fresh_noise", fresh_noise, (True, False))
        if not getattr(generator, "inputs", None):
            raise PUError(
                "`generator` must be a Keras model that starts with keras.Input(noise_shape)."
            )
        self.generator, self.discriminator = generator, discriminator
        self.least_squares, self.fresh_noise = least_squares, fresh_noise
        self._g_tracker = keras.metrics.Mean("generator_loss", dtype="float32")

    def _generators(self) -> list[keras.Model]:
        """The generator of negatives, and then any generator of positives."""
        return [self.generator]

    def _networks(self) -> list[keras.Layer]:
        """The discriminators."""
        return [self.discriminator]

    def _discriminator_loss(self, batch: Batch, fakes: list[Tensor], training: bool) -> Tensor:
        raise NotImplementedError

    def _generator_loss(self, fakes: list[Tensor], training: bool = False) -> Tensor:
        return self._error(verdict(self.discriminator, fakes[0], training=training)[0], 1)

    def _error(self, logit: Tensor, target: float) -> Tensor:
        return mean(ops.square(logit - target) if self.least_squares else entropy(logit, target))

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        output = logits(self.discriminator, ops.cast(x, "float32"), training=False)[0][:, None]
        return ops.clip(output, 0, 1) if self.least_squares else ops.sigmoid(output)

    def compile(  # type: ignore[override]
        self,
        discriminator_optimizer: Any = None,
        generator_optimizer: Any = None,
        *,
        jit_compile: bool | str = "auto",
        run_eagerly: bool = False,
        steps_per_execution: int = 1,
    ) -> None:
        """The optimizers are by default Adam with β₁ = 0.5, at 1e-3 (2e-4 for D on images).

        If G's has `use_ema=True`, as the default has, `fit` ends with the moving average of the
        generator's weights.
        """
        if _averages(discriminator_optimizer):
            raise PUError("`use_ema` is for `generator_optimizer`. The discriminator's has it.")
        if generator_optimizer is discriminator_optimizer and isinstance(
            generator_optimizer, keras.Optimizer
        ):
            raise PUError(
                "The generator and the discriminator each need an optimizer of their own."
            )
        # On vectors, a slower discriminator lets the generator collapse to a few spots.
        rate = 2e-4 if len(self.generator.outputs[0].shape) == 4 else 1e-3
        with backend.scope(self._strategy):
            first = discriminator_optimizer or keras.optimizers.Adam(rate, beta_1=0.5)
            second = generator_optimizer or keras.optimizers.Adam(1e-3, beta_1=0.5, use_ema=True)
            self.generator_optimizer = loss_scaled(second, self)
        super().compile(
            first,
            jit_compile=jit_compile,
            run_eagerly=run_eagerly,
            steps_per_execution=steps_per_execution,
        )

    def _build_networks(self) -> None:
        shape = self._rows.shape
        if isinstance(shape, dict):
            raise PUError(
                f"{type(self).__name__} generates rows, so a row must be one tensor of floats. "
                f"Received the named inputs {sorted(shape)}. Use a method such as nnPU."
            )
        for network in self._networks():
            checks.check_logit("discriminator", network, self._rows)
        for network in self._generators():
            output = checks.output_shape("generator", network, RowForm.of(network.inputs[0]))
            if output != shape:
                raise PUError(f"`generator` must return rows of shape {shape}. Received: {output}")

    def _optimized(self) -> list[tuple[keras.Optimizer, list[keras.Variable]]]:
        return [*super()._optimized(), (self.generator_optimizer, trainable(self._generators()))]

    def _fakes(self, batch: Batch, stream: int, training: bool) -> list[Tensor]:
        count = rows_in(batch["negative" if "negative" in batch else "unlabeled"])
        return [
            sample(generator, count, self._seed(stream + i), training)
            for i, generator in enumerate(self._generators())
        ]

    def train_step(self, batch: Batch) -> Logs:
        """D's update lies inside G's, so that one pass through G serves both."""
        for_d, for_g = self._optimized()

        def discriminator_loss(fakes: list[Tensor]) -> tuple[Tensor, Tensor]:
            loss = self._discriminator_loss(batch, fakes, training=True)
            return loss + penalties(self._networks()), loss

        def generator_loss() -> tuple[Tensor, tuple[Tensor, Tensor]]:
            fakes = self._fakes(batch, 0, training=True)
            fixed = [ops.stop_gradient(rows) for rows in fakes]
            d_loss = backend.descend(*for_d, partial(discriminator_loss, fixed))
            fakes = self._fakes(batch, 2, training=True) if self.fresh_noise else fakes
            loss = self._generator_loss(fakes, training=True)  # D runs without dropout here
            return loss + penalties(self._generators()), (d_loss, loss)

        reseed_layers(self, self.seed, self.step)
        losses = backend.descend(*for_g, generator_loss)
        self.step.assign_add(1)
        return self._log_both(*losses)

    def test_step(self, batch: Batch) -> Logs:
        fakes = self._fakes(batch, 0, training=False)
        d_loss = self._discriminator_loss(batch, fakes, training=False)
        return self._log_both(d_loss, self._generator_loss(fakes))

    def _end_fit(self, training: Batches) -> None:
        optimizer, variables = self._optimized()[1]
        if _averages(optimizer):
            optimizer.finalize_variable_values(variables)
            for generator in filter(has_batch_norm, self._generators()):
                for i in range(50):  # its statistics were those of the last step's weights
                    sample(generator, 64, backend.stream(self.seed, i), training=True)

    def _log_both(self, d_loss: Tensor, g_loss: Tensor) -> Logs:
        self._track_loss(d_loss)
        self._g_tracker.update_state(g_loss)
        return self.get_metrics_result()

    def generate(self, count: int, *, seed: int = 0) -> np.ndarray:
        """Samples of the generator, encoded like the rows of a batch."""
        starts = range(0, check_count("count", count), 256)
        seeds = [backend.stream(check_seed(seed), start) for start in starts]
        parts = [as_array(sample(self.generator, 256, seed, False)) for seed in seeds]
        return np.concatenate(parts)[:count]

    def to_classifier(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refuses, since a GAN's classifier comes from its second stage."""
        raise PUError("A GAN has no classifier. Train its `second_stage`, and ask that for one.")

    def second_stage(
        self,
        network: keras.Layer,
        *,
        plain: bool = False,
        prior: float | None = None,
        warmup_epochs: int = 2,
    ) -> SecondStage:
        """The model that trains `network` on P against samples of the generator as it is now.

        After `warmup_epochs` it also trains on the real rows of U that it ranks as negative, and
        `to_classifier` calibrates it. The paper's `plain` version does neither.
        """
        self._check_trained("second_stage")
        return self._next_stage(network, prior, plain=plain, warmup_epochs=warmup_epochs)

    def _next_stage(
        self, network: keras.Layer, prior: float | None = None, **options: Any
    ) -> SecondStage:
        prior = self.prior if prior is None else prior
        with backend.scope(self._strategy):
            frozen = [float32_copy(g, RowForm.of(g.inputs[0]).zeros(1)) for g in self._generators()]
            stage = SecondStage(network, frozen, prior=prior, seed=self.seed, **options)
        stage._encoder, stage._first_stage = self._encoder, self._method_name()
        return stage


def _averages(optimizer: Any) -> bool:
    return bool(getattr(getattr(optimizer, "inner_optimizer", optimizer), "use_ema", False))
