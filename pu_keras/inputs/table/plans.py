"""Plans what to do with each training column, and describes the outcome."""

from dataclasses import dataclass, field

from pu_keras import progress
from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import listing, quote
from pu_keras.inputs.table.convert import Converter, look_alikes, settle
from pu_keras.inputs.table.kinds import infer_kind, is_id_name
from pu_keras.inputs.table.options import TableOptions, spell_kind
from pu_keras.inputs.table.profile import Profile, profile_columns
from pu_keras.inputs.table.table import Table


@dataclass
class Plan:
    """What to do with one column.

    `positions` and `converters` have an entry for each table. A position is -1 in a table that
    lacks the column.
    """

    name: str
    positions: list[int]
    forced: str | None = None
    roles: list[str] = field(default_factory=list)
    feature: bool = False
    reason: str = ""
    converters: list[Converter] = field(default_factory=list)


def main_table(tables: list[Table]) -> Table:
    """The table whose names and order the result takes."""
    return next((table for table in tables if table.named), tables[0])


def match_columns(tables: list[Table], options: TableOptions) -> dict[int, Plan]:
    """A plan for each column, by its position in the main table."""
    main = main_table(tables)
    by_name = all(table.named for table in tables)
    used = [[i for i in range(len(t.names)) if i not in t.void] for t in tables]
    if not by_name and len(tables) == 2:
        if len(used[0]) != len(used[1]):
            raise PUError(
                f"{tables[0].source} has {len(used[0])} columns and {tables[1].source} has "
                f"{len(used[1])}. Without a header in both, they must have the same columns."
            )
        if main.named:
            progress.say(f"Only {main.source} has a header, so columns are matched by position.")
    forced: list[dict[int, str]] = [{} for _ in tables]
    for name, kind in options.kinds.items():
        owner = next((t for t in tables if t.named and t.find(str(name)) is not None), main)
        place = owner.require(name, "--column, `kinds` in Python")
        forced[owner is not tables[0]][place] = kind

    own = int(main is not tables[0])
    plans, strays = {}, []
    for rank, i in enumerate(used[own]):
        name = main.names[i]
        main.find(name)  # refuses a name that two columns have
        found = [t.find(name) for t in tables] if by_name else [u[rank] for u in used]
        plans[i] = Plan(name, [-1 if p is None else p for p in found], forced[own].get(i))
        if None in found and plans[i].forced != "ignore":
            strays.append((name, main.source))
    if by_name and len(tables) == 2:
        matched = {plan.positions[1] for plan in plans.values()}
        for i in sorted(set(used[1]) - matched):
            plans[-1 - i] = Plan(tables[1].names[i], [-1, i], "ignore")
            if forced[1].get(i) != "ignore":
                strays.append((tables[1].names[i], tables[1].source))
    if strays:
        sides = [
            f"only {source} has {listing([name for name, s in strays if s == source])}"
            for source in dict.fromkeys(source for _, source in strays)
        ]
        raise PUError(
            f"The two tables must have the same columns, but {' and '.join(sides)}. Rename each, "
            f"or leave it out, as in {spell_kind(strays[0][0], 'ignore')}."
        )
    return plans


def decide(tables: list[Table], plans: list[Plan], options: TableOptions) -> None:
    """Chooses the features, and makes converters for them and for the time column."""
    for plan in plans:
        _check_roles(plan)
    wanted = [p for p in plans if "time" in p.roles or not (p.roles or p.forced == "ignore")]
    profiles = [
        profile_columns(table, [plan.positions[t] for plan in wanted])
        for t, table in enumerate(tables)
    ]
    for plan in wanted:
        _plan_column(plan, [found[i] for found, i in zip(profiles, plan.positions, strict=True)])
    if not any(plan.feature for plan in plans):
        reasons = "; ".join(f"{quote(p.name)}: {describe(p)}" for p in plans[:10])
        raise PUError(f"{main_table(tables).source} has no column to learn from. {reasons}.")

    # The larger table settles first, and lends its spelling where the other is ambiguous.
    active = [plan for plan in plans if plan.converters]
    for t in sorted(range(len(tables)), key=lambda t: -tables[t].length):
        settle([plan.converters[t] for plan in active], options)
        for plan in active:
            for converter in plan.converters:
                converter.hints = {**plan.converters[t].spelling(), **converter.hints}


def _check_roles(plan: Plan) -> None:
    name = quote(plan.name)
    if "label" in plan.roles and len(plan.roles) > 1:
        raise PUError(f"Column {name} can't be both the label and the {plan.roles[1]} column.")
    allowed = ("number", "date", "ignore") if plan.roles == ["time"] else ("ignore",)
    if plan.roles and plan.forced not in (None, *allowed):
        raise PUError(
            f"Column {name} is the {plan.roles[0]} column, so --column (`kinds` in Python) can't "
            f"make it a feature of kind {plan.forced!r}."
        )


def _plan_column(plan: Plan, profiles: list[Profile]) -> None:
    hints = {}
    if plan.forced not in (None, "ignore"):
        kind, plan.feature = str(plan.forced), True
        if kind != "category":
            hints["misfits"] = "missing"
    elif plan.roles:
        kind = "date" if any(p.dates.count for p in profiles) else "number"
    else:
        kind, plan.reason = infer_kind(plan.name, profiles)
        plan.feature = not plan.reason
        if plan.reason:
            plan.reason += f". To use it, pass {spell_kind(plan.name, kind)}"
            return
    if kind == "number" and all(p.bits == p.numbers.count for p in profiles):
        hints["values"] = "binary"
    levels: dict[str, int] = {}
    plan.converters = [Converter(profile, kind, hints, levels) for profile in profiles]


def describe(plan: Plan) -> str:
    """How the column was read, or why it was left out."""
    roles = " and ".join(plan.roles)
    if not plan.feature:
        if roles:
            return f"the {roles} column, not a feature"
        return f"left out: {plan.reason or 'as asked'}"
    first = plan.converters[0]
    notes = [first.kind] + [f"also the {roles} column"] * bool(roles)
    if first.kind == "category":
        notes.append(f"{len(first.levels) - ('' in first.levels):,} values")
        if twins := look_alikes([*first.levels], [*first.levels]):
            notes.append(f"{quote(twins[0])} and {quote(twins[1])} look alike but count as two")
        if any(c.profile.numbers.count for c in plan.converters) and not plan.forced:
            notes.append("numbers mixed with text")
    if first.hints.get("decimal") == ",":
        notes.append("decimal comma")
    if order := first.hints.get("date_order"):
        notes.append("day first" if order == "dmy" else "month first")
    if missing := sum(c.missing for c in plan.converters):
        dropped = sum(c.dropped for c in plan.converters)
        notes.append(f"{missing:,} missing" + f" ({dropped:,} unreadable)" * bool(dropped))
    text, profile = ", ".join(notes), first.profile
    if first.kind == "number" and not plan.forced and profile.numbers.count:
        if is_id_name(plan.name) and profile.whole:
            text += f". If these are codes, pass {spell_kind(plan.name, 'category')}"
        elif profile.low > 36526 and profile.high < 51136:  # the years 2000 to 2039
            text += f". If these are spreadsheet dates, pass {spell_kind(plan.name, 'date')}"
    return text
