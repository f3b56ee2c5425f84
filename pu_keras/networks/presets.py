"""Reaches keras-hub and the files of a preset, and says clearly why one can't be had."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pu_keras.utils.errors import PUError, needs_extra

_HUGGING_FACE = "hf://"


class BackboneUnavailable(PUError):
    """keras-hub is missing, or the weights could not be loaded."""


def import_keras_hub() -> Any:
    """Imports keras-hub, which also registers its layers for loading."""
    try:
        import keras_hub
    except ImportError as error:
        raise BackboneUnavailable(
            needs_extra("A pretrained backbone", "pretrained", error)
        ) from error
    return keras_hub


@contextmanager
def loading(name: str) -> Iterator[str]:
    """Yields `name` as keras-hub takes it, and turns a failure to load it into a clear error."""
    local = Path(name).is_dir()
    try:
        if name.startswith(_HUGGING_FACE):
            _download(name, "config.json")  # keras-hub takes a failed download for a missing file
        yield str(Path(name).resolve()) if local else name
    except Exception as error:  # each hub's client has its own errors
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        if isinstance(error, OSError) and not local:
            raise BackboneUnavailable(
                f"The download of the backbone {name!r} failed. Check the network and the name, "
                f"or give a folder that holds the backbone. The hub's client said: {reason}."
            ) from error
        raise BackboneUnavailable(
            f"The backbone {name!r} could not be loaded: {reason}."
        ) from error


def file(preset: str, name: str) -> Path | None:
    """A file of a preset that lies in a folder or on Hugging Face, if it has that file."""
    if not preset.startswith(_HUGGING_FACE):
        return Path(preset, name) if Path(preset, name).is_file() else None
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return _download(preset, name)
    except EntryNotFoundError:
        return None


def settings(preset: str, name: str) -> dict[str, Any]:
    """The content of one of a preset's JSON files, or nothing if it lacks the file."""
    path = file(preset, name)
    return json.loads(path.read_bytes()) if path else {}


def _download(preset: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(preset.removeprefix(_HUGGING_FACE), name))
