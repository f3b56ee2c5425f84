"""Puts the edge runner beside a TFLite file. It lies in the wheel, or in a checkout's export/."""

import runpy
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from pu_keras.data.inputs.column import Column
from pu_keras.data.inputs.table.requests import category_code
from pu_keras.data.inputs.table.spellings import spellings
from pu_keras.data.tables.missing import NoData
from pu_keras.export.agreement import Disagreement
from pu_keras.utils.files import atomic, check_free

NAME = "edge_runner.py"
_HERE = Path(__file__).parent
_SOURCE = (_HERE / "files" if (_HERE / "files").is_dir() else _HERE.parents[1] / "export") / NAME


def check_place(model: Path, overwrite: bool) -> None:
    """Refuses to replace another file of that name unasked. Several models may share a runner."""
    runner = model.with_name(NAME)
    check_free(
        runner, overwrite or (runner.is_file() and runner.read_bytes() == _SOURCE.read_bytes())
    )


def check_categories(columns: Sequence[Column], seen: Mapping[str, Sequence[str]]) -> None:
    """Checks that the runner reads cells as `predict` does. A TFLite file takes only codes."""
    if categories := [column for column in columns if column.kind == "category"]:
        code = runpy.run_path(str(_SOURCE))["code"]
    for column in categories:
        described, no_data = asdict(column), NoData.of(column.hints)
        for cell in spellings(column, seen.get(column.name, ())):
            if code(cell, described, None) != category_code(column, no_data, cell):
                raise Disagreement(f"the edge runner misreads {cell!r} in {column.name!r}")


def write(model: Path) -> Path:
    """Writes the runner beside `model`, and returns its path."""
    with atomic(model.with_name(NAME), overwrite=True) as draft:
        draft.write_bytes(_SOURCE.read_bytes())
    return model.with_name(NAME)
