"""What the first stages of the generative methods share."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras.data.batches import Batch
from pu_keras.errors import PUError, check_choice, check_count, check_seed
from pu_keras.methods.base import Configured, entropy, mean
from pu_keras.methods.discriminator import has_batch_norm, verdict
from pu_keras.methods.engine import logits, rows_in
from pu_keras.methods.second_stage import SecondStage, sample
from pu_keras.methods.stepping import Logs
from pu_keras.networks.copying import float32_copy


class Adversarial(Configured):
    """A generator of negatives against a discriminator. Calling the model returns D(x).

    Args:
        generator: A Keras model from noise to rows, with a known input shape.
        discriminator: A Keras model from rows to one logit.
        least_squares: Use squared error on D's linear output in place of every cross-entropy.
        fresh_noise: Draw new noise for the generator's step, as Algorithm 1 does. By default that
            step reuses the generator's forward pass, which is faster.
    """

    def __init__(
        self,
        generator: keras.Model,
        discriminator: keras.layers.Layer,
        *,
        least_squares: bool = False,
        fresh_noise: bool = False,
        seed: int = 0,
        **kwargs: Any,
    ):
        super().__init__(seed=seed, **kwargs)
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

    def _discriminators(self) -> list[keras.layers.Layer]:
        return [self.discriminator]

    def _discriminator_loss(
        self, batch: Batch, fakes: list[tf.Tensor], training: bool
    ) -> tf.Tensor:
        raise NotImplementedError

    def _generator_loss(self, fakes: list[tf.Tensor], training: bool = False) -> tf.Tensor:
        return self._error(verdict(self.discriminator, fakes[0], training=training)[0], 1)

    def _error(self, logit: tf.Tensor, target: float) -> tf.Tensor:
        return mean(tf.square(logit - target) if self.least_squares else entropy(logit, target))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        output = logits(self.discriminator, tf.cast(x, "float32"), training=False)[0][:, None]
        return tf.clip_by_value(output, 0, 1) if self.least_squares else tf.sigmoid(output)

    def compile(
        self,
        discriminator_optimizer: Any = None,
        generator_optimizer: Any = None,
        *,
        jit_compile: bool = True,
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
        with self._scope():
            first = discriminator_optimizer or keras.optimizers.Adam(rate, beta_1=0.5)
            second = generator_optimizer or keras.optimizers.Adam(1e-3, beta_1=0.5, use_ema=True)
        self._compile(first, None, jit_compile, run_eagerly, steps_per_execution)
        del self._compile_arguments["metrics"]
        self.generator_optimizer = self._scaled(second)
        self._build_optimizers()

    def _build_networks(self, shape: tuple[int, ...]) -> None:
        for network in self._discriminators():
            self._check_logit("discriminator", network, shape)
        for network in self._generators():
            output = self._check_network("generator", network, network.inputs[0].shape[1:])
            if output != shape:
                raise PUError(f"`generator` must return rows of shape {shape}. Received: {output}")

    def _optimized(self) -> list[tuple[keras.Optimizer, list[keras.Variable]]]:
        sides = (
            (self.optimizer, self._discriminators()),
            (self.generator_optimizer, self._generators()),
        )
        return [(o, [v for n in networks for v in n.trainable_variables]) for o, networks in sides]

    def _fakes(self, batch: Batch, stream: int, training: bool) -> list[tf.Tensor]:
        count = rows_in(batch["negative" if "negative" in batch else "unlabeled"])
        return [
            sample(generator, count, self._seed(stream + i), training)
            for i, generator in enumerate(self._generators())
        ]

    def train_step(self, batch: Batch) -> Logs:
        self._reseed_layers()
        generator_tape = tf.GradientTape(watch_accessed_variables=False)
        with generator_tape:
            generator_tape.watch([variable.value for variable in self._optimized()[1][1]])
            fakes = self._fakes(batch, 0, training=True)

        with tf.GradientTape() as tape:
            d_loss = self._discriminator_loss(batch, fakes, training=True)
        self._descend(self.optimizer, tape, d_loss, self._discriminators())

        with generator_tape:  # D runs without dropout here
            fakes = self._fakes(batch, 2, training=True) if self.fresh_noise else fakes
            g_loss = self._generator_loss(fakes, training=True)
        self._descend(self.generator_optimizer, generator_tape, g_loss, self._generators())
        self.step.assign_add(1)
        return self._log(d_loss, g_loss)

    def test_step(self, batch: Batch) -> Logs:
        fakes = self._fakes(batch, 0, training=False)
        return self._log(self._discriminator_loss(batch, fakes, False), self._generator_loss(fakes))

    def _end_fit(self, training: tf.data.Dataset) -> None:
        optimizer, variables = self._optimized()[1]
        if _averages(optimizer):
            optimizer.finalize_variable_values(variables)
            for generator in filter(has_batch_norm, self._generators()):
                for i in range(50):  # its statistics were those of the last step's weights
                    sample(generator, 64, [self.seed, i], training=True)

    def _log(self, d_loss: tf.Tensor, g_loss: tf.Tensor) -> Logs:
        self._track_loss(d_loss)
        self._g_tracker.update_state(g_loss)
        return self.get_metrics_result()

    def generate(self, count: int, *, seed: int = 0) -> np.ndarray:
        """Samples of the generator, encoded like the rows of a batch."""
        starts = range(0, check_count("count", count), 256)
        parts = [sample(self.generator, 256, [check_seed(seed), i], False) for i in starts]
        return np.concatenate(parts)[:count]

    def second_stage(
        self,
        network: keras.layers.Layer,
        *,
        plain: bool = False,
        prior: float | None = None,
        warmup_epochs: int = 2,
    ) -> SecondStage:
        """The model that trains `network` on P against samples of the generator as it is now.

        After `warmup_epochs` it also trains on the real rows of U that it ranks as negative, and
        `to_classifier` calibrates it. The paper's `plain` version does neither.
        """
        if not self.built or not self.step.numpy():
            raise PUError("The generator must be trained before `second_stage`. Call `fit` first.")
        return self._next_stage(network, prior, plain=plain, warmup_epochs=warmup_epochs)

    def _next_stage(
        self, network: keras.layers.Layer, prior: float | None = None, **options: Any
    ) -> SecondStage:
        prior = getattr(self, "prior", None) if prior is None else prior
        with self._scope():
            frozen = [float32_copy(g, g.inputs[0].shape[1:]) for g in self._generators()]
            stage = SecondStage(network, frozen, prior=prior, seed=self.seed, **options)
        stage._encoder = self._encoder
        return stage


def _averages(optimizer: Any) -> bool:
    return bool(getattr(getattr(optimizer, "inner_optimizer", optimizer), "use_ema", False))
