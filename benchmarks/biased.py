"""Biased labeling: accuracy and honesty before and after a review, beside two peers.

    python benchmarks/biased.py DATA [TASK...] [--biases ...] [--seeds 0 1 2]
    python benchmarks/biased.py --table

Each task has at most 10,000 rows, 30% of them for the test. The truth answers a sheet of 200 rows,
through the same files as a person would. Under random labeling, it also trains with 200 known
negatives. Each run replaces its line in results/biased.jsonl.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tasks
from lightgbm import LGBMClassifier

import pu_keras as pu
from pu_keras.utils import progress

RESULTS = Path(__file__).parent / "results" / "biased.jsonl"
TABLES = ("adult", "grid", "avila", "page-blocks")
BIASES = ("random", "obvious", "column")
FIGURES = ("prior", "recall", "precision", "accuracy")


def load(root: Path, name: str, seed: int) -> tuple[Any, np.ndarray, Any, np.ndarray]:
    """The training rows and their truth, and those of the test."""
    if name == "sms":
        table = pd.read_csv(root / "text" / "sms_spam.csv.gz").drop_duplicates("text")
        x, y = table[["text"]], table["spam"].to_numpy() == 1
    else:
        x, y, more_x, more_y = {
            "adult": lambda: tasks._adult(root),
            "grid": lambda: tasks._grid(root, 0),
            "avila": lambda: tasks._avila(root, "A"),
            "page-blocks": lambda: tasks._page_blocks(root, 0),
            "mnist-even": lambda: tasks._images(root, "mnist", [0, 2, 4, 6, 8]),
        }[name]()
        join = pd.concat if isinstance(x, pd.DataFrame) else np.concatenate
        x, y = join([x, more_x]), np.concatenate([y, more_y])
    rows = np.random.default_rng([seed, 3]).permutation(len(y))[:10_000]
    test, train = np.split(rows, [round(0.3 * len(rows))])
    take = x.iloc if isinstance(x, pd.DataFrame) else x
    return take[train], y[train], take[test], y[test]


def answered(classifier: pu.Classifier, data: pu.PUData, y: np.ndarray, seed: int) -> pd.DataFrame:
    """A sheet of 200 rows, filled with the truth."""
    with tempfile.TemporaryDirectory() as folder:
        sheet = pd.read_csv(pu.review(classifier, Path(folder) / "s.csv", data=data, seed=seed))
    return sheet.assign(verdict=y[sheet["row"]].astype(int))


def measured(classifier: pu.Classifier, x: Any, y: np.ndarray, prior: float) -> dict[str, Any]:
    """The test's figures, and the report's estimates with their intervals."""
    called = classifier.predict(x) == 1
    truth = prior, called[y].mean(), y[called].sum() / max(1, called.sum()), np.mean(called == y)
    reported = classifier.evaluate()
    figures = {name: round(float(value), 4) for name, value in zip(FIGURES, truth, strict=True)}
    return figures | {f"reported_{n}": np.round(reported[n], 4).tolist() for n in FIGURES}


def with_negatives(before: pu.Classifier, x: Any, data: pu.PUData, y: np.ndarray, seed: int) -> Any:
    """Trains with 200 known negatives: by turns the top suspects, random ones or obvious ones."""
    ranked = before.hidden_positives["row"].to_numpy()
    negatives = ranked[~y[ranked]]
    chosen = [negatives, np.random.default_rng(seed).permutation(negatives), negatives[::-1]]
    labels = data.labeled.astype(int)
    labels[chosen[seed % 3][:200]] = -1
    return pu.train(pu.PUData.from_labels(x, labels, negative_value=-1), seed=seed)


def peers(x: Any, labeled: np.ndarray, y: np.ndarray, x_test: Any, seed: int) -> dict[str, Any]:
    """The decisions of pulearn's Elkan-Noto, and of a supervised reference, both on boosting."""
    from pulearn import ElkanotoPuClassifier

    if isinstance(x, pd.DataFrame):
        both = pd.get_dummies(pd.concat([x, x_test])).to_numpy(float)
        x, x_test = both[: len(x)], both[len(x) :]
    boosting = LGBMClassifier(n_estimators=300, learning_rate=0.05, n_jobs=1, verbose=-1)
    supervised = boosting.fit(x, y).predict(x_test)
    boosting.set_params(n_estimators=100, num_leaves=15)
    pulearn = ElkanotoPuClassifier(boosting, 0.2, random_state=seed).fit(x, labeled.astype(int))
    return {"supervised": supervised, "pulearn": pulearn.predict(x_test) > 0}


def run(root: Path, name: str, bias: str, seed: int) -> dict[str, Any]:
    x, y, x_test, y_test = load(root, name, seed)
    data = pu.PUData.simulate(
        x, y, labeled_share=0.3, bias=None if bias == "random" else bias, seed=seed
    )
    before = pu.train(data, seed=seed)
    after = pu.train(data, seed=seed, verdicts=answered(before, data, y, seed))
    row = {"task": name, "bias": bias, "seed": seed}
    row |= {"before": measured(before, x_test, y_test, y.mean())}
    row |= {"after": measured(after, x_test, y_test, y.mean())}
    row |= {"contradicts": after.report["review"]["contradicts_random_labeling"]}
    if bias == "random":
        called = with_negatives(before, x, data, y, seed).predict(x_test)
        row["with_negatives"] = round(float(np.mean(called == y_test)), 4)
    if name in TABLES:
        called = peers(x, data.labeled, y, x_test, seed)
        row |= {peer: round(float(np.mean(c == y_test)), 4) for peer, c in called.items()}
    return row


def record(row: dict[str, Any]) -> None:
    print(json.dumps(row), flush=True)
    rows = [*map(json.loads, RESULTS.read_text().splitlines())] if RESULTS.exists() else []
    latest = {(r["task"], r["bias"], r["seed"]): r for r in [*rows, row]}
    RESULTS.write_text("".join(json.dumps(latest[key]) + "\n" for key in sorted(latest)))


def table() -> None:
    runs = pd.json_normalize([*map(json.loads, RESULTS.read_text().splitlines())])
    for stage in ("before", "after"):
        for name in FIGURES:
            estimate, low, high = np.array(runs[f"{stage}.reported_{name}"].tolist()).T
            truth = runs[f"{stage}.{name}"]
            runs[f"{stage}.says_{name}"] = estimate
            runs[f"{stage}.covers_{name}"] = (low <= truth) & (truth <= high)
        estimate, low, high = np.array(runs[f"{stage}.reported_prior"].tolist()).T
        runs[f"{stage}.error"], runs[f"{stage}.width"] = (
            abs(estimate - runs["after.prior"]),
            high - low,
        )
    shown = ["pulearn", "before.accuracy", "after.accuracy", "supervised", "before.says_accuracy"]
    shown += ["after.says_accuracy", "after.prior", "before.says_prior", "after.says_prior"]
    groups = runs.groupby(["bias", "task"])
    print(groups[[*shown, "contradicts"]].mean().round(3).assign(seeds=groups.size()).to_string())
    print(runs[runs.task.isin(TABLES) & (runs.task != "avila")].groupby("bias")[shown[:4]].mean())
    print(runs.groupby("bias")[list(runs.filter(like="covers"))].mean().round(2).T)
    print(
        runs[runs.bias == "random"][["before.accuracy", "after.accuracy", "with_negatives"]].mean()
    )
    print(runs[["after.error", "after.width"]].median())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("tasks", nargs="*", default=TABLES, help="also mnist-even and sms")
    parser.add_argument("--biases", nargs="+", default=BIASES, choices=BIASES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--table", action="store_true")
    arguments = parser.parse_args()
    for seed in arguments.seeds if arguments.data else ():
        for name in arguments.tasks:
            for bias in arguments.biases:
                with progress.verbosity(False):
                    record(run(arguments.data, name, bias, seed))
    if arguments.table:
        table()


if __name__ == "__main__":
    main()
