"""Accuracy of `pu.train` on four text sets, with and without the sentence encoder.

    python benchmarks/text.py DATA SET... [--seeds 0 1 2] [--backbone none]
    python benchmarks/text.py --table

DATA/text holds the sets as gzipped CSV files, with the names and columns in `SETS`. A set is cut to
a fixed random sample. Each seed holds 30% of that out for testing, and labels 30% of the other
positives. Each run replaces its line in benchmarks/results/text.jsonl.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

import pu_keras as pu
from pu_keras.classifier.explaining import Explainer

RESULTS = Path(__file__).parent / "results" / "text.jsonl"


class TextSet(NamedTuple):
    """`positive` is a query that picks the positives."""

    file: str
    positive: str
    texts: tuple[str, ...]
    others: tuple[str, ...] = ()
    rows: int = 5000


CLOTHING = TextSet("clothing_reviews", "recommended_ind == 0", ("title", "review_text"))
CLOTHING_COLUMNS = (
    "clothing_id age positive_feedback_count division_name department_name class_name"
)
SETS = {
    "sms": TextSet("sms_spam", "spam == 1", ("text",)),
    "depression": TextSet("review_depression", "included == 1", ("title", "abstract")),
    "clothing": CLOTHING,
    "clothing-table": CLOTHING._replace(others=tuple(CLOTHING_COLUMNS.split())),
    "newsgroups": TextSet(
        "20newsgroups", "group.str.match('alt|comp|misc|rec')", ("subject", "text"), rows=4000
    ),
}


@contextmanager
def timed(owner: type, *methods: str) -> Iterator[list[float]]:
    """Yields a list that gets the CPU seconds of each call of these methods."""
    spent: list[float] = []

    def wrapped(method: Callable) -> Callable:
        def call(*args: object, **kwargs: object) -> object:
            start, result = time.process_time(), method(*args, **kwargs)
            spent.append(time.process_time() - start)
            return result

        return call

    with mock.patch.multiple(owner, **{name: wrapped(getattr(owner, name)) for name in methods}):
        yield spent


def run(root: Path, chosen: TextSet, seed: int, backbone: str | None) -> dict[str, float]:
    table = pd.read_csv(root / "text" / f"{chosen.file}.csv.gz", keep_default_na=False)
    sample = np.sort(np.random.default_rng(0).permutation(len(table))[: chosen.rows])
    random = np.random.default_rng(seed)
    table = table.iloc[random.permutation(sample)]
    truth, x = table.eval(chosen.positive).to_numpy(), table[[*chosen.texts, *chosen.others]]
    cut = int(0.7 * len(x))
    positives = np.flatnonzero(truth[:cut])
    labeled = np.isin(np.arange(cut), random.permutation(positives)[: int(0.3 * len(positives))])

    start = time.process_time()
    data = pu.PUData.from_table(x[:cut].assign(labeled=labeled), label="labeled", text=True)
    with timed(Explainer, "units", "values") as spent:
        classifier = pu.train(data, backbone=backbone, seed=seed)
    print(
        f"Trained in {time.process_time() - start:.0f} CPU seconds, of which the reasons for "
        f"{classifier.report['rows']['explained']} rows took {sum(spent):.0f}:",
        classifier.report["training"],
        flush=True,
    )
    if backbone != "none" and "backbone" not in classifier.report["training"]:
        raise SystemExit("The sentence encoder was not used. Pass --backbone none to go without.")
    probability = classifier.predict_proba(x[cut:])
    has_text = (x[cut:][list(chosen.texts)] != "").any(axis=1).to_numpy()
    return {
        "auc": roc_auc_score(truth[cut:], probability),
        "auc_where_text": roc_auc_score(truth[cut:][has_text], probability[has_text]),
        "f1": f1_score(truth[cut:], probability >= classifier.threshold),
        "true_prior": truth[:cut].mean(),
        "estimated_prior": classifier.prior,
    }


def record(row: dict[str, object]) -> None:
    print(json.dumps(row), flush=True)
    rows = [*map(json.loads, RESULTS.read_text().splitlines())] if RESULTS.exists() else []
    latest = {(r["set"], r["backbone"], r["seed"]): r for r in [*rows, row]}
    RESULTS.write_text("".join(json.dumps(latest[key]) + "\n" for key in sorted(latest)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("sets", nargs="*", help=", ".join(SETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--backbone")
    parser.add_argument("--table", action="store_true", help="print the means of all runs")
    arguments = parser.parse_args()
    for name in arguments.sets:
        for seed in arguments.seeds:
            figures = run(arguments.data, SETS[name], seed, arguments.backbone)
            row = {"set": name, "backbone": arguments.backbone or "default", "seed": seed}
            record(row | {key: round(float(value), 4) for key, value in figures.items()})
    if arguments.table:
        runs = pd.read_json(RESULTS, lines=True).drop(columns="seed")
        groups = runs.groupby(["set", "backbone"])
        print(groups.mean().assign(auc_deviation=groups.auc.std(), seeds=groups.size()).round(4))


if __name__ == "__main__":
    main()
