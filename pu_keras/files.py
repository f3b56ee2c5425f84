"""Atomic output: a file or folder appears whole or not at all, and replaces nothing unasked."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pu_keras.errors import PUError

PathLike = str | os.PathLike[str]


def check_free(path: PathLike, overwrite: bool, *, folder: bool = False) -> Path:
    """Refuses an output path that is taken or can't be written. An empty folder is free."""
    path = Path(path)
    if path.exists():
        if path.is_dir() != folder:
            found, wanted = ("a file", "a folder") if folder else ("a folder", "a file")
            raise PUError(f"The output must be {wanted}, but {path} is {found}.")
        if not overwrite and not (folder and not any(path.iterdir())):
            raise PUError(
                f"{path} already exists. Choose another path, or replace it with "
                "--overwrite (overwrite=True in Python)."
            )
    parent = next(p for p in path.absolute().parents if p.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise PUError(f"Can't write {path}: {parent} is not a folder that you may write to.")
    return path


@contextmanager
def atomic(path: PathLike, overwrite: bool = False, *, folder: bool = False) -> Iterator[Path]:
    """Yields a scratch path, which moves to `path` if the block ends without an error."""
    path = check_free(path, overwrite, folder=folder).resolve()
    created = [parent for parent in path.parents if not parent.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name[:40]}.", dir=path.parent))
    draft, old = scratch / "new" / path.name, scratch / "old"
    (draft if folder else draft.parent).mkdir(parents=True)
    try:
        yield draft
        check_free(path, overwrite, folder=folder)
        if folder and path.exists():
            path.rename(old)
        if not folder:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(scratch, ignore_errors=True)
        for parent in created:
            if not any(parent.iterdir()):
                parent.rmdir()
