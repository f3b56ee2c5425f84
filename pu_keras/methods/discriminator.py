"""D-GAN's discriminator, trained alone (Figs. 6 and 7 of its paper)."""

import keras
from keras import ops

from pu_keras.data.drawn import Batch
from pu_keras.methods.base import Method
from pu_keras.methods.terms import (
    Scored,
    Tensor,
    entropy,
    logits,
    mean,
)
from pu_keras.utils.internals import sublayers

_DROPOUTS = keras.layers.Dropout, keras.layers.GaussianDropout, keras.layers.AlphaDropout


@keras.saving.register_keras_serializable("pu_keras")
class PUDiscriminator(Method):
    """H(D(U), 1) + H(D(P), 0), without a generator.

    D = sigmoid(network) tends to 1 on negatives and to π/(1+π) on positives. Calling the model
    returns 1 − D, which rises with the chance of being positive like every other method's output.

    >>> model = PUDiscriminator(keras.layers.Dense(1))
    >>> round(float(model.objective(ops.zeros(8), ops.zeros(8))), 3)
    1.386
    """

    _sign = -1.0

    def objective(self, positive: Tensor, unlabeled: Tensor) -> Tensor:
        return mean(entropy(unlabeled, 1)) + mean(entropy(positive, 0))

    def batch_loss(self, batch: Batch, training: bool) -> Scored:
        p, u = critic_logits(self.network, batch["positive"], batch["unlabeled"], training=training)
        return self.objective(p, u), p, u

    def posterior(self, logit: Tensor) -> Tensor:
        return ops.sigmoid(-logit)


def has_batch_norm(network: keras.Layer) -> bool:
    return any(isinstance(layer, keras.layers.BatchNormalization) for layer in sublayers(network))


def verdict(network: keras.Layer, *fakes: Tensor, training: bool) -> list[Tensor]:
    """A discriminator's logits for the generator's step: as in its own, but without dropout."""
    if not training or not has_batch_norm(network):
        return logits(network, *fakes, training=False)
    rates = {d: d.rate for d in sublayers(network) if isinstance(d, _DROPOUTS) and d.rate}
    try:
        for layer in rates:
            layer.rate = 0.0
        return critic_logits(network, *fakes, training=True)
    finally:
        for layer, rate in rates.items():
            layer.rate = rate


def critic_logits(network: keras.Layer, *batches: Tensor, training: bool) -> list[Tensor]:
    """A discriminator's logits. Batch norm sees each minibatch alone, as in the paper.

    Otherwise one pass serves all, which is faster and normalizes spectra once a step.
    """
    if training and has_batch_norm(network):
        return [logits(network, batch, training=True)[0] for batch in batches]
    return logits(network, *batches, training=training)
