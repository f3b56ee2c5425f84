"""Reads the columns that a trained classifier needs from a new table."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from pu_keras.data.inputs.kind import Chunk
from pu_keras.data.inputs.spec import Column, Inputs
from pu_keras.data.inputs.table.locating import locate_columns
from pu_keras.data.inputs.table.spec import TableSpec
from pu_keras.data.inputs.table.summary import look_alikes, markers_note, mixed_currencies
from pu_keras.data.tables.cells import original_text, quote
from pu_keras.data.tables.columns import ColumnReader, refuse_unread, settle
from pu_keras.data.tables.missing import NoData
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.sources import TableSource, check_options, open_table
from pu_keras.data.tables.spelling import Spelling
from pu_keras.data.tables.table import Table
from pu_keras.utils.errors import PUError

_FOR_TRAINING = {"kinds": "--column", "text": "--text", "markers": "--no-markers"}


def read_new_table(source: TableSource, spec: TableSpec, options: TableOptions) -> Iterator[Chunk]:
    """Yields the rows of `source`. The id column is kept if the table has it."""
    for name, flag in _FOR_TRAINING.items():
        if (value := getattr(options, name)) != getattr(TableOptions(), name):
            raise PUError(
                f"{flag} (`{name}` in Python) applies to training only: a classifier reads each "
                f"column as it was trained to. Received: {value!r}"
            )
    check_options([source], options)
    names, ids = [c.name for c in spec.all_columns], [spec.id_name] if spec.id_name else []
    table = open_table(source, options, names, stream=True, index_names=[*options.keep, *ids])
    keep = [i for i in map(table.find, ids) if i is not None]
    keep += [table.require(name, "keep") for name in options.keep]
    places = locate_columns(table, spec.all_columns, options)
    located = list(zip(spec.all_columns, places, strict=True))
    keep += [i for column, i in located if "value" in column.hints]
    readers = [ColumnReader(Spelling(table, i), c.kind, _hints(c, options)) for c, i in located]

    seen_all = seen_empty = False
    for chunk in table.chunks():
        if table.may_have_gaps and not seen_empty and chunk.empty_rows.any():
            seen_empty = True
            place = table.at(chunk.lines[chunk.empty_rows.argmax()])
            table.say(f"{place} is empty. Empty rows get a score too, so that the rows line up.")
        parsed = [reader.parse(chunk) for reader in readers]
        for reader, cells in zip(readers, parsed, strict=True):
            reader.observe(cells)
        if not seen_all and any(reader.is_in_doubt(options) for reader in readers):
            _observe_all_rows(table, readers)
            seen_all = True
        settle(readers, options)
        rows, levels, texts = np.empty((len(chunk), len(spec.columns)), order="F"), {}, {}
        for j, (column, reader) in enumerate(zip(spec.all_columns, readers, strict=True)):
            if column.kind == "text":
                texts[column.name] = parsed[j][0].documents()
                continue
            rows[:, j] = reader.convert(parsed[j])
            if column.kind == "category":
                levels[column.name], reader.levels = list(reader.levels), {}
                _mention_look_alikes(reader.spelling, column, levels[column.name])
            _warn_of_currencies(reader.spelling, set(column.hints.get("currency", "")))
        refuse_unread(readers)
        kept = {table.names[i]: original_text(chunk.columns[i]) for i in keep}
        inputs = Inputs(spec, spec.arrays(rows, texts), levels)
        warnings = [each for reader in readers for each in reader.spelling.take_warnings()]
        yield Chunk(spec.raw(inputs, np.arange(len(chunk))), kept, None, inputs, tuple(warnings))
    for note in markers_note(readers):
        table.say(f"{table.source}: {note}")


def _hints(column: Column, options: TableOptions) -> dict[str, str]:
    """The training table's hints, with what the `options` add."""
    hints = column.hints | ({"infinite": options.infinite} if options.infinite else {})
    if options.missing_value:
        hints["missing"] = json.dumps(NoData.of(hints).given + options.missing_value)
    return hints


def _observe_all_rows(table: Table, readers: Sequence[ColumnReader]) -> None:
    """Reads the table ahead, since a later cell may show what an ambiguous one means."""
    for chunk in table.chunks():
        for reader in readers:
            reader.observe(reader.parse(chunk))


def _mention_look_alikes(spelling: Spelling, column: Column, levels: list[str]) -> None:
    unseen = [level for level in levels if not column.code(level)] if column.known_values else []
    if twins := unseen and look_alikes(sorted(unseen), sorted(column.known_values)):
        spelling.say_once(
            "look-alikes",
            f"{spelling.table.source}: {quote(twins[0])} in column {quote(column.name)} looks like "
            f"{quote(twins[1])}, but is spelled otherwise and counts as a new category.",
        )


def _warn_of_currencies(spelling: Spelling, trained: set[str]) -> None:
    if not spelling.currencies <= trained:
        for warning in mixed_currencies(spelling.name, spelling.currencies | trained, trained):
            spelling.say_once("currency", warning, warn=True)
