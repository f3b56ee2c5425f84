"""The fast forms of stock layers give Keras's own outputs and gradients."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import layers

import pu_keras as pu
from pu_keras.backends import kernels
from pu_keras.backends.kernels import winograd
from pu_keras.utils.internals import sublayers

pytestmark = pytest.mark.slow

SLOW_OPS = {"Conv2DBackpropInput", "Conv2DBackpropFilter", "MaxPoolGrad"}


def outputs_and_gradients(network, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = network(x, training=True)
        loss = tf.reduce_sum(y * normal(*y.shape).astype(np.float32))
    return [
        y,
        *tape.gradient(loss, [x, *network.trainable_variables]),
        *map(tf.identity, network.weights),
    ]


def assert_like_stock(network, x, xla=False):
    start, x = network.get_weights(), tf.constant(x, "float32")
    expected = outputs_and_gradients(network, x)
    network.set_weights(start)
    if xla:
        found = kernels.compiled(lambda x: outputs_and_gradients(network, x), sublayers(network))(x)
    else:
        with kernels.lowered(sublayers(network)):
            found = outputs_and_gradients(network, x)
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=2e-4 * np.abs(b).max() + 1e-6)
    assert not any("call" in vars(layer) for layer in sublayers(network))


def built(shape, *stack):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input(shape), *stack])


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@given(st.integers(1, 5), st.integers(0, 30))
def test_winograd_transforms_give_a_correlation(taps, more):
    a, g, b = winograd.transforms(taps + more, taps)
    x, w = normal(taps + more), np.arange(1.0, taps + 1)
    np.testing.assert_allclose(a @ ((g @ w) * (b @ x)), np.correlate(x, w), atol=1e-9)


@settings(max_examples=20)
@given(
    pairs(5, 13),
    pairs(1, 5),
    pairs(1, 3),
    st.sampled_from([1, 3, 40]),
    st.sampled_from(["same", "valid"]),
    st.booleans(),
)
def test_convolutions(sides, kernel, strides, channels, padding, transposed):
    kind = layers.Conv2DTranspose if transposed else layers.Conv2D
    network = built((*sides, channels), kind(channels, kernel, strides, padding, activation="tanh"))
    with pytest.MonkeyPatch.context() as patch:  # so few rows would never be worth it
        patch.setattr(winograd, "cost", lambda *_: 0)
        assert_like_stock(network, normal(2, *sides, channels))


@settings(max_examples=12)
@given(pairs(6, 13), st.sampled_from(["same", "valid"]), st.sampled_from([None, "relu", "softmax"]))
def test_pooling_alone_and_joined_with_a_convolution(sides, padding, activation):
    convolution = layers.Conv2D(4, 3, padding=padding, activation=activation)
    network = built((*sides, 2), convolution, layers.MaxPooling2D(padding=padding))
    assert_like_stock(network, normal(3, *sides, 2))


def test_the_first_of_equal_values_gets_the_gradient():
    assert_like_stock(built((4, 5, 1), layers.MaxPooling2D(padding="same")), np.ones((1, 4, 5, 1)))


def test_a_convolution_that_is_pooled_and_also_used_whole():
    x = keras.Input((8, 8, 1))
    whole = layers.Conv2D(2, 3)(x)
    parts = [layers.Flatten()(y) for y in (whole, layers.MaxPooling2D()(whole))]
    assert_like_stock(keras.Model(x, layers.Concatenate()(parts)), normal(2, 8, 8, 1))


def test_unusual_layers_keep_their_own_call():
    class Doubled(layers.Conv2D):
        def convolution_op(self, inputs, kernel):
            return 2 * super().convolution_op(inputs, kernel)

    stack = Doubled(2, 3), layers.Conv2D(2, 2, dilation_rate=2), layers.MaxPooling2D(3, 1)
    assert_like_stock(built((9, 9, 2), *stack), normal(2, 9, 9, 2))


def test_fit_compiles_the_papers_networks_without_the_slow_operations():
    shape = (28, 28, 1)
    rows = pu.PUData.from_arrays(*np.random.default_rng(0).random((2, 64, *shape), np.float32))
    gan = pu.DGAN(pu.networks.generator(shape), pu.networks.discriminator(shape))
    for model in (gan, pu.NNPU(pu.networks.lenet(shape), 0.4)):
        model.compile()
        model._build_for(rows.encoder)
        model._build_optimizers()
        step = kernels.compiled(model.train_step, sublayers(model))
        graph = step.get_concrete_function(rows.batches(64).element_spec).graph
        assert not SLOW_OPS & {op.type for op in graph.get_operations()}


def test_a_strided_pair_under_xla():
    down = layers.SpectralNormalization(layers.Conv2D(64, 4, 2, "same"))
    network = built((14, 14, 32), down, layers.Conv2DTranspose(32, 4, 2, "same"))
    assert_like_stock(network, normal(64, 14, 14, 32), xla=True)


def test_dropout_under_xla_follows_its_seed_and_rate_and_is_off_when_scoring():
    pair = [layers.Dropout(0.3, seed=4) for _ in range(2)]

    def outputs(x):
        return *(layer(x, training=True) for layer in pair), pair[0](x)

    step, ones = kernels.compiled(outputs, pair), tf.ones((100, 100))
    (first, twin, scoring), (second, *_) = step(ones), step(ones)
    np.testing.assert_allclose(np.unique(first), [0, 1 / 0.7], rtol=1e-6)
    assert np.mean(first == 0) == pytest.approx(0.3, abs=0.02)
    assert np.mean((first == 0) & (second == 0)) == pytest.approx(0.3**2, abs=0.02)
    np.testing.assert_array_equal(first, twin)
    np.testing.assert_array_equal(scoring, ones)
