"""D-GAN (Chiaroni et al. 2020), and the plain GANs that its paper compares it with."""

import warnings
from typing import Any

import keras

from pu_keras.data.drawn import Batch
from pu_keras.methods.adversarial import Adversarial
from pu_keras.methods.discriminator import critic_logits, has_batch_norm
from pu_keras.methods.supervised import WITH_NEGATIVES
from pu_keras.methods.terms import (
    Tensor,
)
from pu_keras.utils.errors import check_positive


@keras.saving.register_keras_serializable("pu_keras")
class DGAN(Adversarial):
    """D descends H(D(U), 1) + H(D(G(z)), 0) + w·H(D(P), 0), so G learns the negatives alone.

    Args:
        positive_weight: w. With the paper's 1, a share max(0, 2π − 1) of the samples is positive.
            Any w ≥ π/(1 − π) removes them.
        **kwargs: `least_squares`, `fresh_noise` and `seed`.

    >>> from pu_keras import networks
    >>> gan = DGAN(networks.generator((2,)), networks.discriminator((2,)))
    >>> gan.generate(3).shape
    (3, 2)
    """

    def __init__(
        self,
        generator: keras.Model,
        discriminator: keras.Layer,
        *,
        positive_weight: float = 1.0,
        **kwargs: Any,
    ):
        super().__init__(generator, discriminator, **kwargs)
        self.positive_weight = check_positive("positive_weight", positive_weight)
        if isinstance(discriminator, keras.Layer) and has_batch_norm(discriminator):
            warnings.warn(
                "Batch normalization in the discriminator defeats D-GAN: it tells the positives "
                "in P from those in U by their batch. Use spectral or layer normalization.",
                stacklevel=2,
            )

    def _discriminator_loss(self, batch: Batch, fakes: list[Tensor], training: bool) -> Tensor:
        rows = batch["unlabeled"], fakes[0], batch["positive"]
        u, fake, p = critic_logits(self.discriminator, *rows, training=training)
        return self._error(u, 1) + self._error(fake, 0) + self.positive_weight * self._error(p, 0)


@keras.saving.register_keras_serializable("pu_keras")
class PGAN(Adversarial):
    """D descends H(D(U), 1) + H(D(G(z)), 0). G learns all of U, so it must stop early.

    >>> from pu_keras import networks
    >>> PGAN(networks.generator((2,)), networks.discriminator((2,))).compile()
    """

    def _discriminator_loss(self, batch: Batch, fakes: list[Tensor], training: bool) -> Tensor:
        rows = batch["negative" if "negative" in batch else "unlabeled"]
        real, fake = critic_logits(self.discriminator, rows, fakes[0], training=training)
        return self._error(real, 1) + self._error(fake, 0)


@keras.saving.register_keras_serializable("pu_keras")
class PNGAN(PGAN):
    """A supervised reference, not a PU method: PGAN on `data.batches(negative=...)`.

    >>> from pu_keras import networks
    >>> PNGAN(networks.generator((2,)), networks.discriminator((2,))).compile()
    """

    _streams = WITH_NEGATIVES
