"""The table readers and the CSV writer beside polars alone: time and peak memory.

    python benchmarks/reading.py census_income_kdd.csv.gz SCRATCH

Each figure is from a process of its own, without its imports. None of them needs TensorFlow.
"""

import gzip
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from pu_keras.data.inputs.registry import read_new
from pu_keras.data.inputs.table.training import read_training
from pu_keras.utils import progress
from pu_keras.utils.csv_out import csv_writer

ROWS = 200_000
LABEL = "over_50k"


def make_files(census, scratch):
    """Census-Income at 200,000 rows and repeated ten times, and a million rows of ten numbers."""
    header, *lines = gzip.decompress(census.read_bytes()).splitlines(keepends=True)
    for name, copies in (("census.csv", 1), ("census-x10.csv", 10)):
        with (scratch / name).open("wb") as file:
            file.writelines([header, *[b"".join(lines[:ROWS])] * copies])
    pl.read_csv(scratch / "census.csv").write_parquet(scratch / "census.parquet")
    random = np.random.default_rng(0)
    narrow = pl.DataFrame(random.normal(size=(1_000_000, 10)).round(5))
    narrow.with_columns(over_50k=random.integers(0, 2, len(narrow))).write_csv(
        scratch / "narrow.csv"
    )


def polars_reads(path, spec):
    return pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path)


def for_training(path, spec):
    inputs = read_training({"rows": path}, label=LABEL)
    return inputs.spec.fitted(inputs, np.arange(1000))


def for_prediction(path, spec):
    for _ in read_new(spec, path):
        pass


def measure(job, path, spec):
    """Returns the job's wall and CPU seconds, the process's peak megabytes, and the spec."""
    wall, cpu = time.perf_counter(), time.process_time()
    with progress.verbosity(False):
        result = job(path, spec)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return wall, cpu, peak, result if job is for_training else spec


def one_row(path, spec):
    row = pl.read_csv(path, n_rows=1000).head(1)
    for name, frame in (("polars", row), ("pandas", row.to_pandas())):
        seconds = []
        for _ in range(100):
            start = time.perf_counter()
            for_prediction(frame, spec)
            seconds.append(time.perf_counter() - start)
        print(f"One row as a {name} frame: {np.median(seconds) * 1000:.1f} ms")


def writing(path):
    scores = np.random.default_rng(0).random(1_000_000, np.float32)
    start = time.perf_counter()
    with csv_writer(path, ["probability", "prediction"], overwrite=True) as write:
        for part in np.split(scores, 25):
            write([part, part > 0.5])
    middle = time.perf_counter()
    pl.DataFrame({"probability": scores, "prediction": (scores > 0.5).view("u1")}).write_csv(path)
    end = time.perf_counter()
    print(f"Writing a million scores: {middle - start:.2f} s, polars {end - middle:.2f} s")


def main(census, scratch):
    scratch.mkdir(exist_ok=True)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(make_files, census, scratch).result()
        for name in ("narrow.csv", "census.parquet", "census-x10.csv", "census.csv"):
            spec = None
            for job in (polars_reads, for_training, for_prediction):
                wall, cpu, peak, spec = pool.submit(measure, job, scratch / name, spec).result()
                print(f"{name}, {job.__name__}: {wall:.2f} s ({cpu:.2f} s of CPU), {peak:.0f} MB")
    one_row(scratch / "census.csv", spec)
    writing(scratch / "scores.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
