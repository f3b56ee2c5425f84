"""Import this before `keras.saving.load_model` opens a file with our methods, losses or metrics.

Keras finds a class by its registered name, which it knows once the class's module is imported.
"""

import pu_keras.classifier.layers
import pu_keras.losses
import pu_keras.metrics  # noqa: F401
from pu_keras.methods.registry import METHODS

METHOD_CLASSES = [entry.cls for entry in METHODS.values()]
