"""`report.html`, and the ranking of hidden positives."""

import base64
from importlib import resources

import jinja2
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from pu_keras.classifier import Classifier
from pu_keras.data.pudata import PUData
from pu_keras.data.scenarios import SCENARIOS
from pu_keras.report import plots
from pu_keras.report.findings import percent

TOP_ROWS, TOP_COLUMNS = 20, 8


def rank_hidden(data: PUData, chances: np.ndarray) -> tuple[pl.DataFrame, np.ndarray]:
    """Ranks the rows whose chance isn't NaN. Returns the table, and their positions."""
    positions = np.flatnonzero(~np.isnan(chances))
    positions = positions[np.argsort(-chances[positions], kind="stable")]
    probability = chances[positions]
    index, inputs = data.index[positions], data.inputs
    own = {
        "row": data.row_numbers[positions].astype(np.int64),
        "probability": probability.astype(np.float32),
    }
    once, place = data.each_row_once
    if once is not data:
        own["also_labeled"] = once.labeled[place[positions]].astype(np.int8)
    kept = {f"{n}_input" if n in own else n: v[index].tolist() for n, v in inputs.kept.items()}
    return pl.DataFrame({"row": own.pop("row"), **kept, **own}), positions


def render(
    classifier: Classifier,
    data: PUData,
    top: np.ndarray,
    curves: plots.Curves,
    generated: Figure | None,
) -> str:
    """The page for a classifier with a report. `top` are the positions of its ranking."""
    assert classifier.report is not None and isinstance(classifier.hidden, pl.DataFrame)
    held, report = classifier.labeling.held, classifier.report
    on_p, on_u = (classifier.calibration.probability(s) for s in (held.positive, held.unlabeled))
    figures = {"Held-out scores": plots.distributions(on_p, on_u, classifier.threshold)}
    if held.informative:
        _, precision, recall = classifier.labeling.precision_recall()
        steady = recall * len(held.positive) >= min(5, len(held.positive))
        chosen = report["recall"]["estimate"], report["precision"]["estimate"]
        figures["Precision and recall"] = plots.precision_recall(
            precision[steady], recall[steady], chosen
        )
    figures |= {title: plots.curves(lines) for title, lines in curves.items() if lines}
    figures |= {} if generated is None else {"Generated samples": generated}

    once, place = data.each_row_once
    shown = np.flatnonzero(~once.labeled[place[top]])[:TOP_ROWS]
    rows = classifier.hidden[shown].drop("also_labeled", strict=False).to_dicts()
    views = data.spec.show(data.inputs, data.index[top[shown]])
    images = [_data_url(plots.thumbnail(v.picture)) for v in views if v.picture is not None]
    for row, view in zip(rows, views, strict=True):
        row["probability"] = f"{row['probability']:.3f}"
        for name, value in list(view.cells.items())[:TOP_COLUMNS]:
            row.setdefault(name, value)

    source = (resources.files("pu_keras.report") / "template.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["percent"] = percent
    return environment.from_string(source).render(
        report=report,
        known=held.informative or classifier.labeling.prior_given,
        scenario=SCENARIOS[data.scenario],
        figures={title: _data_url(plots.png(figure)) for title, figure in figures.items()},
        rows=rows,
        images=images,
    )


def _data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
