"""How often the report's ranges hold the truth, and how wide they are.

    python benchmarks/figures.py DATA [--learners short|all] [--rounds 25] [--seconds S]

Without DATA it only prints the table of the finished runs.

Each run trains on a small table through `pu.train`, and holds its report against the true labels
and against fresh rows. Some runs go on: the truth answers a sheet of 200 rows, and they train
again, once with the true answers and once with careless ones and second opinions. A round has one
run for each entry of `ROUND`, and the tables take turns. Finished runs are kept in
results/figures.jsonl, so that the command goes on where it stopped.

`--learners short` keeps two shortened learners and no student, and leaves out the reasons and the
page, which change no figure. That is four times as quick.
"""

import argparse
import gc
import json
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import small_tables

import pu_keras as pu
from pu_keras.utils import progress

RESULTS = Path(__file__).parent / "results" / "figures.jsonl"
FIRST_SEED = 8800
"""The constants of the estimator were chosen on lower seeds."""
OTHER_BIASES = ("one place", "one kind", "mildly obvious")
ROUND = [  # the labeling, and whether a review follows
    *[("obvious", True), ("column", True), ("random", True), ("30 labeled", True)],
    *[("obvious", False), ("column", False), ("random", False)],
    *[("30 labeled", False)] * 3,
    ("other", False),
]


def measured(classifier: pu.Classifier, problem: small_tables.Problem) -> dict[str, Any]:
    """For each figure, the truth and then the report's estimate, low end and high end."""
    report, ranking = classifier.report, classifier.hidden_positives
    ranked, y = problem.y[ranking["row"].to_numpy()], problem.fresh_y
    probability = classifier.predict_proba(problem.fresh)
    called = probability >= classifier.threshold
    new = pu.evaluate(classifier, problem.fresh, verbose=False)
    assert report["hidden_range"] == {end: report["hidden"][end] for end in ("low", "high")}
    figures = {
        "hidden": (ranked.sum(), report["hidden"]),
        "new rows": (y.sum(), new["hidden"]),
        "accuracy": (np.mean(called == y), report["accuracy"]),
        "recall": (called[y].mean(), report["recall"]),
    }
    if called.any():
        figures["precision"] = y[called].mean(), report["precision"]
    for line in report["check_the_top"]:
        if line["rows"] == 100:
            figures["top 100"] = ranked[:100].sum(), line["positives"]
    found = {
        n: np.round([truth, *said.values()], 4).tolist() for n, (truth, said) in figures.items()
    }
    sums = {"suspects": ranking["probability"].sum(), "predicted": probability.sum()}
    return found | {"open": len(ranked)} | {name: round(float(s), 1) for name, s in sums.items()}


def run(root: Path, seed: int) -> dict[str, Any]:
    turn, (labeling, reviewed) = seed // len(ROUND), ROUND[seed % len(ROUND)]
    labeling = OTHER_BIASES[turn % len(OTHER_BIASES)] if labeling == "other" else labeling
    table = small_tables.TABLES[seed % len(small_tables.TABLES)]
    problem = small_tables.problem(root, table, labeling, seed)
    data = pu.PUData.from_labels(problem.x, problem.labeled)
    classifier = pu.train(data, seed=seed, verbose=False)
    row = {"table": table, "labeling": labeling, "before": measured(classifier, problem)}
    if reviewed:
        with tempfile.TemporaryDirectory() as folder:
            sheet = pd.read_csv(pu.review(classifier, Path(folder) / "s.csv", data=data, seed=seed))
        sheet = sheet.assign(verdict=problem.y[sheet["row"]].astype(int))
        row["after"] = measured(pu.train(data, seed=seed, verdicts=sheet, verbose=False), problem)
        sheets = careless(sheet, seed)
        row["wrong"] = measured(pu.train(data, seed=seed, verdicts=sheets, verbose=False), problem)
    return row


def careless(sheet: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    """Two reviewers who each answer one row in ten wrongly. The second sees a fifth of the rows."""
    wrong = np.random.default_rng([seed, 4]).random((2, len(sheet))) < 0.1
    first, second = (sheet.assign(verdict=sheet["verdict"] ^ each) for each in wrong)
    return [first.assign(reviewer="first"), second.assign(reviewer="second")[::5]]


def shorten() -> None:
    from pu_keras.report import assembling, page, suspects
    from pu_keras.training.learners.registry import LEARNERS, STUDENTS

    trees, network = LEARNERS["boosted trees"], LEARNERS["network"]
    LEARNERS.clear()
    LEARNERS["boosted trees"] = replace(trees, rounds=80)
    LEARNERS["network"] = replace(network, steps=500)
    STUDENTS.clear()
    suspects._affordable_rows = lambda *_: 0
    assembling._quality_plots = lambda _: []
    page.Page.render = lambda *_: ""


def finished() -> list[dict[str, Any]]:
    return [*map(json.loads, RESULTS.read_text().splitlines())] if RESULTS.exists() else []


def line(title: str, stages: list[dict[str, Any]], name: str) -> str:
    """A row of the table. Counts are shown as shares of the open rows, or of the top 100."""
    stages = [stage for stage in stages if name in stage]
    truth, estimate, low, high = np.array([stage[name] for stage in stages]).T
    held = (low <= truth) & (truth <= high)
    scale = {"hidden": [stage["open"] for stage in stages], "top 100": 100}.get(name, 1)
    medians = (np.median(x / scale) for x in (high - low, low, high, estimate, truth))
    cells = [title, name, f"{held.sum()} of {len(held)}", *(f"{x:.0%}" for x in medians)]
    return f"| {' | '.join(cells)} |"


def table(runs: list[dict[str, Any]]) -> None:
    def before(*labelings: str) -> list[dict[str, Any]]:
        return [run["before"] for run in runs if run["labeling"] in labelings]

    groups = {
        "Obvious or column": before("obvious", "column"),
        "Other biases": before(*OTHER_BIASES),
        "Random": before("random"),
        "30 labeled": before("30 labeled"),
        "After 200 verdicts": [run["after"] for run in runs if "after" in run],
        "The same, one in ten wrong": [run["wrong"] for run in runs if "wrong" in run],
    }
    print("| Labeling | Figure | Held | Width | Low end | High end | Estimate | Truth |")
    print("|---" * 8 + "|")
    for title, stages in groups.items():
        for name in ("hidden", "top 100", "precision", "accuracy", "recall") if stages else ():
            print(line(title, stages, name))
    stages = [stage for group in groups.values() for stage in group]
    for total, name in (("suspects", "hidden"), ("predicted", "new rows")):
        gaps = np.array([abs(s[total] - s[name][1]) / max(s[name][1], 10) for s in stages])
        print(
            f"The chances of the {total} rows against `{name}`: within 10% in "
            f"{(gaps <= 0.1).sum()} of {len(gaps)}, and at most {gaps.max():.1%} apart."
        )
    held = [s["new rows"][2] <= s["new rows"][0] <= s["new rows"][3] for s in stages]
    print(f"The range for the new rows held in {sum(held)} of {len(held)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--learners", default="all", choices=("short", "all"))
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--seconds", type=float, default=np.inf, help="stop after this long")
    arguments, start = parser.parse_args(), time.monotonic()
    gc.set_threshold(100_000, 50, 100)  # traced graphs leave millions of objects
    warnings.simplefilter("ignore")
    if arguments.learners == "short" and arguments.data:
        shorten()
    done = {run["seed"] for run in finished() if run["learners"] == arguments.learners}
    for seed in (
        range(FIRST_SEED, FIRST_SEED + arguments.rounds * len(ROUND)) if arguments.data else ()
    ):
        if seed not in done and time.monotonic() - start < arguments.seconds:
            with progress.verbosity(False):
                row = {"seed": seed, "learners": arguments.learners} | run(arguments.data, seed)
            with RESULTS.open("a") as file:
                print(json.dumps(row), file=file)
    table([run for run in finished() if run["learners"] == arguments.learners])


if __name__ == "__main__":
    main()
