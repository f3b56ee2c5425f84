"""A row as JSON for a page's script: whole as a *card*, or in short as a line of a list."""

import base64
import io
import re
from typing import Any
from urllib.parse import quote

import numpy as np

from pu_keras.data.inputs.spec import Shown
from pu_keras.data.references.citation import bare_doi
from pu_keras.data.references.columns import reference_columns
from pu_keras.search.pages.plots import plot
from pu_keras.search.showing import LONG_TEXT

PICTURE_SIDE, THUMBNAIL_SIDE = 512, 96
_CITATION = ("title", "abstract", "authors", "year", "journal", "volume", "issue", "pages")
_MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d) 00:00:00(\.0+)?$")
"""What a frame or a workbook adds to a plain date."""


def card(row: Shown, key: int, name: str, id_name: str) -> dict[str, Any]:
    """The row with this `key`, whose id is `name` in the column `id_name`."""
    paper, cells, documents = _paper(row, {id_name: name} if name else {})
    long = {heading: text for heading, text in cells.items() if len(text) > LONG_TEXT}
    return {
        "row": key,
        "id": name,
        "title": (paper["title"] or "(no title)") if paper else name or f"Row {key}",
        "paper": paper,
        "cells": [(h, _MIDNIGHT.sub("", text)) for h, text in cells.items() if h not in long],
        "documents": [*documents.items(), *long.items()],
        "picture": picture_url(row, PICTURE_SIDE),
    }


def line(row: Shown, key: int, name: str, id_name: str) -> dict[str, Any]:
    """The title of its `card`, a few words to tell it from others, and a thumbnail."""
    whole = card(Shown(row.cells, row.documents), key, name, id_name)
    if paper := whole["paper"]:
        parts = [_shortened(paper["authors"], 60), paper["year"], paper["journal"]]
    else:
        parts = [text[:400] for _, text in whole["documents"][:1]]
        parts += [f"{heading}: {text}" for heading, text in whole["cells"][:12] if text]
    return {
        "row": key,
        "title": _shortened(whole["title"], 300),
        "detail": _shortened(" · ".join(filter(None, parts)), 200),
        "picture": picture_url(row, THUMBNAIL_SIDE),
    }


def doi_link(text: str) -> str:
    """The address of the DOI in a cell, or "" if it holds none.

    >>> doi_link("doi:10.1000/a#b"), doi_link("javascript:alert(1)")
    ('https://doi.org/10.1000/a%23b', '')
    """
    doi = bare_doi(text)
    is_valid = doi and doi.isprintable() and 4 <= len(doi.partition("/")[0]) - len("10.") <= 9
    return f"https://doi.org/{quote(doi)}" if is_valid else ""


def picture_url(row: Shown, side: int) -> str | None:
    """The row's picture or the plot of its series, if it has either."""
    pixels = row.picture if row.series is None else plot(row.series)
    return None if pixels is None else data_url(pixels, side)


def data_url(pixels: np.ndarray, side: int) -> str:
    """A picture of at most this `side`. A tiny one is lossless, since it is shown enlarged."""
    from PIL import Image

    image = Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
    form, file = ("png" if max(image.size) <= THUMBNAIL_SIDE else "jpeg"), io.BytesIO()
    image.thumbnail((side, side))
    image.save(file, form, quality=88)
    return f"data:image/{form};base64,{base64.b64encode(file.getvalue()).decode()}"


def _paper(
    row: Shown, ids: dict[str, str]
) -> tuple[dict[str, str] | None, dict[str, str], dict[str, str]]:
    """The row's citation if it is a paper, and the cells and documents that are left."""
    texts = ids | row.cells | row.documents
    if not (columns := reference_columns([*texts])):
        return None, row.cells, row.documents
    # Files from several databases name one field in several ways, and a row fills only its own.
    needed = columns["title"], columns.get("abstract")
    columns |= reference_columns([name for name in texts if texts[name] or name in needed])
    paper = {field: texts.get(columns.get(field, ""), "").strip() for field in _CITATION}
    written = texts.get(columns.get("doi", ""), "")
    paper["link"] = doi_link(written)
    paper["doi"] = bare_doi(written) if paper["link"] else written.strip()
    used = {columns.get(field) for field in (*_CITATION, "doi")}
    cells, documents = (
        {heading: text for heading, text in part.items() if text and heading not in used}
        for part in (row.cells, row.documents)
    )
    return paper, cells, documents


def _shortened(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"
