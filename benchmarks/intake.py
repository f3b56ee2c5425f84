"""The time and memory that it takes to bring rows into a folder, and to go on from there.

    python benchmarks/intake.py [ROWS ...]

Each step runs in a process of its own, and its figures leave out the imports. No model is trained.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

import pu_keras as pu
from pu_keras.search.intake.first import new_store, settings_of
from pu_keras.utils import progress


def write_months(place, rows):
    """April has all of March's customers with new amounts, in another order, and a tenth more."""
    random, count = np.random.default_rng(0), rows + rows // 10
    table = pl.DataFrame(random.normal(size=(count, 18)).round(3)).with_columns(
        id=pl.format("C{}", pl.int_range(count)),
        plan=pl.Series(random.choice(["basic", "plus", "gold"], count)),
        amount=random.gamma(2, 50, count).round(2),
        known=(random.random(count) < 0.02).astype(int),
    )
    table[:rows].write_csv(place / "march.csv")
    table.with_columns(pl.col("amount") + 1).sort("amount").write_csv(place / "april.csv")


def first_month(place):
    data = pu.PUData.from_table(place / "march.csv", label="known", id="id")
    (place / "model").mkdir()
    new_store(data, settings_of(data, {}))[0].write_to(place / "model")


def next_month(place):
    pu.Search(place / "model").update(data=place / "april.csv", train=False)


def measure(step, place):
    """CPU seconds, and the megabytes by which the process's peak grows."""
    import pu_keras.search.search
    import pu_keras.search.updating  # noqa: F401

    start, before = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with progress.verbosity(False):
        step(place)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, (peak - before) / 1024


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main(sizes):
    print("| Rows | The first month | The next month | The folder |\n|---|---|---|---|")
    for rows in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            alone(write_months, place := Path(scratch), rows)
            cells = [
                "{:.1f} s, {:,.0f} MB".format(*alone(measure, step, place))
                for step in (first_month, next_month)
            ]
            size = sum(path.stat().st_size for path in (place / "model").rglob("*")) / 2**20
            print(f"| {rows:,} | {' | '.join(cells)} | {size:,.0f} MB |", flush=True)


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or [100_000, 1_000_000])
