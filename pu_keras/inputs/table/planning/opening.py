"""Opens the tables and the lists of ids that a training run names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import quote
from pu_keras.inputs.table.labels import as_list
from pu_keras.inputs.table.options import TableOptions
from pu_keras.inputs.table.planning.id_lists import (
    IdList,
    columns_with_ids,
    find_id_column,
    read_id_list,
)
from pu_keras.inputs.table.sources import TableSource, check_options, open_table
from pu_keras.inputs.table.table import Table


@dataclass(frozen=True)
class TrainingSources:
    """What a training run reads.

    Attributes:
        tables: The tables with features.
        signs: For each, 1 if it holds positives, -1 if it holds known negatives, and else 0.
        roles: The column that the user named for each of "label", "id", "group" and "time".
        positive_ids: The ids of the positives, where a list gives them.
        negative_ids: The same for known negatives.
    """

    tables: list[Table]
    signs: list[int]
    roles: dict[str, str | int]
    positive_ids: IdList | None
    negative_ids: IdList | None


def check_label_arguments(
    unlabeled: object,
    label: object,
    positive_ids: object,
    positive_value: object,
    negative_value: object,
) -> None:
    """Refuses anything but one way to tell which rows are labeled."""
    ways = {"two tables": unlabeled, f"label={label!r}": label, "positive_ids": positive_ids}
    given = [way for way, value in ways.items() if value is not None]
    if len(given) != 1:
        raise PUError(
            "Give either one table and its label column (--label, `label` in Python), one table "
            "and the ids of its positives (--positive-ids, `positive_ids`), or a table of "
            "positives and a table of unlabeled rows. "
            f"Received: {' and '.join(given) or 'one table alone'}."
        )
    for sign, value in (("positive", positive_value), ("negative", negative_value)):
        if as_list(value) and label is None:
            raise PUError(
                f"--{sign}-value (`{sign}_value` in Python) needs a label column. "
                f"Received: {value!r} and {given[0]}."
            )


def open_sources(
    table: TableSource,
    unlabeled: TableSource | None,
    negative: TableSource | None,
    positive_ids: Any,
    roles: Mapping[str, str | int | None],
    options: TableOptions,
) -> TrainingSources:
    """Opens what `read_training_table` was given."""
    named = {role: name for role, name in roles.items() if name is not None}
    expected = [str(name) for name in (*named.values(), *options.kinds, *options.keep)]
    check_options([s for s in (table, unlabeled, negative) if s is not None], options)
    if unlabeled is None:
        tables, signs = [open_table(table, options, expected)], [0]
    else:
        first = open_table(table, options, expected, "the frame of positives")
        tables = [first, open_table(unlabeled, options, first.names, "the unlabeled frame")]
        signs = [1, 0]
        _refuse_list_of_ids(table, *tables)
    rows = tables[-1]

    def read_ids(source: Any, argument: str) -> IdList:
        given = (
            rows.names[rows.require(named["id"], "--id, `id` in Python")] if "id" in named else None
        )
        listed = read_id_list(source, rows, given, argument)
        named["id"] = given or find_id_column(rows, listed)
        return listed

    positives = None if positive_ids is None else read_ids(positive_ids, "positive_ids")
    negatives = None
    if negative is not None:
        cleared = open_table(negative, options, rows.names, "the frame of negatives")
        if "id" in named and len(cleared.names) == 1:
            negatives = read_ids(negative, "negative")
        else:
            tables.append(cleared)
            signs.append(-1)
    return TrainingSources(tables, signs, named, positives, negatives)


def _refuse_list_of_ids(source: TableSource, positives: Table, unlabeled: Table) -> None:
    """Points the way where the table of positives only names rows of the other table."""
    few = len(positives.names) == 1 or len(positives.names) < len(unlabeled.names) / 2
    if not few or len(unlabeled.names) == 1:
        return
    try:
        listed = read_id_list(source, unlabeled, None, "positive")
    except PUError:
        return
    names = columns_with_ids(unlabeled, listed)
    if len(names) == 1 or (names and listed.name):
        name = names[0] if len(names) == 1 else str(listed.name)
        raise PUError(
            f"{positives.source} lacks the columns of {unlabeled.source}, but it lists ids from "
            f"its column {quote(name)}. To label those rows, pass {unlabeled.source} as the one "
            f"table, with --positive-ids {positives.source} (`positive_ids` in Python)."
        )
