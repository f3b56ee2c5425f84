"""A user's own methods, from a Python file."""

import hashlib
import runpy
import traceback
from pathlib import Path

from pu_keras.methods.base import Method
from pu_keras.methods.registry import Entry
from pu_keras.utils.errors import PUError


def methods_in(path: Path) -> tuple[dict[str, Entry], str]:
    """Runs a user's Python file. Returns the methods that it defines, and its checksum."""
    if not path.is_file():
        raise PUError(f"A method to add must be a Python file. Received: {path}")
    try:
        names = runpy.run_path(str(path), run_name="added_method")
    except Exception as error:  # the user's code may raise anything
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        where = f"{path}, line {lines[-1]}," if lines else str(path)
        raise PUError(f"{where} can't be run as Python: {type(error).__name__}: {error}") from error
    found = {
        name: Entry(value)
        for name, value in names.items()
        if isinstance(value, type) and issubclass(value, Method)
        if value.__module__ == "added_method" and not name.startswith("_")
    }
    if not found:
        raise PUError(f"{path} must define a subclass of pu.Method, and has none.")
    return found, hashlib.sha256(path.read_bytes()).hexdigest()[:16]
