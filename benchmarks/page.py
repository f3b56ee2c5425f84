"""How quickly the live page shows its first paper, takes an answer, and lists many rows.

    python benchmarks/page.py first DATA
    python benchmarks/page.py list [--rows 200000]

`first` counts the CPU seconds from `start` through `review` to the first of 1,993 references, and
those of a script that fits TF-IDF and an SVM to them. `list` times requests to a search of a table
whose scores are given, so nothing is trained.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psutil

COMMAND = [sys.executable, "-c", "from pu_keras.cli import main; main()"]
SCRIPT = """
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC
known, others = (pd.read_csv(name).fillna("") for name in ("known.csv", "library.csv"))
papers = pd.concat([known, others])
x = TfidfVectorizer(sublinear_tf=True).fit_transform(papers["title"] + " " + papers["abstract"])
y = [1] * len(known) + [0] * len(others)
LinearSVC(class_weight="balanced").fit(x, y).decision_function(x).argmax()
"""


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


def cpu_seconds(line: list[str]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(line, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def first_paper(data: Path) -> None:
    papers = pl.read_csv(data / "text" / "review_depression.csv.gz")
    papers.filter(included=1).drop("included")[:3].write_csv("known.csv")
    papers.drop("included").write_csv("library.csv")
    script = cpu_seconds([sys.executable, "-c", SCRIPT])
    inputs = ["--positive", "known.csv", "--unlabeled", "library.csv"]
    starting = cpu_seconds([*COMMAND, "start", *inputs, "--out", "papers"])
    with reviewing("papers") as (_, clock):
        serving = clock()
    print(f"start: {starting:.1f} s; review: {serving:.1f} s; the script: {script:.1f} s")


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
    tasks = parser.add_subparsers(dest="task", required=True)
    tasks.add_parser("first").add_argument("data", type=lambda path: Path(path).absolute())
    tasks.add_parser("list").add_argument("--rows", type=int, default=200_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["XDG_STATE_HOME"] = folder
        first_paper(arguments.data) if arguments.task == "first" else many_rows(arguments.rows)


if __name__ == "__main__":
    main()
