"""The automatic method in a recipe, and the review sheet that is drawn from its suspects."""

from __future__ import annotations

import tempfile
from pathlib import Path

from pu_keras.classifier.classifier import Classifier
from pu_keras.search.sheets.review import review
from pu_keras.search.training import train
from pu_keras.utils.deferred import pl
from pu_keras.zoo.problems import Problem
from pu_keras.zoo.settings import Settings, digest

_sheets: dict[str, pl.DataFrame] = {}


def automatic(settings: Settings, problem: Problem, verdicts: pl.DataFrame | None) -> Classifier:
    """The automatic method on all of the problem's PU data."""
    return train(
        problem.whole,
        verdicts=verdicts,
        seed=settings.seed,
        time_budget=1.0 if settings.limit else None,
        backbone=settings.method.backbone,
        precision=settings.precision,
    )


def answered_sheet(settings: Settings, problem: Problem) -> pl.DataFrame:
    """A sheet with the true classes for verdicts. All methods on the same labels get the same."""
    data = problem.whole
    labels = settings.model_dump(include={"data", "split", "seed", "limit"})
    key = digest([labels, problem.source, data.contents[:100].tolist()])
    if key not in _sheets:
        first, count = automatic(settings, problem, None), settings.split.verdicts
        with tempfile.TemporaryDirectory(prefix="pu-keras-") as folder:
            path = review(first, Path(folder) / "s.csv", data=data, count=count, seed=settings.seed)
            sheet = pl.read_csv(path, infer_schema=False)
        rows = sheet["row"].cast(pl.Int64).to_numpy()
        _sheets[key] = sheet.with_columns(verdict=(problem.y[rows] == 1).astype(int))
    return _sheets[key]
