"""Reads the columns that a trained classifier needs from a new table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pu_keras import progress
from pu_keras.errors import PUError
from pu_keras.inputs.spec import Column
from pu_keras.inputs.table.cells import documents, original_text, quote
from pu_keras.inputs.table.locating import locate_columns
from pu_keras.inputs.table.options import TableOptions
from pu_keras.inputs.table.sources import TableSource, check_options, open_table
from pu_keras.inputs.table.table import Table
from pu_keras.inputs.table.values.conventions import mixed_currencies
from pu_keras.inputs.table.values.convert import Converter, look_alikes, refuse_infinite, settle
from pu_keras.inputs.table.values.spelling import Spelling


@dataclass(frozen=True)
class TableRows:
    """Some rows of a new table.

    Attributes:
        columns: The classifier's columns that are not text.
        rows: Their values as float64, with each category as an index into `levels`.
        levels: For each category column, the values found in these rows, in normal form.
        texts: For the name of each text column, its strings, with "" for a missing one.
        kept: The original text that goes to output files, by column. The id comes first.
        warnings: The probable misreadings that came to light in these rows, each once in a table.
            They have been printed.
    """

    columns: tuple[Column, ...]
    rows: np.ndarray
    levels: dict[str, list[str]]
    texts: dict[str, np.ndarray]
    kept: dict[str, np.ndarray]
    warnings: list[str]


def iter_table(
    source: TableSource,
    columns: Sequence[Column],
    options: TableOptions = TableOptions(),  # noqa: B008
    id_name: str | None = None,
) -> Iterator[TableRows]:
    """Yields the rows of `source` in chunks.

    `columns` are all that the classifier reads, text too. The column `id_name` is kept if the
    table has it.
    """
    for flag, name, value in (("column", "kinds", options.kinds), ("text", "text", options.text)):
        if value:
            raise PUError(
                f"--{flag} (`{name}` in Python) applies to training only: a classifier reads each "
                f"column as it was trained to. Received: {value!r}"
            )
    check_options([source], options)
    names = [column.name for column in columns]
    indexes = [*options.keep, *([] if id_name is None else [id_name])]
    table = open_table(source, options, names, stream=True, index_names=indexes)
    located = list(zip(columns, locate_columns(table, columns, options), strict=True))
    keep = [table.require(name, "--keep, `keep` in Python") for name in options.keep]
    if id_name is not None and (id_position := table.find(id_name)) is not None:
        keep.insert(0, id_position)
    coded = tuple(column for column in columns if column.kind != "text")
    asked = {"infinite": options.infinite} if options.infinite else {}
    converters = [
        Converter(Spelling(table, i), column.kind, column.hints | asked)
        for column, i in located
        if column.kind != "text"
    ]

    seen_all = seen_empty = False
    for chunk in table.chunks():
        if table.may_have_gaps and not seen_empty and chunk.empty_rows.any():
            seen_empty = True
            place = table.at(chunk.lines[chunk.empty_rows.argmax()])
            progress.say(f"{place} is empty. Empty rows get a score too, so that the rows line up.")
        parsed = [converter.parse(chunk) for converter in converters]
        for converter, cells in zip(converters, parsed, strict=True):
            converter.observe(cells)
        if not seen_all and any(converter.is_in_doubt(options) for converter in converters):
            _observe_all_rows(table, converters)
            seen_all = True
        warnings = settle(converters, options)
        rows, levels = np.empty((len(chunk.lines), len(coded)), order="F"), {}
        for j, (column, converter) in enumerate(zip(coded, converters, strict=True)):
            rows[:, j] = converter.convert(parsed[j])
            if column.kind == "category":
                levels[column.name], converter.levels = list(converter.levels), {}
                _mention_look_alikes(converter, column, levels[column.name])
            warnings += _other_currencies(converter)
        refuse_infinite([(c.spelling, c.infinite) for c in converters if c.infinite])
        texts = {c.name: documents(chunk.columns[i]) for c, i in located if c.kind == "text"}
        kept = {table.names[i]: original_text(chunk.columns[i]) for i in keep}
        yield TableRows(coded, rows, levels, texts, kept, warnings)


def _observe_all_rows(table: Table, converters: Sequence[Converter]) -> None:
    """Reads the table ahead, since a later cell may show what an ambiguous one means."""
    spelled = [converter for converter in converters if converter.kind in ("number", "date")]
    with progress.verbosity(False):
        for chunk in table.chunks():
            for converter in spelled:
                converter.observe(converter.parse(chunk))


def _mention_look_alikes(converter: Converter, column: Column, levels: list[str]) -> None:
    unseen = set(levels).difference(column.vocabulary)
    if unseen and "look-alikes" not in converter.said:
        twins = look_alikes(sorted(unseen), sorted(column.vocabulary))
        if twins:
            converter.say(
                "look-alikes",
                f"{converter.spelling.table.source}: {quote(twins[0])} in column "
                f"{quote(column.name)} looks like {quote(twins[1])}, but is spelled otherwise and "
                "counts as a new category.",
            )


def _other_currencies(converter: Converter) -> list[str]:
    """Warns once of amounts in a currency that the column did not have in training."""
    trained, signs = set(converter.hints.get("currency", "")), converter.spelling.currencies
    if signs <= trained:
        return []
    found = mixed_currencies(converter.spelling.name, signs | trained, trained)
    return [warning for warning in found if converter.say("currency", f"Warning: {warning}")]
