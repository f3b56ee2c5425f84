"""Time and memory of `pu-keras train` and `predict`, beside a LightGBM script and pulearn.

    python benchmarks/scale.py DATA SCRATCH CASE... [--programs pu-keras script pulearn]
    python benchmarks/scale.py DATA SCRATCH CASE --model

Every program runs as a whole process, start-up included, on files that are written to SCRATCH
once. `--model` times the classifier that the case has left there: one row through `predict_proba`,
and its SavedModel in batches. To time another release, put it first on PYTHONPATH and give it
another `--name`.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

CASES = {  # the kind of data, and the rows to train on and to score
    "census-small": ("census", 5_000, 100_000),
    "census": ("census", 199_523, 1_000_000),
    "census-x10": ("census", 1_995_230, 1_000_000),
    "narrow-small": ("narrow", 5_000, 100_000),
    "narrow": ("narrow", 200_000, 1_000_000),
    "narrow-x10": ("narrow", 2_000_000, 1_000_000),
    "images": ("images", 5_000, 5_000),
    "images-x10": ("images", 50_000, 50_000),
}
STEPS = "train, predict, and tenth and hundred, which score that many of the test rows"
LABELED_SHARE = 0.3
SCRIPT = Path(__file__).with_name("script.py")


def census(root, split):
    """Yields Census-Income's training or test rows again and again, each time with the truth."""
    table = pl.read_csv(root / "uci" / "census_income_kdd.csv.gz", infer_schema=False)
    table = table.filter(split="train" if split == "train" else "test").drop("split")
    while True:
        yield table.drop("over_50k"), (table["over_50k"] == "1").to_numpy()


def narrow(root, split):
    """Yields rows of ten numbers, of which about 1% are positive."""
    random = np.random.default_rng([0, split != "train"])
    while True:
        x = random.normal(size=(100_000, 10))
        score = x[:, 0] + x[:, 1] * x[:, 2] + np.abs(x[:, 3]) + 0.3 * random.normal(size=len(x))
        yield pl.DataFrame(x.round(4)), score > 4.8


def write(root, folder, kind, split, count):
    """Writes `count` rows and their truth. Training rows get the column `labeled`."""
    random, truth = np.random.default_rng(0), np.zeros(0, bool)
    with (folder / f"{split}.csv").open("wb") as file:
        for table, y in {"census": census, "narrow": narrow}[kind](root, split):
            if split == "train":
                labeled = y & (random.random(len(y)) < LABELED_SHARE)
                table = table.with_columns(labeled=labeled.astype(int))
            table[: count - len(truth)].write_csv(file, include_header=not len(truth))
            truth = np.append(truth, y)[:count]
            if len(truth) == count:
                return np.save(folder / f"{split}.npy", truth)


def write_images(folder, count):
    """Colour images of 32×32 with a bar, upright in the positives. A tenth are labeled."""
    random = np.random.default_rng(0)
    for i in range(count):
        labeled = i % 10 == 0
        image, at = random.integers(0, 120, (32, 32, 3), np.uint8), random.integers(28)
        (image.swapaxes(0, 1) if labeled or random.random() < 0.4 else image)[at : at + 4] = 255
        path = folder / ("p" if labeled else "u") / f"{i}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)


def run_images(folder, count):
    """Three epochs of nnPU on folders of PNG files, which are then scored."""
    files, model, command = folder / "files", folder / "model", ("-m", "pu_keras")
    if not files.exists():
        write_images(files, count)
    train = ("train", "--positive", files / "p", "--unlabeled", files / "u", "--out", model)
    predict = ("predict", model, files, "--out", folder / "scores.csv")
    for step in ((*train, "--method", "nnpu", "--epochs", 3), predict):
        print(f"{folder.name}, {step[0]}: {measure(*command, *step, '--overwrite')}", flush=True)


def average_precision(folder, scores):
    from sklearn.metrics import average_precision_score

    return average_precision_score(np.load(folder / "test.npy"), pl.read_csv(scores)["probability"])


def apart(function, *arguments):
    """Calls it in another process, since a child's peak memory starts from its parent's."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def measure(*arguments):
    """Runs Python with these arguments, and says what that took."""
    start = time.monotonic()
    process = subprocess.Popen([sys.executable, "-P", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"This failed: {arguments}")
    seconds, cpu = time.monotonic() - start, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} s, {cpu:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB"


def run(folder, program, name, steps):
    train, test = folder / "train.csv", folder / "test.csv"
    model, scores = folder / f"{name}-model", folder / f"{name}-scores.csv"
    parts, few = {step: folder / f"{step}.csv" for step in ("tenth", "hundred")}, folder / "few.csv"
    if program == "pu-keras":
        commands = {
            "train": ("train", train, "--label", "labeled", "--out", model),
            "predict": ("predict", model, test, "--out", scores),
            **{step: ("predict", model, part, "--out", few) for step, part in parts.items()},
        }
        commands = {step: ("-m", "pu_keras", *c, "--overwrite") for step, c in commands.items()}
    else:
        peer = (SCRIPT, "lightgbm" if program == "script" else program)
        commands = {
            "train": (*peer, "train", train, model),
            "predict": (*peer, "predict", model, test, scores),
            **{step: (*peer, "predict", model, part, few) for step, part in parts.items()},
        }
    for step in steps:
        print(f"{folder.name}, {name}, {step}: {measure(*commands[step])}", flush=True)
    if "predict" in steps:
        found = apart(average_precision, folder, scores)
        print(f"{folder.name}, {name}, average precision: {found:.4f}", flush=True)


def quickest(call, count):
    """The seconds of the quickest of `count` warm calls, and their mean seconds of CPU."""
    call()
    start = time.process_time()
    seconds = min(timeit.repeat(call, number=1, repeat=count))
    return seconds, (time.process_time() - start) / count


def time_model(folder, name):
    import pandas as pd
    import tensorflow as tf

    import pu_keras as pu

    classifier = pu.Classifier.load(folder / f"{name}-model")
    rows = pl.read_csv(folder / "test.csv", n_rows=1024, infer_schema_length=None)
    one_row = {"polars": rows[:1], "pandas": pd.DataFrame(rows[:1].to_dict(as_series=False))}
    for library, row in one_row.items():
        seconds, cpu = quickest(partial(classifier.predict_proba, row), 60)
        found = f"{1000 * seconds:.2f} ms, {1000 * cpu:.2f} ms of CPU"
        print(f"{folder.name}, {name}, one row of a {library} frame: {found}")

    exported = classifier.export(folder / f"{name}-saved", version=1, overwrite=True)
    serve = tf.saved_model.load(str(exported.path)).signatures["serving_default"]
    feed = {
        column: tf.constant(rows[column].fill_null("").to_list())
        if spec.dtype == tf.string
        else tf.constant(rows[column].to_numpy(), spec.dtype)
        for column, spec in serve.structured_input_signature[1].items()
    }
    seconds, cpu = quickest(partial(serve, **feed), 20)
    found = f"{len(rows) / seconds:,.0f} rows a second, {len(rows) / cpu:,.0f} a second of CPU"
    print(f"{folder.name}, {name}, SavedModel: {found}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--programs", nargs="*", default=["script", "pu-keras"])
    parser.add_argument("--steps", nargs="+", default=["train", "predict"], help=STEPS)
    parser.add_argument("--name", default="pu-keras", help="what to call the pu-keras in use")
    parser.add_argument("--model", action="store_true")
    arguments = parser.parse_args()
    for case in arguments.cases:
        folder, (kind, *counts) = arguments.scratch / case, CASES[case]
        folder.mkdir(parents=True, exist_ok=True)
        if kind == "images":
            run_images(folder, counts[0])
            continue
        for split, count in zip(
            ("train", "test", "tenth", "hundred"), [*counts, counts[1] // 10, 100], strict=True
        ):
            if not (folder / f"{split}.npy").exists():
                apart(write, arguments.data, folder, kind, split, count)
        if arguments.model:
            time_model(folder, arguments.name)
            continue
        for program in arguments.programs:
            run(
                folder,
                program,
                arguments.name if program == "pu-keras" else program,
                arguments.steps,
            )


if __name__ == "__main__":
    main()
