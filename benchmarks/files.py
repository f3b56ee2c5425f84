"""From users' files to scores through the command line: test AUC, time and peak memory.

python benchmarks/files.py DATA SCRATCH [adult cifar scaling]
"""

import gzip
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

VEHICLES = ("airplane", "automobile", "ship", "truck")


def command(*arguments):
    start = time.monotonic()
    process = subprocess.Popen(
        [sys.executable, "-m", "pu_keras", *map(str, arguments), "--overwrite"]
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(1)
    seconds, megabytes = time.monotonic() - start, usage.ru_maxrss / 1024
    print(f"{arguments[0]}: {seconds:.0f} s, {megabytes:.0f} MB", flush=True)


def scores(model, source, scratch):
    command("predict", model, source, "--out", scratch / "scores.csv")
    return pl.read_csv(scratch / "scores.csv")


def adult(root, scratch):
    """The files as they are, but for a mark on 40% of the positives in place of the income."""
    train, test = (
        gzip.decompress((root / "uci" / f"adult-{split}.csv.gz").read_bytes()).decode().splitlines()
        for split in ("train", "test")
    )
    random = np.random.default_rng(0)
    rows = (line.rpartition(",") for line in train if line)
    marked = (
        f"{start},{int('>50K' in income and random.random() < 0.4)}\n" for start, _, income in rows
    )
    (scratch / "adult.csv").write_text("".join(marked))
    command("train", scratch / "adult.csv", "--label", "column_15", "--out", scratch / "adult")
    found = scores(scratch / "adult", root / "uci" / "adult-test.csv.gz", scratch)
    truth = [">50K" in line for line in test if "," in line]
    print(f"Adult: AUC {roc_auc_score(truth, found['probability']):.4f}")


def cifar(root, scratch):
    """1,000 training vehicles as P, and the whole training folder as U. Every tenth test image."""
    if not (scratch / "cifar10").exists():
        with tarfile.open(root / "cifar10-jpeg.tar.xz") as archive:
            archive.extractall(scratch, filter="data")
    train = scratch / "cifar10" / "train"
    vehicles = sorted(path for name in VEHICLES for path in (train / name).iterdir())
    (scratch / "vehicles").mkdir(exist_ok=True)
    for i in np.random.default_rng(0).permutation(len(vehicles))[:1000]:
        (scratch / "vehicles" / f"{i}.jpg").write_bytes(vehicles[i].read_bytes())
    command(
        "train",
        "--positive",
        scratch / "vehicles",
        "--unlabeled",
        train,
        "--out",
        scratch / "cifar",
    )
    for path in sorted((scratch / "cifar10" / "test").rglob("*.jpg"))[::10]:
        (scratch / "tenth" / path.parent.name).mkdir(parents=True, exist_ok=True)
        (scratch / "tenth" / path.parent.name / path.name).write_bytes(path.read_bytes())
    found = scores(scratch / "cifar", scratch / "tenth", scratch)
    truth = [name.startswith(VEHICLES) for name in found["file"]]
    print(f"CIFAR-10: AUC {roc_auc_score(truth, found['probability']):.4f}")


def scaling(root, scratch):
    for count in (100_000, 1_000_000):
        print(f"{count:,} rows of 20 numbers", flush=True)
        path, random = scratch / "rows.csv", np.random.default_rng(0)
        with path.open("wb") as file:
            for start in range(0, count, 50_000):
                x = random.normal(size=(50_000, 20)).round(4)
                label = (x[:, 0] + x[:, 1] > 1) & (random.random(len(x)) < 0.3)
                pl.DataFrame(x).with_columns(label=label).write_csv(file, include_header=not start)
        command("train", path, "--label", "label", "--out", scratch / "rows")
        command("predict", scratch / "rows", path, "--out", scratch / "scores.csv")


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(exist_ok=True)
    for name in sys.argv[3:] or ("adult", "cifar", "scaling"):
        {"adult": adult, "cifar": cifar, "scaling": scaling}[name](
            Path(sys.argv[1]), Path(sys.argv[2])
        )
