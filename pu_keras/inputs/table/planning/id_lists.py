"""Lists of ids that label the rows of a table."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import listing, name_key, quote
from pu_keras.inputs.table.formats.delimited import NO_SEPARATOR
from pu_keras.inputs.table.ids import AMBIGUOUS, NOT_FOUND, match_ids, normal_ids, trimmed_ids
from pu_keras.inputs.table.names import is_id_name
from pu_keras.inputs.table.options import TableOptions
from pu_keras.inputs.table.sources import is_table
from pu_keras.inputs.table.table import Table
from pu_keras.inputs.table.verbatim import VerbatimTable, read_verbatim


@dataclass(frozen=True)
class IdList:
    """Some ids.

    Attributes:
        source: What messages call the list.
        ids: The ids, trimmed.
        name: The header above them, if there is one.
        may_have_header: Whether the first id could be a header that was not recognized.
    """

    source: str
    ids: pl.Series
    name: str | None = None
    may_have_header: bool = False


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


def columns_with_ids(table: Table, listed: IdList) -> list[str]:
    """Returns the columns of `table` that hold most of the listed ids, and hardly any twice."""
    wanted = normal_ids(listed.ids).implode()
    hits: list[list[str]] = [[] for _ in table.names]
    for chunk in table.read("Searching"):
        for found, column in zip(hits, chunk.columns, strict=True):
            if len(found) <= 2 * len(listed.ids):
                ids = normal_ids(column)
                found += ids.filter(ids.is_in(wanted)).to_list()
    return [
        name
        for name, found in zip(table.names, hits, strict=True)
        if len(set(found)) >= max(len(listed.ids) / 2, 0.9 * len(found))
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
        f"{table.source}. Name its id column with --id (`id` in Python). {table.describe()}"
    )


def listed_rows(listed: IdList, ids: pl.Series, column: str, warnings: list[str]) -> np.ndarray:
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
