"""The JSON file that describes an export's input."""

import json
from pathlib import Path
from typing import Any

from pu_keras.export.exportable import Exportable
from pu_keras.inputs.raw import INPUT

FORMAT_VERSION = 2
"""Version 2 adds named inputs and text. Other exports stay at 1, so older runners take them."""


def write(classifier: Exportable, path: Path, details: dict[str, Any]) -> None:
    """Writes what a caller needs to know, with the `details` of one format."""
    tensors = classifier.spec.tensors
    dtype = {"dtype": tensors[INPUT].dtype} if INPUT in tensors else {}
    is_numbers = list(tensors) == [INPUT] and tensors[INPUT].dtype != "string"
    content = {
        "format_version": 1 if is_numbers else FORMAT_VERSION,
        "prior": classifier.prior,
        "threshold": classifier.threshold,
        **details,
        "input": {**dtype, **classifier.spec.to_json()},
    }
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")
