"""How much is read until 95% of a review's relevant papers are found, beside ASReview 3's default.

    python benchmarks/screening.py DATA rank [--further FOLDER] [--ways ...] [--seeds 0 1 2]
    python benchmarks/screening.py DATA choose --further FOLDER [--seeds 100]

Each way reads the ten best papers at a time, and answers from the review's own decisions. It starts
from three relevant papers, or from the criteria alone. The peer is rebuilt from its published
settings. The way "search" goes through `pu.start` and `Search.next`, with their random samples.
`choose` compares settings of our ranker by leaving one review out. Finished runs are
kept in results/screening.jsonl, so delete that after a change to the ranker.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from reviews import CRITERIA, MAIN, read_review
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

import pu_keras as pu
from pu_keras.data.inputs.text.vectors import sentence_vectors
from pu_keras.data.references.duplicates import find_duplicates
from pu_keras.search.content_ranking import ContentRanker, RankerSettings

RESULTS = Path(__file__).parent / "results" / "screening.jsonl"
BATCH, RECALL = 10, 0.95
WAYS = ("peer", "n-grams", "encoder", "criteria, n-grams", "criteria, encoder", "search")
VARIANTS = {
    "encoder": RankerSettings(),
    "no stems alone": RankerSettings(stems=0),
    "no titles": RankerSettings(titles=0),
    "no keywords": RankerSettings(keywords=0),
    "no spectral embedding": RankerSettings(spectral=0),
    "twice the vectors": RankerSettings(vectors=0.9),
    "C = 0.2": RankerSettings(cost=0.2),
    "100 stand-ins": RankerSettings(least_negatives=100),
}

Choose = Callable[[np.ndarray, int], np.ndarray]
"""Gives the next rows to read from what is known (1, -1 or 0 for each row) and a seed."""


def best_open(scores: np.ndarray, known: np.ndarray) -> np.ndarray:
    unread = np.flatnonzero(known == 0)
    return unread[np.argsort(-scores[unread], kind="stable")[:BATCH]]


def peer(papers: pl.DataFrame) -> Choose:
    """It reads at random until it has seen an irrelevant paper."""
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_df=0.95)
    x = vectorizer.fit_transform(papers["title"] + " " + papers["abstract"])

    def choose(known: np.ndarray, seed: int) -> np.ndarray:
        read = known != 0
        if (seen := known[read] > 0).all():
            return np.random.default_rng([seed, read.sum()]).choice(np.flatnonzero(~read), 1)
        weights = np.where(seen, 9.8 * (~seen).sum() / seen.sum(), 1)
        model = LinearSVC(C=0.11, random_state=seed).fit(x[read], seen, weights / weights.mean())
        return best_open(model.decision_function(x), known)

    return choose


def ours(papers: pl.DataFrame, way: str, criteria: str) -> Choose:
    documents = (papers["title"] + "\n" + papers["abstract"]).to_list()
    vectors = of_criteria = None
    if "n-grams" not in way:
        vectors, of_criteria = sentence_vectors(documents), sentence_vectors([criteria])[0]
    settings = VARIANTS.get(way, RankerSettings())
    criteria = criteria if "criteria" in way else ""
    ranker = ContentRanker(documents, None, vectors, papers, criteria, of_criteria, settings)
    return lambda known, seed: best_open(ranker.scores(known), known)


def whole_search(papers: pl.DataFrame, included: np.ndarray, folder: Path) -> Choose:
    """A paper's merged copies count as read with it."""
    sentence_vectors((papers["title"] + "\n" + papers["abstract"]).to_list())  # fills the cache
    first, searches = find_duplicates(papers), {}
    papers = papers.with_row_index("number")

    def choose(known: np.ndarray, seed: int) -> np.ndarray:
        if seed not in searches:
            given = {"positive": papers.filter(known > 0), "keep": ["number"], "verbose": False}
            searches[seed] = pu.start(papers, out=f"{folder}-{seed}", **given)
            searches[seed].ranker.wait_for_encoder()
        rows = searches[seed].next(BATCH)
        numbers = rows["number"].cast(int).to_numpy()
        searches[seed].record(rows.with_columns(verdict=np.isin(first[numbers], first[included])))
        copies = np.isin(first, [*first[numbers], *first[known != 0]]) & (known == 0)
        return np.append(numbers, np.setdiff1d(np.flatnonzero(copies), numbers))

    return choose


def share_read(choose: Choose, included: np.ndarray, starts: int, seed: int) -> float:
    order = np.random.default_rng(seed).choice(np.flatnonzero(included), starts, replace=False)
    known, needed = np.zeros(len(included), int), RECALL * included.sum()
    while included[order].sum() < needed:
        known[order] = np.where(included[order], 1, -1)
        order = np.append(order, choose(known, seed))
    return (1 + np.argmax(np.cumsum(included[order]) >= needed)) / len(included)


def finished() -> list[dict]:
    return [*map(json.loads, RESULTS.read_text().splitlines())] if RESULTS.exists() else []


def measure(
    arguments: argparse.Namespace, ways: list[str], seeds: list[int], scratch: Path
) -> pl.DataFrame:
    """The mean share read, with a row for each review and a column for each way."""
    names = list(CRITERIA if arguments.further else MAIN)
    done = {(row["set"], row["way"], row["seed"]): row["read"] for row in finished()}
    means = {name: {"set": name} for name in names}
    for name, way in product(names, ways):
        from_criteria = "criteria" in way  # such a start has nothing random in it
        own_seeds = [0] if from_criteria else seeds
        if missing := [seed for seed in own_seeds if (name, way, seed) not in done]:
            papers, included = read_review(name, arguments.data, arguments.further)
            if way == "search":
                choose = whole_search(papers, included, scratch / name)
            else:
                choose = peer(papers) if way == "peer" else ours(papers, way, CRITERIA[name])
        for seed in missing:
            read = round(share_read(choose, included, 0 if from_criteria else 3, seed), 4)
            done[name, way, seed] = read
            with RESULTS.open("a") as file:
                print(json.dumps({"set": name, "way": way, "seed": seed, "read": read}), file=file)
        means[name][way] = np.mean([done[name, way, seed] for seed in own_seeds])
    return pl.DataFrame(list(means.values()))


def left_out(table: pl.DataFrame) -> pl.DataFrame:
    """Adds for each review the variant that reads least on the others, by the geometric mean."""
    shares = table.select(list(VARIANTS)).to_numpy()
    best = (np.log(shares).sum(axis=0) - np.log(shares)).argmin(axis=1)
    print("Chosen:", dict(zip(table["set"], (list(VARIANTS)[i] for i in best), strict=True)))
    return table.with_columns(pl.Series("left out", shares[np.arange(len(best)), best]))


def show(table: pl.DataFrame) -> None:
    print(table.write_csv(separator="|", float_precision=3))
    for way in table.columns[1:]:
        mean, ahead = table[way].mean(), (table[way] < table["peer"]).sum()
        print(
            f"{way}: {mean:.3f}, or {mean / table['peer'].mean():.3f} times the peer. "
            f"Ahead on {ahead} of {len(table)}."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("task", choices=["rank", "choose"])
    parser.add_argument("--further", type=Path, help="the folder of ten further reviews")
    parser.add_argument("--ways", nargs="*", default=WAYS[1:], choices=WAYS[1:])
    parser.add_argument("--seeds", nargs="*", type=int)
    arguments = parser.parse_args()
    ways, seeds = (VARIANTS, [100]) if arguments.task == "choose" else (arguments.ways, [0, 1, 2])
    with tempfile.TemporaryDirectory() as scratch:
        table = measure(arguments, ["peer", *ways], arguments.seeds or seeds, Path(scratch))
    table = left_out(table) if arguments.task == "choose" else table
    for _, part in table.group_by(pl.col("set").is_in(list(MAIN)), maintain_order=True):
        show(part)


if __name__ == "__main__":
    main()
