"""Replaces the model in a folder in one step, and leaves the folder's other files alone.

The new files are written to a hidden draft inside the folder and flushed to disk. Renaming the
draft is the one step. Whoever opens the folder next moves its files into place, so a power cut
leaves either the old model or the new one.
"""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from pu_keras.classifier import manifest
from pu_keras.classifier.manifest import MANIFEST, NEXT, READER_FILES
from pu_keras.classifier.overwriting import holds_verdicts
from pu_keras.utils import progress
from pu_keras.utils.commands import free_name
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import flush, share_like, writing

_DRAFT = ".draft-"


def replace_model(folder: Path, write: Callable[[Path], None]) -> None:
    """Replaces the model in `folder` by the files that `write` puts into an empty folder."""
    with writing(folder):
        draft = Path(tempfile.mkdtemp(prefix=_DRAFT, dir=folder))
        try:
            write(draft)
            for path in (*draft.iterdir(), draft):
                share_like(folder, path)
                flush(path)
            manifest.finish_replacing(folder)
            _keep_edited_files(folder)
            draft.rename(folder / NEXT)
            flush(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        manifest.finish_replacing(folder)


def clear_drafts(folder: Path) -> None:
    """Removes what killed runs left. No other run may be writing a model to `folder`."""
    for draft in folder.glob(f"{_DRAFT}*"):
        shutil.rmtree(draft, ignore_errors=True)


def _keep_edited_files(folder: Path) -> None:
    """Copies a report or a ranking that somebody has edited to a name of its own."""
    try:
        saved = manifest.read(folder)["reader_sha256"] if (folder / MANIFEST).exists() else {}
    except PUError:
        saved = None  # as in format 1, which has no checksums of these files
    for path in filter(Path.is_file, (folder / name for name in READER_FILES)):
        if holds_verdicts(path) if saved is None else manifest.digest(path) != saved.get(path.name):
            copy = shutil.copy(path, free_name(path.with_stem(f"{path.stem}-edited")))
            progress.say(f"{path} has been edited, so it is kept as {copy}.")
