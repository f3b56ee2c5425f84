"""Tells the user how the columns of a training table were read, and what could mislead a model."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from pu_keras.data.inputs.rows import Rows
from pu_keras.data.inputs.table.inference import holds_padded_codes
from pu_keras.data.inputs.table.names import is_code_name, is_entity_name
from pu_keras.data.inputs.table.plans import NO_REFERENCE_TEXT, ColumnPlan
from pu_keras.data.tables.cells import listing, name_key, quote
from pu_keras.data.tables.columns import ColumnReader
from pu_keras.data.tables.options import spell_kind

_SHOWN = 8
"""How many left-out columns, and how many notes, the short summary spells out."""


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
    lines += markers_note([reader for plan in features for reader in plan.readers])
    unexpected = left_out([plan for plan in plans if plan.reason != NO_REFERENCE_TEXT])
    absent = [f"Left out {quote(name)}: {why}." for name, why in unexpected.items()]
    notes = [f"Column {quote(p.name)} ({p.kind}): {note}." for p in features for note in _doubts(p)]
    for found, what in ((absent, "columns were left out"), (notes, "notes are not shown")):
        lines += found[:_SHOWN]
        if len(found) > _SHOWN:
            lines.append(f"{len(found) - _SHOWN:,} more {what}.")
    return "\n  ".join(lines)


def _doubts(plan: ColumnPlan) -> list[str]:
    """The sentences about a feature that the user may want to act on."""
    doubts, profile = [], plan.profiles[0]
    if dropped := sum(c.dropped for c in plan.readers):
        doubts.append(
            f"{dropped:,} unreadable cell{'s count' if dropped > 1 else ' counts'} as missing"
        )
    if plan.kind == "category":
        levels = list(plan.readers[0].levels)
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


def markers_note(readers: Sequence[ColumnReader]) -> list[str]:
    """A sentence that names the markers of no data which were read as missing, if any were."""
    found: dict[float, dict[str, None]] = {}
    for reader in readers:
        for value in reader.markers:
            found.setdefault(value, {})[reader.spelling.name] = None
    named = "; ".join(f"{value:.10g} in {listing([*names], 5)}" for value, names in found.items())
    return [
        f"Read as missing, since such numbers mark no data: {named}. If they are real values, "
        "train with --no-markers (markers=False in Python)."
    ] * bool(found)


def look_alikes(values: Sequence[str], known: Sequence[str]) -> tuple[str, str] | None:
    """A category that differs from a `known` one only in spacing, points or letter width."""
    keys = {name_key(value): value for value in known if not re.search(r"\d", value)}
    for value in values:
        if (twin := keys.get(name_key(value), value)) != value:
            return value, twin
    return None


def mixed_currencies(name: str, signs: set[str], trained: Collection[str] = ()) -> list[str]:
    """A warning if amounts in several currencies are read as if they were in one."""
    if len(signs) < 2:
        return []
    first, second, *_ = sorted(signs)
    new = sorted(signs.difference(trained))
    before = f", where training had {listing(sorted(trained))}" if trained else ""
    return [
        f"Column {quote(name)} has amounts in {listing(new)}{before}. "
        f"The signs are ignored, so {first}100 equals {second}100. Convert them to one currency."
    ]


def warnings_about_values(plans: Sequence[ColumnPlan], rows: Rows) -> list[str]:
    """Returns the warnings about all columns. `rows` has the features that are not text."""
    warnings = []
    for plan in plans:
        if plan.kind == "number":
            warnings += mixed_currencies(plan.name, plan.currencies)
    features = [plan for plan in plans if plan.feature and plan.kind != "text"]
    sample = rows[np.unique(np.linspace(0, len(rows) - 1, 2000).astype(np.int64))]
    for plan, values in zip(features, sample.T, strict=True):
        if plan.kind in ("number", "date"):
            warnings += _lost_digits(plan, values[~np.isnan(values)])
    return warnings


def _lost_digits(plan: ColumnPlan, values: np.ndarray) -> list[str]:
    """Warns where float32, which models take, leaves few steps across the bulk of a column."""
    distinct = np.unique(values)
    left = len(np.unique(distinct.astype(np.float32)))
    if left >= 0.9 * len(distinct):
        return []
    low, high = np.quantile(distinct, [0.1, 0.9], method="nearest")
    if high - low > 256 * np.spacing(np.float32(max(abs(low), abs(high)))):
        return []
    if plan.kind == "date":
        advice = "Give the time as a number, such as the seconds since the first row,"
    else:
        step = 10.0 ** np.ceil(np.log10(max(high - low, np.spacing(abs(high)))) + 1)
        advice = f"Subtract {np.round(low / step) * step:.15g} from the column"
    return [
        f"The values of column {quote(plan.name)} differ only past their seventh digit, which "
        f"models do not keep: {len(distinct):,} different values become {left:,}. {advice} in "
        f"training and prediction alike, or leave it out with {spell_kind(plan.name, 'ignore')}."
    ]


def may_name_entities(plan: ColumnPlan) -> bool:
    """Whether a column's name, or its many values, suggest the id of a customer or the like."""
    if plan.roles or not plan.profiles or plan.free_text or plan.kind not in ("number", "category"):
        return False
    if is_entity_name(plan.name):
        return all(profile.whole for profile in plan.profiles)
    return plan.kind == "category" and any(len(p.others) >= 100 for p in plan.profiles)


def are_entities(groups: np.ndarray) -> bool:
    """Whether numbered groups are many and small, with a good share of rows that repeat one."""
    sizes = np.bincount(groups)
    repeated = sizes[sizes > 1]
    many = len(sizes) >= max(20, len(groups) / 1000) and sizes.max() <= len(groups) / 4
    return bool(many and len(repeated) >= 10 and repeated.sum() >= len(groups) / 10)
