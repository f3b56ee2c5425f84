"""The methods of a comparison: names, classes, and the classes in a user's files."""

import hashlib
import inspect
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pu_keras.methods.registry import pu_methods
from pu_keras.utils.errors import PUError

AUTO = "auto"


class Contestant(NamedTuple):
    """A method. For a user's own, `version` changes with its code, so that it runs anew."""

    name: str
    method: str | type
    version: str = ""


def check_methods(methods: Any) -> list[Any]:
    """The methods as a list, if each is a class, a known name or an existing Python file."""
    several = isinstance(methods, Sequence) and not isinstance(methods, str)
    methods = list(dict.fromkeys(methods)) if several else [methods]
    names = [AUTO, *pu_methods()]
    for method in methods or [None]:
        if isinstance(method, type) or method in names:
            continue
        path = _file_and_class(method)[0]
        if path.suffix != ".py":
            raise PUError(
                f"`method` must be one of {', '.join(map(repr, names))}, or a Python file with a "
                f"subclass of pu.Method. Received: {method!r}"
            )
        if not path.is_file():
            raise PUError(f"{path} does not exist.")
    return methods


def contestants_of(methods: list[Any]) -> list[Contestant]:
    """Runs the files among `methods`. `FILE.py:CLASS` takes one class, and `FILE.py` all."""
    found = []
    for method in methods:
        if isinstance(method, type):
            found.append(Contestant(method.__name__, method, _version(method)))
        elif method in (AUTO, *pu_methods()):
            found.append(Contestant(method, method))
        else:
            found += _in_file(*_file_and_class(method))
    names = [each.name for each in found]
    if len(set(names)) < len(names):
        raise PUError(f"Each `method` must have a name of its own. Received: {names}")
    return found


def _file_and_class(method: Any) -> tuple[Path, str]:
    file, colon, name = str(method).rpartition(":")
    return (Path(file), name) if colon and file.endswith(".py") else (Path(str(method)), "")


def _in_file(path: Path, wanted: str) -> list[Contestant]:
    from pu_keras.training.own_methods import methods_in

    entries, checksum = methods_in(path)
    if wanted and wanted not in entries:
        raise PUError(f"{path} has no method {wanted!r}. It has: {', '.join(entries)}")
    names = [wanted] if wanted else list(entries)
    return [Contestant(name, entries[name].cls, checksum) for name in names]


def _version(method: type) -> str:
    """A checksum of the class's plain values and its functions, whose source a notebook has too."""
    code = hashlib.sha256()
    own = [cls for cls in method.__mro__ if cls.__module__ == method.__module__]
    for name, value in (item for cls in own for item in vars(cls).items()):
        if isinstance(value, int | float | str) and not name.startswith("__"):
            code.update(f"{name}={value}".encode())
        elif inspect.isfunction(value):
            code.update(value.__code__.co_code)
            with suppress(OSError):
                code.update(inspect.getsource(value).encode())
    return code.hexdigest()[:16]
