"""Writes a search's ledger, and the positives that it has found."""

from pathlib import Path

import numpy as np

from pu_keras.data.inputs.table.originals import Originals
from pu_keras.data.pudata import PUData
from pu_keras.data.tables.references import written_references
from pu_keras.ledger.events import Event
from pu_keras.reviewing.sheets import table_of
from pu_keras.reviewing.showing import as_written
from pu_keras.utils.csv_out import csv_writer
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import atomic

_COLUMNS = {name: name for name in Event._fields if name != "mark"} | {"verdict": "event"}
"""No column is called `verdict`, so that the history is never taken for a sheet."""


def write_ledger(events: list[Event], path: Path, overwrite: bool) -> None:
    with csv_writer(path, list(_COLUMNS.values()), overwrite) as write:
        write([np.array([getattr(event, name) for event in events], object) for name in _COLUMNS])


def write_rows(
    data: PUData, positions: np.ndarray, originals: Originals, path: Path, overwrite: bool
) -> None:
    rows = as_written(data.inputs, data.index[positions], originals)
    columns = {"row": data.row_numbers[positions]} | table_of(rows)
    with csv_writer(path, list(columns), overwrite) as write:
        write([np.array(cells, object) for cells in columns.values()])


def write_references(
    data: PUData, positions: np.ndarray, origin: dict, path: Path, overwrite: bool
) -> None:
    """Writes each reference with all its lines, as they stand in the search's RIS files."""
    inputs, index = data.inputs, data.index[positions]
    places = inputs.places if inputs.places is not None else inputs.numbers
    found = []
    for role in dict.fromkeys(inputs.roles[index]):
        file = origin.get("sources", {}).get(role)
        references = file and written_references(Path(file), origin["options"].get("encoding"))
        if not references or places is None:
            raise PUError(f"Only a search of RIS files can write RIS. Write a .csv file: {path}")
        found += [references[place] for place in places[index[inputs.roles[index] == role]]]
    with atomic(path, overwrite) as draft:
        draft.write_text("\n".join(found), encoding="utf-8", newline="\r\n")
