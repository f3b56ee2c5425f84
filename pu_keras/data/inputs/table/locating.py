"""Finds a classifier's columns in a new table, by name or by position."""

from collections.abc import Sequence

import numpy as np

from pu_keras.data.inputs.spec import Column
from pu_keras.data.tables import values
from pu_keras.data.tables.cells import MISSING, NO_VALUE, listing, normal_form
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.table import Chunk, Table
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError


def locate_columns(table: Table, columns: Sequence[Column], options: TableOptions) -> list[int]:
    """The position of each of the classifier's columns in `table`."""
    hints = columns[0].hints
    found = [table.find(column.name) if table.named else None for column in columns]
    positions = [i for i in found if i is not None]
    if len(set(positions)) == len(columns):
        return positions
    if table.named and (positions or hints.get("header") != "no"):
        absent = [
            column.name
            for column, i in zip(columns, found, strict=True)
            if i is None or (positions.count(i) > 1 and table.names[i] != column.name)
        ]
        raise PUError(
            f"{table.source} lacks the column{'s' * (len(absent) > 1)} {listing(absent)}, which "
            f"the classifier was trained on. {table.describe()}"
        )
    if "position" not in hints or (hints["header"] == "yes" and options.header is not False):
        raise PUError(
            f"{table.source} has no header, but the classifier finds its columns by name: "
            f"{listing([column.name for column in columns])}. Add a header or, if the columns are "
            "in the order of the training table, pass --no-header (header=False in Python)."
        )
    if table.named:
        progress.say(f"The training table had no header, so {table.source} is read by position.")
    return _by_position(table, columns)


def _by_position(table: Table, columns: Sequence[Column]) -> list[int]:
    """Lays the training table's columns over `table`, with or without the label column."""
    hints = columns[0].hints
    trained_width, label = int(hints["width"]), int(hints.get("label_position", 0))
    trained = [int(column.hints["position"]) - 1 for column in columns]
    layouts = [(trained, trained_width)]
    if label:
        layouts.append(([i - (i >= label) for i in trained], trained_width - 1))
    width, chunk = len(table.names), next(table.chunks())

    def fits(positions: Sequence[int]) -> bool:
        inside = min(positions) >= 0 and max(positions) < width
        return inside and all(_fits(chunk, i, c) for i, c in zip(positions, columns, strict=True))

    # Fractions where the label was mean that the label has moved or gone.
    moved = width == trained_width and label and _has_fractions(chunk, label - 1)
    for positions, layout_width in layouts:
        if layout_width == width and not moved and fits(positions):
            return positions
    # Columns were added or removed at one end, and only their content can tell at which.
    shifted = {
        tuple(i + shift for i in positions)
        for positions, layout_width in layouts
        for shift in (0, width - layout_width)
    }
    fitting = [positions for positions in shifted if fits(positions)]
    if len(fitting) == 1:
        return list(fitting[0])
    raise PUError(
        f"{table.source} can't be matched to the classifier by position: its {width} columns fit "
        f"the {trained_width} of the training table in {'several ways' if fitting else 'no way'}. "
        "Give it the same columns in the same order (the label column may be absent), or a "
        f"header with the names {listing([column.name for column in columns], 10)}."
    )


def _has_fractions(chunk: Chunk, position: int) -> bool:
    return bool(
        (np.fmax(*np.nan_to_num(values.numbers(chunk.cells(position)), posinf=0)) % 1 > 0).any()
    )


def _fits(chunk: Chunk, position: int, column: Column) -> bool:
    """Whether the cells at `position` could be those of `column`."""
    cells = chunk.cells(position)
    numeric = ~np.isnan(values.numbers(cells)).all(axis=0)
    if column.kind == "text":
        return not numeric.all()
    if column.kind == "category":
        # New categories are fine, but not numbers in place of words, or many rows of only new ones.
        known = any(column.vocabulary)
        found = any(value and column.code(value) for value in map(normal_form, cells.merged[0]))
        valued = ~cells.among(MISSING)
        if not known or not valued.any() or found:
            return True
        worded = not (column.keyed or any(v.lstrip("-").isdigit() for v in column.vocabulary))
        return valued.sum() < 20 and not (worded and numeric[valued].all())
    if column.kind == "date":
        good = numeric | ~np.isnan(values.dates(cells)).all(axis=0)
    else:
        good = ~np.isnan(cells.each(values.boolean)) | (numeric & (column.kind == "number"))
    return bool((good | cells.among(NO_VALUE)).mean() >= 0.5)
