"""The check of new input, the new share of positives, "check the top N", and the time for reasons.

    python benchmarks/new_input.py DATA [--seed 0] [--tasks adult grid ...]

DATA is the folder of tasks.py. Each data set is shuffled. The automatic method trains on
400 rows, and for a large set again on 4,000, with 40% of the positives labeled at random. The other
rows are the fresh ones. Text is read without the sentence encoder. Each line of output is JSON, and
the last holds the totals.
"""

import argparse
import json
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits

import pu_keras as pu

SIZES, DRAWS = (5, 50, 500), 100
CHANGES = {
    "times 100": lambda cells: cells * 100,
    "times 2": lambda cells: cells * 2,
    "half emptied": lambda cells: cells.where(np.arange(len(cells)) % 2 == 0),
    "renamed": lambda cells: "new " + cells,
}


def table(path, is_positive, label, **options):
    rows = pd.read_csv(path, skipinitialspace=True, **options).rename(columns=str)
    return rows.drop(columns=[label, "split"], errors="ignore"), is_positive(rows[label]).to_numpy()


def load(name, root):
    plain = {"header": None, "sep": r"[,\s]+", "engine": "python"}
    if name == "adult":
        path = root / "uci/adult-train.csv.gz"
        return table(path, lambda y: y == ">50K", "14", header=None)
    if name == "census":
        path = root / "uci/census_income_kdd.csv.gz"
        return table(path, lambda y: y == 1, "over_50k", nrows=20_000, keep_default_na=False)
    if name == "avila":
        return table(root / "uci/avila-tr.txt", lambda y: y == "A", "10", **plain)
    if name == "page-blocks":
        return table(root / "uci/pageblocks.txt", lambda y: y > 1, "10", **plain)
    if name == "grid":
        rows, y = table(root / "uci/stable_.csv", lambda y: y == 1, "13", **plain)
        return rows.drop(columns="12"), y  # that column gives the label away
    if name == "cancer":
        rows, y = load_breast_cancer(return_X_y=True, as_frame=True)
        return rows, y.to_numpy() == 0
    if name == "sms":
        return table(root / "text/sms_spam.csv.gz", lambda y: y == 1, "spam")
    digits = load_digits()
    return (digits.images * 255 / 16).astype(np.uint8)[..., None], digits.target % 2 == 0


def pick(x, which):
    if not isinstance(x, pd.DataFrame):
        return x[which]
    rows = x.iloc[which]
    return rows.rename(columns=lambda name: f"x{name}" if name.isdigit() else name)


def alarm(classifier, x):
    """What `strict` refuses `x` for, or an empty text."""
    try:
        classifier.predict(x, strict=True)
    except pu.PUError as error:
        return str(error)
    return ""


def detections(classifier, rows, counts):
    """Changes one column of 200 rows at a time, or all images."""
    if not isinstance(rows, pd.DataFrame):
        for changed in (255 - rows, rows // 2):
            counts.update({"images inverted or dimmed": 1})
            counts["images inverted or dimmed: named"] += bool(alarm(classifier, changed))
        return
    for column in classifier.spec.columns[:12]:
        kinds = {"number": list(CHANGES)[:3], "category": ["half emptied", "renamed"]}
        for change in kinds.get(column.kind, []):
            changed = rows.assign(**{column.name: CHANGES[change](rows[column.name])})
            counts[change] += 1
            counts[f"{change}: named"] += repr(column.name) in alarm(classifier, changed)


def run(x, y, rows, seed):
    random = np.random.default_rng([seed, rows])
    order = random.permutation(len(y))
    train, fresh = np.split(order, [min(rows, len(y) * 3 // 4)])
    labeled = y[train] & (random.random(len(train)) < 0.4)
    data = pu.PUData.from_labels(pick(x, train), labeled)
    options = {"backbone": "none"} if list(getattr(x, "columns", ())) == ["text"] else {}
    classifier = pu.train(data, seed=seed, time_budget=3600, verbose=False, **options)

    counts, alarms = Counter(), []
    for size in (*(size for size in SIZES if size < len(fresh)), len(fresh)):
        name = f"fresh samples of {size if size in SIZES else 'all'}"
        for _ in range(DRAWS if size in SIZES else 1):
            found = alarm(classifier, pick(x, random.choice(fresh, size, replace=False)))
            counts.update({name: 1, f"{name}: alarms": int(bool(found))})
            alarms += [found] * bool(found)
    detections(classifier, pick(x, fresh[:200]), counts)

    ranked, errors = y[train][classifier.hidden_positives["row"]], []
    for line in classifier.report["check_the_top"]:
        covered = (
            line["positives"]["low"] <= ranked[: line["rows"]].sum() <= line["positives"]["high"]
        )
        counts.update({"top N": 1, "top N: covered": int(covered)})
    for thinned in (False, True, None):  # a third of the negatives, of the positives, or neither
        kept = fresh[(y[fresh] != thinned) | (random.random(len(fresh)) < 1 / 3)][:2000]
        prior = pu.evaluate(classifier, pick(x, kept), verbose=False)["prior"]
        covered = prior["low"] <= y[kept].mean() <= prior["high"]
        counts.update({"new share": 1, "new share: covered": int(covered)})
        errors.append(round(prior["estimate"] - y[kept].mean(), 3))

    facts = {"rows": len(train), "share_errors": errors, "alarms": alarms[:1]}
    facts["warnings"] = [warning[:60] for warning in classifier.report["warnings"]]
    if classifier.report["rows"]["explained"] and len(fresh) >= 1000:
        start = time.process_time()
        classifier.explain(pick(x, fresh[:1000]))
        facts["cpu_seconds_to_explain_1000"] = round(time.process_time() - start, 1)
        facts["explained_in_training"] = classifier.report["rows"]["explained"]
    return counts, facts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    tasks = ["adult", "census", "avila", "page-blocks", "grid", "cancer", "digits", "sms"]
    parser.add_argument("--tasks", nargs="+", default=tasks, choices=tasks)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    totals = Counter()
    for name in arguments.tasks:
        x, y = load(name, arguments.data)
        for rows in (400, 4000) if len(y) > 4000 else (400,):
            counts, facts = run(x, y, rows, arguments.seed)
            totals.update(counts)
            print(json.dumps({"task": name, **facts, **counts}), flush=True)
    print(json.dumps({"task": "all", **totals}))


if __name__ == "__main__":
    main()
