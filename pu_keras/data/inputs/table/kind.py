"""Reads tables from files and frames."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pu_keras.data.inputs import kind
from pu_keras.data.inputs.kind import Chunk, InputKind, Sources
from pu_keras.data.inputs.spec import Inputs
from pu_keras.data.inputs.table.prediction import read_new_table
from pu_keras.data.inputs.table.spec import TableSpec
from pu_keras.data.inputs.table.text import TextTableSpec, spec_of
from pu_keras.data.inputs.table.training import ROLES, read_training
from pu_keras.data.inputs.text.kind import new_documents
from pu_keras.data.inputs.text.spec import TextSpec
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.sources import is_table
from pu_keras.utils.errors import PUError

if TYPE_CHECKING:
    from pu_keras.data.inputs.serving import Serving


class TableKind(InputKind):
    spec = TableSpec
    description = "a table"
    options = (
        *ROLES,
        *("positive_value", "negative_value", "positive_ids", "value", "references"),
        *(option.name for option in fields(TableOptions)),
    )

    def spec_from_json(self, value: dict[str, Any]) -> TableSpec:
        spec = TableSpec.from_json(value)
        return spec_of(spec.all_columns, spec.id_name)

    def claims(self, source: Any) -> bool:
        """Files often carry the wrong extension, so any file but a `.npy` one is tried."""
        return not Path(source).is_dir() if kind.is_path(source) else is_table(source)

    def read(self, sources: Sources, **options: Any) -> Inputs:
        return read_training(sources, **options)

    def read_new(self, spec: TableSpec, source: Any, **options: Any) -> Iterator[Chunk]:
        if isinstance(spec, TextTableSpec) and len(spec.all_columns) == 1 and _no_table(source):
            TextSpec().refuse_table_options(options)
            for chunk in new_documents(source):
                yield chunk._replace(raw=spec.from_documents(chunk.raw))
            return
        if kind.is_npy(source) or not (kind.is_path(source) or is_table(source)):
            names = ", ".join(column.name for column in spec.all_columns)
            raise PUError(
                f"This classifier reads a table with the columns {names}. "
                f"Received: {kind.name_of(source)}"
            )
        yield from read_new_table(source, spec, TableOptions.of(options))

    def serving(self, spec: TableSpec) -> "Serving":
        from pu_keras.data.inputs.table.serving import TableServing
        from pu_keras.data.inputs.table.text_serving import TextTableServing

        return (TextTableServing if spec.texts else TableServing)(spec)


def _no_table(source: Any) -> bool:
    return Path(source).is_dir() if kind.is_path(source) else not is_table(source)
