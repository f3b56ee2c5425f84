"""Converts the rows of the training tables, and gathers what goes with each row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from pu_keras.errors import PUError
from pu_keras.inputs.rows import collect
from pu_keras.inputs.table.cells import (
    Cells,
    documents,
    listing,
    normal_forms,
    original_text,
    quote,
)
from pu_keras.inputs.table.ids import check_ids, match_ids, trimmed_ids
from pu_keras.inputs.table.limits import MAX_CATEGORIES
from pu_keras.inputs.table.planning.findings import may_name_entities, repeats_entities
from pu_keras.inputs.table.planning.plans import ColumnPlan
from pu_keras.inputs.table.table import Chunk, Table


class Gathered:
    """The rows of all training tables, read in one pass over each.

    Args:
        tables: The tables, in the order of their rows.
        plans: The settled plan of every column.
        keep: The columns whose text goes to the output.
        signs: For each table, the label of its rows, where no column gives one.

    Attributes:
        rows: The values of the features that are not text.
        lengths: How many rows came from each table.
        empty_rows: How many of those are empty rows of a text file or a sheet.
        ids: The trimmed ids of each table's rows, if there is an id column.
        repeated_negatives: The ids of known negatives that an earlier table has too. Their rows
            are not read again.
        label_levels: The code of each distinct label, in normal form.
    """

    def __init__(
        self,
        tables: Sequence[Table],
        plans: Sequence[ColumnPlan],
        keep: Sequence[ColumnPlan],
        signs: Sequence[int],
    ):
        self._plans, self._keep, self._signs = plans, keep, signs
        self._entities = [plan for plan in plans if may_name_entities(plan)]
        self._roles = {role: plan for plan in plans for role in plan.roles}
        self._parts: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
        self.lengths, self.empty_rows = [0] * len(tables), 0
        self.ids: list[pl.Series] = []
        self.repeated_negatives: list[str] = []
        self.label_levels: dict[str, int] = {}
        self.rows = collect(
            self._convert(t, table, chunk)
            for t, table in enumerate(tables)
            for chunk in self._chunks(t, table)
        )

    def take(self, what: str, name: str = "") -> np.ndarray:
        """Returns a value for each row, once.

        `what` is "number", "label", "group" or "time", or "kept" or "text" with a column's name.
        """
        return np.concatenate(self._parts.pop((what, name)))

    def entities(self) -> dict[str, np.ndarray]:
        """Returns each row's group for every column that looks like a repeated id, once."""
        found = {p.name: number_groups(self.take("entity", p.name)) for p in self._entities}
        return {name: groups for name, groups in found.items() if repeats_entities(groups)}

    def _chunks(self, t: int, table: Table) -> Iterator[Chunk]:
        """Yields the rows that training uses, and notes their numbers and ids."""
        id_plan, start = self._roles.get("id"), 1
        ids, lines = [], []
        # An empty row can be an unlabeled one, but it has no id or time and is no known case.
        skip_empty = id_plan or "time" in self._roles or (self._signs[t] and table.may_have_gaps)
        for chunk in table.read("Converting"):
            used = ~chunk.empty_rows if skip_empty else np.ones(len(chunk.lines), bool)
            if id_plan:
                ids.append(trimmed_ids(chunk.columns[id_plan.positions[t]]).filter(used))
                lines.append(chunk.lines[used])
                if self._signs[t] < 0:
                    repeated = match_ids(pl.concat(self.ids), ids[-1], exact=True) >= 0
                    self.repeated_negatives += ids[-1].filter(repeated).to_list()
                    used[used] = ~repeated
            self.empty_rows += int((used & chunk.empty_rows).sum()) * table.may_have_gaps
            self._parts["number", ""].append(start + np.flatnonzero(used))
            self.lengths[t] += int(used.sum())
            start += len(used)
            yield chunk.filter(used)
        if id_plan:
            self.ids.append(pl.concat(ids))
            check_ids(table, id_plan.name, self.ids[-1], np.concatenate(lines))

    def _convert(self, t: int, table: Table, chunk: Chunk) -> np.ndarray:
        def column(plan: ColumnPlan) -> pl.Series:
            return chunk.columns[plan.positions[t]]

        for name, plan in {plan.name: plan for plan in self._keep}.items():
            self._parts["kept", name].append(original_text(column(plan)))
        if t == 0 and "label" in self._roles:
            self._parts["label", ""].append(self._label_codes(table, chunk))
        if "group" in self._roles:
            self._parts["group", ""].append(_hashes(Cells(column(self._roles["group"]))))
        for plan in self._entities:
            self._parts["entity", plan.name].append(_hashes(Cells(column(plan))))
        features = []
        for plan in self._plans:
            if plan.kind == "text":
                self._parts["text", plan.name].append(documents(column(plan)))
            elif plan.converters:
                values = plan.converters[t].convert(plan.converters[t].parse(chunk))
                if plan.feature:
                    features.append(values)
                if "time" in plan.roles:
                    self._parts["time", ""].append(_checked_times(table, chunk, plan.name, values))
        by_column = np.array(features).reshape(len(features), len(chunk.lines))
        return np.ascontiguousarray(by_column.T)

    def _label_codes(self, table: Table, chunk: Chunk) -> np.ndarray:
        """The code of each row's label. An empty row has -1, since it is no third label."""
        plan, levels = self._roles["label"], self.label_levels
        filled = ~chunk.empty_rows
        cells = Cells(chunk.columns[plan.positions[0]].filter(filled))
        distinct = [levels.setdefault(text, len(levels)) for text in cells.normal]
        if len(levels) > MAX_CATEGORIES:
            raise PUError(
                f"{table.source}: the label column {quote(plan.name)} has more than "
                f"{MAX_CATEGORIES:,} values, such as {listing([*levels][:3])}."
            )
        codes = np.full(len(filled), -1, np.int32)
        codes[filled] = np.array(distinct, np.int32)[cells.index]
        return codes


def _hashes(cells: Cells) -> np.ndarray:
    """A hash of each row's value, and 0 where it is missing."""
    normal = normal_forms(cells.text)
    return (normal.hash().to_numpy() * (normal != "").to_numpy())[cells.index]


def number_groups(hashes: np.ndarray) -> np.ndarray:
    """Numbers the groups by their first row, which depends on no hash function."""
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    leaders = np.where(hashes == 0, np.arange(len(hashes)), first[inverse])
    return np.unique(leaders, return_inverse=True)[1].astype(np.int64)


def _checked_times(table: Table, chunk: Chunk, name: str, values: np.ndarray) -> np.ndarray:
    if np.isnan(values).any():
        raise PUError(
            f"{table.at(chunk.lines[np.isnan(values).argmax()])}: the time column {quote(name)} "
            "has no value. A split by time needs a time for every row."
        )
    return values
