"""Settles what an ambiguous number or date means, from the evidence, options and hints."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import listing, quote
from pu_keras.inputs.table.options import spell
from pu_keras.inputs.table.values.dates import DATE_ORDERS, DAY_FIRST, YEAR_FIRST
from pu_keras.inputs.table.values.numbers import DECIMALS
from pu_keras.inputs.table.values.spelling import Example, Spelling


@dataclass(frozen=True)
class Decision:
    """A column's convention, and what the user should hear about it.

    Attributes:
        convention: A place in `DECIMALS` or `DATE_ORDERS`, or None if it makes no difference.
        note: A message about an assumption.
        warning: A message about a probable misreading.
    """

    convention: int | None
    note: str = ""
    warning: str = ""


def decimal_mark(
    column: Spelling, in_table: set[int], option: str | None, hints: dict[str, str]
) -> Decision:
    """Settles a column's decimal mark, given those that the table's columns prove."""
    if option:
        return Decision(DECIMALS.index(option))
    shown = column.numbers.shown or in_table
    if len(shown) == 1:
        return Decision(min(shown))
    if not (example := column.numbers.ambiguous):
        return Decision(None)
    separator, comma = column.table.separator, "," in example[1]
    if not shown:
        if "decimal" in hints and hints.get("separator") == separator:
            return Decision(DECIMALS.index(hints["decimal"]))
        if separator == "," and comma:
            return Decision(
                0,
                f"{column.cell(example)} is read with a thousands comma. If that is a decimal "
                f"comma, pass {spell('decimal', ',')}.",
            )
        if separator != ";" and not comma:
            return Decision(0, warning=_thousands_point(column, example, hints))
    raise PUError(
        f"{column.cell(example)} is ambiguous: its mark could be a decimal mark or could separate "
        f'thousands. Name the decimal mark with {spell("decimal", ",")} or --decimal ".".'
    )


def _thousands_point(column: Spelling, example: Example, hints: dict[str, str]) -> str:
    if hints.get("whole") != "yes":
        return ""
    return (
        f"{column.cell(example)} is read with a decimal point, but in training the column held "
        f"whole numbers. If the point separates thousands, pass {spell('decimal', ',')}."
    )


def date_order(
    column: Spelling, in_table: set[int], option: str | None, hints: dict[str, str]
) -> Decision:
    """Settles the order of a column's dates, given those that the table's columns prove."""
    years, hint = column.years, hints.get("date_order")
    if years.is_first(option, hints):
        return Decision(YEAR_FIRST)
    if option in ("dmy", "mdy"):
        return Decision(DATE_ORDERS.index(option))
    hint = None if hint == "ymd" else hint
    dashes = years.may_be_first and years.first and re.match(r"\d\d-", years.first[1])
    # A handful of dates that are written as in training can look that way by chance.
    by_chance = hint and hints.get("years") == "short" and years.count < 20
    if not years.first or by_chance or not (years.look_first or (dashes and not hint)):
        return _day_or_month(column, in_table, hint)
    if not hint:
        raise PUError(
            f"{column.cell(years.first)} is ambiguous: the year could be first or last. Write "
            f"years with four digits, or pass {spell('date_order', 'ymd')}, --date-order dmy or "
            "--date-order mdy."
        )
    return Decision(
        _day_or_month(column, in_table, hint).convention,
        warning=f"{column.cell(years.first)} is read with the year last, as in training, but the "
        f"column's years seem to come first. If they do, pass {spell('date_order', 'ymd')}.",
    )


def _day_or_month(column: Spelling, in_table: set[int], hint: str | None) -> Decision:
    evidence = column.dates
    if (day := evidence.only[0]) and (month := evidence.only[1]):
        raise PUError(
            f"{column.cell(day)} has the day first, but {quote(month[1])} (line {month[0]}) "
            "has the month first. Write the column's dates in one way."
        )
    if len(shown := evidence.shown or in_table) == 1:
        return Decision(min(shown))
    if not evidence.ambiguous:
        return Decision(None)
    if re.match(r"\d+\.", evidence.ambiguous[1]):
        return Decision(DAY_FIRST)  # wherever dates are written with points, the day comes first
    if hint:
        return Decision(
            DATE_ORDERS.index(hint),
            f"{column.cell(evidence.ambiguous)} is read in {hint} order, as in the training "
            "table. Change that with --date-order (`date_order` in Python).",
        )
    raise PUError(
        f"{column.cell(evidence.ambiguous)} is ambiguous: the day or the month could be first. "
        f"Say which with {spell('date_order', 'dmy')} or --date-order mdy."
    )


def mixed_currencies(name: str, signs: set[str], trained: Collection[str] = ()) -> list[str]:
    """Returns a warning if amounts in several currencies are read as if they were in one."""
    if len(signs) < 2:
        return []
    first, second, *_ = sorted(signs)
    new = sorted(signs.difference(trained))
    before = f", where training had {listing(sorted(trained))}" if trained else ""
    return [
        f"Column {quote(name)} has amounts in {listing(new)}{before}. "
        f"The signs are ignored, so {first}100 equals {second}100. Convert them to one currency."
    ]
