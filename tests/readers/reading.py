"""Short ways to the table readers."""

from dataclasses import replace

from pu_keras.data.inputs.table.prediction import read_new_table
from pu_keras.data.inputs.table.text import spec_of
from pu_keras.data.inputs.table.training import read_training
from pu_keras.data.tables.options import TableOptions


def training_rows(table, unlabeled=None, negative=None, **options):
    sources = {"rows": table} if unlabeled is None else {"positive": table, "unlabeled": unlabeled}
    sources |= {} if negative is None else {"negative": negative}
    return read_training(sources, **{k: v for k, v in options.items() if v is not None})


def new_rows(source, columns, id_name=None, **options):
    for chunk in read_new_table(source, spec_of(columns, id_name), TableOptions(**options)):
        yield replace(chunk.inputs, kept=chunk.kept, warnings=chunk.warnings)
