"""A classifier's network, and trained Keras networks as backbones."""

import subprocess
import sys

import keras
import numpy as np
import pytest
import toys
from keras import layers

import pu_keras as pu
from pu_keras.classifier.network import embedder_of
from pu_keras.cli.commands import app
from pu_keras.utils.internals import sublayers
from pu_keras.utils.shipped import zoo_networks

IMAGES = np.random.default_rng(1).integers(0, 255, (6, 28, 28, 1), np.uint8)
PIXELS = IMAGES / np.float32(255)


def features(network):
    return network.get_layer("embedder")


def hidden_and_head(*head, shape=(4,)):
    keras.utils.set_random_seed(0)
    body = keras.Sequential([keras.Input(shape), layers.Flatten(), layers.Dense(5, "tanh")])
    return body, keras.Sequential([keras.Input(shape), *body.layers, *head])


def test_the_zoo_has_a_network_of_each_named_method():
    assert {pu.zoo.load(name).method.lower() for name in zoo_networks()} == {
        "dgan", "pgan", "nnpu", "vpu"
    }  # fmt: skip
    with pytest.raises(pu.PUError, match="Only a named method has a `network`"):
        pu.zoo.load("auto-grid").network  # noqa: B018


@pytest.mark.slow
def test_plain_keras_loads_each_zoo_network_and_gets_the_classifiers_scores(tmp_path):
    rows = {}
    for name in zoo_networks():
        classifier = pu.zoo.load(name)
        raw = (
            classifier.made_up_rows(6) * np.random.default_rng(0).uniform(0.5, 3)
            if "grid" in name
            else IMAGES
        )
        rows[name] = raw if "grid" in name else PIXELS
        rows[f"{name}-scores"] = np.ravel(classifier.scorer.model(raw))
        found = np.ravel(classifier.network(rows[name]))
        np.testing.assert_allclose(found, rows[f"{name}-scores"], rtol=1e-4, atol=1e-4)
    np.savez(tmp_path / "rows.npz", **rows)
    files = {name: str(pu.zoo.network_file(name)) for name in zoo_networks()}
    program = f"""import sys
sys.modules["pu_keras"] = None
import keras, numpy as np
rows = np.load("rows.npz")
for name, file in {files!r}.items():
    found = np.ravel(keras.saving.load_model(file)(rows[name]))
    np.testing.assert_allclose(found, rows[name + "-scores"], rtol=1e-4, atol=1e-4)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr[-2000:]


@pytest.mark.parametrize("shape", [(4,), (4, 2)])
@pytest.mark.parametrize("standardized", [False, True])
def test_a_network_takes_arrays_as_predict_does_and_is_a_copy(shape, standardized, by_hand):
    x = (1000 + 5 * np.random.default_rng(0).normal(size=(60, *shape))).astype("float32") / (
        1 if standardized else 999
    )
    data = pu.PUData.from_labels(x, np.arange(60) < 20)
    data = data.encoded_by(data.fit_encoder(standardized=standardized))
    classifier = by_hand(hidden_and_head(layers.Dense(1), shape=shape)[1], data)
    x[0] *= 2  # beyond where standardized numbers are clipped
    scores = np.array(classifier.scorer.model(x))
    np.testing.assert_allclose(classifier.network(x), scores, atol=1e-4)
    classifier.network.set_weights([0 * w for w in classifier.network.get_weights()])
    np.testing.assert_array_equal(classifier.scorer.model(x), scores)


def test_a_network_of_a_table_takes_its_encoded_rows(by_hand):
    data = pu.PUData.from_table(toys.customers(100)[0], label="fraud")
    classifier = by_hand(pu.networks.mlp(data.input_shape, [4]), data)
    raw = data.raw(np.arange(5))
    found = classifier.network(data.encoder(raw))
    np.testing.assert_allclose(found, classifier.scorer.model(raw), atol=1e-5)


@pytest.mark.parametrize(
    "head",
    [
        lambda: [],
        lambda: [layers.Dense(1)],
        lambda: [keras.Sequential([layers.Dense(1)])],
        lambda: [layers.Dense(10, "softmax")],
        lambda: [layers.Dense(3), layers.Activation("sigmoid")],
        lambda: [keras.Sequential([layers.Dropout(0.5), layers.Dense(2)])],
        lambda: [layers.Dense(3), layers.BatchNormalization(), layers.Softmax()],
    ],
)
def test_a_backbone_is_the_network_without_its_head(head, tmp_path):
    body, whole = hidden_and_head(*head())
    whole.save(tmp_path / "mine.keras")
    x = np.random.default_rng(0).normal(size=(3, 4)).astype("float32")
    for source in (whole, tmp_path / "mine.keras", str(tmp_path / "mine.keras")):
        network = pu.networks.backbone((4,), source)
        np.testing.assert_allclose(features(network)(x), body(x), atol=1e-6)
        assert network.output_shape == (None, 1) and len(network.trainable_weights) == 4
        assert not {*map(id, network.weights)} & {*map(id, whole.weights)}


def test_a_head_for_each_label_is_dropped_and_a_network_without_one_is_used_whole(capsys):
    rows, x = keras.Input((4,)), np.random.default_rng(0).normal(size=(3, 4)).astype("float32")
    hidden = layers.Activation("relu")(layers.Dense(7)(rows))
    tags = layers.Concatenate()([layers.Dense(1, "sigmoid")(hidden) for _ in range(3)])
    body = keras.Model(rows, hidden)
    for source in (keras.Model(rows, tags), body):
        found = features(pu.networks.backbone((4,), source))(x)
        np.testing.assert_allclose(found, body(x), atol=1e-6)
        assert ("is used whole" in capsys.readouterr().err) == (source is body)


def test_images_are_fitted_to_the_backbones_size_and_channels():
    expected = features(pu.networks.backbone((28, 28, 1), "dgan-mnist-8"))(PIXELS)
    large = PIXELS.repeat(2, 1).repeat(2, 2).repeat(3, 3)
    found = features(pu.networks.backbone((56, 56, 3), "dgan-mnist-8"))(large)
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


def test_a_backbone_that_scales_pixels_itself_gets_them_unscaled():
    own = keras.Sequential(
        [keras.Input((28, 28, 1)), layers.Rescaling(1 / 255), layers.Conv2D(3, 3)]
    )
    found = features(pu.networks.backbone((28, 28, 1), own))(PIXELS)
    np.testing.assert_allclose(found, np.mean(own(IMAGES.astype("f")), axis=(1, 2)), atol=1e-5)


def test_a_backbone_that_cannot_serve_is_refused(tmp_path):
    (tmp_path / "text.keras").write_text("no model")
    code = keras.Sequential([keras.Input((4,)), layers.Lambda(lambda x: x), layers.Dense(3)])
    code.save(tmp_path / "code.keras")
    for source, message in [
        (tmp_path / "absent.keras", "absent.keras must be a file"),
        (tmp_path / "text.keras", "text.keras must be a file that `model.save` wrote"),
        (tmp_path / "code.keras", "code.keras can't be loaded.*pass the model"),
        ("nnpu-grid", r"takes rows of shape \(12,\). Received: \(4,\)"),
        ("nnpu_grid", "nnpu_grid is no Keras network.*the zoo's: .*nnpu-grid"),
        ("auto-grid", "auto-grid.* has no network"),
        (keras.Sequential([keras.Input((4,)), layers.Dense(1)]), "several features"),
        (keras.Sequential([layers.Dense(3)]), "must have trained weights"),
        (pu.zoo.load("nnpu-grid"), "such as `classifier.network`. Received: Classifier"),
    ]:
        with pytest.raises(pu.PUError, match=message):
            pu.networks.backbone((4,), source)
    data = pu.PUData.from_labels(np.arange(400.0).reshape(100, 4), np.arange(100) < 30)
    with pytest.raises(pu.PUError, match="holds a Python lambda"):
        pu.train(data, backbone=code, out=tmp_path / "model")
    assert not list(tmp_path.glob("model*"))
    with pytest.raises(pu.PUError, match=r"your own backbone\. Received `precision`"):
        pu.train(data, backbone=hidden_and_head()[0], precision="mixed_bfloat16")


def test_a_mistyped_name_is_answered_with_the_zoos_names():
    with pytest.raises(pu.PUError, match=r"preset identifier\. Images .* dgan-mnist-8,"):
        pu.networks.backbone((28, 28, 1), "dgan-mnist8")


def test_a_frozen_network_gives_a_trainable_backbone_and_stays_frozen():
    whole = hidden_and_head(layers.Dense(1))[1]
    whole.trainable = False
    assert len(pu.networks.backbone((4,), whole).trainable_weights) == 4
    assert not whole.trainable_weights


@pytest.mark.parametrize("shape", [(6, 6), (6, 6, 1)])
def test_a_network_that_was_fitted_on_bytes_takes_pixels_like_any_other(shape):
    images = np.random.default_rng(0).integers(0, 255, (80, *shape), np.uint8)
    body = [layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(5, "tanh")]
    model = pu.NNPU(keras.Sequential([keras.Input(shape), *body, layers.Dense(1)]), prior=0.4)
    model.compile(jit_compile=False)
    model.fit(images, np.arange(80) < 30, validation_split=0.4, verbose=0)
    network, pixels = model.to_classifier().network, images.reshape(80, 6, 6, 1) / np.float32(255)
    np.testing.assert_allclose(network(pixels), model.network(images.astype("f")), atol=1e-4)

    expected, again = keras.Sequential(body)(images.astype("f")), network
    for _ in range(2):  # a backbone's backbone gets the same pixels
        again = features(pu.networks.backbone((6, 6, 1), again))
        np.testing.assert_allclose(again(pixels), expected, atol=1e-4)


def test_fit_refuses_bytes_for_a_backbone():
    model = pu.NNPU(pu.networks.backbone((28, 28, 1), "dgan-mnist-8"), prior=0.4)
    model.compile(jit_compile=False)
    with pytest.raises(pu.PUError, match=r"takes images in \[0, 1\].*`x / 255`"):
        model.fit(IMAGES, np.arange(6) < 3, verbose=0)
    for rows in ([PIXELS, np.arange(6) < 3], [pu.PUData.from_labels(IMAGES, np.arange(6) < 3)]):
        assert model.fit(*rows, batch_size=2, verbose=0).epoch == [0]


@pytest.mark.slow
@pytest.mark.usefixtures("short_training")
def test_train_learns_on_the_vectors_of_ones_own_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = np.arange(400) % 3 == 0
    series = np.random.default_rng(0).normal(size=(400, 20, 2)).astype("float32")
    series[y, :, 0] *= 3  # no linear model of the raw values sees that
    kernel = np.float32([[[1, -1, 0], [0, 0, 1]]])
    own = keras.Sequential([keras.Input((20, 2)), layers.Conv1D(3, 1, activation="relu")])
    own.set_weights([kernel, np.zeros(3)])
    own.save("mine.keras")
    np.save("p.npy", series[y][:60])
    np.save("u.npy", series[180:])
    command = "train --positive p.npy --unlabeled u.npy --backbone mine.keras --out model"
    app(command.split(), standalone_mode=False)
    (tmp_path / "mine.keras").unlink()  # the folder holds its backbone
    from_file = pu.Classifier.load("model").predict(series)
    assert np.mean(from_file == y) > 0.93
    assert len(pu.Search("model").ranker.most_like(100, 3)) == 3  # by the backbone's vectors
    data = pu.PUData.from_arrays("p.npy", "u.npy")
    np.testing.assert_array_equal(
        pu.train(data, backbone=own, out="again").predict(series), from_file
    )

    own.set_weights([0 * kernel, np.zeros(3)])
    own.save("mine.keras")  # another network under the old name
    np.save("more.npy", series[:180][~y[:180]])
    for folder in ("model", "again"):
        size = len(sublayers(embedder_of(pu.Classifier.load(folder).scorer.model)))
        app(["update", folder, "--data", "more.npy"], standalone_mode=False)
        updated = pu.Classifier.load(folder)
        assert np.mean(updated.predict(series) == y) > 0.93
        assert "not trained with the labels of these rows" in " ".join(updated.report["warnings"])
        assert len(sublayers(embedder_of(updated.scorer.model))) == size


@pytest.mark.slow
@pytest.mark.usefixtures("short_training")
def test_train_takes_a_zoo_models_name_for_images(capsys):
    y = np.arange(200) % 2 == 0
    images = np.random.default_rng(0).integers(0, 40, (200, 14, 14, 1), np.uint8)
    images[y, 2:12, 5:9] = 255
    classifier = pu.train(pu.PUData.simulate(images, y, n_labeled=40), backbone="vpu-fashion")
    assert "Using the backbone vpu-fashion" in capsys.readouterr().err
    assert "backbone" not in " ".join(classifier.report["warnings"])
    probability = classifier.predict_proba(images)
    assert probability[y].min() > probability[~y].max()


@pytest.mark.slow
def test_a_new_process_takes_a_saved_method_as_the_backbone(tmp_path):
    x, y = toys.gaussians(200)
    model = pu.NNPU(hidden_and_head(layers.Dense(1), shape=x.shape[1:])[1], 0.4)
    model.compile(jit_compile=False)
    labeled = (y == 1) & (np.arange(200) % 2 == 0)
    model.fit(x, labeled, verbose=0)
    model.save(tmp_path / "method.keras")
    np.save(tmp_path / "p.npy", x[labeled])
    np.save(tmp_path / "u.npy", x[~labeled])
    line = "train --positive p.npy --unlabeled u.npy --backbone method.keras --out model"
    command = [sys.executable, "-m", "pu_keras", *line.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert pu.Classifier.load(tmp_path / "model").report["training"]["backbone"] == "method.keras"
