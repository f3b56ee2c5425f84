"""Whether the stop is right whatever the ranking, and whether the ranges are narrow and hold.

    python benchmarks/stopping.py DATA [PART...] [--seconds S]

    rule     The rule alone, 1,000 times in each of five orders with 3, 150 and 600 labeled rows.
    orders   The same orders as tables, through `pu.train` and `pu.Search`.
    reviews  The share of six systematic reviews that is read at the stop, from three papers.
    table    The same for 20,000 rows with 600 positives and an AUC of 0.99.
    ranges   The range after 200 verdicts: by default, with draw shares of 0 and 1, and on a sheet.
    surest   The report's range without a review, where only the surest tenth or third is labeled.

A search looks at its status after every row at which it could stop. Training has the two shortened
learners of figures.py. Finished runs are kept in results/stopping.jsonl, so that the command goes
on where it stopped. The defaults were chosen on seeds from 100.
"""

import argparse
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from typing import Any

import constants
import figures
import numpy as np
import pandas as pd
import polars as pl
import small_tables
from scipy.special import ndtri

import pu_keras as pu
from pu_keras.search.stopping import audit
from pu_keras.utils import progress

RESULTS = Path(__file__).parent / "results" / "stopping.jsonl"
ORDERS = ("good", "random", "easy then random", "second kind last", "negative amounts")
LABELED = (3, 150, 600)
REVIEWS = ("depression", "software", "adhd", "estrogens", "nsaids", "proton_pump")
ROWS, HIDDEN, GOAL = 2000, 150, audit.Goal()


def made_up(order: str, labeled: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """A table in which `x` ranks the positives, but for some that are hard or have no value.

    The hard ones are one to two times as many as miss the recall, where a stop is most often wrong.
    """
    random, place = np.random.default_rng([seed, labeled, ORDERS.index(order)]), np.arange(ROWS)
    y, count = place < labeled + HIDDEN, GOAL.too_many(labeled + HIDDEN)
    count = (labeled + HIDDEN) // 5 if order == ORDERS[4] else random.integers(count, 2 * count)
    hard = y & (place >= labeled + HIDDEN - min(count, HIDDEN))
    means = {"random": 0 * y, "easy then random": 4 * (y & ~hard), ORDERS[3]: 4 * y - 8 * hard}
    table = pd.DataFrame({"x": random.normal(means.get(order, 4 * y)), "known": place < labeled})
    table["noise"] = random.normal(size=ROWS)
    if order == ORDERS[4]:
        table["amount"] = random.lognormal(4, 1, ROWS).round(2)
        table.loc[hard | (~y & (random.random(ROWS) < 0.2)), "amount"] *= -1
    shuffled = random.permutation(ROWS)
    return table.iloc[shuffled].reset_index(drop=True), y[shuffled]


def by_the_rule(order: np.ndarray, found: int, random: np.random.Generator) -> tuple[int, int]:
    """The positives found and the rows left at the stop. `order` marks the open positives by rank.

    The ranking never learns, so an audit that is given up leads back to the same order.
    """
    is_hit, attempt = np.empty(0, bool), 0
    while len(order) >= GOAL.too_many(found):
        design = GOAL.design(len(order), found, 0, attempt)
        wait = audit.quiet_rows_needed(design, is_hit, ROWS)
        if wait != 0:
            read = min(wait or 50, max(1, (len(order) - GOAL.too_many(found)) // 2))
            is_hit, found = np.append(is_hit, order[:read]), found + int(order[:read].sum())
            order = order[read:]
            continue
        shuffled = random.permutation(len(order))
        places = [*np.flatnonzero(order[shuffled]).tolist(), len(order)]
        for hits, place in enumerate(places):  # `place` rows are read before the next hit
            by_count = len(order) + 1 - GOAL.too_many(found + hits)
            if (needed := min(design.rows_needed(hits) or by_count, by_count)) <= place:
                return found + hits, len(order) - needed
            if audit.has_missed_kind(design, place + 1, hits + 1, attempt):
                break
        order, found = order[np.sort(shuffled[place + 1 :])], found + hits + 1
        is_hit, attempt = is_hit[:0], attempt + 1
    return found, len(order)


def rule(_: Path, folder: Path, order: str, labeled: int) -> dict[str, Any]:
    """40 searches of each of 25 tables."""
    runs = []
    for seed in range(25):
        (table, y), random = made_up(order, labeled, seed), np.random.default_rng(seed)
        priority = np.exp(table["x"]) * np.maximum(table.get("amount", 1), 0)
        ranked = np.argsort(-priority.to_numpy(), kind="stable")
        ranked = ranked[~table["known"].to_numpy()[ranked]]
        runs += [by_the_rule(y[ranked], labeled, random) for _ in range(40)]
    found, left = np.transpose(runs)
    wrong = int(np.sum(found < GOAL.recall * (labeled + HIDDEN)))
    return {"runs": len(runs), "wrong": wrong, "read": 1 - left.mean() / (ROWS - labeled)}


def answer(search: pu.Search, truth: Callable[[pl.DataFrame], np.ndarray], count: int) -> None:
    rows = search.next(count)
    search.record(rows.select("row", verdict=pl.Series(truth(rows))))


def until_the_stop(
    search: pu.Search, truth: Callable[[pl.DataFrame], np.ndarray], positives: int, most: int
) -> dict[str, Any]:
    """Reads up to `most` rows at a time, and never past a row at which the search could stop."""
    while not (status := search.status())["may_stop"]:
        count = min(most, (status["open"] - GOAL.too_many(status["found"])) // 2)
        if status["audit"] and status["stop"]["audit_length"]:
            count = min(count, status["stop"]["audit_length"] - status["audit"]["read"])
        assert status["more_to_review"] <= status["open"]
        answer(search, truth, max(1, count))
    read = status["reviewed"] / (status["reviewed"] + status["open"])
    left = {"truth": positives - status["found"], **status["hidden"]}
    return {"wrong": status["found"] < GOAL.recall * positives, "read": read, **left}


def trained(table: pd.DataFrame, folder: Path, seed: int) -> pu.Classifier:
    value = "amount" if "amount" in table else None
    data = pu.PUData.from_table(table, label="known", value=value)
    return pu.train(data, out=folder, seed=seed, verbose=False)


def orders(_: Path, folder: Path, seed: int, order: str, labeled: int) -> dict[str, Any]:
    table, y = made_up(order, labeled, seed)
    trained(table, folder, seed)
    return until_the_stop(pu.Search(folder), lambda rows: y[rows["row"]], int(y.sum()), 100)


def reviews(root: Path, folder: Path, seed: int, name: str) -> dict[str, Any]:
    """The three known papers count as read. Duplicates are merged first, and count once."""
    papers = pd.read_csv(root / "text" / f"review_{name}.csv.gz", keep_default_na=False)
    y = papers.pop("included").to_numpy() == 1
    known = np.isin(papers.index, np.random.default_rng(seed).choice(np.flatnonzero(y), 3, False))
    search, y = pu.start(papers[~known], positive=papers[known], out=folder), y[~known]
    state = search.store.state
    keys = state.rows.keys[state.is_open]
    found = until_the_stop(search, lambda rows: y[rows["row"]], 3 + int(y[keys].sum()), 20)
    return found | {"read": (3 + found["read"] * len(keys)) / (3 + len(keys))}


def large_table(_: Path, folder: Path, seed: int) -> dict[str, Any]:
    """A quarter of the positives is labeled at random."""
    random = np.random.default_rng(seed)
    place = random.permutation(20_000)
    y = place < 600
    x = random.normal(size=(20_000, 4)) + y[:, None] * 2**0.5 * ndtri(0.99) / 2
    trained(pd.DataFrame(x).add_prefix("x").assign(known=place < 150), folder, seed)
    return until_the_stop(pu.Search(folder), lambda rows: y[rows["row"]], 600, 150)


def ranges(root: Path, folder: Path, seed: int) -> dict[str, Any]:
    name, size = small_tables.TABLES[seed % 8], (1500, 3000, 5000, 10_000)[(seed + seed // 8) % 4]
    labeling = ("obvious", "column", "one kind", "random", "30 labeled")[seed % 5]
    x, labeled, y, *_ = small_tables.problem(root, name, labeling, seed, size)
    if (y & ~labeled).sum() < 100:
        return {}
    folder.mkdir()
    trained(x.assign(known=labeled), folder / "model", seed)

    def reached(search: pu.Search) -> dict[str, int]:
        status = search.status()
        hits, truth = status["found"] - int(labeled.sum()), int(y.sum()) - status["found"]
        return {"hits": hits, "truth": truth, **status["hidden"]}

    found: dict[str, Any] = {}
    for way, share in {"default": None, "draw share 0": 0, "draw share 1": 1}.items():
        search = pu.Search(shutil.copytree(folder / "model", folder / way), draw_share=share)
        for _ in range(20):
            answer(search, lambda rows: y[rows["row"]], 10)
        found[way] = reached(search)
    search = pu.Search(folder / "model")
    sheet = pl.read_csv(pu.review(search.folder, folder / "sheet.csv", seed=seed))
    search.record(sheet.select("row", "draw", verdict=pl.Series(y[sheet["row"]])))
    found["a sheet"] = reached(search)
    if seed % 3 == 0:
        search.update(verbose=False)
        found["a sheet and update"] = reached(search)
        answer(search, lambda rows: y[rows["row"]], 1)
        found["and one live answer"] = reached(search)
    return {"ways": found}


def surest(root: Path, folder: Path, seed: int, part: int) -> dict[str, Any]:
    x, _, y, *_ = small_tables.problem(root, small_tables.TABLES[seed % 8], "random", seed)
    (numbers,), labeled = constants.numbers(x), np.zeros(len(y), bool)
    sureness = constants.scorer(numbers, y)(numbers[y])
    labeled[np.flatnonzero(y)[np.argsort(-sureness)[: y.sum() // part]]] = True
    report = trained(x.assign(known=labeled), folder, seed).report
    return {"truth": int((y & ~labeled).sum()), "open": int((~labeled).sum())} | report[
        "hidden_range"
    ]


PARTS: dict[str, tuple[Callable[..., dict[str, Any]], dict[str, Iterable[Any]]]] = {
    "rule": (rule, {"order": ORDERS, "labeled": LABELED}),
    "orders": (orders, {"seed": range(5), "order": ORDERS, "labeled": LABELED}),
    "reviews": (reviews, {"seed": range(8), "name": REVIEWS}),
    "table": (large_table, {"seed": range(3)}),
    "ranges": (ranges, {"seed": range(48)}),
    "surest": (surest, {"seed": range(16), "part": (10, 3)}),
}


def table(part: str, runs: pd.DataFrame) -> pd.DataFrame:
    """Each figure of a part: coverage as counts of runs, with the median width beside it."""
    if part == "rule":
        return runs.pivot_table(["wrong", "read"], "order", "labeled", sort=False)
    if part == "ranges":
        runs = pd.DataFrame(
            {"way": way, "share of hits": own["hits"] / max(1, ways["draw share 0"]["hits"]), **own}
            for ways in runs["ways"].dropna()
            for way, own in ways.items()
        )
        runs["high over low"] = runs["high"] / runs["low"].clip(lower=1)
        runs["with 100 to 300 left"] = runs["high over low"].where(runs["truth"].between(100, 300))
    runs["held"], runs["runs"] = runs["truth"].between(runs["low"], runs["high"]), 1
    runs["width"], runs["all"] = runs["high"] - runs["low"], "all"
    how = {"runs": "sum", "wrong": "sum", "read": "mean", "held": "sum", "truth": "median"}
    how |= dict.fromkeys(("width", "high over low", "with 100 to 300 left"), "median")
    how = {n: f for n, f in (how | {"hits": "sum", "share of hits": "median"}).items() if n in runs}
    by = {"orders": "order", "reviews": "name", "ranges": "way", "surest": "part"}.get(part)
    groups = [by] * bool(by) + ["all"] * (part != "ranges")
    return pd.concat(runs.groupby(name, sort=False).agg(how) for name in groups)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--seconds", type=float, default=np.inf, help="start no run after so many")
    arguments, start = parser.parse_args(), time.monotonic()
    os.environ["PU_KERAS_SENTENCE_ENCODER"] = "none"
    figures.shorten()
    done = [*map(json.loads, RESULTS.read_text().splitlines())] if RESULTS.exists() else []
    for part in arguments.parts:
        run, grid = PARTS[part]
        for values in product(*grid.values()):
            key = {"benchmark": part, **dict(zip(grid, values, strict=True))}
            if any(key.items() <= row.items() for row in done):
                continue
            if time.monotonic() - start > arguments.seconds:
                break
            with tempfile.TemporaryDirectory() as folder, progress.verbosity(False):
                done.append(key | run(arguments.data, Path(folder) / "run", *values))
            with RESULTS.open("a") as file:
                print(json.dumps(done[-1]), file=file)
        if runs := [row for row in done if row["benchmark"] == part]:
            print(f"\n{part}\n{table(part, pd.DataFrame(runs)).round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
