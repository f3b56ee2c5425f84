"""Ready networks. Each is a plain Keras model, and all but the generators return one logit."""

from pu_keras.networks.adversarial import discriminator, generator
from pu_keras.networks.classifiers import convnet, lenet, mlp, nnpu_mlp, vpu_convnet, vpu_mlp
from pu_keras.networks.pretrained import backbone

__all__ = [
    "backbone",
    "convnet",
    "discriminator",
    "generator",
    "lenet",
    "mlp",
    "nnpu_mlp",
    "vpu_convnet",
    "vpu_mlp",
]
