"""A comparison's runs, as a frame, a table and a plot."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.training.comparing.figures import markdown_table, mean_and_error, shown
from pu_keras.utils.csv_out import csv_writer
from pu_keras.utils.deferred import pl
from pu_keras.utils.files import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METRICS = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"}
METRICS |= {"auc": "AUC"}
RUNS, TABLE, PLOT = "runs.csv", "table.md", "plot.png"


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns. Printing it shows the table.

    Attributes:
        runs: A polars frame with a row for each method and seed, as in runs.csv.
        prior: The share of positives under which every method's metrics are estimated.
        prior_given: Whether the user gave it.
    """

    runs: pl.DataFrame
    prior: float
    prior_given: bool

    @classmethod
    def of(cls, rows: list[dict[str, Any]], prior: float, given: bool, truth: bool) -> Comparison:
        """For the rest of the package: from a dict for each run."""
        kinds = ("estimated", "true") if truth else ("estimated",)
        metrics = [f"{kind}_{name}" for kind in kinds for name in METRICS]
        schema: dict[str, Any] = {"method": pl.String, "seed": pl.Int64}
        schema |= dict.fromkeys(["prior", "own_prior", "pu_auc", *metrics, "seconds"], pl.Float64)
        schema |= {"warnings": pl.String, "error": pl.String}
        return cls(pl.from_dicts([row | {"prior": prior} for row in rows], schema), prior, given)

    @property
    def _methods(self) -> list[str]:
        return self.runs["method"].unique(maintain_order=True).to_list()

    def _summary(self, method: str, column: str) -> tuple[float, float]:
        return mean_and_error(self.runs.filter(method=method)[column].drop_nulls().to_list())

    def table(self) -> str:
        """Markdown: for each method, the mean ± standard error over the seeds."""
        source = "given" if self.prior_given else "estimated"
        estimated = {f"estimated_{name}": title for name, title in METRICS.items()}
        parts = [
            f"Estimated without true labels, under one {source} prior of {self.prior:.3f}:",
            self._rows(estimated | {"own_prior": "Its own prior"}),
        ]
        if "true_auc" in self.runs:
            parts += [
                "By the true labels:",
                self._rows({f"true_{n}": t for n, t in METRICS.items()}),
            ]
        return "\n\n".join([*parts, "\n".join(f"- {note}" for note in self._notes())]) + "\n"

    def _rows(self, titles: dict[str, str]) -> str:
        rows = [[f"`{m}`", *(shown(*self._summary(m, c)) for c in titles)] for m in self._methods]
        return markdown_table(["Method", *titles.values()], rows)

    def _notes(self) -> list[str]:
        seeds = self.runs["seed"].n_unique()
        spread = (
            f"Mean ± standard error over {seeds} seeds. Their splits share rows, so the error "
            "leaves out how another sample of your data would differ."
        )
        notes = [
            spread if seeds > 1 else "One seed gives no standard error.",
            "The estimates assume that the labeled positives are typical of all positives.",
        ]
        for method in self._methods:
            own = self.runs.filter(method=method)
            for column, what in (("error", "failed"), ("warnings", "warned")):
                if said := own[column].drop_nulls().to_list():
                    notes.append(f"`{method}` {what} in {len(said)} of {len(own)} runs: {said[0]}")
        return notes

    def plot(self) -> Figure:
        """A panel for accuracy, F1 and AUC, with each run, the mean and its standard error."""
        from matplotlib.figure import Figure

        methods = self._methods
        figure = Figure((9, 1.3 + 0.45 * len(methods)), layout="constrained")
        panels = figure.subplots(1, 3, sharey=True)
        kinds = {"estimated": -0.13, "true": 0.13} if "true_auc" in self.runs else {"estimated": 0}
        for axes, metric in zip(panels, ("accuracy", "f1", "auc"), strict=True):
            for i, (kind, shift) in enumerate(kinds.items()):
                column, colour = f"{kind}_{metric}", f"C{i}"
                places = [methods.index(method) + shift for method in self.runs["method"]]
                axes.plot(self.runs[column].to_numpy(), places, "|", color=colour, alpha=0.5)
                means, errors = zip(*(self._summary(each, column) for each in methods), strict=True)
                places = (np.arange(len(methods)) + shift).tolist()
                axes.errorbar(means, places, xerr=errors, fmt="o", color=colour, label=kind)
            axes.set(xlabel=METRICS[metric], ylim=(len(methods) - 0.5, -0.5))
            axes.locator_params("x", nbins=4)
            axes.spines[["top", "right"]].set_visible(False)
        panels[0].set_yticks(range(len(methods)), methods)
        legend = panels[0].get_legend_handles_labels()
        figure.legend(*legend, frameon=False, loc="outside upper center", ncols=2)
        return figure

    def write(self, folder: Path) -> None:
        """For the rest of the package: writes the runs and the table."""
        with csv_writer(folder / RUNS, self.runs.columns, overwrite=True) as write:
            write([column.to_numpy() for column in self.runs])
        with atomic(folder / TABLE, overwrite=True) as draft:
            draft.write_text(self.table(), encoding="utf-8")

    def write_plot(self, folder: Path) -> None:
        """For the rest of the package: writes the plot."""
        with atomic(folder / PLOT, overwrite=True) as draft:
            self.plot().savefig(draft, dpi=100)

    def __repr__(self) -> str:
        return self.table()
