"""New input, opened for a classifier."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from pu_keras.classifier.overwriting import check_file
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.kind import Chunk, is_path
from pu_keras.data.inputs.registry import read_new
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.utils import commands
from pu_keras.utils.errors import PUError, check_count
from pu_keras.utils.files import PathLike

_NOT_CSV = (".xlsx", ".xls", ".parquet", ".pq", ".tsv", ".json", ".jsonl", ".npy", ".gz", ".zip")


@dataclass(frozen=True)
class NewInput:
    """The `chunks` of an input, which can be read once, and what messages call it.

    `words` name it on a command line, if it is a file or a folder.
    """

    name: str
    chunks: Iterator[Chunk]
    words: tuple[Any, ...] = ()

    @classmethod
    def open(cls, spec: InputSpec, x: Any, **options: Any) -> "NewInput":
        """Reads the first chunk of `x`, unless it is open already."""
        if isinstance(x, NewInput):
            return x
        chunks = (chunk for chunk in read_new(spec, x, **options) if raw.count(chunk.raw))
        first = next(chunks, None)
        if first is None:
            raise PUError(f"{x if is_path(x) else '`x`'} must not be empty.")
        if not is_path(x):
            return cls("the input", chain([first], chunks))
        return cls(str(x), chain([first], chunks), commands.input_words(x, options))


def check_scores_target(
    x: Any, path: PathLike, overwrite: bool, top: int | None, *inputs: Path
) -> None:
    """Refuses to write the scores of `x` to `path`, if they can't or mustn't go there."""
    check_file(path, overwrite, x, *inputs)
    if str(path) == "-" or Path(path).suffix.lower() in _NOT_CSV:
        raise PUError(f"Scores go to a CSV file, such as scores.csv. Received: {path}")
    if top is not None:
        check_count("top", top)
