"""The base of the learners whose models are kernels and biases."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import keras
import numpy as np

from pu_keras.training.learners.base import Arrays, Learner

_ACTIVATIONS = {"relu": lambda x: np.maximum(x, 0), "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2}


@dataclass(frozen=True)
class DenseLearner(Learner):
    """A model is a kernel and a bias for each layer, with `activation` between the layers."""

    activation: Literal["relu", "silu"] = field(default="relu", kw_only=True)

    def layer(self, models: Sequence[Arrays], shape: tuple[int, ...], weight: float) -> keras.Layer:
        features = keras.Input(shape)
        if len(models[0]) == 2:  # a sum of linear models is one linear model
            models = [[np.sum(arrays, axis=0) for arrays in zip(*models, strict=True)]]
        outputs = []
        for model in models:
            x = features
            for kernel, bias in zip(model[::2], model[1::2], strict=True):
                last = kernel is model[-2]
                activation = None if last else self.activation
                dense = keras.layers.Dense(kernel.shape[1], activation, kernel_initializer="zeros")
                x = dense(x)
                factor = weight if last else 1
                dense.set_weights([kernel * factor, bias.ravel() * factor])
            outputs.append(x)
        return keras.Model(features, keras.layers.Add()(outputs) if outputs[1:] else outputs[0])

    def predict(self, model: Arrays, x: Any) -> np.ndarray:
        for i in range(0, len(model), 2):
            x = (_ACTIVATIONS[self.activation](x) if i else x) @ model[i] + model[i + 1]
        return x[:, 0]
