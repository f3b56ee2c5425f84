"""The ids of a training table, and the lists of ids that label its rows."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pu_keras.data.inputs.kind import NEGATIVE, POSITIVE, Sources
from pu_keras.data.inputs.table.names import is_id_name
from pu_keras.data.inputs.table.plans import ColumnPlan
from pu_keras.data.tables.cells import listing, name_key, quote
from pu_keras.data.tables.csv_engine import NO_SEPARATOR
from pu_keras.data.tables.ids import AMBIGUOUS, NOT_FOUND, match_ids, normal_ids, trimmed_ids
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.sources import is_table
from pu_keras.data.tables.table import Table
from pu_keras.data.tables.verbatim import VerbatimTable, read_verbatim
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError


@dataclass(frozen=True)
class IdList:
    """Some ids.

    Attributes:
        source: What messages call the list.
        ids: The ids, trimmed.
        name: The header above them, if there is one.
        may_have_header: Whether the first id could be a header that was not recognized.
        role: Whether they are from the "id" or the "group" column.
    """

    source: str
    ids: pl.Series
    name: str | None = None
    may_have_header: bool = False
    role: str = "id"


def open_lists(
    tables: dict[str, Table], sources: Sources, roles: dict[str, Any], positive_ids: Any
) -> dict[int, IdList]:
    """The lists of ids, by the label that they give.

    A source of negatives that is only a list leaves `tables`, and an id column that a list shows
    joins `roles`.
    """
    if "positive" in tables and not tables["positive"].texts:
        _refuse_list_of_ids(sources["positive"], tables["positive"], tables["unlabeled"])
    table = tables.get("rows") or tables["unlabeled"]

    def read(source: Any, argument: str) -> IdList:
        names = {r: table.names[table.require(roles[r], r)] for r in ("id", "group") if r in roles}
        listed = read_id_list(source, table, names.get("id", names.get("group")), argument)
        if "group" in names:
            fitting = [listed.name] if listed.name and table.find(listed.name) is not None else []
            fitting = fitting or columns_with_ids(table, listed, repeated=names["group"])
            keys = {name_key(name) for name in fitting}
            if name_key(names["group"]) in keys and name_key(names.get("id", "")) not in keys:
                return replace(listed, role="group")
        roles["id"] = names.get("id") or find_id_column(table, listed)
        return listed

    lists = {} if positive_ids is None else {POSITIVE: read(positive_ids, "positive_ids")}
    if "negative" in tables and "id" in roles and len(tables["negative"].names) == 1:
        del tables["negative"]
        lists[NEGATIVE] = read(sources["negative"], "negative")
    return lists


def apply(
    lists: dict[int, IdList],
    labels: np.ndarray,
    keys: dict[str, pl.Series],
    named: dict[str, ColumnPlan],
    tables: dict[str, Table],
) -> list[str]:
    """Labels the rows whose `keys` the `lists` name. Returns warnings about absent ids."""
    warnings: list[str] = []
    for sign, listed in lists.items():
        table, ids = tables.get("rows") or tables["unlabeled"], keys[listed.role]
        column = f"column {quote(named[listed.role].name)} of {table.source}"
        found = ids.gather(_listed_rows(listed, ids, column, warnings))
        rows = np.flatnonzero(ids.is_in(found.implode()).to_numpy())
        if len(both := rows[labels[rows] == -sign]):
            raise PUError(
                f"The id {quote(ids[int(both[0])])} is labeled positive, but {listed.source} "
                "has it as a known negative. Remove it from one of the two."
            )
        labels[rows] = sign
    return warnings


def read_id_list(source: Any, table: Table, id_name: str | None, argument: str) -> IdList:
    """Reads ids of rows of `table` from a file, a frame or a Python collection."""
    if isinstance(source, str | os.PathLike) or is_table(source):
        found = _from_table(source, table, id_name)
    elif hasattr(source, "__iter__"):
        found = IdList(f"`{argument}`", trimmed_ids(source))
    else:
        raise PUError(f"`{argument}` must be a file or a list of ids. Received: {source!r}")
    ids = found.ids.filter(found.ids != "").unique(maintain_order=True)
    if ids.is_empty():
        raise PUError(f"{found.source} holds no ids.")
    return replace(found, ids=ids)


def _from_table(source: Any, table: Table, id_name: str | None) -> IdList:
    bare = read_verbatim(source, options=TableOptions(header=False))
    if bare.table.separator == " ":  # ids can hold spaces
        bare = read_verbatim(source, options=TableOptions(header=False, separator=NO_SEPARATOR))
    columns = [column for column in bare.columns if any(column)]
    if bare.table.named:  # a frame or a Parquet file
        return _named_column(bare, table, id_name)
    if len(columns) > 1 and len(bare.lines) > 1:
        return _named_column(read_verbatim(source, [id_name] if id_name else []), table, id_name)
    ids = trimmed_ids([c for column in columns for c in column if not c.startswith("```")])
    # A header, and any title above it, ends at the name of one of the table's columns.
    names = set(map(name_key, table.names))
    for row, cell in enumerate(ids[:5]):
        if name_key(cell) in names and not cell.isdigit():
            return IdList(bare.table.source, ids[row + 1 :], cell)
    return IdList(bare.table.source, ids, may_have_header=True)


def _named_column(found: VerbatimTable, table: Table, id_name: str | None) -> IdList:
    """Chooses the column of ids in a list that may have further columns."""
    names = found.table.names
    shared = [name for name in names if found.table.named and table.find(name) is not None]
    choices = (
        [name for name in names if id_name and name_key(name) == name_key(id_name)],
        names,
        [] if id_name else shared,
        [name for name in names if is_id_name(name)],
    )
    for choice in choices:
        if len(choice) == 1:
            ids = trimmed_ids(found.columns[names.index(choice[0])])
            return IdList(found.table.source, ids, choice[0])
    raise PUError(
        f"It is not clear which column of {found.table.source} holds the ids. "
        f"{found.table.describe()} Keep that column alone, or give it the name that it has in "
        f"{table.source} and pass that name to --id (`id` in Python)."
    )


def columns_with_ids(table: Table, listed: IdList, repeated: str = "") -> list[str]:
    """The columns of `table` that hold most of the listed ids.

    Only the column named `repeated` may hold many of them twice.
    """
    wanted = normal_ids(listed.ids).implode()
    hits: list[list[str]] = [[] for _ in table.names]
    for chunk in table.read("Searching"):
        for name, found, column in zip(table.names, hits, chunk.columns, strict=True):
            if name == repeated or len(found) <= 2 * len(listed.ids):
                ids = normal_ids(column)
                found += ids.filter(ids.is_in(wanted)).to_list()
    return [
        name
        for name, found in zip(table.names, hits, strict=True)
        if len(set(found)) >= max(len(listed.ids) / 2, 0.9 * len(found) * (name != repeated))
    ]


def find_id_column(table: Table, listed: IdList) -> str:
    """Returns the name of the one column that the listed ids can be from."""
    if listed.name and table.find(listed.name) is not None:
        return listed.name
    names = columns_with_ids(table, listed)
    if len(names) == 1:
        return names[0]
    problem = f"could be from the columns {listing(names)}" if names else "fit no column"
    raise PUError(
        f"The ids in {listed.source}, such as {quote(listed.ids[-1])}, {problem} of "
        f"{table.source}. Name their column with --id, or with --group if an id has several rows "
        f"(`id` or `group` in Python). {table.describe()}"
    )


def _listed_rows(listed: IdList, ids: pl.Series, column: str, warnings: list[str]) -> np.ndarray:
    """Returns the positions of the listed ids among `ids`, and adds a warning for absent ones.

    `column` is what messages call the place of `ids`.
    """
    rows = match_ids(ids, listed.ids)
    if (rows == AMBIGUOUS).any():
        raise PUError(
            f"{listed.source}: the id {quote(listed.ids.filter(rows == AMBIGUOUS)[0])} fits "
            f"several ids in {column} that differ only in letter case or leading zeros. Write it "
            "exactly as it stands there."
        )
    absent = listed.ids.filter(rows == NOT_FOUND).to_list()
    if len(absent) == len(rows):
        raise PUError(
            f"None of the ids in {listed.source}, such as {quote(absent[-1])}, is in {column}, "
            f"which holds {listing(ids[:3].to_list())} and so on."
        )
    total = len(rows)
    if listed.may_have_header and rows[0] == NOT_FOUND and is_id_name(absent[0]):
        absent, total = absent[1:], total - 1
    if absent:
        warnings.append(
            f"{len(absent):,} of the {total:,} ids in {listed.source} "
            f"{'is' if len(absent) == 1 else 'are'} not in {column}: {listing(absent, 10)}."
        )
    return rows[rows >= 0]


def _refuse_list_of_ids(source: Any, positives: Table, unlabeled: Table) -> None:
    """Points the way where the table of positives only names rows of the other table."""
    few = len(positives.names) == 1 or len(positives.names) < len(unlabeled.names) / 2
    if not few or len(unlabeled.names) == 1:
        return
    try:
        listed = read_id_list(source, unlabeled, None, "positive")
    except PUError:
        return
    names = columns_with_ids(unlabeled, listed)
    if len(names) == 1 or (names and listed.name):
        name = names[0] if len(names) == 1 else str(listed.name)
        raise PUError(
            f"{positives.source} lacks the columns of {unlabeled.source}, but it lists ids from "
            f"its column {quote(name)}. To label those rows, pass {unlabeled.source} as the one "
            f"table, with --positive-ids {positives.source} (`positive_ids` in Python)."
        )


def check_ids(table: Table, name: str, ids: pl.Series, lines: np.ndarray) -> None:
    """Refuses an empty or a repeated one among the trimmed `ids` of one table."""
    if (empty := (ids == "").to_numpy()).any():
        raise PUError(
            f"{table.at(lines[empty.argmax()])}: the id column {quote(name)} is empty. Give every "
            "row an id, or train with the column as --keep (`keep` in Python) in place of --id."
        )
    if (repeated := ~ids.is_first_distinct().to_numpy()).any():
        row = int(repeated.argmax())
        first = lines[(ids == ids[row]).to_numpy().argmax()]
        raise PUError(
            f"{table.at(lines[row])}: the id {quote(ids[row])} in column {quote(name)} also "
            f"stands in {table.line_word} {first}, but an id must name one row. Correct or remove "
            "one of the two. Or, if several rows belong to one customer or case, train with the "
            "column as --group and --keep (`group` and `keep` in Python) in place of --id."
        )
