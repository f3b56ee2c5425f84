"""Latency, throughput and memory of `pu-keras serve`, over the loopback address.

    python benchmarks/serving.py speed|memory MODEL_DIR

If MODEL_DIR does not exist, the automatic method is trained into it, on a made-up table.
The baseline is an empty FastAPI handler on uvicorn, plus one call of the model in this process.
"""

import argparse
import json
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import psutil

PATH = "/v1/models/classifier:predict"
ROUNDS, CALLS = 10, 200


def train(out: Path) -> None:
    """5,000 rows of eight numbers, four categories, a boolean and a date."""
    import polars as pl

    import pu_keras as pu

    random, count = np.random.default_rng(0), 5000
    table = {f"number {i}": random.normal(size=count) for i in range(8)}
    table |= {f"category {i}": random.choice([*"abcdefgh"], count) for i in range(4)}
    table["member"] = random.random(count) < 0.5
    table["joined"] = np.datetime64("2020-01-01") + random.integers(0, 1500, count)
    positive = (table["number 0"] * table["number 1"] > 0.5) | (table["category 0"] == "a")
    table["label"] = positive & (random.random(count) < 0.3)
    pu.train(pu.PUData.from_table(pl.DataFrame(table), label="label"), out=out, time_budget=3600)


def serve_nothing() -> None:
    import uvicorn
    from fastapi import FastAPI, Request, Response

    app = FastAPI()

    @app.post(PATH)
    async def empty(request: Request) -> Response:
        await request.body()
        return Response(b"{}", media_type="application/json")

    listener = socket.socket(proto=socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=75)).run([listener])


@contextmanager
def started(*arguments: str) -> Iterator[tuple[int, int]]:
    """Yields the port and the process id of a server."""
    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True) as child:
        try:
            line = child.stderr.readline()
            if not (address := re.search(r"127\.0\.0\.1:(\d+)/", line)):
                sys.exit(line)
            yield int(address[1]), child.pid
        finally:
            child.terminate()


def client(port: int, body: bytes) -> Callable[[], None]:
    """A function that sends `body` over one connection that stays open."""
    connection = HTTPConnection("127.0.0.1", port)

    def ask() -> None:
        connection.request("POST", PATH, body)
        response = connection.getresponse()
        if response.read() and response.status != 200:
            sys.exit(f"The server answered {response.status}.")

    return ask


def milliseconds(call: Callable[[], object], count: int) -> list[float]:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        call()
        times.append(1e3 * (time.perf_counter() - start))
    return times


def latency(calls: dict[str, Callable[[], object]]) -> None:
    """The calls take turns, so that a busy moment of the machine hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            times[name] += milliseconds(call, CALLS)[10:]
    medians = {name: statistics.median(values) for name, values in times.items()}
    for name, values in times.items():
        slowest = statistics.quantiles(values, n=100)[-1]
        print(f"{name}: median {medians[name]:.2f} ms, 99th percentile {slowest:.2f} ms")
    ratio = medians["serve"] / (medians["empty handler"] + medians["model"])
    print(f"serve / (empty handler + model): {ratio:.2f}")


def throughput(port: int, request: dict) -> None:
    for clients, rows, count in ((1, 1, 1000), (8, 1, 250), (2, 1000, 30)):
        body = json.dumps(request | {"instances": request["instances"] * rows}).encode()
        callers = [client(port, body) for _ in range(clients)]
        start = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(milliseconds, callers, [count] * clients))
        rate = clients * count * rows / (time.perf_counter() - start)
        print(f"{clients} clients, {rows} rows a request: {rate:,.0f} rows a second")


def memory(port: int, body: bytes, process: psutil.Process, requests: int) -> None:
    callers, steps = [client(port, body) for _ in range(8)], 5
    each = requests // steps // len(callers)
    print(f"at the start: {process.memory_info().rss / 1e6:.1f} MB", flush=True)
    for step in range(1, steps + 1):
        with ThreadPoolExecutor(len(callers)) as pool:
            list(pool.map(milliseconds, callers, [each] * len(callers)))
        done, used = step * each * len(callers), process.memory_info().rss / 1e6
        print(f"after {done:,} requests: {used:.1f} MB", flush=True)


def speed(port: int, model: Path, request: dict) -> None:
    from pu_keras.serving import protocol
    from pu_keras.serving.model import Version

    local, body = Version(model, 1, None), json.dumps(request).encode()
    raw = local.serving.read(protocol.parse(body, local.serving).values)
    with started(__file__, "--empty") as (empty_port, _):
        calls = {
            "empty handler": client(empty_port, body),
            "model": lambda: local.classifier.decide(local.classifier.scorer(raw)),
            "serve": client(port, body),
        }
        latency(calls)
    throughput(port, request)


def one_row(port: int) -> dict:
    """The first row of the example on the server's OpenAPI page, as a request."""
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/openapi.json")
    operation = json.load(connection.getresponse())["paths"][PATH]["post"]
    example = operation["requestBody"]["content"]["application/json"]["example"]
    return example | {"instances": example["instances"][:1]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["speed", "memory"])
    parser.add_argument("model", type=Path)
    parser.add_argument("--requests", type=int, default=100_000, help="for memory")
    options = parser.parse_args()
    if not options.model.exists():
        train(options.model)
    with started("-m", "pu_keras", "serve", str(options.model), "--port", "0") as (port, pid):
        request = one_row(port)
        if options.measure == "speed":
            speed(port, options.model, request)
        else:
            memory(port, json.dumps(request).encode(), psutil.Process(pid), options.requests)


if __name__ == "__main__":
    if sys.argv[1:] != ["--empty"]:
        main()
    else:
        serve_nothing()
