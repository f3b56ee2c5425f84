"""Finds each column in each of the training tables."""

from collections.abc import Sequence
from typing import NamedTuple

from pu_keras.data.tables.cells import listing
from pu_keras.data.tables.options import TableOptions, spell_kind
from pu_keras.data.tables.table import Table
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError


class Match(NamedTuple):
    """A column's name, its position in each table or -1, and the kind that the user gave it."""

    name: str
    positions: list[int]
    forced: str | None = None


def main_table(tables: Sequence[Table]) -> Table:
    """The one of the training tables whose names and order the result takes."""
    return next((table for table in tables[:2] if table.named), tables[0])


def match_columns(
    tables: list[Table], added: list[Table], options: TableOptions, label: int | None
) -> list[Match]:
    """Finds all columns, and refuses those that only some tables have.

    `label` is the position of the label column, which a table of known negatives may lack.
    So may the tables that were `added` later, whose further columns are left out.
    """
    main = main_table(tables)
    own = _used(main)
    for i in own:
        main.find(main.names[i])  # refuses a name that two columns have
    places = [own if table is main else _places(main, table, label) for table in tables]
    found = [Match(main.names[i], [each[rank] for each in places]) for rank, i in enumerate(own)]
    for t, table in enumerate(tables):
        for i in sorted(set(_used(table)) - set(places[t])):
            found.append(Match(table.names[i], [i if other is table else -1 for other in tables]))

    for name, kind in options.kinds.items():
        owners = [table for table in tables if table.named and table.find(str(name)) is not None]
        for owner in owners or [main]:
            t, i = tables.index(owner), owner.require(name, "kinds")
            found = [m._replace(forced=kind) if m.positions[t] == i else m for m in found]

    def is_needed(match: Match) -> bool:
        if match.forced or (label is not None and match.positions[0] == label):
            return match.forced not in (None, "ignore")
        pairs = list(zip(tables, match.positions, strict=True))
        return any(i >= 0 and t not in added for t, i in pairs) and not any(
            (i >= 0 and t.is_index(i)) or (t.texts and match.name not in t.texts) for t, i in pairs
        )

    if strays := [match for match in found if -1 in match.positions and is_needed(match)]:
        for table in added:
            if lacking := [m.name for m in strays if m.positions[tables.index(table)] < 0]:
                raise PUError(
                    f"{table.source} lacks {listing(lacking)}. New rows must have the columns of "
                    f"{main.source}, even those that are empty. {table.describe()}"
                )
        _refuse_strays(tables, strays)
    return found


def _used(table: Table) -> list[int]:
    return [i for i in range(len(table.names)) if i not in table.void]


def _places(main: Table, table: Table, label: int | None) -> list[int]:
    """The position in `table` of each column of `main`, or -1 where it is absent."""
    own, used = _used(main), _used(table)
    if main.named and table.named:
        found = [table.find(main.names[i]) for i in own]
        return [-1 if i is None else i for i in found]
    if label is not None and len(used) == len(own) - 1:
        used.insert(own.index(label), -1)
    if len(used) != len(own):
        raise PUError(
            f"{main.source} has {len(own)} columns and {table.source} has {len(used)}. Without a "
            "header in both, they must have the same columns."
        )
    if main.named:
        progress.say(f"{table.source} has no header, so its columns are matched by position.")
    return used


def _refuse_strays(tables: list[Table], strays: list[Match]) -> None:
    names: dict[tuple[str, ...], list[str]] = {}
    for match in strays:
        owners = tuple(t.source for t, i in zip(tables, match.positions, strict=True) if i >= 0)
        names.setdefault(owners, []).append(match.name)
    sides = [
        f"only {' and '.join(owners)} {'has' if len(owners) == 1 else 'have'} {listing(found)}"
        for owners, found in names.items()
    ]
    raise PUError(
        f"The tables must have the same columns, but {' and '.join(sides)}. Rename each, or "
        f"leave them out with {spell_kind({match.name: 'ignore' for match in strays[:20]})}."
    )
