"""What `overwrite` never replaces: an input, a filled sheet, or a folder of the user's own."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pu_keras.classifier.manifest import MANIFEST, MODEL_FILES, READER_FILES, SCORER
from pu_keras.data.inputs.kind import is_path
from pu_keras.data.tables.cells import original_text
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.sources import open_table
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike, check_free

VERDICT, LEDGER = "verdict", "ledger.sqlite"
_NO_ROWS = (".csv", ".xlsx", ".html", ".tflite", ".json")
"""A folder of images or documents is read without such files, so outputs may lie in it."""


def check_file(path: PathLike, overwrite: bool, *inputs: Any) -> Path:
    """Refuses an output file that is taken, holds verdicts or is one of the `inputs`."""
    path = Path(path)
    if path.is_file():
        _check_no_input(path, inputs)
        own = (MANIFEST, LEDGER, *MODEL_FILES, *READER_FILES)
        of_rows = path.parent.name == "rows" and is_model_folder(path.parent.parent)
        if of_rows or (path.name in own and is_model_folder(path.parent)):
            raise PUError(f"{path} belongs to a model folder. Choose another path.")
        if holds_verdicts(path):
            raise PUError(f"{path} holds verdicts, which would be lost. Choose another path.")
    return check_free(path, overwrite)


def check_target(path: PathLike, overwrite: bool) -> Path:
    """Refuses a place for a model folder, unless it is free or `overwrite` finds a model there."""
    path = Path(path)
    if path.resolve() == Path.cwd().resolve():
        raise PUError(f"The model folder must not be the current folder. Received: {path}")
    if overwrite and is_model_folder(path):
        return path
    check_free(path, overwrite, folder=True)
    if others := sorted(file.name for file in path.glob("*")):
        raise PUError(
            f"{path} is no model folder, and holds {', '.join(others[:3])}. Choose another path."
        )
    return path


def is_model_folder(path: Path) -> bool:
    """Whether pu-keras wrote the folder, even if its model is damaged or not trained yet."""
    return (path / LEDGER).is_file() or ((path / MANIFEST).is_file() and (path / SCORER).is_file())


def holds_verdicts(path: Path) -> bool:
    """Whether a file is a table with anything in a column of verdicts, or a damaged such one."""
    has_column = False
    with suppress(PUError), progress.verbosity(False):
        table = open_table(path, TableOptions(), [VERDICT], stream=True)
        if (column := table.find(VERDICT)) is None:
            return False
        has_column = True
        return any((original_text(chunk.columns[column]) != "").any() for chunk in table.chunks())
    return has_column


def _check_no_input(path: Path, inputs: tuple[Any, ...]) -> None:
    for source in (Path(each).resolve() for each in inputs if is_path(each)):
        among_rows = source in path.resolve().parents and path.suffix.lower() not in _NO_ROWS
        if source.exists() and (path.samefile(source) or among_rows):
            raise PUError(
                f"The output must not be the input, which it would destroy. Received: {path}"
            )
