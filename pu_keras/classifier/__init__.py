"""The trained product, and its folder on disk."""

from pu_keras.classifier.classifier import Classifier

__all__ = ["Classifier"]
