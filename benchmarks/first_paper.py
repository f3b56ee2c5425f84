"""The time from `pu-keras start` to the first paper on the page, beside a TF-IDF and SVM script.

    python benchmarks/first_paper.py DATA [--repeats 5]

We get the 1,993 papers of a review as three overlapping exports in three formats, and one sentence.
The time covers `start`, `review` and the page's first request, with an empty cache of vectors. The
script gets the same papers as one CSV file without duplicates. The two take turns.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from reviews import CRITERIA, read_review

REVIEW = "depression"
EXPORTS = {
    "scopus.ris": "TY  - JOUR\nTI  - {}\nAB  - {}\nER  - \n\n",
    "pubmed.nbib": "PMID- {2}\nTI  - {0}\nAB  - {1}\n\n",
    "library.bib": "@article{{key{2},\n  title = {{{0}}},\n  abstract = {{{1}}}\n}}\n\n",
}
SCRIPT = """
import sys
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

papers = pd.read_csv("papers.csv", keep_default_na=False)
texts = [sys.argv[1], *(papers["title"] + " " + papers["abstract"])]
x = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_df=0.95).fit_transform(texts)
model = LinearSVC(C=0.11, class_weight="balanced").fit(x[:101], [1] + [0] * 100)
print(papers["title"][model.decision_function(x[1:]).argmax()])
"""


def write_inputs(papers: pl.DataFrame, folder: Path) -> None:
    papers.write_csv(folder / "papers.csv")
    rows = papers.select(pl.all().str.replace_all(r"[\s{}\\]+", " ")).rows()
    for part, (name, form) in enumerate(EXPORTS.items()):
        own = [form.format(*row, i + 1) for i, row in enumerate(rows) if i % 3 == part or i < 50]
        (folder / name).write_text("".join(own), "utf-8")


def script(folder: Path) -> None:
    command = [sys.executable, "-c", SCRIPT, CRITERIA[REVIEW]]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def ours(folder: Path, variables: dict[str, str]) -> None:
    out = Path(tempfile.mkdtemp(dir=folder))
    options = {"cwd": folder, "env": os.environ | variables | {"PU_KERAS_CACHE": str(out)}}
    program = [sys.executable, "-m", "pu_keras"]
    inputs = [f"--unlabeled={name}" for name in EXPORTS]
    command = [*program, "start", *inputs, "--criteria", CRITERIA[REVIEW], "--out", out / "search"]
    subprocess.run(command, check=True, capture_output=True, **options)
    command = [*program, "review", out / "search"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as server:
        try:
            found = (re.search(r"(http://\S+/)\?token=([\w-]+)", line) for line in server.stderr)
            address, token = next(filter(None, found)).groups()
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            opener.open(f"{address}?token={token}").read()
            headers = {"X-Token": token, "Content-Type": "application/json"}
            request = urllib.request.Request(f"{address}next", b'{"reviewer": "A"}', headers)
            assert json.load(opener.open(request))
        finally:
            server.kill()


def seconds(way: Callable[[Path], None], folder: Path) -> np.ndarray:
    """On the clock, and of the processes' CPU time."""
    before = np.array([time.perf_counter(), sum(os.times()[2:4])])
    way(folder)
    return [time.perf_counter(), sum(os.times()[2:4])] - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    ways = {
        "The script": script,
        "Without the encoder": lambda folder: ours(folder, {"PU_KERAS_SENTENCE_ENCODER": "none"}),
        "With the encoder": lambda folder: ours(folder, {}),
    }
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(read_review(REVIEW, arguments.data, None)[0], Path(folder))
        turns = range(arguments.repeats)
        times = np.array([[seconds(way, Path(folder)) for way in ways.values()] for _ in turns])
    medians, ratios = np.median(times, axis=0), np.median(times / times[:, :1], axis=0)
    for name, (clock, cpu), ratio in zip(ways, medians, ratios, strict=True):
        print(
            f"{name}: {clock:.2f} s ({ratio[0]:.2f} times), {cpu:.2f} CPU s ({ratio[1]:.2f} times)"
        )


if __name__ == "__main__":
    main()
