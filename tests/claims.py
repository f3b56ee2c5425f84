"""A table of claims with biased labels, and what a user does to review it."""

import shlex
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import toys

import pu_keras as pu

HOSTILE = "=1+1</script><script>document.title='run'</script>"


def claims(count, seed=0):
    """Gold plans and large amounts are fraud, but only gold plans were ever looked at."""
    table, y = toys.customers(count, seed)
    looked_at = (table["plan"] == "gold") & (np.random.default_rng(seed + 99).random(count) < 0.7)
    table = table.assign(fraud=looked_at.astype(int), plan=table["plan"].str.title(), note=HOSTILE)
    return table, dict(zip(table["id"], y, strict=True))


TABLE, TRUTH = claims(1500)


def read(table=TABLE, **options):
    return pu.PUData.from_table(table, label="fraud", **{"id": "id"} | options)


def command(line):
    """Runs a command line in this process, split as a shell would."""
    from pu_keras.cli.commands import app

    app(shlex.split(line.removeprefix("pu-keras ")), standalone_mode=False)


def filled(path, name="filled.csv"):
    sheet = (pd.read_excel if str(path).endswith("xlsx") else pd.read_csv)(path)
    sheet["verdict"] = ["yes" if TRUTH[name] else "no" for name in sheet["id"]]
    sheet.to_csv(name, index=False)
    return sheet


def unranked(count):
    """Stands for a classifier that suspects each of `count` unlabeled rows alike."""
    ranking = pl.DataFrame({"row": np.arange(count), "probability": 0.5})
    return SimpleNamespace(origin=None, hidden_positives=ranking)


def ranked(data):
    """Stands for a classifier of `data` that suspects the unlabeled rows in their order."""
    rows = data.row_numbers[data.labels == 0]
    ranking = pl.DataFrame({"row": rows, "probability": np.linspace(0.9, 0, len(rows))})
    return SimpleNamespace(origin=None, hidden_positives=ranking)


@contextmanager
def one_learner_each():
    """The automatic method with only the first learner for each kind of input, and no student."""
    from pu_keras.training.learners import registry

    kept = {name: registry.LEARNERS[name] for name in ("n-grams", "boosted trees", "convnet")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "LEARNERS", kept)
        patch.setattr(registry, "STUDENTS", {})
        yield
