"""Rows as a reviewer sees them, and the question that the reviewer is asked."""

import base64
import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.data.inputs.spec import Inputs, Shown
from pu_keras.data.inputs.table.originals import Originals

LONG_TEXT = 120
"""The page shows a longer cell as a document."""
PICTURE_SIDE = 512


def as_written(inputs: Inputs, index: np.ndarray, originals: Originals) -> list[Shown]:
    """The rows at `index`, with all their cells as they were written, if those are at hand."""
    rows = inputs.spec.show(inputs, index)
    for i, (row, cells) in enumerate(zip(rows, originals.cells(index), strict=True)):
        kept = {name: str(texts[index[i]]) for name, texts in inputs.kept.items()}
        cells = cells or kept | row.cells
        rows[i] = replace(row, cells={n: v for n, v in cells.items() if n not in row.documents})
    return rows


def question_of(origin: dict[str, Any]) -> str:
    """The user's question, or one with the names of the data and of its label if they have some."""
    options, files = (origin.get(key, {}) for key in ("options", "sources"))
    source = files.get("rows") or files.get("unlabeled")
    if asked := (origin.get("training") or {}).get("question"):
        return f"{Path(source).name}: {asked}" if source else str(asked)
    of = f" of {Path(source).name}" if source else ""
    if "label" in options:
        value = f" as {options['positive_value']}" if "positive_value" in options else ""
        return f"Is this row{of} a positive, like those marked{value} in “{options['label']}”?"
    known = options.get("positive_ids") or files.get("positive")
    like = f", like those in {Path(known).name}" if isinstance(known, str) else ""
    return f"Is this one{of} a positive{like}?"


def render_page(**values: Any) -> str:
    """The review page: with a `sheet` the one-file page, and otherwise the live one."""
    import jinja2

    loader = jinja2.PackageLoader("pu_keras.reviewing")
    return (
        jinja2.Environment(loader=loader, autoescape=True).get_template("page.html").render(values)
    )


def for_page(row: Shown, id_name: str | None) -> dict[str, Any]:
    cells = [(name, text) for name, text in row.cells.items() if name != id_name]
    return {
        "cells": [cell for cell in cells if len(cell[1]) <= LONG_TEXT],
        "documents": [*row.documents.items(), *(c for c in cells if len(c[1]) > LONG_TEXT)],
        "picture": None if row.picture is None else _data_url(row.picture),
    }


def _data_url(pixels: np.ndarray) -> str:
    from PIL import Image

    image = Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    form, file = ("png" if max(image.size) <= 96 else "jpeg"), io.BytesIO()
    image.save(file, form, quality=88)
    return f"data:image/{form};base64,{base64.b64encode(file.getvalue()).decode()}"
