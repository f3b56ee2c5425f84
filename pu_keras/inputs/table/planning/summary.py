"""Tells the user how the columns of a training table were read."""

from collections import Counter
from collections.abc import Sequence

from pu_keras.inputs.table.cells import listing, quote
from pu_keras.inputs.table.names import is_code_name
from pu_keras.inputs.table.options import spell_kind
from pu_keras.inputs.table.planning.inference import holds_padded_codes
from pu_keras.inputs.table.planning.plans import ColumnPlan
from pu_keras.inputs.table.values.convert import look_alikes

_SHOWN = 8
"""How many left-out columns, and how many notes, the short summary spells out."""


def describe(plan: ColumnPlan) -> str:
    """Says how one column was read, or why it was left out."""
    roles = " and ".join(plan.roles)
    if not plan.feature:
        return (
            f"the {roles} column, not a feature" if roles else f"left out: {plan.explain_absence()}"
        )
    facts = [plan.kind] + [f"also the {roles} column"] * bool(roles)
    if plan.converters:
        first = plan.converters[0]
        if plan.kind == "category":
            facts.append(f"{len(first.levels) - ('' in first.levels):,} values")
        if first.hints.get("decimal") == ",":
            facts.append("decimal comma")
        if order := first.hints.get("date_order"):
            facts.append({"dmy": "day first", "mdy": "month first", "ymd": "year first"}[order])
    if missing := sum(c.missing for c in plan.converters):
        facts.append(f"{missing:,} missing")
    return ". ".join([", ".join(facts), *_doubts(plan)])


def left_out(plans: Sequence[ColumnPlan]) -> dict[str, str]:
    """Returns why each column was left out, apart from the label, id, group and time columns."""
    return {p.name: p.explain_absence() for p in plans if not p.feature and not p.roles}


def overview(plans: Sequence[ColumnPlan], rows: int, empty_rows: int, asked_for_text: bool) -> str:
    """Returns a few lines: the counts by kind, what was left out, and what needs a decision."""
    features = [plan for plan in plans if plan.feature]
    counts = Counter(plan.kind for plan in features)
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
    lines = [
        f"Read {rows:,} rows with {len(features):,} column{'s' * (len(features) > 1)} ({kinds})."
    ]
    if empty_rows:
        lines.append(f"Wholly empty rows count as unlabeled ones. Found: {empty_rows:,}.")
    if texts := [plan for plan in features if plan.kind == "text"]:
        unasked = not asked_for_text and not all(plan.forced for plan in texts)
        cause = ", since there is nothing else to learn from" if unasked else ""
        lines.append(
            f"Using {listing([plan.name for plan in texts])} as text{cause}. Text that was written "
            "after the outcome was known would flatter the result."
        )
    absent = [f"Left out {quote(name)}: {why}." for name, why in left_out(plans).items()]
    notes = [f"Column {quote(p.name)} ({p.kind}): {note}." for p in features for note in _doubts(p)]
    for found, what in ((absent, "columns were left out"), (notes, "notes are not shown")):
        lines += found[:_SHOWN]
        if len(found) > _SHOWN:
            lines.append(f"{len(found) - _SHOWN:,} more {what}.")
    return "\n  ".join(lines)


def _doubts(plan: ColumnPlan) -> list[str]:
    """The sentences about a feature that the user may want to act on."""
    doubts, profile = [], plan.profiles[0]
    if dropped := sum(c.dropped for c in plan.converters):
        doubts.append(
            f"{dropped:,} unreadable cell{'s count' if dropped > 1 else ' counts'} as missing"
        )
    if plan.kind == "category":
        levels = list(plan.converters[0].levels)
        if plan.free_text:
            doubts.append("To read its words, pass --text (text=True in Python)")
        elif twins := look_alikes(levels, levels):
            doubts.append(f"{quote(twins[0])} and {quote(twins[1])} look alike but count as two")
        if not plan.forced and holds_padded_codes(plan.name, plan.profiles):
            as_number = spell_kind(plan.name, "number")
            doubts.append(f"Its leading zeros make it a code. For amounts, pass {as_number}")
        elif not plan.forced and not plan.free_text and any(p.numbers for p in plan.profiles):
            doubts.append("It mixes numbers with text")
    if plan.kind == "number" and not plan.forced and profile.numbers:
        if is_code_name(plan.name) and profile.whole:
            doubts.append(f"If these are codes, pass {spell_kind(plan.name, 'category')}")
        elif profile.low > 36526 and profile.high < 51136:  # the years 2000 to 2039
            doubts.append(f"If these are spreadsheet dates, pass {spell_kind(plan.name, 'date')}")
    return doubts
