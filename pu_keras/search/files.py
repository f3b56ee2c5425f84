"""Reads a search's rows again from its files, with any that are added."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pu_keras.data.inputs.kind import ADDED, is_added, is_path
from pu_keras.data.pudata import PUData
from pu_keras.ledger.roster import GONE, Roster
from pu_keras.search.state import State
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike


def read_rows(state: State, given: Sequence[PathLike] = ()) -> PUData:
    """The data of the search's files and of the `given` ones.

    One that has the name of a file that is gone takes its place. One that is among the search's
    files already is only read again.
    """
    origin, paths = state.origin, [_existing(each) for each in given]
    if not origin.get("sources") or not all(origin["sources"].values()):
        raise PUError(
            f"{state.folder} doesn't know its training files. In Python, pass its PUData as in "
            "pu.Search(folder, data=data). Or train again from files, with --overwrite."
        )
    files, options = dict(origin["sources"]), dict(origin["options"])

    needed = [str(file) for file in (*files.values(), options.get("positive_ids")) if is_path(file)]
    names = {path.name for path in paths}
    if gone := [file for file in needed if not (Path(file).exists() or Path(file).name in names)]:
        raise PUError(
            f"This search has rows in {' and '.join(gone)}, which no longer "
            f"exist{'s' * (len(gone) == 1)}. Put each file back, or give its new place to the "
            "command update as --data."
        )

    def found(file: str) -> str:
        if Path(file).exists() or not (moved := [p for p in paths if p.name == Path(file).name]):
            return file
        paths.remove(moved[0])
        return str(moved[0])

    files = {role: found(file) for role, file in files.items()}
    if is_path(options.get("positive_ids")):
        options["positive_ids"] = found(options["positive_ids"])
    new, again = list(dict.fromkeys(paths)), []
    for path in new:
        if any(path.samefile(file) for file in files.values()):
            again.append(path)
        else:
            files[f"{ADDED} {1 + sum(map(is_added, files))}"] = str(path)
    data = PUData.read(files, origin["scenario"], **options)
    if again and data.digest == origin["digest"] and data.n_positive == _labeled(state, data):
        raise PUError(
            f"{again[0]} adds nothing: it is one of the search's files, and is unchanged."
        )
    return data


def check_rows(state: State, data: PUData) -> None:
    """Refuses `data` that lacks rows of the search, or that has others in their places."""
    origin, new = state.origin, Roster.of(data.without_copies())
    if state.stored is None or data.digest == origin["digest"]:
        return
    old = state.stored.roster
    if old.ids is not None and new.ids is not None:
        lacking = np.count_nonzero(new.find(old.numbers, old.ids) == GONE)
        problem = f"lack {lacking:,} of its rows" if lacking else ""
    else:
        same = hashlib.sha256(data.contents[: origin["rows"]].tobytes()).hexdigest()
        problem = "" if same == origin["digest"] else "have changed, and the rows have no ids"
    if problem:
        files = ", ".join((data.origin or {}).get("sources", {"": "`data`"}).values())
        raise PUError(
            f"The inputs of the search in {state.folder} ({files}) {problem}. Put the earlier "
            "file back, and give new rows under another name."
        )


def _labeled(state: State, data: PUData) -> int:
    """How many rows had a label in the last training's data."""
    return data.n_positive if state.stored is None else int(state.stored.roster.labeled.sum())


def _existing(path: PathLike) -> Path:
    if not is_path(path):
        raise PUError(f"`data` must be files or folders. Received: {type(path).__name__}")
    if not Path(path).exists():
        raise PUError(f"{path} does not exist.")
    return Path(path).absolute()
