"""Reads training rows from one table with a label column, or from two tables."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from pu_keras.errors import PUError
from pu_keras.inputs.rows import collect
from pu_keras.inputs.spec import Column, ColumnKind, Inputs, InputSpec
from pu_keras.inputs.table.cells import Cells, listing, original_text, quote
from pu_keras.inputs.table.labels import positive_levels
from pu_keras.inputs.table.limits import MAX_CATEGORIES
from pu_keras.inputs.table.options import TableOptions
from pu_keras.inputs.table.plans import Plan, decide, describe, main_table, match_columns
from pu_keras.inputs.table.sources import TableSource, check_options, open_table
from pu_keras.inputs.table.table import Chunk, Table


@dataclass(frozen=True)
class TrainingTable:
    """Training rows, with what a split and a report need.

    Attributes:
        inputs: The features.
        labeled: True for each labeled positive.
        groups: Each row's group, as a whole number. A row without one is its own group.
        times: Each row's time: a number, or days since 1970.
        summary: For every column, how it was read or why it was left out.
        source_rows: Each row's number among the data rows of its table, from 1.
    """

    inputs: Inputs
    labeled: np.ndarray
    groups: np.ndarray | None
    times: np.ndarray | None
    summary: list[tuple[str, str]]
    source_rows: np.ndarray


def read_training_table(
    table: TableSource,
    unlabeled: TableSource | None = None,
    *,
    label: str | int | None = None,
    positive_value: object = None,
    group: str | int | None = None,
    time: str | int | None = None,
    options: TableOptions = TableOptions(),  # noqa: B008
) -> TrainingTable:
    """Reads `table` with its `label` column, or the positives in `table` and then `unlabeled`."""
    if (unlabeled is None) == (label is None):
        raise PUError(
            "Give either one table and its label column (--label, `label` in Python), or a table "
            f"of positives and a table of unlabeled rows. Received: label={label!r} and "
            f"{'one table' if unlabeled is None else 'two tables'}."
        )
    if positive_value is not None and label is None:
        raise PUError(
            "--positive-value (`positive_value` in Python) needs a label column. "
            f"Received: {positive_value!r} and two tables."
        )
    roles = {"label": label, "group": group, "time": time}
    return _open_and_read(table, unlabeled, roles, positive_value, options)


def read_features(table: TableSource) -> TrainingTable:
    """Reads a table whose labels are kept elsewhere. Its `labeled` says nothing."""
    return _open_and_read(table, None, {}, None, TableOptions())


def _open_and_read(
    table: TableSource,
    unlabeled: TableSource | None,
    roles: dict[str, str | int | None],
    positive_value: object,
    options: TableOptions,
) -> TrainingTable:
    named = {role: name for role, name in roles.items() if name is not None}
    expected = [str(name) for name in (*named.values(), *options.kinds, *options.keep)]
    check_options([table] if unlabeled is None else [table, unlabeled], options)
    if unlabeled is None:
        tables = [open_table(table, options, expected)]
    else:
        first = open_table(table, options, expected, "the frame of positives")
        tables = [first, open_table(unlabeled, options, first.names, "the unlabeled frame")]

    plans = match_columns(tables, options)
    main = main_table(tables)
    for role, name in named.items():
        plans[main.require(name, f"--{role}, `{role}` in Python")].roles.append(role)
    keep = [plans[main.require(name, "--keep, `keep` in Python")] for name in options.keep]
    for plan in (*keep, *(plan for plan in plans.values() if plan.roles)):
        if -1 in plan.positions:
            lacking = tables[plan.positions.index(-1)]
            raise PUError(f"{lacking.source} has no column {quote(plan.name)}.")
    decide(tables, list(plans.values()), options)
    return _read(tables, list(plans.values()), keep, positive_value)


def _read(
    tables: list[Table], plans: list[Plan], keep: list[Plan], positive_value: object
) -> TrainingTable:
    features = [plan for plan in plans if plan.feature]
    role = {name: plan for plan in plans for name in plan.roles}
    side: dict[str, list[np.ndarray]] = defaultdict(list)
    kept: dict[str, list[np.ndarray]] = {plan.name: [] for plan in keep}
    labels: dict[str, int] = {}

    def chunks() -> Iterator[np.ndarray]:
        for t, table in enumerate(tables):
            for chunk in table.read("Converting"):
                values = {p.name: p.converters[t](chunk) for p in plans if p.converters}
                for name, i in {plan.name: plan.positions[t] for plan in keep}.items():
                    kept[name].append(original_text(chunk.columns[i]))
                if plan := role.get("label"):
                    cells = Cells(chunk.columns[plan.positions[t]])
                    codes = [labels.setdefault(text, len(labels)) for text in cells.normal]
                    side["label"].append(np.array(codes, np.int32)[cells.index])
                    if len(labels) > MAX_CATEGORIES:
                        raise PUError(
                            f"{table.source}: the label column {quote(plan.name)} has more than "
                            f"{MAX_CATEGORIES:,} values, such as {listing([*labels][:3])}."
                        )
                if plan := role.get("group"):
                    side["group"].append(_hashes(Cells(chunk.columns[plan.positions[t]])))
                if plan := role.get("time"):
                    side["time"].append(_times(table, chunk, plan.name, values[plan.name]))
                yield np.stack([values[plan.name] for plan in features], axis=1)

    rows = collect(chunks())
    if plan_of_label := role.get("label"):
        subject = f"{tables[0].source}: the label column {quote(plan_of_label.name)}"
        labeled = positive_levels([*labels], positive_value, subject)[np.concatenate(side["label"])]
    else:
        labeled = np.arange(len(rows)) < tables[0].length
    columns = tuple(_column(plan, tables, plan_of_label) for plan in features)
    levels = {
        p.name: [*p.converters[0].levels] for p in features if p.converters[0].kind == "category"
    }
    return TrainingTable(
        Inputs(
            InputSpec("table", (len(columns),), columns),
            rows,
            levels,
            {name: np.concatenate(parts) for name, parts in kept.items()},
        ),
        labeled,
        _groups(np.concatenate(side["group"])) if "group" in role else None,
        np.concatenate(side["time"]) if "time" in role else None,
        [(plan.name, describe(plan)) for plan in plans],
        np.concatenate([np.arange(1, table.length + 1) for table in tables]),
    )


def _hashes(cells: Cells) -> np.ndarray:
    """A hash of each row's value, and 0 where it is missing."""
    normal = pl.Series(cells.normal)
    return (normal.hash().to_numpy() * (normal != "").to_numpy())[cells.index]


def _groups(hashes: np.ndarray) -> np.ndarray:
    """Numbers the groups by their first row, which depends on no hash function."""
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    leaders = np.where(hashes == 0, np.arange(len(hashes)), first[inverse])
    return np.unique(leaders, return_inverse=True)[1].astype(np.int64)


def _times(table: Table, chunk: Chunk, name: str, values: np.ndarray) -> np.ndarray:
    if np.isnan(values).any():
        raise PUError(
            f"{table.at(chunk.lines[np.isnan(values).argmax()])}: the time column {quote(name)} "
            "has no value. A split by time needs a time for every row."
        )
    return values


def _column(plan: Plan, tables: list[Table], label: Plan | None) -> Column:
    main = main_table(tables)
    converter = plan.converters[main is not tables[0]]
    if converter.kind != "category" and all(
        c.missing == c.profile.table.length for c in plan.converters
    ):
        raise PUError(
            f"{main.source}: --column (`kinds` in Python) makes {quote(plan.name)} a "
            f"{converter.kind} column, but none of its cells is a {converter.kind}."
        )
    hints = {
        **converter.hints,
        "header": "yes" if main.named else "no",
        "position": str(converter.profile.position + 1),
        "width": str(len(main.names)),
    }
    if label:
        hints["label_position"] = str(label.positions[0] + 1)
    return Column(plan.name, cast(ColumnKind, converter.kind), hints=hints)
