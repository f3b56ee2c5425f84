"""How quickly the live page takes an answer, and lists many rows.

    python benchmarks/page.py [--rows 200000]

It times requests to a search of a table whose scores are given, so nothing is trained.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path

import httpx
import numpy as np
import psutil

COMMAND = [sys.executable, "-c", "from pu_keras.cli import main; main()"]


@contextmanager
def reviewing(folder: str):
    """Runs `review` up to its first row. It yields a way to ask it, and its CPU clock."""
    with subprocess.Popen([*COMMAND, "review", folder], stderr=subprocess.PIPE, text=True) as run:
        address, token = re.search(r"(http\S+)/\?token=(\w+)", run.stderr.readline()).groups()
        client = httpx.Client(headers={"x-token": token}, timeout=600, trust_env=False)

        def ask(path: str, **content):
            reply = client.post(f"{address}/api/{path}", json={"reviewer": "Ann"} | content)
            return reply.raise_for_status().json()

        try:
            while "is_ranking" in ask("next"):
                pass
            yield ask, lambda: sum(psutil.Process(run.pid).cpu_times()[:2])
        finally:
            run.terminate()


def many_rows(count: int) -> None:
    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    from claims import claims, read, scored

    table, truth = claims(count)
    noise = np.random.default_rng(0).normal(size=count)
    scored(read(table), 3 * np.array([*truth.values()]) + noise, "claims")
    with reviewing("claims") as (ask, clock):

        def answer():
            row = ask("next")["row"]
            ask("answer", row=row["row"], seen=0, verdict="yes" if truth[row["id"]] else "no")

        for name, request, repeats in (
            ("a page of the list", lambda: ask("rows", page=count // 100), 20),
            ("a filter", lambda: ask("rows", only="found"), 20),
            ("the first search", lambda: ask("rows", words="gold"), 1),
            ("a search by words", lambda: ask("rows", words="gold 2021"), 20),
            ("a search by id", lambda: ask("rows", words=table["id"][count // 2]), 20),
            ("an answer and the next row", answer, 20),
            ("the figures", lambda: ask("progress"), 1),
        ):
            times, before = [], clock()
            for _ in range(repeats):
                start = time.perf_counter()
                request()
                times.append(time.perf_counter() - start)
            used = (clock() - before) / repeats
            print(f"{name}: {1000 * np.median(times):.0f} ms, with {1000 * used:.0f} ms of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["XDG_STATE_HOME"] = folder
        many_rows(arguments.rows)


if __name__ == "__main__":
    main()
