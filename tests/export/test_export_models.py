"""Classifiers from real training runs and from backbones. `export` raises unless they agree."""

import keras
import numpy as np
import pytest
from keras import layers

import pu_keras as pu
from pu_keras.data.inputs.encoding import scorer_of
from pu_keras.data.inputs.image.spec import ImageSpec
from pu_keras.networks import presets, pretrained

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def blobs():
    random = np.random.default_rng(0)
    y = random.random(1000) < 0.4
    x = (random.normal(size=(1000, 2)) + np.where(y, 1.5, -1.5)[:, None]).astype(np.float32)
    return pu.PUData.simulate(x, y, n_labeled=200).split(0.3)


def export_both(classifier, folder):
    for name in ("served", "m.tflite"):
        assert classifier.export(folder / name).largest_difference <= 1e-4


def test_a_second_stage_leaves_its_generator_behind(blobs, tmp_path):
    train, valid = blobs
    gan = pu.DGAN(pu.networks.generator((2,)), pu.networks.discriminator((2,)))
    gan.compile(jit_compile=False)
    gan.fit(train.batches(64), verbose=0)
    second = gan.second_stage(pu.networks.mlp((2,), (16,), batch_norm=True))
    second.compile(keras.optimizers.Adam(0.02), jit_compile=False)
    second.fit(train.batches(64), epochs=2, verbose=0)
    export_both(second.to_classifier(valid), tmp_path)
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("served/1/variables/*"))
    assert second.network.get_weights()[0].tobytes() in stored
    assert gan.generator.get_weights()[0].tobytes() not in stored


def test_mixed_precision_with_spectral_normalization(blobs, tmp_path):
    train, valid = blobs
    keras.config.set_dtype_policy("mixed_float16")
    try:
        normalized = layers.SpectralNormalization(layers.Dense(16), dtype="float32")
        hidden = [normalized, layers.LeakyReLU(), layers.Dropout(0.2), layers.Dense(16, "relu")]
        model = pu.VPU(keras.Sequential([keras.Input((2,)), *hidden, layers.Dense(1)]))
        model.compile(keras.optimizers.Adam(0.02), jit_compile=False)
        model.fit(train.batches(64), epochs=2, verbose=0)
        export_both(model.to_classifier(valid), tmp_path)
    finally:
        keras.config.set_dtype_policy("float32")


def photo_classifier(assemble, embedder, rows):
    keras.utils.set_random_seed(0)
    spec = ImageSpec(rows.shape[1:])
    head = pu.networks.mlp(embedder.output.shape[1:], (16,))
    return assemble(spec, scorer_of(spec, layers.Rescaling(1 / 255), embedder, head), rows)


def test_a_pretrained_convnet(assemble, pictures, tmp_path):
    rows = pictures(33, (20, 24, 3))
    try:
        embedder = pretrained.embedder("hf://timm/resnet18.a1_in1k", rows.shape[1:], 32)
    except presets.BackboneUnavailable as error:
        pytest.skip(str(error))
    export_both(photo_classifier(assemble, embedder, rows), tmp_path)


def test_a_transformer(assemble, pictures, tmp_path):
    hub = pytest.importorskip("keras_hub")
    keras.utils.set_random_seed(0)
    sizes = {"num_layers": 1, "hidden_dim": 32, "num_heads": 2, "intermediate_dim": 64}
    shapes = {"image_shape": (28, 28, 3), "position_embedding_shape": (28, 28)}
    hub.models.DINOV2Backbone(14, **sizes, **shapes).save_to_preset(tmp_path / "preset")
    rows = pictures(33, (20, 24, 1))
    embedder = pretrained.embedder(str(tmp_path / "preset"), rows.shape[1:], 28)
    classifier = photo_classifier(assemble, embedder, rows)
    assert classifier.export(tmp_path / "m.tflite").largest_difference <= 1e-4
    assert classifier.export(tmp_path / "int8.tflite", quantize="int8").precision.startswith("int8")
