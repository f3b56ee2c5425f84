"""A recipe's figure, drawn from its records."""

import math
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from pu_keras.utils.errors import PUError, check_choice
from pu_keras.utils.files import atomic
from pu_keras.zoo.records import Record
from pu_keras.zoo.tables import Results

CLOUDS = {"unlabeled": "0.75", "positive": "tab:orange", "generated": "tab:blue"}


def draw(results: Results, path: Path, overwrite: bool) -> None:
    check_choice("plot", path.suffix.lower(), (".png", ".svg", ".pdf"))
    if not any(record for cell in results.cells.values() for record in cell):
        raise PUError(f"There is nothing to draw: {results.folders[0].name} has no records.")
    kind = results.recipe.table.plot
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        figure = _means(results) if kind in ("points", "lines") else _panels(results)
        with atomic(path, overwrite) as draft:
            figure.savefig(draft, dpi=90)


def _means(results: Results) -> Figure:
    """The first metric: a series for each method, with crosses for the published figures."""
    layout, metric = results.recipe.table, results.recipe.table.metrics[0]
    by_row = layout.columns != "method"
    series, places = (results.rows, results.columns) if by_row else (results.columns, results.rows)
    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.subplots()
    for i, name in enumerate(series):
        cells: list[Any] = [(name, place) if by_row else (place, name) for place in places]
        means, errors, _ = zip(*(results.summary(r, c, metric) for r, c in cells), strict=True)
        lines = layout.plot == "lines"
        x = np.arange(len(places)) + (0 if lines else 0.7 * ((i + 0.5) / len(series) - 0.5))
        axes.errorbar(
            x, means, errors, fmt="o-" if lines else "o", label=_name(name), color=f"C{i}", ms=4
        )
        published = [results.published(r, c, metric) or math.nan for r, c in cells]
        axes.plot(x, published, "x", color=f"C{i}")
    axes.set_xticks(range(len(places)), [_name(place) for place in places])
    axes.set(xlabel=layout.columns if by_row else " / ".join(layout.rows), ylabel=metric)
    axes.spines[["top", "right"]].set_visible(False)
    title = "× published" if results.recipe.published else None
    figure.legend(frameon=False, loc="outside right upper", title=title)
    return figure


def _panels(results: Results) -> Figure:
    """A panel for the first record of each cell."""
    cells = [(row, column) for row in results.rows for column in results.columns]
    across = len(results.columns) if len(results.columns) > 1 else min(4, len(cells))
    down = math.ceil(len(cells) / across)
    figure = Figure((2.9 * across, 2.5 * down), layout="constrained")
    for i, (row, column) in enumerate(cells, 1):
        axes: Any = figure.add_subplot(down, across, i)
        axes.set_title(" / ".join(filter(None, (*row, column))), fontsize=9)
        record = next((r for r in results.cells[row, column] if r and not r.error), None)
        if record and record.histograms:
            _histograms(axes, record, results.recipe.table.plot == "histograms")
        elif record and record.points:
            for name, colour in CLOUDS.items():
                axes.scatter(*np.array(record.points[name]).T, s=5, color=colour, label=name)
            if not figure.legends:
                figure.legend(frameon=False, loc="outside lower center", ncols=3)
        else:
            axes.set_axis_off()
            files = [folder / f"{record.id}.png" for folder in results.folders if record]
            for file in [file for file in files if file.exists()][:1]:
                axes.imshow(np.array(Image.open(file)), cmap="gray", vmin=0, vmax=255)
    return figure


def _histograms(axes: Any, record: Record, by_epoch: bool) -> None:
    """D on U, in every epoch or in the last. The line is at π/(1 + π), where positives belong."""
    counts = np.array(record.histograms)
    if by_epoch:
        extent = (0, 1, 0.5, len(counts) + 0.5)
        axes.imshow(np.sqrt(counts), aspect="auto", origin="lower", extent=extent, cmap="magma")
    else:
        axes.stairs(counts[-1], np.linspace(0, 1, counts.shape[1] + 1), fill=True)
    if prior := record.settings.get("split", {}).get("prior"):
        axes.axvline(prior / (1 + prior), color="tab:green", linestyle=":")
    axes.set(xlabel="D(x) on unlabeled rows", ylabel="Epoch" if by_epoch else "Rows")


def _name(label: Any) -> str:
    return label if isinstance(label, str) else " / ".join(label)
