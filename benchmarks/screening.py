"""Screening papers from three known ones, beside ASReview 3's default model.

    python benchmarks/screening.py DATA [--ways peer n-grams pretrained] [--seeds 0 1 2]

Each way reads ten papers at a time from the same start, answers from `included`, and stops by the
same test. Ours trains once with `pu.train`, and then goes through `pu.Search`. The peer is rebuilt
from its published settings. Finished runs are kept in results/screening.jsonl.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pu_keras.estimates.stopping import Reading
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

import pu_keras as pu
from pu_keras.report import suspects
from pu_keras.utils import progress

RESULTS = Path(__file__).parent / "results" / "screening.jsonl"
SETS = ("depression", "software", "adhd", "estrogens", "nsaids", "proton_pump")
WAYS = ("peer", "n-grams", "pretrained")
BATCH = 10


def peer(papers: pd.DataFrame, y: np.ndarray, known: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """Yields the batches. It reads at random until it has seen an irrelevant paper."""
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_df=0.95)
    x, read = vectorizer.fit_transform(papers["title"] + " " + papers["abstract"]), known.copy()
    while not read.all():
        unread, seen = np.flatnonzero(~read), y[read]
        if seen.all():
            batch = np.random.default_rng([seed, read.sum()]).choice(unread, 1)
        else:
            weights = np.where(seen, 9.8 * (~seen).sum() / seen.sum(), 1)
            model = LinearSVC(C=0.11, random_state=seed).fit(
                x[read], seen, weights / weights.mean()
            )
            batch = unread[np.argsort(-model.decision_function(x[unread]))[:BATCH]]
        read[batch] = True
        yield batch


def ours(search: pu.Search, y: np.ndarray, seconds: list[float]) -> Iterator[np.ndarray]:
    rows = search.next(BATCH)
    while len(rows):
        batch, start = rows["row"].to_numpy(), time.perf_counter()
        search.record(rows.with_columns(verdict=y[batch]))
        rows = search.next(BATCH)
        seconds.append(time.perf_counter() - start)
        yield batch


def run(root: Path, name: str, way: str, seed: int, folder: Path) -> dict[str, Any]:
    papers = pd.read_csv(root / "text" / f"review_{name}.csv.gz", keep_default_na=False)
    y = papers.pop("included").to_numpy() == 1
    start = np.random.default_rng(seed).choice(np.flatnonzero(y), 3, replace=False)
    known, search = np.isin(np.arange(len(y)), start), None
    seconds: list[float] = []
    if way == "peer":
        batches = peer(papers, y, known, seed)
    else:
        papers.assign(known=known).to_csv(folder / "papers.csv", index=False)
        data = pu.PUData.from_table(folder / "papers.csv", label="known", text=True)
        backbone = "none" if way == "n-grams" else None
        pu.train(data, out=folder / "model", seed=seed, backbone=backbone, verbose=False)
        search = pu.Search(folder / "model")
        batches = ours(search, y, seconds)

    hits, held = np.empty(0, bool), []
    for turn, batch in enumerate(batches):
        hits = np.append(hits, y[batch])
        if Reading(hits, len(y) - 3 - len(hits)).may_stop(3 + hits.sum(), 0.95, 0.95):
            break
        if search and turn % 20 == 10:
            hidden = search.status()["hidden"]
            held.append(bool(hidden["low"] <= y.sum() - 3 - hits.sum() <= hidden["high"]))
    assert search is None or search.status()["may_stop"]
    result = {"stop": (3 + len(hits)) / len(y), "recall": (3 + hits.sum()) / y.sum()}
    while 3 + hits.sum() < 0.95 * y.sum():
        hits = np.append(hits, y[next(batches)])
    result["read"] = (4 + np.argmax(3 + np.cumsum(hits) >= 0.95 * y.sum())) / len(y)
    result["slowest_round"] = max(seconds, default=0)
    return {name: round(float(value), 4) for name, value in result.items()} | {"held": held}


def finished() -> list[dict[str, Any]]:
    return [*map(json.loads, RESULTS.read_text().splitlines())] if RESULTS.exists() else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ways", nargs="*", default=WAYS, choices=WAYS)
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    suspects._affordable_rows = lambda *_: 0  # the reasons take minutes, and choose no row
    done = {(row["way"], row["seed"], row["set"]) for row in finished()}
    for way, seed, name in product(arguments.ways, arguments.seeds, SETS):
        if (way, seed, name) not in done:
            with tempfile.TemporaryDirectory() as folder, progress.verbosity(False):
                row = run(arguments.data, name, way, seed, Path(folder))
            with RESULTS.open("a") as file:
                print(json.dumps({"way": way, "seed": seed, "set": name} | row), file=file)
    runs = pd.DataFrame(finished())
    means = runs.pivot_table(["read", "stop"], "set", "way", margins=True, margins_name="Mean")
    print(means.round(3).to_string())
    for way, own in runs.groupby("way"):
        held = [each for run in own["held"] for each in run]
        print(
            f"{way}: 95% recall at the stop in {(own['recall'] >= 0.95).sum()} of {len(own)} runs. "
            f"`hidden` held at {sum(held)} of {len(held)} looks. The slowest round took "
            f"{own['slowest_round'].max():.2f} s."
        )


if __name__ == "__main__":
    main()
