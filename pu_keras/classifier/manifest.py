"""`classifier.json`, which describes a model folder and vouches for its other files."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pu_keras.data.inputs.registry import spec_from_json
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.estimates.labeling import Labeling
from pu_keras.migrations.folders import upgraded, upgraded_labeling
from pu_keras.utils import progress
from pu_keras.utils.commands import free_name, shown
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike, flush, recover

T = TypeVar("T")

FORMAT_VERSION = 4
MANIFEST, SCORER, HELD_OUT = "classifier.json", "scorer.keras", "held_out.npz"
PROFILE, SAMPLE, NAMED_SAMPLE = "profile.json", "sample.npy", "sample.npz"
REPORT, PAGE, HIDDEN = "report.json", "report.html", "hidden_positives.csv"

PROGRAM, TFLITE = "scorer.npz", "scorer.tflite"
SEEN = "seen_rows.npz"
ROW_FILES = (SAMPLE, NAMED_SAMPLE, SEEN)
"""These tell of training rows, and users may delete them."""
MODEL_FILES = (SCORER, PROGRAM, TFLITE, HELD_OUT, PROFILE, *ROW_FILES)
"""These must be as they were saved."""
READER_FILES = (REPORT, PAGE, HIDDEN)
"""These are for people, who may change them. The classifier works all the same."""
NEXT = ".next"
"""A whole new model, whose files are still to be moved into place. See `replacing`."""


def write(folder: Path, content: dict[str, Any]) -> None:
    """Writes the manifest, with the digests of the files that `folder` holds by now."""
    for key, names in (("sha256", MODEL_FILES), ("reader_sha256", READER_FILES)):
        content = content | {key: {n: digest(folder / n) for n in names if (folder / n).exists()}}
    manifest = {"format_version": FORMAT_VERSION, **content, "checksum": _checksum(content)}
    write_json(folder / MANIFEST, manifest)


def read(folder: Path) -> dict[str, Any]:
    """The manifest's content, in the form of the current version."""
    if not folder.exists():
        recover(folder)  # a run may have been killed while it replaced the folder
    finish_replacing(folder)
    if not (folder / MANIFEST).is_file() and (folder / "ledger.sqlite").is_file():
        raise PUError(
            f"{folder} holds a search, but no trained model yet. Once it has three positives, "
            f"train one with `{shown('update', folder)}`."
        )
    if not (folder / MANIFEST).is_file():
        reason = f"it has no {MANIFEST}" if folder.exists() else "it does not exist"
        raise PUError(f"{folder} is not a model folder: {reason}.")
    content = read_json(folder, MANIFEST)
    version = content.pop("format_version", None)
    if not isinstance(version, int) or version < 1:
        raise damaged(folder, f"{MANIFEST} has no valid format_version")
    if version > FORMAT_VERSION:
        raise PUError(
            f"{folder} has format version {version}, from a newer pu-keras. This one reads "
            f"versions up to {FORMAT_VERSION}. Upgrade pu-keras."
        )
    if content.pop("checksum", None) != _checksum(content):
        raise damaged(folder, f"{MANIFEST} has changed since it was saved")
    return upgraded(content, version)


def finish_replacing(folder: Path) -> None:
    """Moves the files of a new model into place, if one is waiting. Several may do this at once."""
    new = folder / NEXT
    if not new.is_dir():
        return
    with suppress(FileNotFoundError):  # then another process has finished
        content = json.loads((new / MANIFEST).read_bytes())
        for name in (*MODEL_FILES, *READER_FILES):
            with suppress(FileNotFoundError):
                if name in content["sha256"] | content["reader_sha256"]:
                    _move(new / name, folder / name)
                else:
                    (folder / name).unlink()
        (new / MANIFEST).replace(folder / MANIFEST)
        flush(folder)
    with suppress(OSError):
        new.rmdir()


def _move(new: Path, old: Path) -> None:
    """On Windows, a ranking that is open in Excel can't be replaced. The model is saved anyway."""
    try:
        new.replace(old)
    except PermissionError:
        if old.name not in READER_FILES:
            raise
        other = new.rename(free_name(old))
        progress.say(f"Warning: {old} is open in another program, so the new one is {other}.")


def read_whole(folder: Path, read_files: Callable[[dict[str, Any]], T]) -> T:
    """Calls `read_files` with the manifest's content, and again if a new model came meanwhile."""
    while True:
        content = read(folder)
        try:
            check_files(folder, content)
            found = read_files(content)
        except (PUError, OSError):
            if read(folder) == content:
                raise
        else:
            if read(folder) == content:
                return found


def check_files(folder: Path, content: dict[str, Any]) -> None:
    """Refuses a folder whose model files aren't those that the manifest's `content` vouches for."""
    for name, saved in content["sha256"].items():
        path = folder / name
        if (path.exists() or name not in ROW_FILES) and not (
            path.is_file() and digest(path) == saved
        ):
            raise damaged(folder, f"{name} is missing or has changed since it was saved")


def read_labeling(folder: Path, content: dict[str, Any]) -> Labeling:
    with np.load(folder / HELD_OUT, allow_pickle=False) as arrays:
        return Labeling.from_stored(*upgraded_labeling(content["labeling"], dict(arrays)))


def read_spec(folder: PathLike) -> InputSpec:
    """What the classifier in `folder` reads."""
    return spec_from_json(read(Path(folder))["input"])


def read_json(folder: Path, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / name).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise damaged(folder, f"{name} is not a JSON object") from error


def write_json(path: Path, value: dict[str, Any], indent: int | None = 2) -> None:
    path.write_text(json.dumps(value, indent=indent, allow_nan=False) + "\n", encoding="utf-8")


def damaged(folder: Path, reason: str) -> PUError:
    return PUError(f"The model folder {folder} is damaged: {reason}. Restore it, or train again.")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
