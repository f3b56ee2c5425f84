"""From users' files to scores through the command line: test AUC, time and peak memory.

python benchmarks/files.py DATA SCRATCH [adult cifar]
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
        raise RuntimeError(f"`pu-keras {arguments[0]}` failed.")
    seconds, megabytes = time.monotonic() - start, usage.ru_maxrss / 1024
    print(f"{arguments[0]}: {seconds:.0f} s, {megabytes:.0f} MB", file=sys.stderr)
    return seconds, megabytes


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


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(exist_ok=True)
    for name in sys.argv[3:] or ("adult", "cifar"):
        {"adult": adult, "cifar": cifar}[name](Path(sys.argv[1]), Path(sys.argv[2]))
