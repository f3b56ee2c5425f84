"""The second stage of the generative methods."""

from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.backends import backend
from pu_keras.data.drawn import Batch
from pu_keras.methods.model import Batches
from pu_keras.methods.tedn import PriorEstimating
from pu_keras.methods.terms import (
    Scored,
    Tensor,
    balanced_entropy,
    entropy,
    logits,
    mean,
    rows_in,
)
from pu_keras.utils.errors import PUError, check_choice


@keras.saving.register_keras_serializable("pu_keras")
class SecondStage(PriorEstimating):
    """P against a frozen generator's samples, and then against real rows. See `DGAN.second_stage`.

    A network that has only seen generated negatives ranks well, but calls many real ones positive.
    So after the warm-up, U without its top π share makes up three quarters of the negatives, and
    the surest of that share join P. π is estimated as in (TED)ⁿ.
    """

    _streams = (("positive", "unlabeled"), ("positive", "unlabeled", "negative"))
    _first_stage: str | None = None

    def __init__(
        self,
        network: keras.Layer,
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
        self._calibrates, self._warmup = not plain, None if plain else self.warmup_epochs
        for generator in self.generators:
            generator.trainable = False
        self.negative_below = self._state("negative_below", 0.0)
        self.positive_above = self._state("positive_above", 0.0)

    def _method_name(self) -> str:
        return self._first_stage or super()._method_name()

    def _trained_share(self) -> float | None:
        return 0.5 if self._warm else None

    def batch_loss(self, batch: Batch, training: bool) -> Scored:
        positive, unlabeled = batch["positive"], batch["unlabeled"]
        count = (rows_in(unlabeled) + 2) // 3 if self._warm else rows_in(unlabeled)
        negative, *generated = (
            ops.stop_gradient(sample(generator, count, self._seed(8 + i), False))
            for i, generator in enumerate(self.generators)
        )
        if generated and training:  # GenPU generates positives too
            positive = generated[0] if self.plain else ops.concatenate([positive, generated[0]])
        ranked = ops.stop_gradient(logits(self.network, unlabeled, training=False)[0])
        if not self._warm:
            p, n = logits(self.network, positive, negative, training=training)
            return balanced_entropy(p, n), p, ranked
        p, n, u = logits(self.network, positive, negative, unlabeled, training=training)
        return self._refined_loss(p, u, ranked, mean(entropy(n, 0))), p, ranked

    def _refined_loss(self, p: Tensor, u: Tensor, ranked: Tensor, generated: Any) -> Tensor:
        """`ranked` are U's logits without dropout or augmentation, which choose its rows."""
        taken = ops.concatenate([ops.ones_like(p, "bool"), ranked > self.positive_above])
        negative = 0.75 * mean(entropy(u, 0), ranked <= self.negative_below) + 0.25 * generated
        return (mean(entropy(ops.concatenate([p, u]), 1), taken) + negative) / 2

    def _end_epoch(self, training: Batches, held_out: Batches) -> None:
        if not self.plain and self.epoch.numpy() >= self.warmup_epochs:
            held = self._logits_of(held_out)
            self.discarded.assign(share := self._hidden_share(held))
            self.negative_below.assign(np.quantile(held.unlabeled, 1 - share))
            self.positive_above.assign(np.quantile(held.unlabeled, 1 - 0.9 * share))


def sample(generator: keras.Model, count: Any, seed: Any, training: bool) -> Tensor:
    """`count` float32 rows from standard normal noise."""
    noise = backend.normal([count, *generator.inputs[0].shape[1:]], seed)
    return ops.cast(generator(noise, training=training), "float32")
