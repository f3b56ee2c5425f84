"""KerasTuner search spaces for every method, with an objective that needs no negatives."""

from pu_keras.tuning.hypermodel import OBJECTIVE, PUHyperModel

__all__ = ["OBJECTIVE", "PUHyperModel"]
