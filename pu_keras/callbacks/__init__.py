"""Callbacks for `fit`: resuming, and pictures of what a GAN learns."""

from pu_keras.callbacks.checkpoint import Checkpoint
from pu_keras.callbacks.pictures import DiscriminatorHistogram, GeneratedSamples

__all__ = ["Checkpoint", "DiscriminatorHistogram", "GeneratedSamples"]
