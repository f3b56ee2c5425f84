"""Importing this registers every layer, loss, metric and method of the package with Keras."""

import pu_keras.classifier.classifier
import pu_keras.inputs.text.encoding
import pu_keras.losses
import pu_keras.metrics
import pu_keras.networks.jitter
import pu_keras.networks.rules
import pu_keras.networks.trees  # noqa: F401
from pu_keras.methods.registry import METHODS

METHOD_CLASSES = [entry.cls for entry in METHODS.values()]
