"""The trained models. `index.json` holds a summary of each, and the checksums of its files."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pu_keras.errors import PUError, check_choice
from pu_keras.zoo import content


def index() -> dict[str, Any]:
    return dict(json.loads((content.MODELS / "index.json").read_bytes())["models"])


def checked(name: str, part: str) -> Path:
    """The path of a model's file or folder, whose every file has its listed checksum."""
    having = {
        model: files
        for model, entry in index().items()
        if (files := {f: s for f, s in entry["sha256"].items() if f.split("/")[0] == part})
    }
    check_choice("name", name, having)
    for file, checksum in having[name].items():
        path = content.MODELS / name / file
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
            raise PUError(f"{path} is missing or fails its checksum. Install pu-keras again.")
    return content.MODELS / name / part
