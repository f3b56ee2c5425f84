"""The network and the training of the stored methods and checkpoints in tests/fixtures."""

import keras
import numpy as np
import toys

import pu_keras as pu

ROWS = toys.gaussians(12, seed=5)[0]


def network(inputs=2, outputs=1):
    """A small network whose first weights don't depend on Keras's random streams."""
    hidden = keras.layers.Dense(4, "tanh")
    model = keras.Sequential([keras.Input((inputs,)), hidden, keras.layers.Dense(outputs)])
    random = np.random.default_rng(0)
    model.set_weights([random.normal(0, 0.5, weight.shape) for weight in model.weights])
    return model


def fit(model, data, epochs=2, optimizer=None, **arguments):
    model.compile(optimizer or keras.optimizers.SGD(0.3), jit_compile=False)
    model.fit(data.batches(32, steps=10, seed=1), epochs=epochs, verbose=0, **arguments)
    return model


def fit_vpu(epochs, *callbacks):
    model, adam = pu.VPU(network(), weight=0.1, alpha=0.3), keras.optimizers.Adam(0.05)
    return fit(model, toys.case_control(), epochs, adam, callbacks=list(callbacks))


def fit_gan(epochs, *callbacks):
    gan = pu.DGAN(network(3, 2), network())
    gan.compile(jit_compile=False)
    batches = toys.case_control().batches(32, steps=10, seed=1)
    gan.fit(batches, epochs=epochs, callbacks=list(callbacks), verbose=0)
    return gan


FITS = {"vpu": fit_vpu, "gan": fit_gan}


def outputs(model):
    return np.ravel(model.generate(4, seed=0) if isinstance(model, pu.DGAN) else model(ROWS))
