"""Atomic output: a file or folder appears whole or not at all, and replaces nothing unasked."""

import errno
import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from pu_keras.utils.errors import PUError

PathLike = str | os.PathLike[str]

_NEW, _OLD, _LOCK = "new", "old", "lock"


def check_free(path: PathLike, overwrite: bool, *, folder: bool = False) -> Path:
    """Refuses an output path that is taken or can't be written. An empty folder is free."""
    path = Path(path)
    recover(path)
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
    try:
        with writing(path), _scratch_beside(path) as scratch:
            draft = scratch / _NEW / path.name
            (draft if folder else draft.parent).mkdir(parents=True)
            yield draft
            for written in (*draft.rglob("*"), draft):
                flush(written)
            check_free(path, overwrite, folder=folder)
            if folder and path.exists():
                path.rename(scratch / _OLD)
            draft.replace(path)
            flush(path.parent)
    finally:
        for parent in created:
            with suppress(OSError):  # it is not empty
                parent.rmdir()


def flush(path: Path) -> None:
    """Waits until a file, or a folder's list of names, is on the disk."""
    if path.is_dir() and os.name == "nt":  # where a folder can't be opened
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # whose fsync stops at the drive's cache
            import fcntl

            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def share_like(folder: Path, path: Path) -> None:
    """Lets whoever may read or write in `folder` do the same with a new file or folder in it."""
    status = folder.stat()
    with suppress(OSError, AttributeError):  # not every file system has groups and modes
        if path.stat().st_gid != status.st_gid:
            os.chown(path, -1, status.st_gid)
    with suppress(OSError):
        path.chmod(status.st_mode & (0o2777 if path.is_dir() else 0o666))


@contextmanager
def writing(place: PathLike) -> Iterator[None]:
    """Names the `place` in an error that comes without a path, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        disk_is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        if str(error).startswith("Can't write") or not (disk_is_full or error.filename is None):
            raise
        named = OSError(f"Can't write {place}: {error.strerror or error}.")
        named.errno = error.errno
        raise named from error


def recover(path: PathLike) -> None:
    """Clears away what a killed run left beside `path`, and puts back what it was replacing."""
    path = Path(path).resolve()
    for scratch in path.parent.glob(glob.escape(_scratch_prefix(path)) + "?" * 8):
        with suppress(OSError):  # it is still in use, or is not a folder that we may change
            found = {entry.name for entry in scratch.iterdir()} - {_LOCK}
            drafts = {entry.name for entry in scratch.glob(f"{_NEW}/*")}
            if found and found <= {_NEW, _OLD} and drafts <= {path.name}:
                with _lock(scratch):
                    pass
                _clear(scratch, path)


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    """Yields a hidden folder, with a lock that tells other runs that it is in use."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=_scratch_prefix(path), dir=path.parent))
    try:
        with _lock(scratch):
            yield scratch
    finally:
        _clear(scratch, path)


def _scratch_prefix(path: Path) -> str:
    return f".{path.name[:40]}."


def _lock(scratch: Path) -> AbstractContextManager[object]:
    """A lock that ends with its process. Taking one that is held raises a `TimeoutError`."""
    from filelock import FileLock

    return FileLock(scratch / _LOCK, timeout=0)


def _clear(scratch: Path, path: Path) -> None:
    # Once the draft has moved, the old folder may be half removed, and must not come back.
    if (scratch / _OLD).exists() and (scratch / _NEW / path.name).exists() and not path.exists():
        (scratch / _OLD).rename(path)
    shutil.rmtree(scratch, ignore_errors=True)
