"""Reaches keras-hub and the files of a preset, and says clearly why one can't be had."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pu_keras.utils import hub
from pu_keras.utils.errors import needs_extra
from pu_keras.utils.hub import BackboneUnavailable, settings

__all__ = ["BackboneUnavailable", "import_keras_hub", "loading", "settings"]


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
    """Yields `name` as keras-hub takes it, and turns a failure to load it into a clear error.

    A preset on Hugging Face is yielded as a complete local folder, because keras-hub takes a failed
    download of an optional file for a preset without that file.
    """
    with hub.loading(name):
        yield str(hub.folder(name) or name)
