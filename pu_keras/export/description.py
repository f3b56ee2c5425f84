"""The names in an export, and the JSON file that describes its input."""

import json
import keyword
import re
import unicodedata
from pathlib import Path
from typing import Any

from pu_keras.export.product import Product
from pu_keras.inputs.spec import InputSpec

FORMAT_VERSION = 1
SIGNATURE = "serving_default"
BYTES_SIGNATURE, BYTES_INPUT = "serving_bytes", "image_bytes"


def takes_bytes(spec: InputSpec) -> bool:
    """Whether image files can be brought to this input."""
    return spec.kind == "image" and spec.shape[2] in (1, 3)


def tensor_names(spec: InputSpec) -> list[str]:
    """Each column's name in a SavedModel: its own where that is legal, else one close to it.

    TensorFlow passes inputs as keyword arguments, and tells them apart regardless of case.
    """
    wanted = [_legal(column.name) for column in spec.columns]
    names, taken = [""] * len(wanted), set()
    for i in sorted(range(len(wanted)), key=lambda i: wanted[i] != spec.columns[i].name):
        name = wanted[i]
        while name.lower() in taken:
            name += f"_{i + 1}"
        names[i] = name
        taken.add(name.lower())
    return names


def _legal(name: str) -> str:
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    name = re.sub(r"[^A-Za-z0-9_]", "_", "".join(letters))
    if not name[:1].isalpha():
        return f"column_{name}"
    return f"{name}_" if keyword.iskeyword(name) or name == "self" else name


def write(product: Product, path: Path, details: dict[str, Any]) -> None:
    """Writes what a caller needs to know, with the `details` of one format."""
    content = {
        "format_version": FORMAT_VERSION,
        "prior": product.prior,
        "threshold": product.threshold,
        **details,
        "input": {"dtype": product.spec.dtype, **product.spec.to_json()},
    }
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")
