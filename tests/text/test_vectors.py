"""The default encoder's vectors without Keras, and its download, with a made-up encoder and hub."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import corpus
import numpy as np
import pytest
import tiny_encoder

from pu_keras.data.inputs.text import choice
from pu_keras.data.inputs.text.vectors import sentence_vectors
from pu_keras.networks import presets
from pu_keras.utils.errors import PUError

pytest.importorskip("keras_hub", reason="needs the `pretrained` extra")
DOCUMENTS = ["", "Café", "cafe", "refund " * 40, "\ud800", *corpus.tickets(30)[0], "cafe"]
NAME = "hf://tiny/encoder"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PU_KERAS_CACHE", str(tmp_path / "cache"))
    name = tiny_encoder.write(tmp_path / "encoder", " ".join(corpus.ENGLISH).split())
    monkeypatch.setattr(choice, "DEFAULT", name)
    monkeypatch.setattr(choice, "IN_INT8", [name])
    return tmp_path / "encoder"


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    from huggingface_hub import constants

    with tiny_encoder.hub(folder) as server:
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(choice, "DEFAULT", NAME)
        yield server


def test_the_vectors_are_those_of_keras_hub(folder):
    import keras_hub

    embedder = keras_hub.models.TextEmbedder.from_preset(str(folder))
    expected = embedder(embedder.preprocessor(DOCUMENTS[5:]))
    found = sentence_vectors(DOCUMENTS)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found[5:], expected, atol=0.01)
    np.testing.assert_array_equal(found[1], found[2])
    assert sentence_vectors([]).shape == (0, tiny_encoder.WIDTH)


def test_a_vector_does_not_depend_on_the_other_documents(tmp_path, monkeypatch):
    together = sentence_vectors(DOCUMENTS)
    monkeypatch.setenv("PU_KERAS_CACHE", str(tmp_path / "another"))
    alone = [sentence_vectors([document])[0] for document in DOCUMENTS]
    np.testing.assert_allclose(alone, together, atol=1e-6)


def test_cached_only_needs_every_vector_of_this_encoder(tmp_path, monkeypatch):
    assert sentence_vectors(DOCUMENTS, cached_only=True) is None
    found = sentence_vectors(DOCUMENTS)
    np.testing.assert_array_equal(sentence_vectors(DOCUMENTS[::-1], cached_only=True), found[::-1])
    assert sentence_vectors([*DOCUMENTS, "new"], cached_only=True) is None
    words = " ".join(corpus.ENGLISH).split()
    monkeypatch.setattr(choice, "DEFAULT", tiny_encoder.write(tmp_path / "other", words, seed=1))
    assert sentence_vectors(DOCUMENTS, cached_only=True) is None


def test_a_stopped_call_keeps_what_it_has_done():
    documents, stop = [f"{number:05}" for number in range(100_000)], threading.Event()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(sentence_vectors, documents, stop)
        while sentence_vectors(documents[:1], cached_only=True) is None and not call.done():
            time.sleep(0.01)
        stop.set()
        assert call.result() is None
    assert sentence_vectors(documents[:1], cached_only=True) is not None
    assert sentence_vectors(documents[-1:], cached_only=True) is None


def test_there_are_none_without_the_extra_or_the_default(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("pu_keras.utils.hub.find_spec", lambda name: name != "onnxruntime")
        assert sentence_vectors(DOCUMENTS) is None
    monkeypatch.setattr(choice, "DEFAULT", "none")
    assert sentence_vectors(DOCUMENTS) is None


def test_the_environment_names_the_default_and_keras_is_not_imported(folder):
    program = (
        "import sys; from pu_keras.data.inputs.text.vectors import sentence_vectors;"
        "print(sentence_vectors(['tea']) is None, {'keras', 'tensorflow'} & set(sys.modules))"
    )
    for name, expected in ((str(folder), "False set()"), ("none", "True set()")):
        environment = os.environ | {"PU_KERAS_SENTENCE_ENCODER": name}
        printed = subprocess.check_output([sys.executable, "-c", program], env=environment)
        assert printed.decode().strip() == expected


def test_the_runtime_is_told_to_send_no_telemetry():
    environment = {n: v for n, v in os.environ.items() if n != "ORT_DISABLE_TELEMETRY"}
    program = (
        "import os, sys, pu_keras;"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.split() == ["1", "False"]


def test_the_hub_is_asked_once_and_never_for_cached_only(hub, capfd):
    assert sentence_vectors(DOCUMENTS, cached_only=True) is None
    assert not hub.requests
    assert sentence_vectors(DOCUMENTS) is not None
    hub.requests.clear()
    assert sentence_vectors(["new"]) is not None
    assert not hub.requests
    assert capfd.readouterr() == ("", "")


def test_a_hub_that_hangs_does_not_hold_up_a_stop(hub):
    hub.answering.clear()
    stop, before = threading.Event(), set(threading.enumerate())
    threading.Timer(0.2, stop.set).start()
    assert sentence_vectors(DOCUMENTS, stop) is None
    hub.answering.set()
    for thread in set(threading.enumerate()) - before:
        thread.join()


@pytest.mark.parametrize(
    "optional", ["1_Pooling/config.json", "modules.json", "sentence_bert_config.json"]
)
def test_an_optional_file_that_can_not_be_fetched_is_an_error(optional, hub, monkeypatch):
    def load():
        with presets.loading(NAME) as preset:
            return presets.settings(preset, optional)

    hub.refused.add(optional)
    for offline in (False, True):  # the second time, part of the encoder is on disk
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", offline)
        for call in (load, lambda: sentence_vectors(DOCUMENTS)):
            with pytest.raises(PUError, match=r"download of the backbone .* failed"):
                call()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    hub.refused.clear()
    assert load()


def test_an_optional_file_that_the_preset_lacks_is_no_error_even_offline(hub, monkeypatch):
    del hub.files["modules.json"]
    for offline in (False, True):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", offline)
        with presets.loading(NAME) as preset:
            assert presets.settings(preset, "modules.json") == {}
