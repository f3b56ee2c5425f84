"""Versioned `.npz` files of arrays and JSON, for checkpoints. Nothing in them is pickled."""

import json
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.utils.errors import PUError, check_version
from pu_keras.utils.files import atomic

FORMAT_VERSION = 1


def write(path: Path, arrays: Sequence[np.ndarray], **facts: Any) -> None:
    """Replaces the file at `path` atomically."""
    header = json.dumps({"format_version": FORMAT_VERSION, "arrays": len(arrays), **facts})
    with atomic(path, overwrite=True) as draft, draft.open("wb") as file:
        np.savez(file, *arrays, header=np.array(header))


def read(path: Path) -> tuple[list[np.ndarray], dict[str, Any]]:
    """The arrays and the facts that `write` stored."""
    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
            facts = dict(json.loads(str(file["header"])))
            arrays = [file[name] for name in file.files if name != "header"]
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise PUError(
            f"{path} is damaged, or is not a checkpoint. Move it away to start afresh."
        ) from error
    check_version(path, facts.get("format_version"), FORMAT_VERSION)
    return arrays, facts
