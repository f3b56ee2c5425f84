"""What the readers notice about the training data that could mislead a model."""

from collections.abc import Sequence

import numpy as np

from pu_keras.inputs.rows import Rows
from pu_keras.inputs.table.cells import quote
from pu_keras.inputs.table.names import is_entity_name
from pu_keras.inputs.table.options import spell_kind
from pu_keras.inputs.table.planning.plans import ColumnPlan
from pu_keras.inputs.table.values.conventions import mixed_currencies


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


def repeats_entities(groups: np.ndarray) -> bool:
    """Whether numbered groups are many and small, with a good share of rows that repeat one."""
    sizes = np.bincount(groups)
    repeated = sizes[sizes > 1]
    many = len(sizes) >= max(20, len(groups) / 1000) and sizes.max() <= len(groups) / 4
    return bool(many and len(repeated) >= 10 and repeated.sum() >= len(groups) / 10)
