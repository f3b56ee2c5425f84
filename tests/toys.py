"""Small problems whose answers are known."""

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

import pu_keras as pu


def gaussians(n, prior=0.4, gap=4.0, seed=0):
    """Unit Gaussians whose means lie `gap` apart on the first axis, and which rows are positive."""
    random = np.random.default_rng(seed)
    y = random.random(n) < prior
    x = random.normal(size=(n, 2))
    x[:, 0] += np.where(y, gap / 2, -gap / 2)
    return x.astype(np.float32), y


def posterior(x, prior=0.4, gap=4.0):
    return 1 / (1 + (1 - prior) / prior * np.exp(-gap * x[:, 0]))


def case_control(n_positive=600, n_unlabeled=2000, prior=0.4, gap=4.0, seed=0):
    positive = gaussians(n_positive, 1.0, gap, seed + 100)[0]
    return pu.PUData.from_arrays(positive, gaussians(n_unlabeled, prior, gap, seed)[0])


def batches(steps, size=32, negative=False, names=None):
    """The Gaussians as a data set of PU batches that is quicker to make than `PUData.batches`.

    With `names`, a row is a dict of its two features.
    """
    priors = {"positive": 1.0, "unlabeled": 0.4} | ({"negative": 0.0} if negative else {})
    found = {}
    for seed, (side, prior) in enumerate(priors.items(), 10):
        x = gaussians(steps * size, prior, seed=seed)[0].reshape(steps, size, 2)
        found[side] = dict(zip(names, np.split(x, 2, axis=2), strict=True)) if names else x
    return tf.data.Dataset.from_tensor_slices(found)


def linear(kernel=(1.0, 0.0), bias=0.0):
    """A network with the given weights: by default the logit is the first feature."""
    network = keras.Sequential([keras.Input((len(kernel),)), keras.layers.Dense(1)])
    network.set_weights([np.array(kernel)[:, None], np.array([bias])])
    return network


def customers(n, seed=0):
    """A table, and which rows are positive: those on the gold plan or with a large amount."""
    random = np.random.default_rng(seed)
    plan, amount = (
        random.choice(["basic", "plus", "gold"], n, p=[0.45, 0.4, 0.15]),
        random.gamma(2, 50, n),
    )
    y = (plan == "gold") | (amount > 150)
    table = pd.DataFrame(
        {
            "id": [f"C{seed}-{i:05}" for i in range(n)],
            "plan": plan,
            "amount": amount.round(2),
            "age": np.where(random.random(n) < 0.1, np.nan, random.integers(18, 80, n)),
            "joined": np.datetime64("2020-01-01") + random.integers(0, 1500, n),
            "fraud": (y & (random.random(n) < 0.5)).astype(int),
        }
    )
    return table, y


def bars(n, prior=0.4, side=12, channels=1, seed=0):
    """Noisy uint8 images with a bar: upright in the positives, lying in the others."""
    random = np.random.default_rng(seed)
    y = random.random(n) < prior
    images = random.integers(0, 80, (n, side, side, channels), np.uint8)
    for image, upright, at in zip(images, y, random.integers(3, side - 4, n), strict=True):
        (image.swapaxes(0, 1) if upright else image)[at : at + side // 6] = 255
    return images, y
