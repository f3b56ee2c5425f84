"""`pu-keras serve` as a real process on the loopback address."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import polars as pl
import pytest

import pu_keras as pu

pytest.importorskip("fastapi_offline")
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("server")]

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
TABLE = pl.read_csv(STORED / "table.csv")
SCORES = pl.read_csv(STORED / "table-scores.csv")["probability"].to_numpy()
ROWS = TABLE.to_dicts()
MODEL = "/v1/models/fraud"
SERVE = [sys.executable, "-m", "pu_keras", "serve"]


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One server for the tests below, which run in order. The last one stops it."""
    folder = tmp_path_factory.mktemp("served")
    model, log = shutil.copytree(STORED / "table", folder / "model"), folder / "log.txt"
    with log.open("w") as file:
        command = [*SERVE, model, "--name", "fraud", "--port", "0"]
        process = subprocess.Popen(command, stdout=file, stderr=file)
    try:
        wait_for(lambda: "/docs" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        url, port = re.search(r"http://127\.0\.0\.1:(\d+)", log.read_text()).group(0, 1)
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            yield SimpleNamespace(
                client=client, url=url, port=int(port), process=process, model=model, log=log
            )
    finally:
        process.kill()
        process.wait()


def predict(server, **request):
    return server.client.post(f"{MODEL}:predict", content=json.dumps(request))


def probabilities(response):
    assert response.status_code == 200, response.text
    return [row["probability"] for row in response.json()["predictions"]]


def version(server):
    return server.client.get(MODEL).json()["model_version_status"][0]["version"]


def test_rows_and_columns_get_the_scores_of_predict(server):
    rows = predict(server, instances=ROWS).json()["predictions"]
    assert [list(row) for row in rows] == [["probability", "prediction"]] * len(ROWS)
    np.testing.assert_allclose([row["probability"] for row in rows], SCORES, atol=1e-5)
    columns = predict(server, inputs=TABLE.to_dict(as_series=False)).json()["outputs"]
    np.testing.assert_allclose(columns["probability"], SCORES, atol=1e-5)
    assert columns["prediction"] == (SCORES >= 0.5).astype(int).tolist()


def test_status_and_metadata_have_the_form_of_tensorflow_serving(server):
    fine = {"error_code": "OK", "error_message": ""}
    status = {"model_version_status": [{"version": "1", "state": "AVAILABLE", "status": fine}]}
    assert server.client.get(MODEL).json() == status
    assert server.client.get(f"{MODEL}/versions/1").json() == status
    metadata = server.client.get(f"{MODEL}/versions/1/metadata").json()
    assert metadata["model_spec"] == {"name": "fraud", "signature_name": "", "version": "1"}
    signature = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]
    types = {name: tensor["dtype"] for name, tensor in signature["inputs"].items()}
    assert (types["amount"], types["plan"]) == ("DT_FLOAT", "DT_STRING")
    assert signature["outputs"]["prediction"]["tensor_shape"]["dim"] == [{"size": "-1", "name": ""}]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("POST /v1/models/other:predict", 404, "This server has 'fraud'"),
        ("GET /v1/models/other", 404, "no model 'other'"),
        (f"POST {MODEL}/versions/7:predict", 404, "only version 1"),
        (f"POST {MODEL}:classify", 400, ":predict"),
        (f"GET {MODEL}:predict", 400, "POST"),
        ("GET /v2", 404, "Not Found"),
    ],
)
def test_a_wrong_address_gets_an_error_in_json(server, line, status, message):
    response = server.client.request(*line.split())
    assert response.status_code == status
    assert message in response.json()["error"]


def test_a_bad_cell_gets_400_with_its_row_and_column(server):
    response = predict(server, instances=[ROWS[0], ROWS[1] | {"amount": "private \ud800"}])
    assert response.status_code == 400
    assert re.match(r"Row 2: column 'amount' .* not a finite number", response.json()["error"])


def test_a_large_body_is_refused_before_it_is_sent(server):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("POST", f"{MODEL}:predict", headers={"Content-Length": str(2**30)})
    response = connection.getresponse()
    assert (response.status, b"at most 32 MiB" in response.read()) == (400, True)
    connection.close()
    chunks = (b" " * 2**20 for _ in range(33))  # no length is declared
    assert "32 MiB" in server.client.post(f"{MODEL}:predict", content=chunks).json()["error"]


def test_the_openapi_page_works_offline_and_its_example_is_answered(server):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    outside = []

    def only_the_server(route):
        if route.request.url.startswith(server.url):
            route.continue_()
        else:
            outside.append(route.request.url)
            route.abort()

    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(120_000)
        page.route("**/*", only_the_server)
        page.goto(f"{server.url}/docs")
        page.click(".opblock-post .opblock-summary-control")
        page.click("text=Try it out")
        page.click("button.execute")
        assert "probability" in page.inner_text(".live-responses-table .response")
    assert outside == []


def test_a_taken_port_is_named_before_tensorflow_loads(server):
    command = [sys.executable, "-X", "importtime", *SERVE[1:], server.model]
    result = subprocess.run([*command, "--port", str(server.port)], capture_output=True, text=True)
    assert result.returncode == 2
    assert "Choose another `host` or --port" in result.stderr
    assert "tensorflow" not in result.stderr


def test_concurrent_clients_lose_no_request_while_the_model_is_replaced(server):
    retrained = pu.Classifier.load(server.model).adjusted(prior=0.02)
    new_scores, done = retrained.predict_proba(TABLE), []
    assert np.abs(new_scores - SCORES).max() > 0.01

    def ask(row):
        found = []
        while not done and len(found) < 5000:
            found += probabilities(predict(server, instances=[ROWS[row]]))
            time.sleep(0.05)
        return found + probabilities(predict(server, instances=[ROWS[row]]))

    with ThreadPoolExecutor(4) as clients:
        answers = clients.map(ask, range(4))
        try:
            retrained.save(server.model, overwrite=True)
            wait_for(lambda: version(server) == "2")
        finally:
            done.append(True)
    for row, found in enumerate(answers):
        old, new = (np.isclose(found, scores[row], atol=1e-5) for scores in (SCORES, new_scores))
        assert (old | new).all() and old[0] and new[-1]


def test_a_damaged_model_leaves_the_old_one_in_service(server):
    before = probabilities(predict(server, instances=ROWS))
    (server.model / "scorer.keras").write_bytes(b"cut off")
    wait_for(lambda: "version 2 stays in service" in server.log.read_text())
    assert probabilities(predict(server, instances=ROWS)) == before
    assert version(server) == "2"


def test_it_finishes_a_request_in_progress_stops_cleanly_and_has_logged_no_row(server):
    body = json.dumps({"instances": ROWS}).encode()
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("POST", f"{MODEL}:predict", body[:9], {"Content-Length": str(len(body))})
    version(server)  # by now the server has begun to read that request
    server.process.send_signal(signal.SIGTERM)

    def closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    wait_for(closed)
    connection.send(body[9:])
    assert len(json.load(connection.getresponse())["predictions"]) == len(ROWS)
    assert server.process.wait(60) == 0
    first_words = [line.split()[0] for line in server.log.read_text().splitlines()]
    assert first_words == ["Serving", str(server.model), "Warning:", "Stopped."]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "nowhere"}, "nowhere is not a model folder"),
        ({"name": "a/b"}, "`name` may hold only"),
        ({"port": 70_000}, "`port` must be at most 65535"),
        ({"path": STORED, "port": 0}, "has no classifier.json"),
    ],
)
def test_a_mistake_is_refused(arguments, message):
    with pytest.raises(pu.PUError, match=message):
        pu.serving.serve(**{"path": STORED / "table"} | arguments)
