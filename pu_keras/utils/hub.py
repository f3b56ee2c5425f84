"""Brings the files of a pretrained network from Hugging Face into a local folder.

Everything else reads that folder, so a file that isn't there is one that the network doesn't have,
and never one whose download failed.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.shipped import zoo_networks

HUGGING_FACE = "hf://"
_NEEDED = ("*.json", "*.txt", "*.model", "model*.safetensors", "*.weights.h5", "assets/*")
"""Settings, vocabularies and weights, without the copies of the weights for other libraries."""


class BackboneUnavailable(PUError):
    """The `pretrained` extra is missing, or the weights could not be loaded."""


def has_light_runtime() -> bool:
    """Whether the part of the `pretrained` extra that runs encoders without Keras is installed."""
    return all(map(find_spec, ("huggingface_hub", "onnx", "onnxruntime", "regex", "safetensors")))


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turns a failure to download or read the backbone `name` into a clear error."""
    try:
        yield
    except BackboneUnavailable:
        raise
    except Exception as error:  # each hub's client has its own errors
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        local = Path(name).is_dir() or name.startswith(HUGGING_FACE)
        if isinstance(error, OSError) and not local:
            raise _download_failed(name, error) from error
        raise BackboneUnavailable(
            f"The backbone {name!r} could not be loaded: {reason}."
            + ("" if name.startswith(HUGGING_FACE) else f" {backbone_forms()}")
        ) from error


def backbone_forms() -> str:
    """Sentences on what may be given as a backbone."""
    return (
        "Images and text take a keras-hub preset or its folder. Images and arrays take a Keras "
        "model such as `classifier.network`, its .keras file, or one of the zoo's: "
        f"{', '.join(zoo_networks())}."
    )


def local_folder(name: str) -> Path | None:
    """The folder that holds all files of `name`, if this machine has one. It uses no network."""
    if not name.startswith(HUGGING_FACE):
        return Path(name).resolve() if Path(name).is_dir() else None
    try:
        return _snapshot(name, offline=True)
    except BackboneUnavailable:
        return None


def folder(name: str) -> Path | None:
    """The same, after a download if one is needed. It is None for the name of another hub."""
    found = local_folder(name)
    return _snapshot(name, offline=False) if not found and name.startswith(HUGGING_FACE) else found


def settings(preset: str | Path, name: str) -> Any:
    """The content of a JSON file in the folder `preset`, or an empty dict if it lacks the file."""
    path = Path(preset, name)
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _snapshot(name: str, offline: bool) -> Path:
    """Fetches the repository's list of files, and then each needed file on it."""
    from huggingface_hub import get_cached_repo_tree, hf_hub_download, snapshot_download

    repository = name.removeprefix(HUGGING_FACE)
    options: dict[str, Any] = {"local_files_only": offline, "tqdm_class": _bar(shown=False)}
    try:
        found = Path(snapshot_download(repository, allow_patterns="config.json", **options))
        options |= {"revision": found.name, "tqdm_class": _bar(shown=progress.is_verbose())}
        for file in get_cached_repo_tree(repository, revision=found.name):
            if any(fnmatch(file.path, pattern) for pattern in _NEEDED):
                hf_hub_download(repository, file.path, **options)
    except Exception as error:  # the client's errors have no common base
        raise _download_failed(name, error) from error
    return found


def _bar(shown: bool) -> Any:
    """A class of progress bars, for downloads that last over a second."""

    class Bar(progress.tqdm):
        def __init__(self, *args: Any, **kwargs: Any):
            super().__init__(*args, **kwargs | {"disable": not shown, "delay": 1})

    return Bar


def _download_failed(name: str, error: Exception) -> BackboneUnavailable:
    reason = str(error).strip().partition("\n")[0].rstrip(".")
    return BackboneUnavailable(
        f"The download of the backbone {name!r} failed. Check the network and the name, "
        f"or give a folder that holds the backbone. The hub's client said: {reason}."
    )
