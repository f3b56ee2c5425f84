"""The JSON file that describes an export's input."""

import json
from pathlib import Path
from typing import Any

from pu_keras.data.inputs.raw import INPUT
from pu_keras.export.exportable import Exportable

FORMAT_VERSION = 3
"""It added keys. A description without any says 2, so that runners on devices still read it."""


def write(classifier: Exportable, path: Path, details: dict[str, Any]) -> None:
    path.write_text(text(classifier, details), encoding="utf-8")


def text(classifier: Exportable, details: dict[str, Any]) -> str:
    """What a caller needs to know, with the `details` of one format."""
    tensors = classifier.spec.tensors
    dtype = {"dtype": tensors[INPUT].dtype} if INPUT in tensors else {}
    spec = classifier.spec.to_json()
    keyed = any(column["keyed"] for column in spec.get("columns", ()))
    content = {
        "format_version": FORMAT_VERSION if keyed else 2,
        "prior": classifier.prior,
        "threshold": classifier.threshold,
        **details,
        "input": {**dtype, **spec},
    }
    return json.dumps(content, indent=2, allow_nan=False) + "\n"
