"""`report.html`, and the ranking of hidden positives."""

import base64
from importlib import resources
from typing import Any

import jinja2
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from pu_keras.classifier.parts import Parts
from pu_keras.data.sample import Sample
from pu_keras.inputs.spec import Column
from pu_keras.labeling import calibration, quality
from pu_keras.labeling.prior import point_prior
from pu_keras.labeling.scores import HeldOut
from pu_keras.report import plots
from pu_keras.report.findings import SCENARIOS, percent

TOP_ROWS, TOP_COLUMNS = 20, 8


def rank_hidden(
    sample: Sample, scores: np.ndarray, prior: float | None
) -> tuple[pl.DataFrame, np.ndarray]:
    """Ranks the unlabeled rows by out-of-fold `scores`. Returns the table, and their positions."""
    held = HeldOut.of(scores, sample)
    prior = point_prior(held) if prior is None else prior
    positions = np.flatnonzero(~sample.labeled)
    positions = positions[np.argsort(-scores[positions], kind="stable")]
    probability = calibration.calibrate(held, prior).probability(scores[positions])
    if sample.single_sample:
        probability = calibration.given_unlabeled(probability, sample.labeled.mean() / prior)
    index, inputs = sample.index[positions], sample.inputs
    own = {
        "row": (index if inputs.numbers is None else inputs.numbers[index]).astype(np.int64),
        "probability": probability.astype(np.float32),
    }
    once, place = sample.merged
    if once is not sample:
        own["also_labeled"] = once.labeled[place[positions]].astype(np.int8)
    kept = {f"{n}_input" if n in own else n: v[index].tolist() for n, v in inputs.kept.items()}
    return pl.DataFrame({"row": own.pop("row"), **kept, **own}), positions


def render(
    parts: Parts, sample: Sample, top: np.ndarray, curves: plots.Curves, generated: Figure | None
) -> str:
    """The page for `parts`, which has its report and ranking. `top` are the ranking's positions."""
    assert parts.report is not None and isinstance(parts.hidden, pl.DataFrame)
    held, report = parts.held, parts.report
    on_p, on_u = (parts.calibration.probability(s) for s in (held.positive, held.unlabeled))
    figures = {"Held-out scores": plots.distributions(on_p, on_u, parts.threshold)}
    if held.informative:
        _, precision, recall = quality.precision_recall(held, parts.prior)
        steady = recall * len(held.positive) >= min(5, len(held.positive))
        chosen = report["recall"]["estimate"], report["precision"]["estimate"]
        figures["Precision and recall"] = plots.precision_recall(
            precision[steady], recall[steady], chosen
        )
    figures |= {title: plots.curves(lines) for title, lines in curves.items() if lines}
    figures |= {} if generated is None else {"Generated samples": generated}

    once, place = sample.merged
    shown = np.flatnonzero(~once.labeled[place[top]])[:TOP_ROWS]
    rows = parts.hidden[shown].drop("also_labeled", strict=False).to_dicts()
    stored = sample.inputs.rows[sample.index[top[shown]]]
    images = []
    if sample.spec.kind == "image":
        images = [_data_url(plots.thumbnail(x.reshape(sample.spec.shape))) for x in stored]
    columns = sample.spec.columns[:TOP_COLUMNS]
    for row, values in zip(rows, stored, strict=True):
        row["probability"] = f"{row['probability']:.3f}"
        for i, column in enumerate(columns):
            row.setdefault(column.name, _cell(column, values[i], sample.inputs.levels))

    source = (resources.files("pu_keras.report") / "template.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["percent"] = percent
    return environment.from_string(source).render(
        report=report,
        known=held.informative or parts.prior_given,
        scenario=SCENARIOS[sample.scenario],
        figures={title: _data_url(plots.png(figure)) for title, figure in figures.items()},
        rows=rows,
        images=images,
    )


def _cell(column: Column, value: Any, levels: dict[str, list[str]]) -> str:
    if np.isnan(value):
        return ""
    if column.kind == "category":
        return levels[column.name][int(value)]
    if column.kind == "date":
        return str(np.datetime64(round(value * 86400), "s")).removesuffix("T00:00:00")
    return ("yes" if value else "no") if column.kind == "boolean" else f"{value:.7g}"


def _data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
