"""What a Keras engineer tries first: arrays, named inputs, pipelines and subclassed networks."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import toys
from ai_edge_litert.interpreter import Interpreter
from keras import layers

import pu_keras as pu
from pu_keras.export import saved_model

pytestmark = pytest.mark.slow

X, Y = toys.gaussians(1000, seed=1)
LABELS = (Y & (np.arange(1000) % 2 == 0)).astype(int)
TRAIN, VALID = toys.case_control().split(0.25)


def compiled(model, rate=0.05, **options):
    """A few eager steps take less time than tracing one."""
    model.compile(keras.optimizers.Adam(rate), **(options or {"run_eagerly": True}))
    return model


def nnpu(network, **options):
    return compiled(pu.NNPU(network, 0.4, surrogate="logistic"), **options)


def orders(count=800, seed=0, strings=False):
    """Named inputs, their labels and their classes. Only the shop and the city tell the class."""
    random = np.random.default_rng(seed)
    shop = random.integers(0, 5, count)
    x = {"size": random.normal(50, 9, (count, 2)), "shop": shop, "new": random.random(count) < 0.5}
    if strings:
        x |= {"city": np.array(["Oslo", "Åre", "Lima", "Rome", "Bern"])[shop], "shop": 0 * shop}
    return x, (shop < 2) & (random.random(count) < 0.5), shop < 2


def orders_network(x, as_list=False):
    keras.utils.set_random_seed(0)
    inputs = {
        "size": keras.Input((2,), name="size"),
        "shop": keras.Input((), dtype="int64", name="shop"),
        "new": keras.Input((1,), dtype="bool", name="new"),
    }
    scale = layers.Normalization()
    scale.adapt(x["size"])
    parts = [scale(inputs["size"]), layers.Embedding(5, 3)(inputs["shop"])]
    parts.append(keras.ops.cast(inputs["new"], "float32"))
    if "city" in x:
        inputs["city"] = keras.Input((), dtype="string", name="city")
        lookup = layers.StringLookup()
        lookup.adapt(x["city"])
        parts.append(layers.Embedding(6, 3)(lookup(inputs["city"])))
    logit = layers.Dense(1)(layers.Concatenate()(parts))
    return keras.Model(list(inputs.values()) if as_list else inputs, logit)


def test_arrays_with_validation_and_evaluate():
    model = nnpu(toys.linear([0.0, 0.0]), metrics=[pu.metrics.PUAUC()], jit_compile=False)
    held = X[800:], LABELS[800:]
    history = model.fit(X[:800], LABELS[:800, None], 64, 3, 0, validation_data=held).history
    assert int(model.step.numpy()) == 3 * 13
    found = model.evaluate(*held, batch_size=64, verbose=0, return_dict=True)
    assert found["pu_auc"] == pytest.approx(history["val_pu_auc"][-1])
    assert found["pu_auc"] == pytest.approx(1 - 0.4 / 2, abs=0.05)
    expected = model.to_classifier().predict_proba(X)
    assert np.mean((expected > 0.5) == Y) > 0.9
    pairs = tf.data.Dataset.from_tensor_slices(held)
    for arguments in (held, [held], [pu.PUData.from_labels(*held)], [pairs], [pairs.batch(50)]):
        np.testing.assert_array_equal(model.to_classifier(*arguments).predict_proba(X), expected)


def test_validation_split_holds_out_labeled_rows_even_if_they_all_come_first():
    order = np.argsort(-LABELS, kind="stable")
    model = nnpu(toys.linear())
    history = model.fit(X[order], LABELS[order], batch_size=100, validation_split=0.2, verbose=0)
    assert int(model.step.numpy()) == 8 and "val_loss" in history.history
    assert len(model.to_classifier().labeling.held.positive) == round(0.2 * LABELS.sum())


@pytest.mark.parametrize("shape", [(4, 4, 1), (4, 4)])
def test_bytes_reach_the_network_as_they_are_so_predict_agrees(shape):
    images = np.random.default_rng(0).integers(0, 100, (200, *shape), np.uint8)
    images[:80] += 150
    network = keras.Sequential([layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(1)])
    model = nnpu(network)
    model.fit(images, np.arange(200) < 40, batch_size=100, verbose=0)
    found = model.to_classifier(images, np.arange(200) < 40, calibrate=False).predict_proba(images)
    np.testing.assert_allclose(found, model.predict(images, verbose=0).ravel(), atol=1e-3)


@pytest.mark.parametrize("strings", [False, True])
def test_named_inputs_from_fit_to_every_file(strings, tmp_path):
    x, labels, _ = orders(strings=strings)
    new, _, truth = orders(100, seed=1, strings=strings)
    model = nnpu(orders_network(x, as_list=strings), jit_compile=True)
    model.fit(x, labels, batch_size=64, epochs=4, validation_split=0.25, verbose=0)
    own = model.predict(new, verbose=0).ravel()
    uncalibrated = model.to_classifier(calibrate=False).predict_proba(new)
    np.testing.assert_allclose(uncalibrated, own, atol=1e-3)
    classifier = model.to_classifier()
    expected = classifier.predict_proba(new)
    assert np.mean((expected > 0.5) == truth) > 0.95

    model.save(tmp_path / "method.keras")
    loaded = keras.saving.load_model(tmp_path / "method.keras")
    np.testing.assert_allclose(loaded.predict(new, verbose=0).ravel(), own, atol=1e-6)
    loaded.fit(x, labels, batch_size=400, verbose=0)
    classifier.save(tmp_path / "model")
    found = pu.Classifier.load(tmp_path / "model").predict_proba(new)
    np.testing.assert_allclose(found, expected, atol=1e-6)

    feeds = new | {"size": new["size"].astype(np.float32)}
    saved_model.write(classifier, tmp_path / "1")
    served = tf.saved_model.load(tmp_path / "1")
    found = served.signatures["serving_default"](**{n: tf.constant(a) for n, a in feeds.items()})
    np.testing.assert_allclose(found["probability"], expected, atol=1e-4)
    if not strings:
        lite = Interpreter(str(classifier.export(tmp_path / "model.tflite").path))
        found = lite.get_signature_runner()(**feeds)
        np.testing.assert_allclose(found["probability"], expected, atol=1e-4)


@pytest.mark.parametrize("pairs", [True, False])
def test_named_inputs_from_tf_data(pairs):
    def dataset(seed):
        x, labels, _ = orders(seed=seed)
        if pairs:
            return tf.data.Dataset.from_tensor_slices((x, labels)).batch(40)
        positive = tf.data.Dataset.from_tensor_slices({n: a[labels] for n, a in x.items()})
        unlabeled = tf.data.Dataset.from_tensor_slices(x)
        sides = {"positive": positive.repeat().batch(40), "unlabeled": unlabeled.batch(40)}
        return tf.data.Dataset.zip(sides)

    new, _, truth = orders(100, seed=2)
    model = nnpu(orders_network(new), jit_compile=False)
    model.fit(dataset(0), validation_data=dataset(1), epochs=2, verbose=0)
    assert int(model.step.numpy()) == 2 * 20
    assert np.mean(model.to_classifier(dataset(1)).predict(new) == truth) > 0.95


def test_rank_pruning_ranks_named_inputs_with_copies_that_keep_what_was_adapted():
    x, labels, truth = orders(strings=True)
    model = compiled(pu.RankPruning(orders_network(x), fold_epochs=2), jit_compile=False)
    model.fit(x, labels, batch_size=64, epochs=4, validation_split=0.25, verbose=0)
    assert float(model.positive_share.numpy()) == pytest.approx(0.4, abs=0.1)
    assert np.mean(model.to_classifier().predict(x) == truth) > 0.95


def test_train_hands_named_inputs_to_an_own_network(monkeypatch):
    x, labels, truth = orders()
    monkeypatch.setattr("pu_keras.training.named.quick_scores", lambda *_: 1.0 * truth)
    data = pu.PUData.from_labels(x, labels)
    options = {"network": lambda shapes: orders_network(x), "epochs": 2, "learning_rate": 0.1}
    assert np.mean(pu.train(data, method="nnpu", **options).predict(x) == truth) > 0.95
    with pytest.raises(pu.PUError, match="can't train a network with named inputs"):
        pu.train(data, method="dgan", **options)


def test_methods_that_cannot_read_the_inputs_refuse_before_training():
    x, labels, _ = orders()
    gan = pu.DGAN(pu.networks.generator((2,)), orders_network(x))
    gan.compile()
    on_tokens = keras.Sequential([layers.Embedding(5, 2), layers.Flatten(), layers.Dense(1)])
    for model, rows, message in (
        (gan, x, "DGAN generates rows"),
        (compiled(pu.VPU(orders_network(x))), x, "mixup.*'(shop|new)' holds"),
        (compiled(pu.DistPU(orders_network(x), 0.4)), x, "mixup"),
        (compiled(pu.VPU(on_tokens)), x["shop"][:, None], "whole numbers for an embedding"),
    ):
        with pytest.raises(pu.PUError, match=message):
            model.fit(rows, labels, verbose=0)
        assert not model.step.numpy()
    compiled(pu.VPU(orders_network(x), regularizer=None)).fit(x, labels, 800, verbose=0)


PIPELINES = {
    "map": lambda batches: batches.map(lambda batch: batch).prefetch(tf.data.AUTOTUNE),
    "all": lambda batches: batches.map(lambda batch: batch).cache().prefetch(2),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_keeps_its_tables_encoder(name):
    """The other table has other statistics, so it would be encoded otherwise on its own."""
    train, other = (pu.PUData.from_table(toys.customers(300, s)[0], label="fraud") for s in (0, 1))
    keras.utils.set_random_seed(0)
    model = nnpu(pu.networks.mlp(train.input_shape, (4,)))
    held = PIPELINES[name](other.batches(300))
    history = model.fit(PIPELINES[name](train.batches(steps=2)), validation_data=held, verbose=0)
    right = other.encoded_by(train.encoder)
    loss = model.evaluate(right.batches(300), verbose=0)
    assert history.history["val_loss"][0] == pytest.approx(loss, rel=1e-5)
    rows = toys.customers(20, seed=2)[0]
    expected = model.to_classifier(right).predict_proba(rows)
    np.testing.assert_array_equal(model.to_classifier(held).predict_proba(rows), expected)
    with pytest.raises(pu.PUError, match="encoded unlike the training data"):
        model.evaluate(other.batches().take(1))


def test_the_encoder_outlives_any_other_step():
    train = pu.PUData.from_table(toys.customers(300)[0], label="fraud")
    model = nnpu(pu.networks.mlp(train.input_shape, (4,)))
    model.fit(train.batches().repeat().shuffle(2), steps_per_epoch=2, verbose=0)
    assert model._encoder is train.encoder


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_resumes_exactly(name, tmp_path):
    def fit(epochs, *callbacks):
        model = nnpu(toys.linear())
        batches = PIPELINES[name](TRAIN.batches(16, steps=2))
        model.fit(batches, epochs=epochs, callbacks=list(callbacks), verbose=0)
        return model(X)

    fit(1, pu.callbacks.Checkpoint(tmp_path / "state.npz"))
    np.testing.assert_array_equal(fit(2, pu.callbacks.Checkpoint(tmp_path / "state.npz")), fit(2))


def on_rows(change):
    return lambda batch: batch | {key: change(batch[key]) for key in ("positive", "unlabeled")}


def test_a_map_is_called_once_for_each_step_and_said_not_to_ship(capsys):
    seen = []

    class Watching(layers.Layer):
        def call(self, x):
            if tf.executing_eagerly():
                seen.append(float(x[0, 0]))
            return x

    noise = on_rows(lambda rows: 0 * rows + tf.random.normal(()))
    model = nnpu(keras.Sequential([Watching(), layers.Dense(1)]))
    model.fit(TRAIN.batches(steps=2).map(noise), epochs=2, verbose=0)
    assert len(set(seen[-4:])) == 4 and "won't repeat the `map`" in capsys.readouterr().err


def test_a_classifier_is_never_calibrated_on_other_rows_than_it_will_see():
    shifted = on_rows(lambda rows: rows - 5)
    model = nnpu(toys.linear())
    model.fit(TRAIN.batches(steps=2).map(shifted), verbose=0)
    assert np.mean(model.to_classifier(VALID.batches().map(shifted)).predict(X - 5) == Y) > 0.9

    # These rows are encoded before the `map`, so nobody could apply it to new ones by hand.
    images = pu.PUData.from_labels(*toys.bars(60))
    model = nnpu(pu.networks.mlp(images.input_shape, ()))
    batches = images.batches().map(shifted)
    model.fit(batches, validation_data=batches, verbose=0)
    with pytest.raises(pu.PUError, match="A `map` changes the held-out batches"):
        model.to_classifier()


class Bare(keras.Model):
    def __init__(self, width, activation="relu"):
        super().__init__()
        self.width = width
        self.hidden, self.logit = layers.Dense(width, activation), layers.Dense(1)

    def call(self, x):
        return self.logit(self.hidden(x))


class Net(Bare):
    def get_config(self):
        return {"width": self.width}


def test_a_subclassed_network_is_copied_saved_and_exported(tmp_path):
    keras.utils.set_random_seed(0)
    model = nnpu(Net(8))
    model.fit(toys.batches(10), verbose=0)
    classifier = model.to_classifier(VALID)
    expected = classifier.predict_proba(X)
    assert np.mean((expected > 0.5) == Y) > 0.9
    model.fit(toys.batches(1), verbose=0)
    classifier.save(tmp_path / "model")
    loaded = pu.Classifier.load(tmp_path / "model", custom_objects={"Net": Net})
    np.testing.assert_allclose(loaded.predict_proba(X), expected, atol=1e-6)
    assert loaded.export(tmp_path / "model.tflite").path.exists()


def test_a_weight_that_the_logit_does_not_use_is_left_alone():
    class WithSpare(Net):
        def build(self, shape):
            self.spare = self.add_weight((), "ones")

    model = nnpu(WithSpare(4))
    model.fit(toys.batches(2), verbose=0)
    assert model.network.spare.numpy() == 1


@pytest.mark.parametrize("make", [lambda: Bare(8), lambda: Net(8, "tanh")])
def test_a_network_without_a_true_config_is_named_before_training_and_still_works(make, tmp_path):
    model = nnpu(make())
    with pytest.warns(UserWarning, match="`get_config`.*neither can be saved"):
        model.fit(toys.batches(2), verbose=0)
    classifier = model.to_classifier(VALID, calibrate=False)
    np.testing.assert_allclose(classifier.predict_proba(X), np.ravel(model(X)), atol=1e-3)
    assert classifier.export(tmp_path / "model.tflite").path.exists()
    with pytest.raises(pu.PUError, match="`get_config`"):
        classifier.save(tmp_path / "model")
    with pytest.raises(pu.PUError, match="`get_config`"):
        pu.train(TRAIN, method="vpu", network=lambda shape: make())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": LABELS[:9]}, "one entry for each of the 1000 rows"),
        ({"y": np.arange(1000) % 3}, "2"),
        ({"sample_weight": np.ones(1000)}, "`sample_weight` can't be used"),
        ({"class_weight": {0: 1, 1: 5}}, "`class_weight` can't be used"),
        ({"shuffle": False}, "`shuffle` can't be off"),
        ({"validation_split": 1.5}, "`validation_split` must lie in"),
        ({"validation_data": (X, LABELS, LABELS)}, "without weights"),
        ({"validation_data": (X[:, :1], LABELS)}, "form of the training data"),
        ({"x": TRAIN}, "carries its own labels"),
        ({"x": ["a", "b"] * 500}, "dict of named arrays"),
        ({"x": TRAIN.batches(), "y": None, "validation_split": 0.2}, "batches already"),
    ],
)
def test_mistakes_with_arrays_are_named(arguments, message):
    with pytest.raises(pu.PUError, match=message):
        nnpu(toys.linear()).fit(**{"x": X, "y": LABELS} | arguments)
