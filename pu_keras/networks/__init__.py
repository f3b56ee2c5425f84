"""Ready networks. Each is a plain Keras model, and all but the generators return one logit."""

from pu_keras.networks.adversarial import discriminator, generator
from pu_keras.networks.classifiers import convnet, lenet, mlp, nnpu_mlp, vpu_convnet, vpu_mlp

__all__ = [
    "convnet",
    "discriminator",
    "generator",
    "lenet",
    "mlp",
    "nnpu_mlp",
    "vpu_convnet",
    "vpu_mlp",
]
