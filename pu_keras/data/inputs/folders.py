"""Finds the input files in a user's folder."""

import os
from pathlib import Path

from pu_keras.data.tables.cells import listing
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike


def list_files(folder: PathLike, suffixes: tuple[str, ...], what: str) -> list[Path]:
    """Returns the files with one of the lower-case `suffixes` at any depth of a folder, sorted.

    Messages call them `what`, such as "text files". Hidden and other files are skipped, and named.
    """
    folder = Path(folder)
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise PUError(f"{folder} {problem}. A folder of {what} is needed.")

    def refuse(error: OSError) -> None:
        raise PUError(f"Can't read {error.filename}: {error.strerror}.")

    found: list[Path] = []
    strays, visited = [], set()
    for root, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(root)
        if (real := here.resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        hidden = [name for name in folders if name.startswith(".") or name == "__MACOSX"]
        folders[:] = sorted(set(folders) - set(hidden))
        strays += [here / name for name in hidden]
        for name in files:
            wanted = name.lower().endswith(suffixes) and not name.startswith(".")
            (found if wanted else strays).append(here / name)
    skipped = listing([file_name(path, folder) for path in sorted(strays)], 5)
    if not found:
        raise PUError(f"{folder} holds no {what}." + f" It holds {skipped}." * bool(strays))
    if strays:
        progress.say(f"{folder}: skipped what is hidden or is not among {what}: {skipped}.")
    return sorted(found, key=lambda path: path.parts)


def file_name(path: Path, root: Path | None) -> str:
    """Returns a path from `root` on, as text that can be written to any output."""
    name = (path.relative_to(root) if root else path).as_posix()
    return os.fsencode(name).decode(errors="backslashreplace")
