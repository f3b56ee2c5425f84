"""Writes the commands that messages and pages show, so that they run as shown."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from pu_keras.files import PathLike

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


def train_again(origin: Mapping[str, Any] | None, out: PathLike, *sheets: PathLike) -> str | None:
    """The command that replaces the folder `out` by a model of all earlier sheets and of `sheets`.

    It is None if no command can say how the classifier of this `origin` was trained, as when its
    rows or verdicts were no files.
    """
    origin = origin or {}
    files, options = dict(origin.get("sources", {})), origin.get("options", {})
    earlier, training = origin.get("sheets", []), origin.get("training")
    listed = any(isinstance(options.get(name), list) for name in ("positive_ids", "image_size"))
    if not files or None in (*files.values(), *earlier, training, *options.values()) or listed:
        return None
    usual = "single-sample" if "rows" in files else "case-control"
    table = [files.pop("rows")] if "rows" in files else []
    flags = files | ({} if origin["scenario"] == usual else {"scenario": origin["scenario"]})
    every_sheet = dict.fromkeys([*earlier, *(str(Path(sheet).absolute()) for sheet in sheets)])
    flags |= options | dict(training or {}) | {"verdicts": list(every_sheet)}
    words = [word for name, value in flags.items() for word in _as_flags(name, value)]
    return shown("train", *table, *words, "--out", Path(out), "--overwrite")


def input_words(path: PathLike, options: Mapping[str, Any]) -> tuple[Any, ...]:
    """The words that name a file as new input, with those `options` that say how it is written."""
    given = {name: options[name] for name in SPELLING if options.get(name) is not None}
    return Path(path).absolute(), *(w for each in given.items() for w in _as_flags(*each))


def _as_flags(name: str, value: Any) -> Iterator[Any]:
    """A Python argument as words of the command line."""
    flag = "--" + FLAGS.get(name, name.replace("_", "-"))
    if isinstance(value, bool) and not name.endswith("_value"):
        yield from [flag] if value else [f"--no-{flag[2:]}"] * (name != "text")
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from (flag, f"{key}={each if isinstance(each, str) else json.dumps(each)}")
    else:
        for each in value if isinstance(value, list) else [value]:
            yield from (flag, each)
