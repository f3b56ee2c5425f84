"""The folder in which an unfinished run keeps its checkpoints."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.backends import backend
from pu_keras.data.pudata import PUData
from pu_keras.methods import replicas
from pu_keras.training.output import Output
from pu_keras.utils import archive, progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import share_like
from pu_keras.version import __version__

RUN = "run.npz"


@contextmanager
def workspace(
    output: Output, data: PUData, settings: dict[str, Any], strategy: backend.Strategy = None
) -> Iterator[Path | None]:
    """Yields the folder for checkpoints, if there is one, and removes it when the block succeeds.

    A folder left by a run with the same data and settings is kept, so the run goes on from it. Of
    several workers, which must agree on the run, only the chief touches the folder.
    """
    run, folder = described(data, settings), output.checkpoints

    def begin() -> replicas.Stored:
        output.check()
        if folder is not None:
            _open(folder, run, output.overwrite)
        return [], run | {"out": folder is None}

    chief = replicas.from_chief(strategy, begin)[1]
    own = run | {"out": folder is None}
    if other := [name for name in own if chief.get(name) != own[name]]:
        raise PUError(
            f"Every worker must train with the chief's {other[0]}, but this one's differs."
        )
    if folder is None or not replicas.is_chief(strategy):
        yield folder
        return
    try:
        yield folder
    except PUError:
        if [path.name for path in folder.iterdir()] == [RUN]:  # nothing to resume from
            shutil.rmtree(folder)
        raise
    shutil.rmtree(folder)


def described(data: PUData, settings: dict[str, Any]) -> dict[str, Any]:
    """A checksum of the data, and the settings, in the form that they have after being stored."""
    return dict(json.loads(json.dumps({"data": _digest(data), **settings}, default=str)))


def _open(folder: Path, run: dict[str, Any], overwrite: bool) -> None:
    if (folder / RUN).exists():
        _resume_or_clear(folder, run, overwrite)
    elif folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise PUError(f"{folder} is needed for checkpoints, but holds something else. Move it.")
    archive.write(folder / RUN, [], run=run, release=__version__)
    share_like(folder.parent, folder)


def _resume_or_clear(folder: Path, run: dict[str, Any], overwrite: bool) -> None:
    stored: dict[str, Any] = {"run": {}, "release": __version__}
    with suppress(PUError if overwrite else ()):  # type: ignore[arg-type]
        stored = archive.read(folder / RUN)[1]
    changed = [name for name in run if run[name] != stored["run"].get(name)]
    if stored.get("release") != __version__:
        progress.say(f"{folder} holds an unfinished run of another release, so this starts over.")
        shutil.rmtree(folder)
    elif not changed:
        progress.say(f"Going on with the unfinished run in {folder}.")
    elif overwrite:
        shutil.rmtree(folder)
    else:
        raise PUError(
            f"{folder} holds an unfinished run with another {' and '.join(changed)}. Repeat that "
            "run to finish it, or discard it with --overwrite (overwrite=True in Python)."
        )


def _digest(data: PUData) -> str:
    digest = hashlib.sha256(data.scenario.encode())
    for values in (data.contents, data.labeled, data.groups, data.times):
        digest.update(b"" if values is None else np.ascontiguousarray(values).data)
    digest.update(data.negative_index.tobytes())
    return digest.hexdigest()
