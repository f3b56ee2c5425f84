"""Plans what to do with each training column."""

from dataclasses import dataclass, field

from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import quote
from pu_keras.inputs.table.options import TableOptions, spell_kind
from pu_keras.inputs.table.planning.inference import (
    FREE_TEXT,
    infer_kind,
    is_free_text,
    kind_of_cells,
    mostly_numbers,
)
from pu_keras.inputs.table.planning.profile import Profile, profile_columns
from pu_keras.inputs.table.table import Table, main_table
from pu_keras.inputs.table.values.convert import Converter, refuse_infinite, settle


@dataclass
class ColumnPlan:
    """What to do with one column.

    Attributes:
        name: Its name in the main table.
        positions: Its position in each table, or -1 in a table that lacks it.
        forced: The kind that the user gave it.
        roles: Which of "label", "id", "group" and "time" it is.
        kind: What it is read as, or would be if it were not left out.
        feature: Whether the model reads it.
        reason: Why it is left out, unless the user asked for that.
        free_text: Whether it looks like free text, whatever it is read as.
        profiles: What it holds in each table.
        converters: What turns its cells into numbers in each table. Text has none.
    """

    name: str
    positions: list[int]
    forced: str | None = None
    roles: list[str] = field(default_factory=list)
    kind: str = ""
    feature: bool = False
    reason: str = ""
    free_text: bool = False
    profiles: list[Profile] = field(default_factory=list)
    converters: list[Converter] = field(default_factory=list)

    @property
    def currencies(self) -> set[str]:
        """The currency signs on the column's numbers, in any table."""
        return set().union(*(profile.spelling.currencies for profile in self.profiles))

    def is_index(self, tables: list[Table]) -> bool:
        """Whether the column is a frame's index in any table, and was not given a kind."""
        places = zip(tables, self.positions, strict=True)
        return not self.forced and any(i >= 0 and table.is_index(i) for table, i in places)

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


def choose_features(
    tables: list[Table], plans: list[ColumnPlan], options: TableOptions
) -> list[str]:
    """Chooses the features, and makes converters for them and for the time column.

    Returns the warnings that it gave.
    """
    for plan in plans:
        _check_roles(plan)
        if plan.is_index(tables):
            plan.reason = "it is the index that pandas or R wrote"
    candidates = [
        p for p in plans if not p.roles and p.forced != "ignore" and -1 not in p.positions
    ]
    wanted = candidates + [plan for plan in plans if "time" in plan.roles]
    for t, table in enumerate(tables):
        profiles = profile_columns(table, [plan.positions[t] for plan in wanted], options)
        for plan in wanted:
            plan.profiles.append(profiles[plan.positions[t]])
    numeric = [
        p for p in candidates if not p.forced and not p.reason and mostly_numbers(p.profiles)
    ]
    refuse_infinite(
        [(p.spelling, p.infinite) for plan in numeric for p in plan.profiles if p.infinite]
    )
    for plan in wanted:
        _choose_kind(plan)
    _choose_text(main_table(tables), plans, options)
    if not any(plan.feature for plan in plans):
        reasons = "; ".join(f"{quote(p.name)}: {p.explain_absence()}" for p in plans[:10])
        raise PUError(f"{main_table(tables).source} has no column to learn from. {reasons}.")

    active = [plan for plan in wanted if (plan.feature or plan.roles) and plan.kind != "text"]
    for plan in active:
        _make_converters(plan, options)
    # The larger table settles first, and lends its spelling where another is ambiguous.
    warnings = []
    for t in sorted(range(len(tables)), key=lambda t: -(tables[t].length or 0)):
        warnings += settle([plan.converters[t] for plan in active], options)
        for plan in active:
            for converter in plan.converters:
                converter.hints = {**plan.converters[t].own_hints(), **converter.hints}
    return warnings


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


def _choose_kind(plan: ColumnPlan) -> None:
    if plan.forced not in (None, "ignore"):
        plan.kind, plan.feature = str(plan.forced), True
    elif plan.roles:
        plan.kind = "date" if any(p.dates for p in plan.profiles) else "number"
    elif plan.reason:
        plan.kind = kind_of_cells(plan.profiles)
    else:
        plan.kind, plan.reason = infer_kind(plan.name, plan.profiles)
        plan.feature = not plan.reason
        plan.free_text = plan.reason == FREE_TEXT or (
            plan.feature and plan.kind == "category" and is_free_text(plan.profiles)
        )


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


def _make_converters(plan: ColumnPlan, options: TableOptions) -> None:
    hints = {}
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
    plan.converters = [Converter(p.spelling, plan.kind, hints, levels) for p in plan.profiles]
