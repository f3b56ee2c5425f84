"""The second stage of the generative methods."""

from typing import Any

import keras
import tensorflow as tf

from pu_keras.classifier import Classifier
from pu_keras.data.batches import Batch
from pu_keras.data.pudata import PUData
from pu_keras.errors import PUError, check_choice
from pu_keras.methods.base import entropy, mean
from pu_keras.methods.engine import logits, rows_in
from pu_keras.methods.tedn import TEDn


@keras.saving.register_keras_serializable("pu_keras")
class SecondStage(TEDn):
    """P against a frozen generator's samples, then refined as in (TED)ⁿ. See `DGAN.second_stage`.

    A network that has only seen generated negatives ranks well, but calls many real ones positive.
    So after the warm-up, half of the negative loss comes from U without its top π share.
    """

    streams = (("positive", "unlabeled"), ("positive", "unlabeled", "negative"))

    def __init__(
        self,
        network: keras.layers.Layer,
        generators: list[keras.Model],
        *,
        plain: bool = False,
        **kwargs: Any,
    ):
        super().__init__(network, **kwargs)
        check_choice("plain", plain, (True, False))
        if plain and self.warmup_epochs != 2:
            raise PUError("`warmup_epochs` has no effect on a `plain` second stage.")
        self.generators, self.plain = list(generators), plain

    def _phase(self) -> int:
        return int(not self.plain and self.epoch.numpy() >= self.warmup_epochs)

    def batch_loss(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        positive, unlabeled = batch["positive"], batch["unlabeled"]
        negative, *generated = (
            tf.stop_gradient(sample(generator, rows_in(unlabeled), self._seed(8 + i), False))
            for i, generator in enumerate(self.generators)
        )
        if generated and training:  # GenPU generates positives too
            positive = generated[0] if self.plain else tf.concat([positive, generated[0]], 0)
        if self._traced_phase:
            p, n, u = logits(self.network, positive, negative, unlabeled, training=training)
            negative_loss = (mean(entropy(n, 0)) + self._negative_loss(u)) / 2
        else:
            p, n = logits(self.network, positive, negative, training=training)
            u = logits(self.network, unlabeled, training=False)[0]  # for metrics alone
            negative_loss = mean(entropy(n, 0))
        return (mean(entropy(p, 1)) + negative_loss) / 2, p, u

    def _end_epoch(self, training: tf.data.Dataset, validation: tf.data.Dataset | None) -> None:
        if not self.plain:
            super()._end_epoch(training, validation)

    def to_classifier(
        self, valid: PUData, *, prior: float | None = None, calibrate: bool | None = None
    ) -> Classifier:
        """As for any method, but a `plain` stage is by default not calibrated."""
        calibrate = not self.plain if calibrate is None else calibrate
        return super().to_classifier(valid, prior=prior, calibrate=calibrate)


def sample(generator: keras.Model, count: Any, seed: Any, training: bool) -> tf.Tensor:
    """`count` float32 rows from standard normal noise."""
    noise = tf.random.stateless_normal([count, *generator.inputs[0].shape[1:]], seed)
    return tf.cast(generator(noise, training=training), "float32")
