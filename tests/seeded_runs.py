"""Short seeded runs, written against the first release's public names.

tests/fixtures/write.py records what a release makes of them, and test_compatibility.py holds
today's code against that. Every setting is spelled out, so a new default changes nothing here.
"""

from functools import partial

import keras
import numpy as np
import toys

import pu_keras as pu

ROWS = toys.gaussians(12, seed=5)[0]

METHODS = {
    "upu": partial(pu.UPU, prior=0.4, surrogate="sigmoid"),
    "nnpu": partial(pu.NNPU, prior=0.7, beta=0.0, gamma=0.5, surrogate="sigmoid"),
    "vpu": partial(pu.VPU, regularizer="mixup", weight=0.1, alpha=0.3),
    "dist-pu warm-up": partial(pu.DistPU, prior=0.4, entropy_weight=0.0, warmup_epochs=3),
    "tedn warm-up": partial(pu.TEDn, prior=0.4, warmup_epochs=3),
}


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


def fitted_method(name):
    model = fit(METHODS[name](network(), seed=2), toys.case_control())
    return np.ravel(model(ROWS))


def fitted_gan():
    gan = pu.DGAN(network(3, 2), network(), positive_weight=1.0, seed=2)
    gan.compile(keras.optimizers.SGD(0.1), keras.optimizers.SGD(0.1), jit_compile=False)
    gan.fit(toys.case_control().batches(32, steps=10, seed=1), epochs=2, verbose=0)
    return gan


def both_stages():
    gan = fitted_gan()
    second = fit(gan.second_stage(network(), plain=True), toys.case_control())
    return np.concatenate([np.ravel(gan.generate(4, seed=0)), np.ravel(second(ROWS))])


def train_vpu(data, **arguments):
    return pu.train(
        data,
        method="vpu",
        prior=0.35,
        seed=3,
        network=lambda shape: network(shape[0]),
        epochs=3,
        batch_size=32,
        learning_rate=0.02,
        options={"weight": 0.1, "alpha": 0.3},
        precision="float32",
        **arguments,
    )


def trained_on_arrays():
    classifier = pu.train(
        toys.case_control(200, 400),
        method="upu",
        prior=0.4,
        seed=3,
        network=lambda shape: network(shape[0]),
        epochs=2,
        batch_size=32,
        learning_rate=0.02,
        options={"surrogate": "sigmoid"},
        precision="float32",
        verbose=False,
    )
    return classifier.predict_proba(ROWS)


def estimated_prior():
    positive, unlabeled = toys.gaussians(500, 1.0, seed=1)[0], toys.gaussians(2000, seed=2)[0]
    return np.array([pu.estimate_prior(positive[:, 0], unlabeled[:, 0]).estimate])


RUNS = {
    **{f"fit {name}": partial(fitted_method, name) for name in METHODS},
    "fit dgan": both_stages,
    "train upu": trained_on_arrays,
    "estimate_prior": estimated_prior,
}
