"""Reads training rows from one table with labels, or from a table for each kind of label."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.data.inputs.kind import NEGATIVE, POSITIVE, UNKNOWN, Sources, is_path, label_of
from pu_keras.data.inputs.rows import Rows, collect
from pu_keras.data.inputs.spec import Inputs
from pu_keras.data.inputs.table import id_lists, summary
from pu_keras.data.inputs.table.labels import check_label_arguments, label_signs
from pu_keras.data.inputs.table.paper_lists import listed_papers
from pu_keras.data.inputs.table.plans import ColumnPlan, plan_columns
from pu_keras.data.inputs.table.text import spec_of
from pu_keras.data.inputs.text import documents
from pu_keras.data.references.columns import as_references, reference_columns
from pu_keras.data.tables.cells import Cells, normal_form, original_text, quote
from pu_keras.data.tables.columns import refuse_unread
from pu_keras.data.tables.ids import match_ids, trimmed_ids
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.sources import check_options, open_table
from pu_keras.data.tables.table import Chunk, Table
from pu_keras.utils import progress
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

ROLES = ("label", "id", "group", "time")
"""The arguments that name a column with a meaning."""

_FRAMES = {"rows": "the frame", "positive": "the frame of positives"}
_FRAMES |= {"unlabeled": "the unlabeled frame", "negative": "the frame of negatives"}


def read_training(
    sources: Sources,
    *,
    positive_value: object = None,
    negative_value: object = None,
    positive_ids: Any = None,
    value: str | None = None,
    with_labels: bool = True,
    references: bool = False,
    **given: Any,
) -> Inputs:
    """Reads the `sources` with the arguments of `PUData.from_table`.

    A source may also be an opened `Table`. One table without anything to label it gives unlabeled
    rows, and so does one whose label column is only set aside because `with_labels` is False.
    With `references`, or beside a file of references, any table of papers is read like one.
    """
    roles = {role: given.pop(role) for role in ROLES if role in given}
    options = TableOptions.of(given)
    if value is not None:
        options = replace(options, keep=[*options.keep, value])
    check_label_arguments(sources, roles.get("label"), positive_ids, positive_value, negative_value)
    tables = _open(_with_listed_papers(sources, options) if references else sources, roles, options)
    if references or any(table.texts for table in tables.values()):
        tables = {role: as_references(table) for role, table in tables.items()}
    lists = id_lists.open_lists(tables, sources, roles, positive_ids)
    plans = plan_columns(tables, roles, options)
    named = {role: plan for plan in plans for role in plan.roles}
    gathered = _Gathered(tables, plans, named)
    refuse_unread([reader for plan in plans for reader in plan.readers])

    labels = gathered.take("sign")
    if "label" in named and with_labels:
        subject = f"{tables['rows'].source}: the label column {quote(named['label'].name)}"
        signs = label_signs([*gathered.label_levels], positive_value, negative_value, subject)
        codes = gathered.take("label")
        labels[codes >= 0] = signs[codes[codes >= 0]]
    if gathered.repeated_negatives:
        ids = pl.Series(gathered.repeated_negatives)
        lists[NEGATIVE] = id_lists.IdList(tables["negative"].source, ids)
    warnings = id_lists.apply(lists, labels, gathered.keys, named, tables)
    warnings += summary.warnings_about_values(plans, gathered.rows)
    for warning in warnings:
        progress.say(f"Warning: {warning}")
    warnings += [
        each for plan in plans for p in plan.profiles for each in p.spelling.take_warnings()
    ]

    features = [plan for plan in plans if plan.feature]
    if value is not None:
        _mark_value(tables, plans, value, gathered.rows)
    id_name = named["id"].name if "id" in named else None
    spec = spec_of([plan.column(named.get("label")) for plan in features], id_name)
    progress.say(summary.overview(plans, len(labels), gathered.empty_rows, options.text))
    texts = {column.name: gathered.take("text", column.name) for column in spec.texts}
    arrays = spec.arrays(gathered.rows, texts)
    if texts:
        documents.summarize(documents.joined(arrays))
    entities = {p.name: number_groups(gathered.take("entity", p.name)) for p in gathered.entities}
    return Inputs(
        spec,
        arrays,
        levels={p.name: [*p.readers[0].levels] for p in features if p.kind == "category"},
        kept={plan.name: gathered.take("kept", plan.name) for plan in gathered.kept},
        numbers=gathered.take("number"),
        id_name=id_name,
        entities={name: found for name, found in entities.items() if summary.are_entities(found)},
        labels=labels,
        extra_negatives=gathered.extra_negatives,
        groups=number_groups(gathered.take("group")) if "group" in named else None,
        times=gathered.take("time") if "time" in named else None,
        left_out=summary.left_out(plans),
        warnings=tuple(warnings),
        counts=gathered.counts,
        tables=tables,
    )


def _mark_value(tables: dict[str, Table], plans: list[ColumnPlan], name: str, rows: Rows) -> None:
    """Notes in the column's hints that it holds the value, and what stands in for a missing one."""
    t, table = next((t, table) for t, table in enumerate(tables.values()) if table.named)
    plan = next(plan for plan in plans if plan.positions[t] == table.find(name))
    if not plan.feature or plan.kind != "number":
        why = (
            f"is a {plan.kind} column" if plan.feature else f"is left out: {plan.explain_absence()}"
        )
        raise PUError(f"`value` must name a column of numbers, but {quote(plan.name)} {why}.")
    place = [each for each in plans if each.feature and each.kind != "text"].index(plan)
    some = rows[np.arange(0, len(rows), len(rows) // 50_000 + 1)][:, place]
    for reader in plan.readers:
        reader.hints = reader.hints | {"value": f"{np.nan_to_num(np.nanmedian(some)):.6g}"}


def _with_listed_papers(sources: Sources, options: TableOptions) -> Sources:
    """Opens each source of positives that only lists papers, if the unlabeled rows are papers."""
    known = (role for role in sources if label_of(role) == POSITIVE)
    lists = {role: t for role in known if (t := listed_papers(sources[role], options.encoding))}
    if lists and as_references(open_table(sources["unlabeled"], options, [], stream=True)).texts:
        return sources | lists
    return sources


def _open(sources: Sources, roles: Mapping[str, Any], options: TableOptions) -> dict[str, Table]:
    """Opens each source. The names of one help to find the header of the next."""
    if unopened := [source for source in sources.values() if not isinstance(source, Table)]:
        check_options(unopened, options)
    expected = [str(name) for name in (*roles.values(), *options.kinds, *options.keep)]
    tables = {}
    for role, source in sources.items():
        if not isinstance(source, Table):
            source = open_whole(source, options, expected, _FRAMES.get(role, "the frame"))
        tables[role], expected = source, source.names
    return tables


def open_whole(
    source: Any, options: TableOptions, expected: Sequence[str], frame_name: str = "the frame"
) -> Table:
    """Opens a table that will be read again, and refuses to do that once its file has changed.

    A table that fits in memory is kept there, so its file may change.
    """

    def stamp() -> object:
        found = Path(source).stat() if is_path(source) and Path(source).exists() else None
        return found and (found.st_ino, found.st_size, found.st_mtime_ns)

    def unchanged() -> Iterator[Chunk]:
        for chunk in parse():
            if stamp() != first:
                raise PUError(f"{source} changed while it was being read. Repeat the command.")
            yield chunk

    first, table = stamp(), open_table(source, options, expected, frame_name)
    parse, table.parse = table.parse, unchanged
    return table if table.separator else table.load()


class _Gathered:
    """The rows of all training tables, read in one pass over each.

    Attributes:
        rows: The values of the features that are not text.
        kept: The columns whose text goes to the output. The id comes first.
        entities: The columns that may name a customer or the like.
        keys: The ids and the groups of the rows, as trimmed text, but for known negatives.
        empty_rows: How many rows are empty ones of a text file or a sheet.
        extra_negatives: How many came from the table of known negatives.
        repeated_negatives: The ids of known negatives that an earlier table has too. Their rows
            are not read again.
        label_levels: The code of each distinct label, in normal form.
    """

    def __init__(
        self, tables: dict[str, Table], plans: Sequence[ColumnPlan], named: dict[str, ColumnPlan]
    ):
        self._plans, self._named = plans, named
        self._parts: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
        self.kept = sorted((p for p in plans if p.kept is not None), key=lambda p: p.kept or 0)
        self.entities = [plan for plan in plans if summary.may_name_entities(plan)]
        self.keys = {role: pl.Series([], dtype=pl.String) for role in ("id", "group")}
        self.empty_rows = self.extra_negatives = 0
        self.repeated_negatives: list[str] = []
        self.counts = dict.fromkeys(tables, 0)
        self.label_levels: dict[str, int] = {}
        self.rows = collect(
            self._convert(t, role, table, chunk)
            for t, (role, table) in enumerate(tables.items())
            for chunk in self._chunks(t, role, table)
        )

    def take(self, what: str, name: str = "") -> np.ndarray:
        """One thing that was gathered for each row, such as its "number". It is given only once."""
        return np.concatenate(self._parts.pop((what, name)))

    def _chunks(self, t: int, role: str, table: Table) -> Iterator[Chunk]:
        """Yields the rows that training uses, and notes their numbers and ids."""
        sign = label_of(role)
        ids, lines = [], []
        # An empty row can be an unlabeled one, but it has no id or time and is no known case.
        skip_empty = self._named.keys() & {"id", "time"} or (sign and table.may_have_gaps)
        for chunk in table.read("Converting"):
            chunk = chunk.filter(~chunk.empty_rows) if skip_empty else chunk
            keys = {
                key: trimmed_ids(chunk.columns[self._named[key].positions[t]])
                for key in self.keys.keys() & self._named
            }
            if "id" in keys:
                ids.append(keys["id"])
                lines.append(chunk.lines)
            if sign != NEGATIVE:
                self.keys |= {key: pl.concat([self.keys[key], keys[key]]) for key in keys}
            elif "id" in keys:
                repeated = match_ids(self.keys["id"], keys["id"], exact=True) >= 0
                self.repeated_negatives += keys["id"].filter(repeated).to_list()
                chunk = chunk.filter(~repeated)
            self.empty_rows += int(chunk.empty_rows.sum()) * table.may_have_gaps
            self.extra_negatives += len(chunk) * (sign == NEGATIVE)
            self.counts[role] += len(chunk)
            self._parts["number", ""].append(chunk.numbers)
            self._parts["sign", ""].append(np.full(len(chunk), sign, np.int8))
            yield chunk
        # References may lack an id, or share one as duplicates.
        if ids and not (table.texts or reference_columns(table.names)):
            id_lists.check_ids(table, self._named["id"].name, pl.concat(ids), np.concatenate(lines))

    def _convert(self, t: int, role: str, table: Table, chunk: Chunk) -> np.ndarray:
        for plan in self.kept:
            self._parts["kept", plan.name].append(original_text(chunk.columns[plan.positions[t]]))
        for plan in self.entities:
            self._parts["entity", plan.name].append(group_hashes(chunk.cells(plan.positions[t])))
        features = []
        for plan in self._plans:
            if "label" in plan.roles:
                position = plan.positions[t] if label_of(role) == UNKNOWN else -1
                self._parts["label", ""].append(self._label_codes(chunk, position))
            if "group" in plan.roles:
                self._parts["group", ""].append(group_hashes(chunk.cells(plan.positions[t])))
            if plan.kind == "text" and plan.feature:
                cells = plan.no_data.emptied(chunk.cells(plan.positions[t]))
                self._parts["text", plan.name].append(cells.documents())
            elif plan.readers:
                values = plan.readers[t].convert(plan.readers[t].parse(chunk))
                features += [values] * plan.feature
                if "time" in plan.roles:
                    refuse_unread([plan.readers[t]])
                    self._parts["time", ""].append(_checked_times(table, chunk, plan.name, values))
        return np.ascontiguousarray(np.array(features).reshape(len(features), len(chunk)).T)

    def _label_codes(self, chunk: Chunk, position: int) -> np.ndarray:
        """The code of each row's label. An empty row has -1, since it is no third label."""
        levels, codes = self.label_levels, np.full(len(chunk), -1, np.int32)
        if position < 0:
            return codes
        cells = chunk.cells(position).where(~chunk.empty_rows)
        codes[~chunk.empty_rows] = cells.each(
            lambda text: levels.setdefault(normal_form(text), len(levels)), np.int32
        )
        return codes


def group_hashes(cells: Cells) -> np.ndarray:
    """A hash of each row's value, and 0 where it is missing."""
    return cells.each(lambda text: hash(normal_form(text)), np.int64)  # Python hashes "" to 0


def number_groups(hashes: np.ndarray) -> np.ndarray:
    """Numbers the groups by their first row, which depends on no hash function.

    A row without a value is a group of its own.
    """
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
