"""Tells a folder of tables or reference files from one of pictures or documents."""

from pathlib import Path

from pu_keras.data.inputs.image.files import SUFFIXES as IMAGE_SUFFIXES
from pu_keras.data.inputs.text.files import SUFFIXES as TEXT_SUFFIXES
from pu_keras.data.tables.sources import holds_references, is_table

MOST_EXPORTS = 200
"""A folder with more text files than this is one of documents, and none of them is opened."""


def tables_in(folder: Path) -> list[Path]:
    """The table files at any depth of `folder`, sorted, unless it is mostly pictures or documents.

    Databases also export references as `.txt` files, which count as tables.
    """
    files = visible_files(folder)
    texts = [path for path in files if path.name.lower().endswith(TEXT_SUFFIXES)]
    pictures = sum(path.name.lower().endswith(IMAGE_SUFFIXES) for path in files)
    exports = [*filter(holds_references, texts)] if len(texts) <= MOST_EXPORTS else []
    tables = sorted({*filter(is_table, files)}.difference(texts).union(exports))
    return tables if len(tables) >= pictures + len(texts) - len(exports) else []


def visible_files(folder: Path) -> list[Path]:
    """Names that start with a point or an underscore are left out, as Spark and pandas do."""
    return sorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    )
