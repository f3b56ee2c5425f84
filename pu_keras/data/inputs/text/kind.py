"""Reads documents from folders of text files, and from strings."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.data.inputs import kind, raw
from pu_keras.data.inputs.datasets import in_parts
from pu_keras.data.inputs.kind import Chunk, InputKind, Sources
from pu_keras.data.inputs.raw import INPUT
from pu_keras.data.inputs.spec import Inputs
from pu_keras.data.inputs.text import documents, files
from pu_keras.data.inputs.text.spec import TextSpec
from pu_keras.utils.errors import PUError

if TYPE_CHECKING:
    from pu_keras.data.inputs.serving import Serving


class TextKind(InputKind):
    spec = TextSpec
    description = "text"

    def claims(self, source: Any) -> bool:
        if kind.is_path(source):
            return files.holds_text(Path(source))
        return documents.are_strings(source)

    def read(self, sources: Sources, **options: Any) -> Inputs:
        folders = [source for source in sources.values() if kind.is_path(source)]
        if folders and len(folders) < len(sources):
            raise PUError(f"Give all text as folders, or all as strings. Received: {folders[0]}")
        parts = {role: _training_rows(role, source) for role, source in sources.items()}
        kept = raw.join(list(parts.values()))
        texts = kept.pop("text")
        documents.summarize(texts)
        counts = {role: raw.count(part) for role, part in parts.items()}
        return kind.labeled_by_role(Inputs(TextSpec(), {INPUT: texts}, kept=kept), counts)

    def read_new(self, spec: TextSpec, source: Any, **options: Any) -> Iterator[Chunk]:
        spec.refuse_table_options(options)
        return new_documents(source)

    def serving(self, spec: TextSpec) -> "Serving":
        from pu_keras.data.inputs.text.serving import TextServing

        return TextServing(spec)


def new_documents(source: Any) -> Iterator[Chunk]:
    """Reads a folder of text files, one such file, strings, or a data set of strings."""
    if kind.is_path(source):
        path = Path(source)
        if not path.is_dir() and path.suffix.lower() not in files.SUFFIXES:
            raise _not_documents(source)
        for kept in files.iter_files(path, "No score for"):
            yield Chunk(kept.pop("text"), kept, kept["error"] != "")
        return
    for part in in_parts("x", source):
        if not documents.are_strings(part):
            raise _not_documents(part)
        for chunk in documents.in_chunks(documents.as_documents("`x`", part)):
            yield Chunk(chunk, {})


def _not_documents(source: Any) -> PUError:
    return PUError(
        "This classifier reads documents: a folder of text files, or in Python a list of strings, "
        f"such as one column of a table. Received: {kind.name_of(source)}"
    )


def _training_rows(role: str, source: Any) -> dict[str, np.ndarray]:
    """The "text" of each document, and for a folder its "file". Unreadable files are left out."""
    if not kind.is_path(source):
        return {"text": documents.as_documents("`x`" if role == "rows" else f"`{role}`", source)}
    found = raw.join(list(files.iter_files(Path(source), "Skipped")))
    readable = found.pop("error") == ""
    if not readable.any():
        raise PUError(f"None of the files in {source} can be read, such as {found['file'][0]}.")
    return raw.pick(found, readable)
