"""Plans what to do with each training column."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from pu_keras.data.inputs.column import Column, ColumnKind
from pu_keras.data.inputs.kind import is_added
from pu_keras.data.inputs.table import inference
from pu_keras.data.inputs.table.matching import main_table, match_columns
from pu_keras.data.inputs.table.profile import Profile
from pu_keras.data.tables.cells import quote
from pu_keras.data.tables.columns import ColumnReader, misfit, refuse_misfits, settle
from pu_keras.data.tables.missing import NoData, marker_limits
from pu_keras.data.tables.options import TableOptions, spell_kind
from pu_keras.data.tables.table import Table
from pu_keras.utils.errors import PUError

NO_REFERENCE_TEXT = "it is not part of a reference's text"
_FIRST_REFERENCES = 30
"""The format says which columns of references are read, so a few rows show enough of each."""


@dataclass
class ColumnPlan:
    """What to do with one column.

    Attributes:
        name: Its name in the main table.
        positions: Its position in each table, or -1 in a table that lacks it.
        forced: The kind that the user gave it.
        roles: Which of "label", "id", "group" and "time" it is.
        kept: Its place among the columns whose text goes to the output, if it is one.
        kind: What it is read as, or would be if it were not left out.
        feature: Whether the model reads it.
        reason: Why it is left out, unless the user asked for that.
        free_text: Whether it looks like free text, whatever it is read as.
        hints: How to read it, in these tables and in later ones.
        profiles: What it holds in each table.
        readers: What turns its cells into numbers in each table. Text has none.
    """

    name: str
    positions: list[int]
    forced: str | None = None
    roles: list[str] = field(default_factory=list)
    kept: int | None = None
    kind: str = ""
    feature: bool = False
    reason: str = ""
    free_text: bool = False
    hints: dict[str, str] = field(default_factory=dict)
    profiles: list[Profile] = field(default_factory=list)
    readers: list[ColumnReader] = field(default_factory=list)

    @property
    def currencies(self) -> set[str]:
        """The currency signs on the column's numbers, in any table."""
        return set().union(*(profile.spelling.currencies for profile in self.profiles))

    @property
    def no_data(self) -> NoData:
        return NoData.of(self.hints)

    def explain_absence(self) -> str:
        """Says why the column is not a feature, and how to make it one."""
        if self.roles:
            return f"it is the {' and '.join(self.roles)} column"
        if not self.reason:
            return "as asked"
        if -1 in self.positions:
            return self.reason
        if self.free_text:
            return f"{self.reason}. To use it, pass --text (text=True in Python)"
        return f"{self.reason}. To use it, pass {spell_kind(self.name, self.kind)}"

    def column(self, label: "ColumnPlan | None") -> Column:
        """The feature as a classifier keeps it, once its cells have been read."""
        tables = [profile.table for profile in self.profiles]
        main = main_table(tables)
        own = tables.index(main)
        if self.kind not in ("category", "text") and not any(r.any_value for r in self.readers):
            raise PUError(
                f"{main.source}: --column (`kinds` in Python) makes {quote(self.name)} a "
                f"{self.kind} column, but none of its cells is a {self.kind}."
            )
        hints = (self.readers[own] if self.readers else self).hints | {
            "header": "yes" if main.named else "no",
            "position": str(self.positions[own] + 1),
            "width": str(len(main.names)),
        }
        if self.kind == "date":
            hints["offsets"] = "yes" if any(p.has_offsets for p in self.profiles) else "no"
        if label:
            hints["label_position"] = str(label.positions[own] + 1)
        return Column(self.name, cast(ColumnKind, self.kind), hints=hints)


def plan_columns(
    by_role: dict[str, Table], roles: Mapping[str, Any], options: TableOptions
) -> list[ColumnPlan]:
    """Chooses the features, and settles how they and the time column are spelled."""
    tables, added = list(by_role.values()), [t for role, t in by_role.items() if is_added(role)]
    plans = _named_plans(tables, added, roles, options)
    wanted = [
        plan
        for plan in plans
        if "time" in plan.roles
        or not (plan.roles or plan.forced == "ignore" or -1 in plan.positions)
    ]
    for t, table in enumerate(tables):
        profiles = [Profile(table, plan.positions[t], options) for plan in wanted]
        for chunk in table.read("Checking"):
            filled = chunk.filter(~chunk.empty_rows)
            first = filled.filter(filled.numbers < _FIRST_REFERENCES) if table.texts else filled
            for plan, profile in zip(wanted, profiles, strict=True):
                rows = filled if plan.forced or plan.roles else first
                profile.add(rows.cells(profile.spelling.position))
        for plan, profile in zip(wanted, profiles, strict=True):
            plan.profiles.append(profile)
    for plan in wanted:
        _find_no_data(plan, options)
        _choose_kind(plan)
    _refuse_mixed([plan for plan in wanted if plan.feature and not plan.forced])
    _choose_text(main_table(tables), plans, options)
    if not any(plan.feature for plan in plans):
        reasons = "; ".join(f"{quote(p.name)}: {p.explain_absence()}" for p in plans[:10])
        raise PUError(f"{main_table(tables).source} has no column to learn from. {reasons}.")

    active = [plan for plan in wanted if (plan.feature or plan.roles) and plan.kind != "text"]
    for plan in active:
        _make_readers(plan, options)
    # The larger table settles first, and lends its spelling where another is ambiguous.
    for t in sorted(range(len(tables)), key=lambda t: -(tables[t].length or 0)):
        settle([plan.readers[t] for plan in active], options)
        for plan in active:
            for reader in plan.readers:
                reader.hints = plan.readers[t].own_hints() | reader.hints
    return plans


def _named_plans(
    tables: list[Table], added: list[Table], roles: Mapping[str, Any], options: TableOptions
) -> list[ColumnPlan]:
    """A plan for each column, with what the user said of it."""
    main = main_table(tables)
    places = {role: main.require(name, role) for role, name in roles.items()}
    kept = [places["id"]] if "id" in places else []
    kept += [main.require(name, "keep") for name in options.keep]
    plans = []
    for name, positions, forced in match_columns(tables, added, options, places.get("label")):
        own = positions[tables.index(main)]
        plan = ColumnPlan(name, positions, forced, [r for r, i in places.items() if i == own])
        plan.kept = kept.index(own) if own in kept else None
        if -1 in positions and (own in kept or set(plan.roles) - {"label"}):
            raise PUError(f"{tables[positions.index(-1)].source} has no column {quote(name)}.")
        if not forced and any(
            i >= 0 and t.is_index(i) for t, i in zip(tables, positions, strict=True)
        ):
            plan.reason = "it is the index that pandas or R wrote"
        elif any(table.texts and name not in table.texts for table in tables):
            plan.reason = NO_REFERENCE_TEXT * (not forced)
        elif own < 0 and not forced:
            plan.reason = "only later tables have it"
        _check_roles(plan)
        plans.append(plan)
    return plans


def _check_roles(plan: ColumnPlan) -> None:
    name = quote(plan.name)
    if "label" in plan.roles and len(plan.roles) > 1:
        raise PUError(f"Column {name} can't be both the label and the {plan.roles[1]} column.")
    allowed = ("number", "date", "ignore") if plan.roles == ["time"] else ("ignore",)
    if plan.roles and plan.forced not in (None, *allowed):
        raise PUError(
            f"Column {name} is the {plan.roles[0]} column, so --column (`kinds` in Python) can't "
            f"make it a feature of kind {plan.forced!r}."
        )


def _find_no_data(plan: ColumnPlan, options: TableOptions) -> None:
    if options.missing_value:
        plan.hints["missing"] = json.dumps(options.missing_value)
    if options.markers and not plan.roles:
        lows, highs = zip(*(profile.reach for profile in plan.profiles), strict=True)
        seen = set().union(*(profile.markers for profile in plan.profiles))
        plan.hints["markers"] = "{:.9g} {:.9g}".format(*marker_limits(min(lows), max(highs), seen))
    for profile in plan.profiles:
        profile.accept_markers(plan.no_data)


def _choose_kind(plan: ColumnPlan) -> None:
    if plan.forced not in (None, "ignore"):
        plan.kind, plan.feature = str(plan.forced), True
    elif plan.roles:
        plan.kind = "date" if any(p.dates for p in plan.profiles) else "number"
    elif plan.reason:
        plan.kind = inference.kind_of_cells(plan.profiles)
    elif any(plan.name in profile.table.texts for profile in plan.profiles):
        plan.kind, plan.feature, plan.forced = "text", True, "text"
    else:
        plan.kind, plan.reason = inference.infer_kind(plan.name, plan.profiles)
        plan.feature = not plan.reason
        plan.free_text = plan.reason == inference.FREE_TEXT or (
            plan.feature and plan.kind == "category" and inference.is_free_text(plan.profiles)
        )
    if plan.kind != "number":
        plan.hints.pop("markers", None)


def _refuse_mixed(plans: list[ColumnPlan]) -> None:
    """Refuses the columns of numbers or dates that have a few other cells."""
    problems, kinds, infinite = [], {}, []
    for plan in (plan for plan in plans if plan.kind in ("number", "date")):
        for profile in plan.profiles:
            infinite += [(profile.spelling, profile.infinite)] if profile.infinite else []
            if (cell := profile.misfits[plan.kind]) and plan.name not in kinds:
                problems.append(misfit(profile.spelling, plan.kind, cell))
                kinds[plan.name] = plan.kind
    advice = f"To read such cells as missing, pass {spell_kind(kinds)}; the kinds `category` and "
    refuse_misfits(problems, infinite, advice + "`ignore` work too.")


def _choose_text(main: Table, plans: list[ColumnPlan], options: TableOptions) -> None:
    """Turns free text on if it was asked for, or if there is nothing else to learn from.

    Notes are often written after the outcome is known, so they are not used lightly.
    """
    if options.text or all(plan.free_text for plan in plans if plan.feature):
        for plan in plans:
            if plan.free_text:
                plan.kind, plan.feature, plan.reason = "text", True, ""
    if options.text and not any(plan.kind == "text" for plan in plans):
        raise PUError(
            f"--text (`text` in Python) finds no column of free text in {main.source}. Leave it "
            f"out, or name the column, as in {spell_kind('NAME', 'text')}. {main.describe()}"
        )


def _make_readers(plan: ColumnPlan, options: TableOptions) -> None:
    hints = plan.hints
    if plan.forced not in (None, "ignore", "category"):
        hints["misfits"] = "missing"
    if plan.kind == "number":
        if all(p.bits == p.numbers for p in plan.profiles):
            hints["values"] = "binary"
        if all(p.whole for p in plan.profiles) and any(p.high >= 1000 for p in plan.profiles):
            hints["whole"] = "yes"
        if plan.currencies:
            hints["currency"] = "".join(sorted(plan.currencies))
        if options.infinite:
            hints["infinite"] = options.infinite
    levels: dict[str, int] = {}
    plan.readers = [ColumnReader(p.spelling, plan.kind, hints, levels) for p in plan.profiles]
