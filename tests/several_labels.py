"""A check of several labels at once, which the tests run on each back end."""

import keras
import numpy as np
import pytest

import pu_keras as pu


def check_tagger(folder):
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 3)).astype("float32")
    truth = x > [0.0, 0.5, 1.0]
    labels, prior = truth & (random.random(x.shape) < 0.2), truth.mean(axis=0)
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(3, kernel_initializer="zeros")])
    metrics = [pu.metrics.PUAUC(), pu.metrics.EstimatedAccuracy(prior)]
    model.compile(keras.optimizers.Adam(0.1), pu.losses.NNPU(prior), metrics=metrics)
    model.fit(x, labels, batch_size=250, epochs=8, verbose=0)
    model.save(folder / "tagger.keras")
    model = keras.saving.load_model(folder / "tagger.keras")

    right = (model.predict(x, batch_size=3000, verbose=0) > 0) == truth
    assert right.mean(axis=0).min() > 0.93
    logs = model.evaluate(x, labels, batch_size=250, verbose=0, return_dict=True)
    assert logs["estimated_accuracy"] == pytest.approx(right.mean(), abs=0.03)
    assert logs["pu_auc"] == pytest.approx(np.mean(1 - prior / 2), abs=0.03)  # a perfect ranking's

    logits = 3 * x[:200]
    for make in (pu.losses.UPU, lambda _: pu.losses.VPU()):
        alone = [float(make(p)(labels[:200, k], logits[:, k])) for k, p in enumerate(prior)]
        assert float(make(prior)(labels[:200], logits)) == pytest.approx(np.mean(alone), abs=1e-5)


def check_probabilities_are_refused():
    """A sigmoid or a softmax is found behind layers that make no logits of its values."""
    dense, layers = keras.layers.Dense, keras.layers
    heads = [
        lambda x: layers.Concatenate()([dense(1)(x), dense(1, "sigmoid")(x)]),
        lambda x: layers.Flatten()(layers.Reshape((1, 2))(dense(2, "softmax")(x))),
        lambda x: layers.Identity(dtype="float32")(dense(2, "sigmoid", dtype="mixed_bfloat16")(x)),
        lambda x: layers.GlobalMaxPooling1D()(dense(2, "sigmoid")(layers.Reshape((2, 1))(x))),
        lambda x: layers.GlobalAveragePooling1D()(dense(2, "sigmoid")(layers.Reshape((2, 1))(x))),
        lambda x: layers.Average()([dense(2, "sigmoid")(x), dense(2, "softmax")(x)]),
    ]
    rows, labels = np.arange(16.0).reshape(8, 2), np.arange(16).reshape(8, 2) % 3 == 0

    def around(head):
        given = keras.Input((2,))
        return keras.Model(given, head(given))

    for head in heads:
        model = around(head)
        model.compile("sgd", pu.losses.NNPU([0.4, 0.4]))
        with pytest.raises(ValueError, match="Received: a probability"):
            model.fit(rows, labels, verbose=0)
    method = pu.NNPU(around(lambda x: layers.Flatten()(dense(1, "sigmoid")(x))), 0.4)
    method.compile("sgd")
    with pytest.raises(ValueError, match="Received: a probability"):
        method.fit(rows, labels[:, 0], verbose=0)

    logits = [
        lambda x: layers.Flatten()(dense(2)(x) * dense(2, "sigmoid")(x)),
        lambda x: dense(2)(x) + dense(2, "sigmoid")(x),
        lambda x: (dense(2, "sigmoid")(x) + -0.5) / 0.1,
    ]
    for model in map(around, logits):
        model.compile("sgd", pu.losses.NNPU([0.4, 0.4]))
        assert np.isfinite(model.fit(rows, labels, verbose=0).history["loss"][0])
