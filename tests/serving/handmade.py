"""Classifiers whose probabilities can be worked out by hand."""

import keras
import numpy as np

import pu_keras as pu
from pu_keras.classifier.scorer import Scorer
from pu_keras.data.inputs.encoding import keras_inputs
from pu_keras.data.inputs.text.spec import TextSpec
from pu_keras.estimates.calibration import Calibration
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.scores import HeldOut


def classifier(spec, score):
    """Its probability is the sigmoid of `score`."""
    inputs = keras_inputs(spec, "raw")
    labeling = Labeling(HeldOut(np.arange(5.0), np.arange(5.0) - 3), 0.4, True)
    identity = Calibration((-20.0, 20.0), (-20.0, 20.0))
    return pu.Classifier(Scorer(keras.Model(inputs, score(inputs)), spec), spec, labeling, identity)


def total():
    return keras.layers.Dense(1, kernel_initializer="ones")


def prize_counter():
    """A document's score is how often it says "prize"."""
    counts = keras.layers.TextVectorization(output_mode="count", vocabulary=["prize"])
    return classifier(TextSpec(), lambda texts: keras.ops.cast(counts(texts)[:, 1:], "float32"))
