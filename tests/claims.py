"""A table of claims with biased labels, and what a user does to review it."""

import shlex
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toys

import pu_keras as pu
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.scores import HeldOut
from pu_keras.search.evidence import evidence_of
from pu_keras.search.intake.first import new_store, settings_of
from pu_keras.search.models import add_model
from pu_keras.search.store.files import ModelScores
from pu_keras.search.training_session import new_search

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


def scored(data, scores, folder=None):
    """The folder of a search of `data`, as if a model had given its rows these scores."""
    data, folder = data.without_copies(), Path(folder or tempfile.mkdtemp(dir="."))
    store = new_store(data, settings_of(data, {}))[0]
    evidence = evidence_of(store.state)
    scores = np.asarray(scores(data) if callable(scores) else scores, float)[evidence.positions]
    held = HeldOut(scores[evidence.labels > 0], scores[evidence.labels <= 0], data.single_sample)
    labeling = Labeling.of_rows(held, scores, evidence.labels > 0, evidence.verdicts)
    keys, order = store.state.rows.keys[evidence.positions], np.argsort(-scores)
    found = ModelScores(
        keys,
        scores,
        labeling.posterior.probability(scores),
        labeling,
        data.values,
        None,
        data.given_values,
    )
    suspects = order[evidence.labels[order] == 0]
    add_model(store, found, "given", labeling.posterior, suspects, len(store.state.records))
    folder.mkdir(exist_ok=True)
    store.write_to(folder)
    return folder


def ranked(data):
    """A search of `data` that suspects the unlabeled rows in their order."""
    return scored(data, lambda own: np.linspace(1, -1, len(own)) + own.labeled)


def gather(verdicts, data):
    """The rows and the verdicts that a new training would get."""
    with new_search(data.without_copies(), None, False, False, verdicts=verdicts) as session:
        return session.data, session.verdicts


@contextmanager
def one_learner_each():
    """The automatic method with only the first learner for each kind of input, and no student."""
    from pu_keras.training.learners import registry

    kept = {name: registry.LEARNERS[name] for name in ("n-grams", "boosted trees", "convnet")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "LEARNERS", kept)
        patch.setattr(registry, "STUDENTS", {})
        yield
