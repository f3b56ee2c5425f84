"""An analyst's three months, and kinds of positive that were never labeled.

    python benchmarks/investigating.py DATA months [--rows 99761] [--seeds ...] [--short]
    python benchmarks/investigating.py DATA digits|topics|topics-encoder [--seeds 0 1 2]

`months` cuts Census-Income into three months of `--rows`, labels the obvious positives, and gives
each row a made-up value with a heavy tail. Each month comes in by `update`, and gets 100 verdicts.
With an odd seed, the later months come without labels. `--short` is that of figures.py.

`digits` and `topics` take two of ten classes as labeled at random, and a third as positive but
never labeled. A sheet of 200 rows is answered, and the test rows are scored. `topics` uses
n-grams alone, and `topics-encoder` also the sentence encoder.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import biased
import figures
import numpy as np
import pandas as pd

import pu_keras as pu
from pu_keras.utils import progress
from pu_keras.zoo import datasets

RESULTS = Path(__file__).parent / "results" / "investigating.jsonl"


def months(root: Path, seed: int, size: int, folder: Path) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    table = pd.read_csv(root / "uci" / "census_income_kdd.csv.gz", keep_default_na=False)
    table = table.drop(columns="split").sample(3 * size, random_state=seed, ignore_index=True)
    y = table.pop("over_50k").to_numpy() == 1
    labeled = pu.PUData.simulate(table, y, bias="obvious", seed=seed).labeled.copy()
    labeled[size:] &= seed % 2 == 0
    value = (100 * random.lognormal(0, 1.5, len(y))).round(2)
    table = table.assign(case=[f"C{i}" for i in table.index], amount=value, known=labeled * 1)
    is_open, stages = ~labeled, []
    for month in range(3):
        file, end = folder / f"month-{month}.csv", (month + 1) * size
        table[end - size : end].to_csv(file, index=False)
        if month == 0:
            data = pu.PUData.from_table(file, label="known", id="case", value="amount")
            classifier = pu.train(data, out=folder / "model", seed=seed, verbose=False)
            search = pu.Search(folder / "model")
        else:
            classifier = search.update(data=file, verbose=False)
        ranking = classifier.hidden_positives
        tops = ranking["row"][:100], ranking.sort("probability", descending=True)["row"][:100]
        stage: dict[str, Any] = {"top": [round((value * y)[top].sum()) for top in tops]}
        stage["before"] = against(search.status(), (y & is_open)[:end], value[:end])
        rows, seconds = search.next(10), []
        for turn in range(10):
            is_open[rows["row"]], start = False, time.perf_counter()
            search.record(rows.with_columns(verdict=y[rows["row"]]))
            rows = search.next(10) if turn < 9 else rows
            seconds.append(time.perf_counter() - start)
        stage["after"] = against(search.status(), (y & is_open)[:end], value[:end])
        stages.append(stage | {"slowest_round": round(max(seconds), 2)})
    return {"months": stages}


def against(status: dict[str, Any], hidden: np.ndarray, value: np.ndarray) -> dict[str, list[int]]:
    """The truth, and then the estimate with its ends."""
    truths = {"hidden": hidden.sum(), "hidden_value": value @ hidden}
    return {name: [round(n) for n in (t, *status[name].values())] for name, t in truths.items()}


def new_kind(root: Path, job: str, seed: int) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    if job == "digits":
        x, classes, x_test, test_classes, _ = datasets.load("mnist", root)
        x, classes = x[:5000], classes[:5000]
    else:
        news = pd.read_csv(root / "text" / "20newsgroups.csv.gz", keep_default_na=False)
        codes = news["group"].astype("category").cat.codes.to_numpy()
        texts, test = (
            (news["subject"] + "\n" + news["text"]).to_numpy(object),
            news["split"] != "train",
        )
        parts = [(codes % 2 == 0) & side.to_numpy() for side in (~test, test)]
        x, classes, x_test, test_classes = (a[part] for part in parts for a in (texts, codes // 2))
    *old, new = random.choice(10, 3, replace=False)
    y = np.isin(classes, [*old, new])
    data = pu.PUData.from_labels(x, np.isin(classes, old) & (random.random(len(y)) < 0.3))
    options: dict[str, Any] = {"seed": seed, "verbose": False}
    options["backbone"] = None if job == "topics-encoder" else "none"
    before = pu.train(data, **options)
    after = pu.train(data, verdicts=biased.answered(before, data, y, seed), **options)
    kinds = test_classes == new, np.isin(test_classes, old), ~np.isin(test_classes, [*old, new])
    called = {"before": before.predict(x_test), "after": after.predict(x_test)}
    return {stage: [round(c[kind].mean(), 3) for kind in kinds] for stage, c in called.items()}


def summary(runs: list[dict[str, Any]]) -> None:
    if "months" not in runs[0]:
        for stage in ("before", "after"):
            shares = np.mean([run[stage] for run in runs], axis=0).round(3)
            print(f"Flagged {stage}, of the new kind, the old ones and the negatives: {shares}")
        return
    stages = [stage for run in runs for stage in run["months"]]
    by_value, by_chance = np.sum([stage["top"] for stage in stages], axis=0)
    print(f"The top 100 hold {by_value / by_chance:.2f} times the value of those by chance alone.")
    for when in ("before", "after"):
        for name in ("hidden", "hidden_value"):
            truth, estimate, low, high = np.transpose([stage[when][name] for stage in stages])
            held = np.sum((low <= truth) & (truth <= high))
            print(
                f"{name} {when} a month's verdicts: held in {held} of {len(truth)}. As shares of "
                "the truth, the median estimate and ends are "
                f"{np.median([estimate, low, high] / truth, axis=1).round(2)}."
            )
    print(f"The slowest round took {max(stage['slowest_round'] for stage in stages)} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("job", choices=("months", "digits", "topics", "topics-encoder"))
    parser.add_argument("--rows", type=int, default=99_761)
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--short", action="store_true")
    given = parser.parse_args()
    kind = [given.job, *([given.rows] if given.job == "months" else []), *["short"] * given.short]
    if given.short:
        figures.shorten()
    runs = [*map(json.loads, RESULTS.read_text().splitlines())] if RESULTS.exists() else []
    runs = [run for run in runs if run["kind"] == kind]
    for seed in sorted(set(given.seeds) - {run["seed"] for run in runs}):
        with tempfile.TemporaryDirectory() as folder, progress.verbosity(False):
            if given.job == "months":
                found = months(given.data, seed, given.rows, Path(folder))
            else:
                found = new_kind(given.data, given.job, seed)
        runs.append({"kind": kind, "seed": seed} | found)
        with RESULTS.open("a") as file:
            print(json.dumps(runs[-1]), file=file)
    summary(runs)


if __name__ == "__main__":
    main()
