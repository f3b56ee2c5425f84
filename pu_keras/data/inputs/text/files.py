"""Documents from folders of text files."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pu_keras.data.inputs.folders import file_name, list_files
from pu_keras.data.inputs.image.files import SUFFIXES as IMAGE_SUFFIXES
from pu_keras.data.inputs.text.documents import MAX_CHARACTERS
from pu_keras.data.tables.text import decode_text
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

SUFFIXES = (".txt", ".text", ".md", ".rst")
MAX_BYTES = 20_000_000
FILES_AT_ONCE = 128


def holds_text(folder: Path) -> bool:
    """Whether a folder is one of text files. Photos often have a caption or a licence with them."""
    texts = images = 0
    for _, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        texts += sum(name.lower().endswith(SUFFIXES) for name in names)
        images += sum(name.lower().endswith(IMAGE_SUFFIXES) for name in names)
    return texts > 10 * images


def iter_files(source: Path, complaint: str) -> Iterator[dict[str, np.ndarray]]:
    """Yields the "file", the "text" and the "error" of the text files in a folder, or of one file.

    A file that can't be read has no text, and is named in a message that starts with `complaint`.
    """
    if source.is_dir():
        root, paths = source, list_files(source, SUFFIXES, f"text files ({', '.join(SUFFIXES)})")
    else:
        root, paths = source.parent, [source]
    with progress.bar(f"Reading {source}", len(paths), "file") as bar:
        for start in range(0, len(paths), FILES_AT_ONCE):
            part = paths[start : start + FILES_AT_ONCE]
            texts, errors = zip(*map(_read, part), strict=True)
            names = [file_name(path, root) for path in part]
            for name, error in zip(names, errors, strict=True):
                if error:
                    progress.say(f"{complaint} {name}. {error}")
            bar.update(len(part))
            strings = np.dtypes.StringDType()
            yield {
                "file": np.array(names, strings),
                "text": np.array(texts, object),
                "error": np.array(errors, strings),
            }


def _read(path: Path) -> tuple[str, str]:
    """The start of a file's text, or the reason why it has none."""
    try:
        if not path.is_file():
            return "", "It is not a regular file."
        if path.stat().st_size > MAX_BYTES:
            return "", f"It is larger than {MAX_BYTES // 10**6} MB, which is the limit."
        text = decode_text(path.read_bytes(), path.name)[:MAX_CHARACTERS]
    except OSError as error:
        return "", f"{error.strerror}."
    except PUError as error:
        return "", str(error)
    return ("", "It holds binary data.") if "\0" in text else (text, "")
