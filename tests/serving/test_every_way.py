"""One folder, the same awkward rows, and every way to score them."""

import gzip
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import corpus
import numpy as np
import onnxruntime
import polars as pl
import pytest
import tensorflow as tf
import toys
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

import pu_keras as pu
from pu_keras.serving import protocol
from pu_keras.serving.app import create_app
from pu_keras.serving.model import Watcher

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("spark")]
PREDICT = "/v1/models/m:predict"
CODES = ["007", "NA", "Zürich", "b", "12"]
AWKWARD = pl.DataFrame(
    {
        "code": ["007", "7", " 7.0 ", "NA", "", "ZÜRICH", "Zu\u0308rich", "B ", "unseen", "12"],
        "amount": [1.0, None, -9999.0, 250.5, 0.0, 1e30, -3.5, 99.0, 120.0, 60.0],
    }
)
WITHOUT_TENSORFLOW = """
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "keras", "lightgbm"]))
from fastapi.testclient import TestClient
import pu_keras as pu
from pu_keras.cli.commands import app
from pu_keras.search.web import server as live
from pu_keras.serving import app as serving, model
for line in sys.argv[1:]:
    app(line.split(), standalone_mode=False)
for folder in ("model", "text", "images"):
    watcher = model.Watcher(pu.Search(folder).folder, None)
    client = TestClient(serving.create_app(watcher, "m", None))
    assert client.post("/v1/models/m:predict", json=watcher.current.example).is_success
client = TestClient(live.create_app(pu.Search("model"), "t"), "http://127.0.0.1:1")
reply = {"is_ranking": True}
while "is_ranking" in reply:
    reply = client.post("/api/next", json={"reviewer": "a"}, headers={"x-token": "t"}).json()
assert reply["row"]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, by_hand):
    folder, random = tmp_path_factory.mktemp("ways"), np.random.default_rng(0)
    code, amount = random.choice(CODES, 900), random.gamma(2, 50, 900).round(1)
    y = (np.isin(code, ["007", "NA"]) & (amount > 40)) | (amount > 180)
    amount[::20] = -9999
    table = pl.DataFrame({"code": code, "amount": amount, "known": y & (random.random(900) < 0.5)})
    table.write_csv(folder / "codes.csv")
    AWKWARD.write_csv(folder / "new.csv")
    data = pu.PUData.from_table(folder / "codes.csv", label="known")
    pu.train(data, out=folder / "model", time_budget=0.01, verbose=False)
    documents, _, labels = corpus.tickets(150)
    pu.train(pu.PUData.from_labels(documents, labels), out=folder / "text", verbose=False)
    images = pu.PUData.simulate(*toys.bars(80), n_labeled=20)
    by_hand(pu.networks.convnet(images.input_shape), images).save(folder / "images")
    return folder


@pytest.fixture
def client(folder):
    with ThreadPoolExecutor(1) as pool:
        yield TestClient(create_app(Watcher(folder / "model", None), "m", pool))


def test_every_way_gives_the_same_probabilities(folder, client, spark, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("CHECK_IN_NEW_PROCESS", "yes")
    lines = ["predict model new.csv --explain --out scores.csv", "evaluate model codes.csv --out e"]
    lines += ["status model", "review model --count 20 --out sheet.csv"]
    subprocess.run([sys.executable, "-c", WITHOUT_TENSORFLOW, *lines], check=True)
    classifier = pu.Classifier.load("model")
    saved = tf.saved_model.load(str(classifier.export("served").path))
    classifier.export("model.tflite", edge_runner=True)
    session = onnxruntime.InferenceSession(classifier.export("model.onnx").path)
    columns = {
        "code": AWKWARD["code"].to_numpy(),
        "amount": AWKWARD["amount"].to_numpy().astype("f"),
    }

    page = (Path(__file__).parents[2] / "docs" / "manual" / "ship.md").read_text("utf-8")
    recipe = next(code for code in re.findall(r"(?s)```python\n(.*?)```", page) if "tflite" in code)
    monkeypatch.syspath_prepend(folder)
    exec(recipe, names := {})
    answered = client.post(PREDICT, json={"instances": AWKWARD.to_dicts()}).json()["predictions"]
    on_spark = pu.serving.score_spark(
        "model", spark.createDataFrame(AWKWARD.to_arrow()), check=False
    )
    found = {
        "command": pl.read_csv("scores.csv")["probability"],
        "serve": [row["probability"] for row in answered],
        "Spark": on_spark.toArrow()["probability"],
        "SavedModel": saved.signatures["serving_default"](**columns)["probability"],
        "TFLite": names["probability"],
        "ONNX": session.run(["probability"], columns)[0],
    }
    expected = classifier.predict_proba(AWKWARD)
    assert len(set(expected)) > 2 and np.ptp(expected) > 0.8
    for way, probability in found.items():
        np.testing.assert_allclose(probability, expected, atol=1e-5, err_msg=way)
    with pytest.raises(pu.PUError, match="reads text, and ONNX has no"):
        pu.Classifier.load("text").export("text.onnx")


def test_the_metrics_count_requests_and_notice_a_changed_column(folder, client):
    def metrics():
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {(s.name[9:], *s.labels.values()): s.value for f in families for s in f.samples}

    rows = pl.read_csv(folder / "codes.csv", schema_overrides={"code": pl.String})[:150]
    assert metrics()["checked_rows",] == 0
    flagged = sum(
        client.post(PREDICT, json={"inputs": rows.to_dict(as_series=False)}).json()["outputs"][
            "prediction"
        ]
    )
    client.post(PREDICT, json={})
    found = metrics()
    assert found["requests_total", "200"] == found["requests_total", "400"] == 1
    assert (found["rows_total",], found["flagged_rows_total",]) == (150, flagged)
    assert found["request_seconds_count",] == 2 and found["input_changed",] == 0
    for _ in range(20):
        client.post(PREDICT, json={"instances": rows.with_columns(amount=None).to_dicts()})
    found = metrics()
    assert (found["column_changed", "amount"], found["column_changed", "code"]) == (1, 0)
    assert found["input_changed",] == 1 and found["checked_rows",] <= 2000


def test_the_description_has_schemas_and_a_plausible_example(client):
    assert client.get("/").url.path == "/docs"
    operation = client.get("/openapi.json").json()["paths"][PREDICT]["post"]
    body = operation["requestBody"]["content"]["application/json"]
    row = body["schema"]["properties"]["instances"]["anyOf"][0]["items"]
    assert row["properties"]["amount"]["type"] == ["number", "null"]
    assert row["required"] == ["code", "amount"] and "probability" in str(operation["responses"])
    assert all(0 < each["amount"] < 400 for each in body["example"]["instances"])


def test_a_packed_body_is_read_within_the_limit(client):
    body, packed = (
        json.dumps({"instances": AWKWARD.to_dicts()}).encode(),
        {"content-encoding": "gzip"},
    )
    found = client.post(PREDICT, content=gzip.compress(body), headers=packed)
    assert found.json() == client.post(PREDICT, content=body).json()
    large = gzip.compress(body + b" " * protocol.MAX_BODY_BYTES)
    for content, message in ((large, "at most 32 MiB"), (body, "must be gzip")):
        assert message in client.post(PREDICT, content=content, headers=packed).json()["error"]
