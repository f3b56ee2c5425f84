"""GenPU (Hou et al. 2018)."""

from collections.abc import Sequence
from typing import Any

import keras

from pu_keras.data.drawn import Batch
from pu_keras.methods.adversarial import Adversarial
from pu_keras.methods.discriminator import critic_logits, verdict
from pu_keras.methods.terms import (
    Tensor,
)
from pu_keras.networks.copying import fresh_copy
from pu_keras.utils.errors import check_positive, check_prior


@keras.saving.register_keras_serializable("pu_keras")
class GenPU(Adversarial):
    """Two generators and three discriminators. The pair given is G_n and D_u; the rest are copies.

    D_p tells P from G_p's samples, D_n tells P from G_n's, and D_u tells U from both, weighted π
    and 1 − π. G_p fools D_p and D_u. G_n fools D_u and helps D_n, which pushes it away from P.

    Args:
        lambda_p, lambda_n, lambda_u: The weights of the games with D_p, D_n and D_u.
        **kwargs: `least_squares`, `fresh_noise` and `seed`.

    >>> from pu_keras import networks
    >>> GenPU(networks.generator((2,)), networks.discriminator((2,)), prior=0.4).compile()
    """

    prior: float

    def __init__(
        self,
        generator: keras.Model,
        discriminator: keras.Layer,
        prior: float,
        *,
        lambda_p: float = 1.0,
        lambda_n: float = 1.0,
        lambda_u: float = 1.0,
        **kwargs: Any,
    ):
        super().__init__(generator, discriminator, **kwargs)
        self.prior = check_prior(prior)
        self.lambda_p = check_positive("lambda_p", lambda_p)
        self.lambda_n = check_positive("lambda_n", lambda_n, allow_zero=True)
        self.lambda_u = check_positive("lambda_u", lambda_u)
        self.positive_generator = fresh_copy(generator)
        self.positive_discriminator = fresh_copy(discriminator)
        self.negative_discriminator = fresh_copy(discriminator)

    def _generators(self) -> list[keras.Model]:
        return [self.generator, self.positive_generator]

    def _networks(self) -> list[keras.Layer]:
        return [self.discriminator, self.positive_discriminator, self.negative_discriminator]

    def _discriminator_loss(self, batch: Batch, fakes: list[Tensor], training: bool) -> Tensor:
        d_u, d_p, d_n = self._networks()
        real, *generated = critic_logits(d_u, batch["unlabeled"], *fakes, training=training)
        loss = self.lambda_u * (self._error(real, 1) + self._mixture(generated, 0))
        games = ((1 - self.prior) * self.lambda_n, d_n), (self.prior * self.lambda_p, d_p)
        for (weight, network), rows in zip(games, fakes, strict=True):
            real, fake = critic_logits(network, batch["positive"], rows, training=training)
            loss += weight * (self._error(real, 1) + self._error(fake, 0))
        return loss

    def _generator_loss(self, fakes: list[Tensor], training: bool = False) -> Tensor:
        d_u, d_p, d_n = self._networks()
        helping = self._error(verdict(d_n, fakes[0], training=training)[0], 0)
        fooling = self._error(verdict(d_p, fakes[1], training=training)[0], 1)
        return (
            self.lambda_u * self._mixture(verdict(d_u, *fakes, training=training), 1)
            + (1 - self.prior) * self.lambda_n * helping
            + self.prior * self.lambda_p * fooling
        )

    def _mixture(self, generated: Sequence[Tensor], target: float) -> Tensor:
        negative, positive = (self._error(logit, target) for logit in generated)
        return (1 - self.prior) * negative + self.prior * positive
