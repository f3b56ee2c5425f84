"""What `overwrite` never replaces: an input, a filled sheet, a user's own file or a review."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pu_keras.classifier import manifest
from pu_keras.classifier.manifest import HELD_OUT, MANIFEST, MODEL_FILES, READER_FILES, SCORER
from pu_keras.data.inputs.kind import is_path
from pu_keras.data.tables.cells import original_text
from pu_keras.data.tables.options import TableOptions
from pu_keras.data.tables.sources import open_table
from pu_keras.ledger import events as ledger
from pu_keras.utils import progress
from pu_keras.utils.commands import shown
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike, check_free

VERDICT = "verdict"
_LEDGER_FILES = (ledger.LEDGER, f"{ledger.LEDGER}-journal")
_SAVED = (MANIFEST, *MODEL_FILES, *READER_FILES, *_LEDGER_FILES)
_NO_ROWS = (".csv", ".xlsx", ".html", ".tflite", ".json")
"""A folder of images or documents is read without such files, so outputs may lie in it."""

Origin = dict[str, Any] | None


def check_file(path: PathLike, overwrite: bool, origin: Origin, *inputs: Any) -> Path:
    """Refuses a file that is taken, or is one of the `inputs` or of a classifier's `origin`."""
    path = Path(path)
    if path.is_file():
        _check_no_input(path, origin, *inputs)
        if path.name in _SAVED and path.with_name(MANIFEST).exists():
            raise PUError(f"{path} belongs to a model folder. Choose another path.")
        if _holds_verdicts(path):
            raise PUError(f"{path} holds verdicts, which would be lost. Choose another path.")
    return check_free(path, overwrite)


def check_target(path: PathLike, overwrite: bool, also: tuple[str, ...] = ()) -> None:
    """Refuses a place that is taken. `overwrite` replaces a model folder, never a user's work."""
    path = check_free(path, overwrite, folder=True)
    if path.resolve() == Path.cwd().resolve():
        raise PUError(f"The model folder must not be the current folder. Received: {path}")
    ours = {*_own_files(path), ".DS_Store", *also}
    others = sorted(file.name for file in path.glob("*") if file.name not in ours)
    if others:
        raise PUError(
            f"{path} holds {', '.join(others[:3])}, which pu-keras didn't save there or which "
            "changed since. Replacing the folder would lose that. Move it, or choose another path."
        )


def check_successor(path: PathLike, overwrite: bool, origin: Origin) -> bool:
    """`check_target` for a classifier of this `origin`, which must keep the folder's verdicts.

    Returns whether it goes on with the folder's search.
    """
    check_target(path, overwrite)
    _check_no_input(Path(path), origin)
    earlier: dict[str, Any] = {"origin": None, "basis": None}
    with suppress(PUError):
        earlier = manifest.read(Path(path))
    old, new = earlier["origin"] or {}, origin or {}
    goes_on = "search" in old and old["search"] == new.get("search")
    if ledger.has_answers(ledger.read(Path(path))):
        if goes_on:
            return True
        raise PUError(
            f"The ledger of {path} holds verdicts, so replacing the folder by a private one or by "
            "a model of other rows or labels would drop a review. Choose another path. To train "
            f"it again, run `{shown('update', Path(path))}`."
        )
    if "verdicts" in old:
        lost = any(new.get("verdicts", {}).get(draw, 0) < n for draw, n in old["verdicts"].items())
    else:  # the folder only counted them, together with the known negatives
        lost = earlier["basis"] == "review" and new.get("known", 0) < old.get("known", 1)
    if lost:
        raise PUError(
            f"{path} rests on verdicts that this run lacks, so replacing it would drop a review. "
            "Give all of its sheets as --verdicts (`verdicts` in Python), or choose another path."
        )
    return goes_on


def _check_no_input(path: Path, origin: Origin, *others: Any) -> None:
    origin = origin or {}
    listed = origin.get("options", {}).get("positive_ids")
    sources = [*origin.get("sources", {}).values(), *origin.get("sheets", []), listed, *others]
    place = path.resolve()
    for source in (Path(s).resolve() for s in sources if is_path(s) and Path(s).exists()):
        one_of_its_rows = path.is_file() and path.suffix.lower() not in _NO_ROWS
        if (
            (path.exists() and path.samefile(source))
            or place in source.parents
            or (source in place.parents and one_of_its_rows)
        ):
            raise PUError(
                f"The output must not be the input, which it would destroy. Received: {path}"
            )


def _holds_verdicts(path: Path) -> bool:
    """Whether a file is a table with anything in a column of verdicts, or a damaged such one."""
    has_column = False
    with suppress(PUError), progress.verbosity(False):
        table = open_table(path, TableOptions(), [VERDICT], stream=True)
        if (column := table.find(VERDICT)) is None:
            return False
        has_column = True
        return any((original_text(chunk.columns[column]) != "").any() for chunk in table.chunks())
    return has_column


def _own_files(folder: Path) -> list[str]:
    """The names in `folder` that belong to a saved classifier. A name alone doesn't prove that."""
    try:
        saved = manifest.read(folder)["reader_sha256"]
    except PUError:
        saved = None
        if not ((folder / SCORER).exists() and (folder / HELD_OUT).exists()):
            return []
    found = [name for name in READER_FILES if (folder / name).is_file()]
    if saved is None:  # the folder is damaged, or of format 1
        same = [name for name in found if not _holds_verdicts(folder / name)]
    else:
        same = [name for name in found if manifest.digest(folder / name) == saved.get(name)]
    return [MANIFEST, *MODEL_FILES, *_LEDGER_FILES, *same]
