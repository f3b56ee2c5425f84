"""Writes the commands that messages and pages show, so that they run as shown."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from pu_keras.utils.files import PathLike

FLAGS = {"options": "set", "kinds": "column", "methods": "method"}
"""The flags whose names are not those of the Python arguments."""
SPELLING = ("header", "separator", "decimal", "date_order", "encoding", "sheet", "infinite")


def shown(*words: Any) -> str:
    """The `pu-keras` command with these arguments, quoted for the shell.

    >>> shown("review", Path("my model"), "--count", 200)
    "pu-keras review 'my model' --count 200"
    """
    texts = [f"./{w}" if isinstance(w, Path) and str(w).startswith("-") else str(w) for w in words]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["pu-keras", *texts])


def free_name(path: PathLike) -> Path:
    """`path`, or if that is taken, the first of NAME-2, NAME-3 and so on that isn't."""
    path = Path(path)
    names = (path.with_stem(f"{path.stem}-{i}") if i > 1 else path for i in count(1))
    return next(name for name in names if not name.exists())


def input_words(path: PathLike, options: Mapping[str, Any]) -> tuple[Any, ...]:
    """The words that name a file as new input, with those `options` that say how it is written."""
    given = {name: options[name] for name in SPELLING if options.get(name) is not None}
    return Path(path).absolute(), *(w for each in given.items() for w in _as_flags(*each))


def _as_flags(name: str, value: Any) -> list[Any]:
    """A Python argument as words of the command line."""
    flag = name.replace("_", "-")
    return (
        [f"--{'' if value else 'no-'}{flag}"] if isinstance(value, bool) else [f"--{flag}", value]
    )
