"""Accuracy of `pu.train` with its defaults, beside pulearn on the same splits.

    python benchmarks/accuracy.py DATA TASK... [--seeds 0 1 2] [--pulearn]
    python benchmarks/accuracy.py --table

Each run replaces its line in benchmarks/results/accuracy.jsonl. `--table` prints their means.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier
from tasks import TASKS, Task
from threadpoolctl import threadpool_limits

import pu_keras as pu
from pu_keras.data.inputs.image.embeddings import embed

RESULTS = Path(__file__).parent / "results" / "accuracy.jsonl"


def predict(classifier: pu.Classifier, x: Any) -> np.ndarray:
    """`predict_proba`, but with a backbone's embeddings of the test set cached across seeds."""
    if "backbone" not in classifier.report["training"]:
        return classifier.predict_proba(x)
    embedding, *heads = (e for e in classifier.scorer.model.layers if isinstance(e, keras.Model))
    vectors = embed(embedding.get_layer("embedder"), [x], len(x))[np.arange(len(x))]
    features = embedding.layers[-1](vectors)
    return classifier.calibration.probability(sum(np.ravel(head(features)) for head in heads))


def ours(task: Task, seed: int, method: str) -> dict[str, float]:
    start = time.process_time()
    classifier = pu.train(task.data, method=method, seed=seed)
    seconds = time.process_time() - start
    print(classifier.report["training"], flush=True)
    probability, y = predict(classifier, task.x_test), task.y_test
    called = probability >= classifier.threshold
    # Estimates are for the training population, so the truth is weighted to its prior.
    hits, wrong = task.prior * called[y].mean(), (1 - task.prior) * called[~y].mean()
    estimates = classifier.evaluate()
    return {
        "accuracy": np.mean(called == y),
        "f1": f1_score(y, called),
        "auc": roc_auc_score(y, probability),
        "true_prior": task.prior,
        "true_accuracy": hits + 1 - task.prior - wrong,
        "true_precision": hits / max(hits + wrong, 1e-12),
        **{f"estimated_{k}": estimates[k].estimate for k in ("prior", "accuracy", "precision")},
        "cpu_seconds": seconds,
        "student": classifier.report["training"].get("ships", "the blend") != "the blend",
    }


def peers(task: Task, seed: int) -> dict[str, dict[str, float]]:
    """pulearn's three set-ups. It gets each row once, with its label, as it expects."""
    from pulearn import BaggingPuClassifier, ElkanotoPuClassifier

    x, x_test = task.x, task.x_test
    if isinstance(x, pd.DataFrame):
        both = pd.get_dummies(pd.concat([x, x_test])).to_numpy(float)
        x, x_test = both[: len(x)], both[len(x) :]
    y = task.labeled.astype(int)
    boosting, forest = HistGradientBoostingClassifier, RandomForestClassifier
    models = {
        "pulearn boosting": ElkanotoPuClassifier(
            boosting(random_state=seed), 0.2, random_state=seed
        ),
        "pulearn forest": ElkanotoPuClassifier(forest(random_state=seed), 0.2, random_state=seed),
        "pulearn bagging": BaggingPuClassifier(
            DecisionTreeClassifier(), 100, int(y.sum()), oob_score=False, random_state=seed
        ),
    }
    with threadpool_limits(1):
        called = {name: model.fit(x, y).predict(x_test) > 0 for name, model in models.items()}
    return {name: {"accuracy": np.mean(found == task.y_test)} for name, found in called.items()}


def record(task: str, seed: int, method: str, figures: dict[str, float]) -> None:
    row = {"task": task, "method": method, "seed": seed}
    row |= {name: round(float(value), 5) for name, value in figures.items()}
    print(json.dumps(row), flush=True)
    rows = [*map(json.loads, RESULTS.read_text().splitlines())] if RESULTS.exists() else []
    latest = {(r["task"], r["method"], r["seed"]): r for r in [*rows, row]}
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text("".join(json.dumps(latest[key]) + "\n" for key in sorted(latest)))


def table() -> None:
    runs = pd.read_json(RESULTS, lines=True)
    for name in ("prior", "accuracy", "precision"):
        runs[f"{name}_error"] = (runs[f"estimated_{name}"] - runs[f"true_{name}"]).abs()
    shown = ["accuracy", "f1", "auc", "true_prior", "estimated_prior", *runs.filter(like="_error")]
    groups = runs.groupby(["task", "method"])
    summary = groups[[*shown, "cpu_seconds", "student"]].mean().round(4).assign(seeds=groups.size())
    print(summary.to_string(na_rep=""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("tasks", nargs="*", help=", ".join(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--method", default="auto")
    parser.add_argument("--pulearn", action="store_true", help="run pulearn, in place of pu-keras")
    parser.add_argument("--table", action="store_true")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        for name in arguments.tasks:
            task = TASKS[name](arguments.data, seed)
            method = arguments.method
            found = peers(task, seed) if arguments.pulearn else {method: ours(task, seed, method)}
            for method, figures in found.items():
                record(name, seed, method, figures)
    if arguments.table:
        table()


if __name__ == "__main__":
    main()
