"""Reads tables from files and frames."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras import progress
from pu_keras.errors import PUError
from pu_keras.inputs import kind
from pu_keras.inputs.kind import Chunk, InputKind, Reading, Sources
from pu_keras.inputs.spec import Inputs
from pu_keras.inputs.table.options import TableOptions
from pu_keras.inputs.table.prediction import iter_table
from pu_keras.inputs.table.sources import is_table
from pu_keras.inputs.table.spec import TableSpec
from pu_keras.inputs.table.text import TextTableSpec
from pu_keras.inputs.table.training import read_features, read_training_table
from pu_keras.inputs.text import documents
from pu_keras.inputs.text.kind import new_documents
from pu_keras.inputs.text.spec import TextSpec

if TYPE_CHECKING:
    from pu_keras.inputs.serving import Serving

_ROLES = ("label", "positive_value", "negative_value", "positive_ids", "id", "group", "time")
"""The arguments that say what a column means, as opposed to how the file is spelled."""


class TableKind(InputKind):
    spec = TableSpec
    description = "a table"
    options = (*_ROLES, *(option.name for option in fields(TableOptions)))

    def claims(self, source: Any) -> bool:
        """Files often carry the wrong extension, so any file but a `.npy` one is tried."""
        return not Path(source).is_dir() if kind.is_path(source) else is_table(source)

    def read(self, sources: Sources, **options: Any) -> Reading:
        roles = {name: options.pop(name) for name in _ROLES if name in options}
        if list(sources) == ["rows"] and not roles:
            table = read_features(sources["rows"], TableOptions.of(options))
        else:
            tables = [source for role, source in sources.items() if role != "negative"]
            table = read_training_table(
                *tables, negative=sources.get("negative"), options=TableOptions.of(options), **roles
            )
        progress.say(table.overview)
        spec = TableSpec.of(table.columns + table.text_columns, table.id_name)
        arrays = spec.arrays(table.rows, table.texts)
        if spec.texts:
            documents.summarize(documents.joined(arrays))
        inputs = Inputs(
            spec,
            arrays,
            table.levels,
            table.kept,
            table.source_rows - 1,
            table.id_name,
            table.entities,
        )
        extra = sum(table.lengths[len(sources.keys() - {"negative"}) :])
        facts = table.groups, table.times, table.left_out, tuple(table.warnings)
        return Reading(inputs, table.labels, extra, *facts)

    def read_new(self, spec: TableSpec, source: Any, **options: Any) -> Iterator[Chunk]:
        if isinstance(spec, TextTableSpec) and len(spec.all_columns) == 1 and _no_table(source):
            kind.refuse_table_options(TextSpec(), options)
            for chunk in new_documents(source):
                yield chunk._replace(raw=spec.from_documents(chunk.raw))
            return
        if kind.is_npy(source) or not (kind.is_path(source) or is_table(source)):
            names = ", ".join(column.name for column in spec.all_columns)
            raise PUError(
                f"This classifier reads a table with the columns {names}. "
                f"Received: {kind.name_of(source)}"
            )
        for part in iter_table(source, spec.all_columns, TableOptions.of(options), spec.id_name):
            inputs = Inputs(spec, spec.arrays(part.rows, part.texts), part.levels)
            rows = spec.raw(inputs, np.arange(len(inputs)))
            yield Chunk(rows, part.kept, inputs=inputs, warnings=tuple(part.warnings))

    def serving(self, spec: TableSpec) -> "Serving":
        from pu_keras.inputs.table.serving import TableServing
        from pu_keras.inputs.table.text_serving import TextTableServing

        return (TextTableServing if spec.texts else TableServing)(spec)


def _no_table(source: Any) -> bool:
    return Path(source).is_dir() if kind.is_path(source) else not is_table(source)
