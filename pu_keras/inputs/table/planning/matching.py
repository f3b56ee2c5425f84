"""Finds each column in each of the training tables."""

from pu_keras import progress
from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import listing
from pu_keras.inputs.table.options import TableOptions, spell_kind
from pu_keras.inputs.table.planning.plans import ColumnPlan
from pu_keras.inputs.table.table import Table, main_table


def match_columns(
    tables: list[Table], options: TableOptions, label: int | None
) -> dict[int, ColumnPlan]:
    """Returns a plan for each column, by its position in the main table.

    `label` is the position of the label column, which a table of known negatives may lack.
    """
    main = main_table(tables)
    own = _used(main)
    for i in own:
        main.find(main.names[i])  # refuses a name that two columns have
    places = [own if table is main else _places(main, table, label) for table in tables]
    plans = {
        i: ColumnPlan(main.names[i], [found[rank] for found in places])
        for rank, i in enumerate(own)
    }
    for t, table in enumerate(tables):
        for i in sorted(set(_used(table)) - set(places[t])):
            positions = [i if other is table else -1 for other in tables]
            plans[-1 - len(plans)] = ColumnPlan(table.names[i], positions)

    for name, kind in options.kinds.items():
        owners = [table for table in tables if table.named and table.find(str(name)) is not None]
        for owner in owners or [main]:
            t, i = tables.index(owner), owner.require(name, "--column, `kinds` in Python")
            next(plan for plan in plans.values() if plan.positions[t] == i).forced = kind
    strays = [
        plan
        for i, plan in plans.items()
        if -1 in plan.positions
        and plan.forced != "ignore"
        and i != label
        and not plan.is_index(tables)
    ]
    if strays:
        _refuse_strays(tables, strays)
    return plans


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


def _refuse_strays(tables: list[Table], strays: list[ColumnPlan]) -> None:
    names: dict[tuple[str, ...], list[str]] = {}
    for plan in strays:
        owners = tuple(t.source for t, i in zip(tables, plan.positions, strict=True) if i >= 0)
        names.setdefault(owners, []).append(plan.name)
    sides = [
        f"only {' and '.join(owners)} {'has' if len(owners) == 1 else 'have'} {listing(found)}"
        for owners, found in names.items()
    ]
    raise PUError(
        f"The tables must have the same columns, but {' and '.join(sides)}. Rename each, or "
        f"leave it out, as in {spell_kind(strays[0].name, 'ignore')}."
    )
