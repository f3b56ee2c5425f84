"""Image backbones bring their own size, normalization and pooling."""

import json

import keras
import numpy as np
import pytest
import toys

import pu_keras as pu
from pu_keras.data.inputs.image.embeddings import embed
from pu_keras.networks import presets, pretrained

hub = pytest.importorskip("keras_hub", reason="needs the `pretrained` extra")
IMAGES = np.random.default_rng(0).random((2, 24, 24, 3)).astype(np.float32)


def vit(**options):
    sizes = {"num_layers": 1, "num_heads": 1, "hidden_dim": 4, "mlp_dim": 4}
    return hub.models.ViTBackbone(image_shape=(24, 24, 3), patch_size=8, **sizes, **options)


def test_a_preset_gives_its_size_and_normalization(tmp_path):
    backbone = vit()
    backbone.save_to_preset(tmp_path)
    converter = hub.layers.ViTImageConverter((24, 24), scale=2 / 255, offset=[-1, -0.5, 0])
    converter.save_to_preset(tmp_path)
    tokens = np.array(backbone(2 * IMAGES + np.float32([-1, -0.5, 0])))
    expected = np.concatenate([tokens[:, 0], tokens[:, 1:].mean(axis=1)], axis=1)
    embedder = pretrained.embedder(str(tmp_path), (24, 24, 3))
    np.testing.assert_allclose(embedder(IMAGES), expected, atol=1e-3)


def test_a_transformers_processor_is_read_and_no_patch_is_taken_for_a_class_token(tmp_path):
    backbone = vit(use_class_token=False)
    backbone.save_to_preset(tmp_path)
    stated = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3, "size": {"height": 24, "width": 24}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(stated))
    expected = np.array(backbone(4 * IMAGES - 2)).mean(axis=1)
    embedder = pretrained.embedder(str(tmp_path), (24, 24, 3))
    np.testing.assert_allclose(embedder(IMAGES), expected, atol=1e-3)


def test_register_tokens_are_no_patches_and_a_missing_normalization_is_said(tmp_path, capsys):
    sizes = {"num_layers": 1, "hidden_dim": 4, "num_heads": 1, "intermediate_dim": 4}
    shapes = {"image_shape": (24, 24, 3), "position_embedding_shape": (24, 24)}
    backbone = hub.models.DINOV2Backbone(8, num_register_tokens=2, **sizes, **shapes)
    backbone.save_to_preset(tmp_path)
    normalized = (IMAGES - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    tokens = np.array(backbone({"images": normalized}))
    embedder = pretrained.embedder(str(tmp_path), (24, 24, 3))
    np.testing.assert_allclose(embedder(IMAGES)[:, 4:], tokens[:, 3:].mean(axis=1), atol=1e-3)
    assert "states no normalization" in capsys.readouterr().err


def test_a_backbone_for_fine_tuning_is_trainable_throughout(tmp_path):
    stored = vit()
    stored.save_to_preset(tmp_path)
    network = pretrained.backbone((12, 16, 1), str(tmp_path))
    assert network.output_shape == (None, 1)
    assert len(network.trainable_weights) == len(stored.trainable_weights) + 2
    network.get_layer("embedder").trainable = False
    assert len(network.trainable_weights) == 2


@pytest.mark.slow
@pytest.mark.usefixtures("short_training")
def test_update_says_what_to_do_about_a_moved_preset(tmp_path):
    vit().save_to_preset(tmp_path / "preset")
    images, y = toys.bars(130, side=24, channels=3)
    data, folder = pu.PUData.simulate(images[:120], y[:120], labeled_share=0.6), tmp_path / "model"
    pu.train(data, backbone=tmp_path / "preset", out=folder)
    moved = (tmp_path / "preset").rename(tmp_path / "moved")
    with pytest.raises(pu.PUError, match=r"preset, which is not on this machine.*--overwrite"):
        pu.Search(folder).update(data=images[120:])
    pu.train(data, backbone=moved, out=folder, overwrite=True)
    updated = pu.Search(folder).update(data=images[120:])
    assert len(updated.hidden_positives) == data.n_unlabeled + 10


@pytest.mark.slow
@pytest.mark.usefixtures("short_training")
def test_a_mixed_precision_that_a_preset_leaves_unused_is_said(tmp_path, capsys):
    vit().save_to_preset(tmp_path)
    data = pu.PUData.simulate(*toys.bars(120, side=24, channels=3), labeled_share=0.6)
    classifier = pu.train(data, backbone=tmp_path, precision="mixed_bfloat16")
    assert "mixed_bfloat16 is not used" in capsys.readouterr().err
    assert classifier.report["training"]["precision"] == "float32"


def test_a_stored_input_layer_without_a_normalization_keeps_imagenets():
    stored = {"class_name": "BackboneInput", "registered_name": "pu_keras>BackboneInput"}
    layer = keras.layers.deserialize({**stored, "module": None, "config": {"side": 24}})
    expected = (IMAGES - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    np.testing.assert_allclose(layer(IMAGES), expected, atol=1e-4)


def dinov2():
    sizes = {"num_layers": 2, "hidden_dim": 16, "num_heads": 2, "intermediate_dim": 24}
    shapes = {"image_shape": (32, 32, 3), "position_embedding_shape": (32, 32)}
    return hub.models.DINOV2Backbone(8, **sizes, **shapes)


def resnet():
    return hub.models.ResNetBackbone([64], [7], [64, 8], [1, 1], [1, 2], "basic_block")


@pytest.mark.parametrize(("make", "shape"), [(dinov2, (20, 28, 1)), (resnet, (32, 32, 3))])
def test_onnx_runtime_gives_the_embeddings_of_keras(make, shape, tmp_path, monkeypatch):
    make().save_to_preset(tmp_path)
    random = np.random.default_rng(0)
    images = random.integers(0, 256, (70, *shape), np.uint8)
    embedder = pretrained.embedder(str(tmp_path), images.shape[1:], 32)
    embedder.set_weights([w + random.uniform(-0.3, 0.3, w.shape) for w in embedder.get_weights()])
    expected = np.array(embedder(images / 255))
    monkeypatch.setattr("pu_keras.backends.backend.compiled", None)  # so Keras can't run it
    np.testing.assert_allclose(embed(embedder, [images], 70), expected, rtol=1e-3, atol=1e-3)
    if make is dinov2:
        rounded = embed(embedder, [images], 70, int8=True)
        assert 1e-3 < np.abs(rounded - expected).mean() < 0.02
        monkeypatch.setenv("PU_KERAS_CACHE", str(tmp_path / "another"))
        np.testing.assert_allclose(embed(embedder, [images[5:6]], 1, True), rounded[5:6], atol=1e-5)


def test_offline_the_error_says_that_the_download_failed(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(presets.BackboneUnavailable, match=r"download .* failed.* the network"):
        pretrained.embedder("hf://pu-keras/never-cached", (24, 24, 3))


def test_a_converter_that_kaggle_fails_to_send_is_an_error(tmp_path, monkeypatch):
    from kagglehub.exceptions import KaggleApiHTTPError

    def download(handle, name):
        if name == "image_converter.json":
            raise KaggleApiHTTPError(answer)
        return str(tmp_path / name)

    vit().save_to_preset(tmp_path)
    monkeypatch.setattr("kagglehub.model_download", download)
    name, answer = "kaggle://made/up/keras/vit/1", "503 Server Error"
    with pytest.raises(presets.BackboneUnavailable, match="503 Server Error"):
        pretrained.embedder(name, (24, 24, 3))
    answer = "404 Client Error"
    assert pretrained.embedder(name, (24, 24, 3))(IMAGES).shape == (2, 8)


def test_a_folder_without_a_preset_is_not_blamed_on_the_network(tmp_path):
    with pytest.raises(presets.BackboneUnavailable, match=r"could not be loaded: .*config.json"):
        pretrained.embedder(str(tmp_path), (24, 24, 3))
