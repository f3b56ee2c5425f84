"""The base of the learners whose models are kernels and biases."""

from collections.abc import Sequence

import keras

from pu_keras.learners.base import Arrays, Learner


class DenseLearner(Learner):
    """A model is a kernel and a bias for each layer, with ReLU between the layers."""

    def layer(self, models: Sequence[Arrays], shape: tuple[int, ...], weight: float) -> keras.Layer:
        features = keras.Input(shape)
        outputs = []
        for model in models:
            x = features
            for kernel, bias in zip(model[::2], model[1::2], strict=True):
                last = kernel is model[-2]
                dense = keras.layers.Dense(kernel.shape[1], None if last else "relu")
                x = dense(x)
                factor = weight if last else 1
                dense.set_weights([kernel * factor, bias.ravel() * factor])
            outputs.append(x)
        return keras.Model(features, keras.layers.Add()(outputs) if outputs[1:] else outputs[0])
