"""Reads training rows from one table with labels, or from a table for each kind of label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import polars as pl

from pu_keras import progress
from pu_keras.errors import PUError
from pu_keras.inputs.rows import Rows
from pu_keras.inputs.spec import Column, ColumnKind
from pu_keras.inputs.table.cells import quote
from pu_keras.inputs.table.labels import label_signs
from pu_keras.inputs.table.options import TableOptions
from pu_keras.inputs.table.planning import summary
from pu_keras.inputs.table.planning.findings import warnings_about_values
from pu_keras.inputs.table.planning.gathering import Gathered, number_groups
from pu_keras.inputs.table.planning.id_lists import IdList, listed_rows
from pu_keras.inputs.table.planning.matching import match_columns
from pu_keras.inputs.table.planning.opening import (
    TrainingSources,
    check_label_arguments,
    open_sources,
)
from pu_keras.inputs.table.planning.plans import ColumnPlan, choose_features
from pu_keras.inputs.table.sources import TableSource
from pu_keras.inputs.table.table import Table, main_table


@dataclass(frozen=True)
class TrainingTable:
    """Training rows, with what a split and a report need.

    Attributes:
        columns: The features that are not text. There may be none.
        rows: Their values as float64, with each category as an index into `levels`.
        levels: For each category column, the values found, in normal form.
        text_columns: The features that are text.
        texts: For the name of each of those, its strings, with "" for a missing one.
        labels: 1 for a labeled positive, -1 for a known negative and 0 for the rest, as int8.
        id_name: The name of the column that names rows.
        kept: The original text that goes to output files, by column. The id comes first.
        groups: Each row's group, as a whole number. A row without one is its own group.
        times: Each row's time: a number, or days since 1970.
        lengths: How many rows came from each table. A table of known negatives comes last.
        source_rows: Each row's number among the data rows of its table, from 1.
        summary: For every column, its name and how it was read or why it was left out.
        left_out: For each column that was left out, the reason and how to bring it in.
        overview: A short summary, to be printed.
        warnings: Findings about the data, which have been printed and belong in the report.
        entities: For each column that looks like the id of something with several rows, such as a
            customer, each row's group as a whole number.
    """

    columns: tuple[Column, ...]
    rows: Rows
    levels: dict[str, list[str]]
    text_columns: tuple[Column, ...]
    texts: dict[str, np.ndarray]
    labels: np.ndarray
    id_name: str | None
    kept: dict[str, np.ndarray]
    groups: np.ndarray | None
    times: np.ndarray | None
    lengths: tuple[int, ...]
    source_rows: np.ndarray
    summary: list[tuple[str, str]]
    left_out: dict[str, str]
    overview: str
    warnings: list[str]
    entities: dict[str, np.ndarray]

    @property
    def labeled(self) -> np.ndarray:
        """True for each labeled positive."""
        return self.labels == 1

    @property
    def ids(self) -> np.ndarray | None:
        """The original text of each row's id."""
        return None if self.id_name is None else self.kept[self.id_name]


def read_training_table(
    table: TableSource,
    unlabeled: TableSource | None = None,
    *,
    label: str | int | None = None,
    positive_value: object = None,
    negative_value: object = None,
    positive_ids: Any = None,
    negative: TableSource | None = None,
    id: str | int | None = None,
    group: str | int | None = None,
    time: str | int | None = None,
    options: TableOptions = TableOptions(),  # noqa: B008
) -> TrainingTable:
    """Reads `table`, labeled by a `label` column or `positive_ids`, or positives and `unlabeled`.

    Args:
        positive_value: The label of positives, where labels are spelled in an unusual way.
        negative_value: The label, or the labels, of known negatives.
        positive_ids: A file or a list with the ids of the positives.
        negative: A table of known negatives, or a file of their ids. One whose id an unlabeled
            row has marks that row, and is not added again.
        id: The column that names rows.
        group: The column whose equal values are never split up.
        time: The column by which splits hold out the latest rows.
    """
    check_label_arguments(unlabeled, label, positive_ids, positive_value, negative_value)
    roles = {"label": label, "id": id, "group": group, "time": time}
    sources = open_sources(table, unlabeled, negative, positive_ids, roles, options)
    return _read(sources, options, positive_value, negative_value)


def read_features(
    table: TableSource,
    options: TableOptions = TableOptions(),  # noqa: B008
) -> TrainingTable:
    """Reads every row of a table whose labels are kept elsewhere. Its `labels` are all 0."""
    return _read(open_sources(table, None, None, None, {}, options), options, None, None)


def _read(
    sources: TrainingSources, options: TableOptions, positive_value: object, negative_value: object
) -> TrainingTable:
    tables = sources.tables
    plans, keep, said = _plan(sources, options)
    role = {name: plan for plan in plans for name in plan.roles}
    gathered = Gathered(tables, plans, keep, sources.signs)

    warnings: list[str] = []
    labels = np.repeat(np.array(sources.signs, np.int8), gathered.lengths)
    if "label" in role:
        subject = f"{tables[0].source}: the label column {quote(role['label'].name)}"
        signs = label_signs([*gathered.label_levels], positive_value, negative_value, subject)
        labels[: gathered.lengths[0]] = np.append(signs, 0)[gathered.take("label")]
    if "id" in role:
        _label_by_ids(labels, sources, gathered, role["id"].name, warnings)
    texts = [plan for plan in plans if plan.kind == "text"]
    others = [plan for plan in plans if plan.feature and plan.kind != "text"]
    warnings += warnings_about_values(plans, gathered.rows)
    for warning in warnings:
        progress.say(f"Warning: {warning}")

    return TrainingTable(
        columns=tuple(_column(plan, tables, role.get("label")) for plan in others),
        rows=gathered.rows,
        levels={p.name: [*p.converters[0].levels] for p in others if p.kind == "category"},
        text_columns=tuple(_column(plan, tables, role.get("label")) for plan in texts),
        texts={plan.name: gathered.take("text", plan.name) for plan in texts},
        labels=labels,
        id_name=role["id"].name if "id" in role else None,
        kept={name: gathered.take("kept", name) for name in dict.fromkeys(p.name for p in keep)},
        groups=number_groups(gathered.take("group")) if "group" in role else None,
        times=gathered.take("time") if "time" in role else None,
        lengths=tuple(gathered.lengths),
        source_rows=gathered.take("number"),
        summary=[(plan.name, summary.describe(plan)) for plan in plans],
        left_out=summary.left_out(plans),
        overview=summary.overview(plans, len(labels), gathered.empty_rows, options.text),
        warnings=said + warnings,
        entities=gathered.entities(),
    )


def _plan(
    sources: TrainingSources, options: TableOptions
) -> tuple[list[ColumnPlan], list[ColumnPlan], list[str]]:
    """Returns the plan of every column, those of the columns to keep, and the warnings given."""
    tables, main = sources.tables, main_table(sources.tables)
    places = {r: main.require(name, f"--{r}, `{r}` in Python") for r, name in sources.roles.items()}
    kept = [main.require(name, "--keep, `keep` in Python") for name in options.keep]
    plans = match_columns(tables, options, places.get("label"))
    for role, position in places.items():
        plans[position].roles.append(role)
    needed = [position for role, position in places.items() if role != "label"]
    for plan in (plans[position] for position in (*kept, *needed)):
        if -1 in plan.positions:
            lacking = tables[plan.positions.index(-1)]
            raise PUError(f"{lacking.source} has no column {quote(plan.name)}.")
    warnings = choose_features(tables, list(plans.values()), options)
    first = [places["id"]] if "id" in places else []
    return list(plans.values()), [plans[position] for position in (*first, *kept)], warnings


def _label_by_ids(
    labels: np.ndarray, sources: TrainingSources, gathered: Gathered, name: str, warnings: list[str]
) -> None:
    """Marks the rows that a list of ids, or a table of known negatives, names."""
    earlier = [t for t, sign in enumerate(sources.signs) if sign >= 0]
    ids = pl.concat([gathered.ids[t] for t in earlier])
    column = f"column {quote(name)} of {sources.tables[earlier[-1]].source}"
    if sources.positive_ids:
        labels[listed_rows(sources.positive_ids, ids, column, warnings)] = 1
    negatives = sources.negative_ids
    if gathered.repeated_negatives:
        negatives = IdList(sources.tables[-1].source, pl.Series(gathered.repeated_negatives))
    if negatives:
        rows = listed_rows(negatives, ids, column, warnings)
        if len(both := rows[labels[rows] == 1]):
            raise PUError(
                f"The id {quote(ids[int(both[0])])} is labeled positive, but {negatives.source} "
                "has it as a known negative. Remove it from one of the two."
            )
        labels[rows] = -1


def _column(plan: ColumnPlan, tables: Sequence[Table], label: ColumnPlan | None) -> Column:
    main = main_table(tables)
    own = tables.index(main)
    if plan.kind not in ("category", "text") and not any(c.any_value for c in plan.converters):
        raise PUError(
            f"{main.source}: --column (`kinds` in Python) makes {quote(plan.name)} a "
            f"{plan.kind} column, but none of its cells is a {plan.kind}."
        )
    hints = {
        **(plan.converters[own].hints if plan.converters else {}),
        "header": "yes" if main.named else "no",
        "position": str(plan.positions[own] + 1),
        "width": str(len(main.names)),
    }
    if label:
        hints["label_position"] = str(label.positions[own] + 1)
    return Column(plan.name, cast(ColumnKind, plan.kind), hints=hints)
